"""Measure how firmly the images support a transform."""

from typing import NamedTuple

import numpy as np

from somlvq_registration.optimise import STRAIN, Peak, information, levers_about
from somlvq_registration.transforms import Array

PROBE = 0.55  # of the patches' scale, to either side, for the curvature
LEAST_SCATTER = 0.1  # of a block's mean score; a few blocks that happen to agree prove little
CAUTION = 3.0  # by how much a peak that is mere luck may scatter more than wrong transforms do
FEWEST_PATCHES = 8
MOST_MM = 10.0


class Lead(NamedTuple):
    """By how much one transform's patches outscore another's."""

    mean: float
    strength: float  # the mean in standard errors


def above_chance(peak: Peak, weights: Array | float = 1.0) -> Lead:
    """The lead over plainly wrong transforms, among all patches or those given `weights`."""
    chance, known, _ = peak.chance
    return _lead(peak, peak.comparison.scores - chance, peak.weights * known * weights)


def lead_over(peak: Peak, other: Array) -> Lead | None:
    """The lead over another transform; None if that leaves much of the region without data."""
    there = peak.patches.compare(peak.moving, other)
    weights = peak.weights * there.covered
    if not weights.sum() > 0.6 * peak.weights.sum():
        return None
    return _lead(peak, peak.comparison.scores - there.scores, weights)


def uncertainty(peak: Peak, points: Array) -> float:
    """The standard error in mm at `points`, from how far blocks of patches pull apart."""
    patches, middle = peak.patches, points.mean(axis=0)
    levers = levers_about(middle, patches.centres)
    curvature = information(_measured_curvatures(peak), levers, patches.weights)
    curvature += patches.stiffness * peak.weights.sum() * STRAIN
    if not np.linalg.eigvalsh(curvature)[0] > 1e-9:  # no peak, but a ridge or a saddle
        return MOST_MM
    pulls = ((peak.comparison.slopes * patches.weights)[:, None] * levers.T).reshape(12, -1)
    pulls = np.array([np.bincount(patches.blocks, pull) for pull in pulls])
    sway = np.linalg.solve(curvature, pulls).T.reshape(-1, 4)
    at = levers_about(middle, points)
    return min(MOST_MM, float(np.sqrt(np.vdot(sway.T @ sway, at.T @ at) / len(points))))


def _lead(peak: Peak, differences: Array, weights: Array) -> Lead:
    if np.count_nonzero(weights) < FEWEST_PATCHES:
        return Lead(0.0, 0.0)
    mean = float(weights @ differences / weights.sum())

    def scatter(values: Array) -> float:
        by_block = np.bincount(peak.patches.blocks, weights * values)
        return float(by_block @ by_block)

    # A lead held by a few blocks, such as a lone lesion's, scatters widely and is still no chance.
    by_chance = CAUTION * np.mean([scatter(each) for each in peak.chance.deviations])
    variance = min(scatter(differences - mean), by_chance) + scatter(np.full(1, LEAST_SCATTER))
    return Lead(mean, float(mean * weights.sum() / variance**0.5))


def _measured_curvatures(peak: Peak) -> Array:
    """Each patch's curvature (9, n) for a shift. Gauss-Newton's would mistake noise for edges."""
    probe = PROBE * peak.patches.scale
    measured = np.empty((3, 3, len(peak.weights)))
    for axis, shift in enumerate(np.eye(3) * probe):
        before, after = peak.shifted(-shift), peak.shifted(shift)
        measured[axis] = (before.slopes - after.slopes) * (before.covered * after.covered)
    return (measured + measured.swapaxes(0, 1)).reshape(9, -1) / (4 * probe)
