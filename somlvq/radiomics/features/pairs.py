"""The co-occurrence and run-length matrices, counted together."""

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import add_product, keep_loops_rolled, kernel, load, store, where
from somlvq.radiomics.features.lattice import BATCH, CHUNK, Lattice
from somlvq.radiomics.kernel import at, cast, loose_kernel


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
    work = lattice.short_scratch, np.empty(BATCH * CHUNK, np.int32)
    longest = _tally(lattice.levels, lattice.where, lattice.chunks, steps, *work, tally)
    pairs = np.empty((len(steps), n_levels, n_levels))
    runs = np.empty((len(steps), n_levels, longest))
    _unpack(tally, pairs, runs)
    return pairs, runs


@kernel
def _tally(
    levels: NDArray[np.uint16],
    voxels: NDArray[np.uint32],
    chunks: NDArray[np.intp],
    steps: NDArray[np.intp],
    places: NDArray[np.uint16],
    cells: NDArray[np.int32],
    tally: NDArray[np.uint32],
) -> int:
    """Count each voxel once per step, in the row of its level. Return the longest run.

    The column is the level of the voxel before it or, if that is its own, n_levels plus its
    place in the run. Row 0 takes what lies outside the region.
    """
    n_levels, n_columns = tally.shape[1] - 1, tally.shape[2]
    for direction in range(len(steps)):
        step = steps[direction]
        if step < CHUNK:  # a voxel's place may then depend on another's in its chunk
            for voxel in range(len(voxels)):
                here = np.intp(voxels[voxel])
                level, before = levels[at(here)], levels[at(here - step)]
                same = -np.intp(level == before)  # a mask, since a branch would be mispredicted
                place = (np.intp(places[at(here - step)]) & same) + 1
                places[at(here)] = place
                column = (n_levels + place) & same | np.intp(before) & ~same
                tally[at(direction), level, at(column)] += 1
            continue
        for first in range(0, len(chunks), BATCH):
            n_chunks = BATCH if first + BATCH < len(chunks) else len(chunks) - first
            for chunk in range(n_chunks):
                start = chunks[at(first + chunk)]
                own = cast(load(levels, (start,), CHUNK), np.float64)
                prior = cast(load(levels, (start - step,), CHUNK), np.float64)
                continues = (own == prior) & (own > 0.0)
                reached = cast(load(places, (start - step,), CHUNK), np.float64)
                reached = where(continues, reached + 1.0, 1.0)
                store(places, (start,), cast(reached, np.uint16))
                columns = where(continues, reached + n_levels, prior)
                store(cells, (chunk * CHUNK,), cast(add_product(columns, own, n_columns), np.int32))
            for index in range(n_chunks * CHUNK):
                tally[at(direction), 0, at(cells[at(index)])] += 1
    top = n_levels + 1
    for direction in range(len(steps)):
        for level in range(1, n_levels + 1):
            while tally[direction, level, top + 1]:
                top += 1
    return top - n_levels


@loose_kernel
def _unpack(
    tally: NDArray[np.uint32], pairs: NDArray[np.float64], runs: NDArray[np.float64]
) -> None:
    keep_loops_rolled()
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
