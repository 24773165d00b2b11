"""Climb from a starting transform to the nearest peak of the patches' agreement."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from somlvq_registration.patches import Comparison, Patches
from somlvq_registration.transforms import Array, strain, translation, turned
from somlvq_registration.volume import Volume

# A small motion is a 3×4 matrix acting on (x, y, z, 1) about the patches' middle, flattened.
# A model is the span of its columns.
AFFINE = np.eye(12)
SHIFT = AFFINE[:, [3, 7, 11]]
RIGID = np.hstack([SHIFT, AFFINE[:, [1, 2, 6]] - AFFINE[:, [4, 8, 9]]])
_STRETCH = AFFINE[:, [0, 1, 2, 4, 5, 6, 8, 9, 10]] + AFFINE[:, [0, 4, 8, 1, 5, 9, 2, 6, 10]]
STRAIN = _STRETCH @ _STRETCH.T / 4  # the squared strain of a small motion, as a quadratic form
# In units of the patches' scale, along their axes. Two stay within even a single slice.
WRONG_SHIFTS = np.array([[5, 5, 0], [-5, -5, 0], [4, -4, 4], [-4, 4, -4]])
FEWEST_PATCHES = 4


class Chance(NamedTuple):
    """How each patch scores at some plainly wrong transforms."""

    mean: Array
    known: Array  # 1 where any of them has data
    deviations: Array  # a row for each


@dataclass(frozen=True, eq=False)
class Peak:
    """A transform and how the patches compare there."""

    patches: Patches
    moving: Volume
    matrix: Array
    comparison: Comparison

    @cached_property
    def weights(self) -> Array:
        """Of the patches that have data."""
        return self.patches.weights * self.comparison.covered

    @property
    def coverage(self) -> float:
        return float(self.weights.sum() / (self.patches.weights.sum() + 1e-9))

    @cached_property
    def merit(self) -> float:
        """The mean score, less what strain costs, and discounted where few patches have data."""
        score = self.weights @ self.comparison.scores / (self.weights.sum() + 1e-9)
        score -= self.patches.stiffness / 2 * np.sum(strain(self.matrix) ** 2)
        return max(0.0, float(score)) * self.coverage**0.3

    @cached_property
    def chance(self) -> Chance:
        wrong = [self.shifted(s) for s in WRONG_SHIFTS @ self.patches.axes * self.patches.scale]
        scores, covered = np.array([(each.scores, each.covered) for each in wrong]).swapaxes(0, 1)
        counts = covered.sum(axis=0)
        mean = scores.sum(axis=0) / np.maximum(counts, 1)
        return Chance(mean, np.minimum(counts, 1), (scores - mean) * covered)

    def shifted(self, shift: Array) -> Comparison:
        return self.patches.compare(self.moving, self.matrix @ translation(shift))


def climb(
    patches: Patches, moving: Volume, start: Array, model: Array, steps: int, tolerance: float
) -> Peak:
    """Quasi-Newton ascent, until a step would move the patches by less than `tolerance` mm."""
    here, weights = patches.compare(moving, start), patches.weights
    if np.count_nonzero(here.scores) < FEWEST_PATCHES:
        return Peak(patches, moving, start, here)
    seen = weights * here.covered / (weights @ here.covered)
    middle = seen @ patches.centres
    levers = levers_about(middle, patches.centres)
    weighted, to_middle = levers * weights[:, None], translation(-middle)
    spread = levers.T * seen @ levers + np.diag([25.0, 25.0, 25.0, 0.0])
    length = model.T @ (spread @ model.reshape(3, 4, -1)).reshape(12, -1)  # squared, in mm

    stiffness = patches.stiffness * float(weights @ here.covered)

    def slope_and_price(comparison: Comparison, matrix: Array) -> tuple[Array, float]:
        pull, price = comparison.slopes @ weighted, 0.0
        if model is AFFINE:
            stretched = strain(matrix)
            pull[:, :3] -= stiffness * (stretched + 2 * stretched @ stretched)
            price = stiffness / 2 * float(np.vdot(stretched, stretched))
        return pull.ravel() @ model, price

    # Gauss-Newton takes noise for edges, and so overstates the curvature about twofold.
    curvature = information(here.curvatures, levers, weights) / 2
    damping = 0.01 * curvature.diagonal()[3::4].mean() + 1e-9
    curvature = model.T @ (curvature + stiffness * STRAIN) @ model + damping * length
    matrix, limit = start, 0.75 * float(patches.steps.min())
    gradient, price = slope_and_price(here, start)
    for _ in range(steps):
        step = np.linalg.solve(curvature, gradient)
        size = float(step @ length @ step) ** 0.5
        if not min(size, limit) > tolerance:
            break
        step *= min(1.0, limit / size)
        motion = (model @ step).reshape(3, 4)
        if model is RIGID:
            motion[:, :3] = turned(motion[:, :3])
        trial = matrix + matrix[:, :3] @ motion @ to_middle
        there = patches.compare(moving, trial)
        new_gradient, new_price = slope_and_price(there, trial)
        curvature += _bfgs_change(curvature @ step, gradient - new_gradient, step)
        # Only patches with data at both places count, so the image's edge neither pulls nor repels.
        if (
            here.covered * there.covered * (there.scores - here.scores)
        ) @ weights > new_price - price:
            matrix, here, gradient, price = trial, there, new_gradient, new_price
            if size > limit:
                limit *= 1.5
        else:
            limit = min(size, limit) / 2
    return Peak(patches, moving, matrix, here)


def levers_about(middle: Array, points: Array) -> Array:
    levers = np.ones((len(points), 4))
    levers[:, :3] = points - middle
    return levers


def information(curvatures: Array, levers: Array, weights: Array) -> Array:
    """The 12×12 curvature of the summed score, from each patch's (9, n) for a shift."""
    rows = np.ascontiguousarray(levers.T)
    moments = (rows[:, None] * (rows * weights)).reshape(16, -1)
    return (curvatures @ moments.T).reshape(3, 3, 4, 4).swapaxes(1, 2).reshape(12, 12)


def _bfgs_change(expected: Array, found: Array, step: Array) -> Array:
    """The update to the curvature, given the change in slope that a step was to cause and did."""
    expected_bend, bend = expected @ step, found @ step
    if bend < 0.3 * expected_bend:  # Powell's damping keeps the curvature positive
        share = 0.7 * expected_bend / (expected_bend - bend)
        found, bend = share * found + (1 - share) * expected, 0.3 * expected_bend
    return found[:, None] * (found / bend) - expected[:, None] * (expected / expected_bend)
