"""The size-zone matrix: connected patches of one grey level, found by union-find."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import keep_loops_rolled
from somlvq.radiomics.features.lattice import Lattice, directions
from somlvq.radiomics.kernel import at, loose_kernel

BLOCK = 4096


def zone_matrix(lattice: Lattice, n_levels: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Count zones by level and size. Return the matrix and the sizes that its columns stand for."""
    n_voxels = len(lattice.where)
    links, (parents, sizes, roots) = lattice.short_scratch, lattice.long_scratch
    first, others = _needed_links(lattice.still_axis)
    _find_links(lattice.levels, lattice.where, lattice.unit_steps, links)
    n_zones = _join(
        lattice.where, lattice.steps_or_stay, links, first, others, parents, sizes, roots
    )

    # Zones of k different sizes hold at least k²/2 voxels.
    distinct = np.empty(math.isqrt(2 * n_voxels))
    counts = np.zeros((n_levels, len(distinct)))
    columns = np.zeros(n_voxels + 1, np.uint16)
    n_sizes = _count(roots[:n_zones], lattice.levels, sizes, columns, distinct, counts)
    return counts[:, :n_sizes].copy(), distinct[:n_sizes]


@cache
def _needed_links(still_axis: int | None) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
    """For each set of earlier equal neighbours, as bits, the ones that a voxel must join.

    Those that touch each other are joined already, so one of each group is enough. Returns the
    number of the first (or one past the last, if there is none), and the others as bits.
    """
    moves = directions((1,), still_axis)
    touching = np.abs(moves[:, None] - moves).max(axis=2) <= 1
    grown = np.zeros(1, np.intp)
    for row in touching @ (1 << np.arange(len(moves))):
        grown = np.concatenate([grown, grown | row])
    left = np.arange(len(grown))
    needed = np.zeros_like(left)
    while left.any():
        group = left & -left
        needed |= group
        for _ in moves:
            group = grown[group] & left
        left ^= group
    lowest = needed & -needed
    first = np.bitwise_count((lowest - 1) % len(grown))
    return first, (needed ^ lowest).astype(np.uint16)


@loose_kernel
def _find_links(
    levels: NDArray[np.uint16],
    where: NDArray[np.uint32],
    steps: NDArray[np.intp],
    links: NDArray[np.uint16],
) -> None:
    """Set bit d of each place if the place `steps[d]` before it has the same level."""
    end = np.intp(where[-1]) + 1
    for start in range(np.intp(where[0]), end, BLOCK):
        stop = start + BLOCK if start + BLOCK < end else end
        for here in range(start, stop):
            links[at(here)] = 0
        for index in range(len(steps)):
            step, bit = steps[index], np.uint16(1 << index)
            for here in range(start, stop):
                links[at(here)] |= bit * (levels[at(here)] == levels[at(here - step)])


@loose_kernel
def _join(
    where: NDArray[np.uint32],
    steps: NDArray[np.intp],
    links: NDArray[np.uint16],
    first: NDArray[np.uint8],
    others: NDArray[np.uint16],
    parents: NDArray[np.uint32],
    sizes: NDArray[np.uint32],
    listed: NDArray[np.uint32],
) -> int:
    """List each zone's first voxel, leave the zone's size there, and return their number."""
    keep_loops_rolled()
    # Most voxels join one neighbour at most. The rest are listed, without a branch, for later.
    n_listed = 0
    for voxel in range(len(where)):
        here = where[voxel]
        parents[here] = here
        parents[here] = parents[at(here - steps[first[links[here]]])]
        sizes[here] = 0
        listed[at(n_listed)] = here
        n_listed += others[links[here]] != 0

    for index in range(n_listed):
        here = listed[index]
        pending = others[links[here]]
        while pending:
            one, other = parents[here], parents[at(here - steps[first[pending]])]
            pending = np.uint16(pending & (pending - 1))
            # Rem's algorithm: climb whichever path is later, splicing it onto the other.
            while one != other:
                later, earlier = (one, other) if one > other else (other, one)
                one, other = parents[later], earlier
                if one == later:
                    parents[later] = one = earlier
                elif earlier < one:
                    parents[later] = earlier

    # A parent always comes earlier, so one pass in order reaches every root.
    n_zones = 0
    for voxel in range(len(where)):
        here = where[voxel]
        root = parents[here] = parents[parents[here]]
        sizes[root] += 1
        listed[at(n_zones)] = here
        n_zones += root == here
    return n_zones


@loose_kernel
def _count(
    roots: NDArray[np.uint32],
    levels: NDArray[np.uint16],
    sizes: NDArray[np.uint32],
    columns: NDArray[np.uint16],
    distinct: NDArray[np.float64],
    counts: NDArray[np.float64],
) -> int:
    """Give each size a column when it is first met. Return the number of columns."""
    keep_loops_rolled()
    n_sizes = 0
    for zone in range(len(roots)):
        size = sizes[roots[zone]]
        if not columns[size]:
            distinct[n_sizes] = size
            n_sizes += 1
            columns[size] = n_sizes
        counts[at(levels[roots[zone]] - 1), at(columns[size] - 1)] += 1
    return n_sizes
