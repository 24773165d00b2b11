"""The co-occurrence and run-length matrices, counted together."""

import numpy as np
from numpy.typing import NDArray

from somlvq.radiomics.features.lattice import Lattice
from somlvq.radiomics.kernel import at, kernel


def pair_matrices(
    lattice: Lattice, n_levels: int, steps: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Count pairs and runs along each step.

    Returns
    -------
    pairs : ndarray of shape (n_steps, n_levels, n_levels)
        Symmetric: each pair of voxels counts in both orders.
    runs : ndarray of shape (n_steps, n_levels, longest)
        Column j counts the runs of j + 1 voxels.
    """
    side = max(lattice.shape)
    tally = np.zeros((len(steps), n_levels + 1, n_levels + side + 2), np.uint32)
    longest = _tally(
        lattice.levels, lattice.where, steps, np.empty(len(lattice.levels), np.uint32), tally
    )
    pairs = np.empty((len(steps), n_levels, n_levels))
    runs = np.empty((len(steps), n_levels, longest))
    _unpack(tally, pairs, runs)
    return pairs, runs


@kernel
def _tally(
    levels: NDArray[np.uint16],
    where: NDArray[np.uint32],
    steps: NDArray[np.intp],
    columns: NDArray[np.uint32],
    tally: NDArray[np.uint32],
) -> int:
    """Count each voxel once per step, in the row of its level. Return the longest run.

    The column is the level of the voxel before it or, if that is its own, n_levels plus its
    place in the run.
    """
    n_levels = tally.shape[1] - 1
    top = n_levels + 1
    for direction in range(len(steps)):
        step = steps[direction]
        for voxel in range(len(where)):
            here = np.intp(where[voxel])
            level, before = levels[at(here)], levels[at(here - step)]
            same = -np.intp(level == before)  # a mask, since a branch would be mispredicted
            place = (np.intp(columns[at(here - step)]) & same) + 1
            columns[at(here)] = place
            column = (n_levels + place) & same | np.intp(before) & ~same
            tally[at(direction), level, at(column)] += 1
    for direction in range(len(steps)):
        for level in range(1, n_levels + 1):
            while tally[direction, level, top + 1]:
                top += 1
    return top - n_levels


@kernel
def _unpack(
    tally: NDArray[np.uint32], pairs: NDArray[np.float64], runs: NDArray[np.float64]
) -> None:
    n_steps, n_levels, longest = runs.shape
    for direction in range(n_steps):
        for row in range(n_levels):
            counts = tally[direction, row + 1]
            starts = np.float64(counts[0])
            for column in range(n_levels):
                forward = np.float64(counts[at(column + 1)])
                starts += forward
                backward = tally[direction, at(column + 1), at(row + 1)]
                pairs[direction, row, at(column)] = forward + backward
            # As many runs reach a length as there are voxels in that place of a run.
            reaching, continuing = starts, 0.0
            for length in range(longest):
                longer = np.float64(counts[at(n_levels + length + 2)])
                runs[direction, row, at(length)] = reaching - longer
                continuing += longer
                reaching = longer
            pairs[direction, row, row] = 2 * continuing
