"""The measure of alignment: how well small patches of one image explain the other.

Within a patch the moving intensity is regressed on the fixed intensity and its square. Each patch
has its own regression, so contrast uptake, coil shading and the intensity scale do not matter.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from somlvq_registration.kernels import Floats, explain
from somlvq_registration.transforms import Array, apply
from somlvq_registration.volume import Volume, whole

IDENTITY = np.eye(4)
FLOOR = 0.005**2  # variance, of a standardised volume, below which a patch counts as flat
CAP = 0.9  # keeps a perfect patch from outvoting the rest
SQUARE = 1.0
KEEP = 2.0
JITTER = False
SIDE = 4
THIN = 2
DENSE = 2.0


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each patch's agreement at one transform; all zero where the moving image has no data."""

    covered: np.ndarray  # (n,) bool
    scores: Array  # (n,)
    slopes: Array  # (n, 3), for a shift in fixed millimetres
    _moments: Floats
    _to_index: Array

    @property
    def curvatures(self) -> Array:
        """(n, 9), sign reversed."""
        return self._moments @ np.kron(self._to_index, self._to_index)


@dataclass(frozen=True, eq=False)
class Patches:
    """Small blocks of sample points in the fixed image."""

    centres: Array  # (n, 3)
    offsets: Array  # (p, 3), shared by all
    basis: Floats  # (n, 2, p), orthonormal and of zero mean
    weights: Array  # (n,)
    resolution: float
    steps: Array  # columns: from one sample to the next along each axis

    def reweighted(self, weights: Array) -> "Patches":
        kept = weights > 0
        return replace(
            self, centres=self.centres[kept], basis=self.basis[kept], weights=weights[kept]
        )

    def compare(self, moving: Volume, matrix: Array) -> Comparison:
        out = np.empty((len(self.centres), 13), np.float32)
        samples = moving.sample(self.centres, self.offsets, matrix)
        explain(samples, self.basis, np.float32(FLOOR), out)
        covered = np.isfinite(out[:, 0])
        out[~covered] = 0
        # The score is the mutual information of two Gaussians with this squared correlation.
        unexplained = 1 - CAP * out[:, 0].astype(np.float64)
        out *= (CAP / unexplained).astype(np.float32)[:, None]
        to_index = moving.to_index[:3, :3] @ matrix[:3, :3]
        return Comparison(
            covered, -np.log(unexplained), out[:, 1:4] @ to_index, out[:, 4:], to_index
        )


def lay_patches(
    fixed: Volume, box: Array, resolution: float, count: int, weight: Callable[[Array], Array]
) -> Patches:
    """Spread at most `count` patches over the parts of a box that have weight and structure."""
    index = apply(fixed.to_index, box)
    low, high = np.maximum(index.min(axis=0), 0), np.minimum(index.max(axis=0), fixed.size - 1)
    span = np.maximum(high - low, 0)
    step = np.maximum(resolution / fixed.spacing, 1.0)
    shape = np.full(3, SIDE)
    # Two samples suffice across the slices, and let a patch fit into a thin slab.
    shape[np.argmax((step * fixed.spacing).round(2) + step / (span + 1) * 1e-3)] = THIN
    shape = np.minimum(shape, whole(span / step) + 1)
    room = np.maximum(span - (shape - 1) * step, 0)
    distinct = np.prod(room / (shape * step) + 1)
    places = _even_places(int(min(2 * KEEP * count, 2 * DENSE * KEEP * distinct)))
    corner = low + places * room
    if not JITTER:
        corner = np.where(step == 1, corner.round(), corner)
    centres = apply(fixed.to_lps, corner + (shape - 1) * step / 2)
    weights = weight(centres)
    chosen = np.flatnonzero(weights > 0)[: int(KEEP * count)]
    centres, weights = centres[chosen], weights[chosen]
    steps = fixed.to_lps[:3, :3] * step
    offsets = (np.indices(shape.tolist()).reshape(3, -1).T - (shape - 1) / 2) @ steps.T

    values = fixed.sample(centres, offsets, IDENTITY)[:, 0]
    values = values - values.mean(axis=1, keepdims=True)
    variance = np.einsum("np,np->n", values, values) / len(offsets)
    usable = np.flatnonzero(variance > FLOOR)
    best = np.argsort(-(variance * weights**2)[usable], kind="stable")[: int(len(chosen) / KEEP)]
    kept = np.sort(usable[best])
    return Patches(centres[kept], offsets, _basis(values[kept]), weights[kept], resolution, steps)


def _basis(centred: Floats) -> Floats:
    linear = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    square = linear * linear - np.float32(1 / centred.shape[1])
    square -= linear * np.einsum("np,np->n", square, linear)[:, None]
    # A patch of only two intensities has no independent square: let that row fade away.
    square *= np.float32(SQUARE) / np.sqrt(np.einsum("np,np->n", square, square) + 1e-4)[:, None]
    return np.stack([linear, square], axis=1)


@cache
def _sequence() -> Array:
    """Points in the unit cube of which every leading run is evenly spread (a Kronecker sequence)."""
    root = 1.2207440846057596  # of x⁴ = x + 1
    return (0.5 + np.arange(16384)[:, None] * root ** -np.arange(1.0, 4.0)) % 1


def _even_places(count: int) -> Array:
    return _sequence()[:count]
