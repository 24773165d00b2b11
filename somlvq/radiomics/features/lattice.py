"""A region laid out flat, so that each neighbour lies a fixed step away."""

import math
from functools import cache, cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

CHUNK = 8  # places that the kernels examine side by side
BATCH = 64  # chunks examined before any is counted, so that counting never waits for its address


@cache
def directions(distances: tuple[int, ...], still_axis: int | None) -> NDArray[np.intp]:
    """One of each opposite pair of (z, y, x) moves whose longest side is among `distances`."""
    span = range(-max(distances), max(distances) + 1)
    moves = np.array([move for move in product(span, repeat=3) if move > (0, 0, 0)], np.intp)
    moves = moves[np.isin(np.abs(moves).max(axis=1), distances)]
    return moves if still_axis is None else moves[moves[:, still_axis] == 0]


class Lattice:
    """The geometry that every image of one region shares.

    Attributes
    ----------
    where : ndarray of shape (n_voxels,)
        The region's places in `levels`, ascending.
    chunks : ndarray
        The first place of each CHUNK that holds any of the region.
    levels : ndarray
        The grey levels of the image being measured, from 1. Everything else is 0, and there is
        enough of it that no step leaves the array or wraps into the region.
    """

    def __init__(
        self, inside: NDArray[np.bool_], distances: tuple[int, ...], still_axis: int | None
    ) -> None:
        reach = max(distances)
        depth, height, width = self.shape = inside.shape
        shape = depth + 2 * reach + 1, height + reach, width + reach
        size = math.prod(shape)
        self.member = np.zeros((size // CHUNK + 3) * CHUNK, np.bool_)
        padded = self.member[CHUNK : CHUNK + size].reshape(shape)
        padded[reach : reach + depth, reach:, reach:] = inside
        self.inside, self.still_axis = inside, still_axis
        self.where = self.member.nonzero()[0].astype(np.uint32)
        self.chunks = self.member.view(f"u{CHUNK}").nonzero()[0] * CHUNK
        self.levels = np.zeros(len(self.member), np.uint16)
        # Scratch that every image reuses: fresh pages cost a large tumour as much as its zones.
        self.short_scratch = np.empty(len(self.member), np.uint16)
        self.long_scratch = np.empty((3, len(self.member)), np.uint32)
        self.moves = directions(distances, still_axis)
        self.unit_moves = directions((1,), still_axis)
        self.steps = self.moves @ padded.strides
        self.unit_steps = self.unit_moves @ padded.strides
        self.steps_or_stay = np.array([*self.unit_steps.tolist(), 0], np.intp)

    @cached_property
    def has_lines(self) -> NDArray[np.bool_]:
        """For each unit move, whether any line along it holds two of the region's voxels."""
        # Nearly always, some of a few voxels settle it by having a neighbour.
        some = self.where[:: len(self.where) // 64 + 1]
        found = np.logical_or.reduce(self.member[some[:, None] + self.unit_steps])
        for row in (~found).nonzero()[0]:
            move = self.unit_moves[row]
            if all(side > 1 for side, moving in zip(self.shape, move, strict=True) if moving):
                # Points on one line have the same cross product with its direction.
                lines = np.cross(np.argwhere(self.inside), move)
                found[row] = len(np.unique(lines, axis=0)) < len(lines)
        return found
