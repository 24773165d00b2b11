"""Climb from a starting transform to the nearest peak of the patches' agreement."""

from dataclasses import dataclass

import numpy as np

from somlvq_registration.patches import Comparison, Patches
from somlvq_registration.transforms import Array, nearest_rigid
from somlvq_registration.volume import Volume

# A small motion is a 3×4 matrix acting on (x, y, z, 1) about the patches' middle, flattened.
# A model is the span of its columns.
AFFINE = np.eye(12)
SHIFT = AFFINE[:, [3, 7, 11]]
RIGID = np.hstack([SHIFT, AFFINE[:, [1, 2, 6]] - AFFINE[:, [4, 8, 9]]])
STIFF = 200.0
BOOST = 2.0
COUNT = [0]


@dataclass(frozen=True, eq=False)
class Peak:
    """A transform and how the patches compare there."""

    matrix: Array
    patches: Patches
    comparison: Comparison

    @property
    def coverage(self) -> float:
        weights = self.patches.weights
        return float(weights @ self.comparison.covered / weights.sum()) if len(weights) else 0.0

    @property
    def score(self) -> float:
        """The weighted mean over the patches that have data."""
        weights = self.patches.weights * self.comparison.covered
        return float(weights @ self.comparison.scores / weights.sum()) if weights.any() else 0.0


def climb(
    patches: Patches, moving: Volume, start: Array, model: Array, steps: int, tolerance: float
) -> Peak:
    """Quasi-Newton ascent, until a step moves the patches by less than `tolerance` mm."""
    here = patches.compare(moving, start)
    weights = patches.weights
    if here.covered.sum() < 4 or not here.scores.any():
        return Peak(start, patches, here)
    middle = np.average(patches.centres, axis=0, weights=weights * here.covered)
    levers = np.column_stack([patches.centres - middle, np.ones(len(weights))])
    weighted = levers * weights[:, None]
    spread = levers.T @ weighted / weights.sum() + np.diag([25.0, 25.0, 25.0, 0.0])
    length = model.T @ np.kron(np.eye(3), spread) @ model
    to_middle = np.eye(4)
    to_middle[:3, 3] = -middle

    def slope(comparison: Comparison, matrix: Array) -> Array:
        pull = comparison.slopes.T @ weighted
        pull[:, :3] -= STIFF * matrix[:3, :3].T @ matrix[:3, :3] @ strain(matrix)
        return pull.ravel() @ model

    curvature = information(here.curvatures, levers, weights) / BOOST + STIFF * STRAIN
    curvature = model.T @ curvature @ model
    curvature += (
        length
        * 0.01
        * np.trace(curvature[:3, :3] if model is not AFFINE else curvature[3::4, 3::4])
        / 3
    )
    matrix, gradient, limit = start, slope(here, start), patches.resolution * 0.75
    for _ in range(steps):
        step = np.linalg.solve(curvature, gradient)
        size = float(np.sqrt(step @ length @ step))
        if not size > tolerance:
            break
        if size > limit:
            step *= limit / size
            size = limit
        trial = matrix + matrix[:, :3] @ (model @ step).reshape(3, 4) @ to_middle
        if model is RIGID:
            trial = nearest_rigid(trial, middle)
        there = patches.compare(moving, trial)
        COUNT[0] += there.scores.size
        new_gradient = slope(there, trial)
        change, expected = gradient - new_gradient, curvature @ step
        bend, expected_bend = change @ step, expected @ step
        if bend < 0.3 * expected_bend:  # Powell's damping keeps the curvature positive
            share = 0.7 * expected_bend / (expected_bend - bend)
            change, bend = share * change + (1 - share) * expected, 0.3 * expected_bend
        curvature += change[:, None] * change / bend - expected[:, None] * expected / expected_bend
        # Only patches with data at both places count, so the image's edge neither pulls nor repels.
        gain = (weights * (here.covered & there.covered)) @ (there.scores - here.scores)
        gain -= STIFF / 2 * ((strain(trial) ** 2).sum() - (strain(matrix) ** 2).sum())
        if gain > 0:
            matrix, here, gradient = trial, there, new_gradient
        else:
            limit = size / 2
            if limit < tolerance:
                break
    return Peak(matrix, patches, here)


_EYE = np.eye(3)
STRAIN = np.zeros((3, 4, 3, 4))
STRAIN[:, :3, :, :3] = (
    np.einsum("ik,jl->ijkl", _EYE, _EYE) + np.einsum("il,jk->ijkl", _EYE, _EYE)
) / 2
STRAIN = STRAIN.reshape(12, 12)


def strain(matrix: Array) -> Array:
    """Green's strain tensor: zero for a rigid motion."""
    return (matrix[:3, :3].T @ matrix[:3, :3] - _EYE) / 2


def information(curvatures: Array, levers: Array, weights: Array) -> Array:
    """The 12×12 Gauss-Newton curvature of the summed score."""
    moments = (levers[:, :, None] * (levers * weights[:, None])[:, None]).reshape(-1, 16)
    return (curvatures.T @ moments).reshape(3, 3, 4, 4).swapaxes(1, 2).reshape(12, 12)
