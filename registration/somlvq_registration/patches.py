"""The measure of alignment: how well small patches of one image explain the other.

Within a patch the moving intensity is regressed on the fixed intensity and its square. Each patch
has its own regression, so contrast uptake, coil shading and the intensity scale do not matter.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from somlvq_registration.kernels import CAP, FLAT, Floats, Indices, explain
from somlvq_registration.transforms import IDENTITY, Array, apply
from somlvq_registration.volume import Volume, whole

Weight = Callable[[Array], Array]

SIDE, DEPTH = 4, 2  # samples along a patch's sides and across it
SURPLUS = 1.15  # places tried for each patch kept
BLOCK = 7.0  # the side of a block, in units of the patches' scale
SYMMETRIC = np.array([5, 6, 7, 6, 8, 9, 7, 9, 10])  # the kernel's rows, as a 3×3 matrix


class Comparison:
    """Each patch's agreement at one transform; all zero where the moving image has no data."""

    def __init__(self, rows: Floats, to_index: Array) -> None:
        self._rows, self._to_index = rows, to_index
        self.covered = rows[0]
        # Twice the mutual information of two Gaussians with this squared correlation.
        self.scores = -np.log(1 - CAP * rows[1])

    @property
    def slopes(self) -> Array:
        """(3, n), for a shift in the fixed image's millimetres."""
        return self._to_index.T @ self._rows[2:5]

    @property
    def curvatures(self) -> Array:
        """(9, n), sign reversed, as Gauss-Newton estimates them."""
        both_sides = np.multiply.outer(self._to_index.T, self._to_index.T).swapaxes(1, 2)
        return both_sides.reshape(9, 9) @ self._rows[SYMMETRIC]


@dataclass(frozen=True, eq=False)
class Patches:
    """Small blocks of sample points in the fixed image."""

    centres: Array  # (n, 3)
    offsets: Array  # (p, 3), shared by all
    basis: Floats  # (2, n, p), orthonormal and of zero mean
    weights: Array  # (n,)
    steps: Array  # millimetres from one sample to the next along each axis
    axes: Array  # rows: unit vectors along a patch's sides and, last, across it
    stiffness: float = 0.0  # the price of strain, which keeps a fit rigid where images say little

    @cached_property
    def scale(self) -> float:
        """The size in millimetres of the finest detail that the patches can tell apart."""
        return max(1.5, float(self.steps.min()))

    @cached_property
    def blocks(self) -> Indices:
        """The cube in which each patch lies. Neighbours are not independent evidence; cubes are."""
        cells = whole((self.centres - self.centres[:1]) / (BLOCK * self.scale) + 0.5)
        return np.unique(cells @ (1, 1 << 16, 1 << 32), return_inverse=True)[1]

    def compare(self, moving: Volume, matrix: Array) -> Comparison:
        rows = np.zeros((11, len(self.centres)), np.float32)
        explain(moving.sample(self.centres, self.offsets, matrix), self.basis, rows)
        return Comparison(rows, moving.to_index[:3, :3] @ matrix[:3, :3])


def lay_patches(
    fixed: Volume,
    box: Array,
    resolution: Array | float,
    count: int,
    weight: Weight,
    off_lattice: NDArray[np.bool_] | bool = False,
) -> Patches:
    """Spread at most `count` patches over the parts of a box that have weight and structure.

    Samples that are a voxel apart sit on voxel centres, except along the `off_lattice` axes.
    """
    index = apply(fixed.to_index, box)
    low, high = np.maximum(index.min(axis=0), 0), np.minimum(index.max(axis=0), fixed.size - 1)
    span = np.maximum(high - low, 0)
    step = np.maximum(resolution / fixed.spacing, 1.0)
    shape = np.full(3, SIDE)
    # Two samples suffice across the slices, and let a patch fit into a thin slab.
    coarseness = (step * fixed.spacing).round(2) + step / (span + 1) * 1e-3
    across = int(np.argmax(np.where(span > 0, coarseness, np.inf)))
    shape[across] = DEPTH
    shape = np.minimum(shape, whole(span / step) + 1)
    room = np.maximum(span - (shape - 1) * step, 0)
    # A small box needs no more patches than cover it a few times over.
    side_by_side = np.prod(room / (shape * step) + 1)
    tried = int(min(2 * SURPLUS * count, side_by_side * (6 + count / 225)))
    corners = low + _even_places()[:tried] * room
    corners = np.where((step > 1.001) | off_lattice, corners, corners.round())
    centres = apply(fixed.to_lps, corners + (shape - 1) * step / 2)
    weights = weight(centres)
    chosen = np.flatnonzero(weights > 0.01)[: int(SURPLUS * count)]
    centres, weights = centres[chosen], weights[chosen]
    steps = fixed.to_lps[:3, :3] * step
    offsets = (np.indices(shape.tolist()).reshape(3, -1).T - (shape - 1) / 2) @ steps.T

    values = fixed.sample(centres, offsets, IDENTITY)[3]
    values -= np.einsum("np->n", values)[:, None] / len(offsets)
    variance = np.einsum("np,np->n", values, values) / len(offsets)
    usable = np.flatnonzero(variance > FLAT)
    best = np.argsort(-(variance * weights**2)[usable], kind="stable")[: int(len(chosen) / SURPLUS)]
    kept = np.sort(usable[best])
    axes = np.roll(fixed.axes.T, 2 - across, axis=0)
    basis = _basis(values[kept])
    return Patches(centres[kept], offsets, basis, weights[kept], step * fixed.spacing, axes)


def _basis(centred: Floats) -> Floats:
    linear = centred / np.sqrt(np.einsum("np,np->n", centred, centred))[:, None]
    square = linear * linear - np.float32(1 / centred.shape[1])
    square -= linear * np.einsum("np,np->n", square, linear)[:, None]
    # A patch of only two intensities has no independent square: let that row fade away.
    square /= np.sqrt(np.einsum("np,np->n", square, square) + 1e-4)[:, None]
    return np.stack([linear, square])


@cache
def _even_places() -> Array:
    """A Kronecker sequence: points in the unit cube, every leading run of them evenly spread."""
    root = 1.2207440846057596  # of x⁴ = x + 1
    return np.asarray((0.5 + np.arange(16384)[:, None] * root ** -np.arange(1.0, 4.0)) % 1, float)
