"""Measure how firmly the images support a transform."""

import numpy as np

from somlvq_registration.optimise import AFFINE, STIFF, STRAIN, Peak, information
from somlvq_registration.transforms import Array, translation
from somlvq_registration.volume import CORNERS, Volume, whole

BLOCK = 10.0
PROBE = 0.8
AWAY = 7.0


def above_chance(peak: Peak, moving: Volume) -> tuple[float, float]:
    """How far the score stands above that of plainly wrong transforms, and that in standard errors."""
    patches = peak.patches
    scale = max(1.0, patches.resolution / 1.5)
    shifts = CORNERS[[0, 3, 5, 6]] * AWAY * scale / 3**0.5 * 1.5
    wrong = [patches.compare(moving, peak.matrix @ translation(shift)) for shift in shifts]
    counts = np.sum([each.covered for each in wrong], axis=0)
    weights = patches.weights * peak.comparison.covered * (counts > 0)
    if np.count_nonzero(weights) < 8:
        return 0.0, 0.0
    chance = np.sum([each.scores for each in wrong], axis=0) / np.maximum(counts, 1)
    excess = peak.comparison.scores - chance
    mean = weights @ excess / weights.sum()
    by_block = _blocks(patches.centres, BLOCK * scale) @ (weights * (excess - mean))
    return float(mean), float(mean * weights.sum() / (np.linalg.norm(by_block) + 1e-9))


def curvatures(peak: Peak, moving: Volume) -> Array:
    """Each patch's curvature (n, 9) for a shift, measured by moving to either side."""
    patches = peak.patches
    measured = np.zeros((len(patches.weights), 3, 3))
    probe = PROBE * max(1.0, patches.resolution / 1.5)
    for axis, shift in enumerate(np.eye(3) * probe):
        before = patches.compare(moving, peak.matrix @ translation(-shift))
        after = patches.compare(moving, peak.matrix @ translation(shift))
        both = before.covered & after.covered
        measured[both, axis] = (before.slopes - after.slopes)[both] / (2 * probe)
    return ((measured + measured.swapaxes(1, 2)) / 2).reshape(-1, 9)


def standard_error(peak: Peak, measured: Array, points: Array, model: Array = AFFINE) -> float:
    """Root-mean-square uncertainty in mm at `points`, from how far blocks of patches disagree."""
    patches = peak.patches
    middle = points.mean(axis=0)
    levers = np.column_stack([patches.centres - middle, np.ones(len(measured))])
    curvature = model.T @ (information(measured, levers, patches.weights) + STIFF * STRAIN) @ model
    pulls = (peak.comparison.slopes * patches.weights[:, None])[:, :, None] * levers[:, None]
    scale = max(1.0, patches.resolution / 1.5)
    pulls = _blocks(patches.centres, BLOCK * scale) @ pulls.reshape(-1, 12) @ model
    try:
        np.linalg.cholesky(curvature)
    except np.linalg.LinAlgError:
        return 10.0
    sway = (model @ np.linalg.solve(curvature, pulls.T)).T.reshape(-1, 4)
    at = np.column_stack([points - middle, np.ones(len(points))])
    return min(10.0, float(np.sqrt(np.sum(sway.T @ sway * (at.T @ at)) / len(points))))


def _blocks(centres: Array, side: float) -> Array:
    """A 0/1 matrix that sums patches by cube, as neighbours are not independent evidence."""
    cells = whole((centres - centres.min(axis=0)) / side) @ (1, 1 << 10, 1 << 20)
    _, block = np.unique(cells, return_inverse=True)
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(block)), (block, np.arange(len(block)))))
