"""The dependence and grey-tone difference matrices, which look all round each voxel."""

import math

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import full, keep_loops_rolled, kernel, load, store, where
from somlvq.radiomics.features.lattice import BATCH, CHUNK, Lattice
from somlvq.radiomics.kernel import at, cast, loose_kernel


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
    dependences = np.zeros((n_levels + 1, 2 * len(lattice.steps) + 1))
    differences = np.zeros((n_levels + 1, CHUNK))
    work = np.empty(BATCH * CHUNK, np.int32), np.empty(BATCH * CHUNK)
    reach = min(tolerance, n_levels) + 0.5
    _survey(lattice.levels, lattice.chunks, lattice.steps, reach, *work, dependences, differences)
    return dependences[1:], np.add.reduce(differences[1:], axis=1)


@kernel
def _survey(
    levels: NDArray[np.uint16],
    chunks: NDArray[np.intp],
    steps: NDArray[np.intp],
    reach: float,
    counts: NDArray[np.int32],
    gaps: NDArray[np.float64],
    dependences: NDArray[np.float64],
    differences: NDArray[np.float64],
) -> None:
    """Row 0 takes what lies outside the region. Each lane sums its own differences."""
    for first in range(0, len(chunks), BATCH):
        n_chunks = BATCH if first + BATCH < len(chunks) else len(chunks) - first
        for chunk in range(n_chunks):
            start = chunks[at(first + chunk)]
            own = cast(load(levels, (start,), CHUNK), np.float64)
            floor, ceiling = where(own > reach, own - reach, 0.0), own + reach
            alike = present = total = full(0.0, CHUNK)
            for index in range(len(steps)):
                for sign in range(-1, 2, 2):
                    other = cast(load(levels, (start + sign * steps[index],), CHUNK), np.float64)
                    alike = where((other > floor) & (other < ceiling), alike + 1.0, alike)
                    present = where(other > 0.0, present + 1.0, present)
                    total += other
            store(counts, (chunk * CHUNK,), cast(alike, np.int32))
            store(gaps, (chunk * CHUNK,), where(present > 0.0, own - total / present, 0.0))
        for chunk in range(n_chunks):
            start = chunks[at(first + chunk)]
            for lane in range(CHUNK):
                level, index = levels[at(start + lane)], chunk * CHUNK + lane
                dependences[level, at(counts[at(index)])] += 1
                differences[level, lane] += math.fabs(gaps[at(index)])


@loose_kernel
def ngtdm_features(
    histogram: NDArray[np.float64], differences: NDArray[np.float64], n_voxels: int
) -> tuple[float, float, float, float, float]:
    """Busyness, coarseness, complexity, contrast and strength."""
    keep_loops_rolled()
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
