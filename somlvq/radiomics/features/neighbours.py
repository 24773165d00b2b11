"""The dependence and grey-tone difference matrices, which look all round each voxel."""

import math

import numpy as np
from numpy.typing import NDArray

from somlvq.radiomics.features.lattice import Lattice
from somlvq.radiomics.kernel import at, kernel

BLOCK = 2048  # places examined at once: few enough for the fastest cache


def neighbour_matrices(
    lattice: Lattice, n_levels: int, tolerance: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Compare each voxel with its neighbours inside the region.

    Returns
    -------
    dependences : ndarray of shape (n_levels, 1 + n_neighbours)
        Column j counts the voxels that have j neighbours within `tolerance` of their level.
    differences : ndarray of shape (n_levels,)
        The summed distances of each level's voxels from their neighbours' mean.
    """
    dependences = np.zeros((n_levels, 2 * len(lattice.steps) + 1))
    differences = np.zeros(n_levels)
    _survey(
        lattice.levels,
        lattice.where,
        lattice.steps,
        min(tolerance, n_levels),
        np.empty((2, BLOCK), np.uint16),
        np.empty(BLOCK, np.uint32),
        dependences,
        differences,
    )
    return dependences, differences


@kernel
def _survey(
    levels: NDArray[np.uint16],
    where: NDArray[np.uint32],
    steps: NDArray[np.intp],
    tolerance: int,
    counts: NDArray[np.uint16],
    sums: NDArray[np.uint32],
    dependences: NDArray[np.float64],
    differences: NDArray[np.float64],
) -> None:
    alike, present = counts[0], counts[1]
    window = np.uint16(2 * tolerance)
    voxel, end = 0, np.intp(where[-1]) + 1
    while voxel < len(where):
        start = np.intp(where[voxel])
        size = BLOCK if start + BLOCK < end else end - start
        for k in range(size):
            alike[at(k)] = present[at(k)] = sums[at(k)] = 0
        for index in range(len(steps)):
            ahead, behind = start + steps[index], start - steps[index]
            for k in range(size):
                floor = np.uint16(levels[at(start + k)] - tolerance)
                one, other = levels[at(ahead + k)], levels[at(behind + k)]
                has_one, has_other = one != np.uint16(0), other != np.uint16(0)
                # Differences below the floor wrap round, so one comparison tests both ends.
                near_one = has_one & (np.uint16(one - floor) <= window)
                near_other = has_other & (np.uint16(other - floor) <= window)
                alike[at(k)] += np.uint16(near_one) + np.uint16(near_other)
                present[at(k)] += np.uint16(has_one) + np.uint16(has_other)
                sums[at(k)] += np.uint16(one + other)
        while voxel < len(where) and where[at(voxel)] < start + size:
            here = np.intp(where[at(voxel)])
            level, n = np.intp(levels[at(here)]), np.intp(present[at(here - start)])
            dependences[at(level - 1), alike[at(here - start)]] += 1
            if n:
                differences[at(level - 1)] += math.fabs(level - sums[at(here - start)] / n)
            voxel += 1


@kernel
def ngtdm_features(
    histogram: NDArray[np.float64], differences: NDArray[np.float64], n_voxels: int
) -> tuple[float, float, float, float, float]:
    """Busyness, coarseness, complexity, contrast and strength."""
    n_present, weighted, total = 0, 0.0, 0.0
    swing = complexity = spread = strength = 0.0
    for i in range(len(histogram)):
        count = histogram[i]
        if count == 0:
            continue
        n_present += 1
        weighted += count * differences[i]
        total += differences[i]
        for j in range(i):
            other, gap = histogram[j], i - j
            if other > 0:
                swing += math.fabs((i + 1) * count - (j + 1) * other)
                both = count * differences[i] + other * differences[j]
                complexity += gap * both / (count + other)
                spread += count * other * gap * gap
                strength += (count + other) * gap * gap
    # Each pair of levels was visited in one order only.
    n = np.float64(n_voxels)
    return (
        weighted / (2 * swing) if swing > 0 else 0.0,
        n / weighted if weighted > 0 else 1e6,
        2 * complexity / n,
        2 * spread * total / (n * n * n * n_present * (n_present - 1)) if n_present > 1 else 0.0,
        2 * strength / (n * total) if total > 0 else 0.0,
    )
