"""Images as arrays in one storage order, and smoothed crops of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from somlvq_registration.kernels import Floats, filter_rows, interpolate
from somlvq_registration.transforms import Array, apply, index_to_lps, translation

FWHM_PER_SIGMA = 2.355
CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
OVERS = 1.5
READS = 2.0


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels (z, y, x) whose axes run as nearly along L, P and S as reordering allows."""

    voxels: NDArray[Any]
    to_lps: Array  # from (x, y, z) index
    owner: sitk.Image | None = None  # keeps the memory behind `voxels` alive

    @classmethod
    def of(cls, image: sitk.Image, name: str) -> "Volume":
        """View an image, without a copy, so that its storage order no longer matters."""
        _require_scalar_3d(image, name)
        voxels, to_lps = sitk.GetArrayViewFromImage(image).T, index_to_lps(image)
        # Rounded, so that noise in a header cannot break a tie at 45° either way.
        direction = np.reshape(image.GetDirection(), (3, 3)).round(4)
        order = max(
            permutations(range(3)),
            key=lambda axes: (
                round(sum(abs(direction[row, axis]) for row, axis in enumerate(axes)), 3),
                np.abs(direction[:, axes]).ravel().tolist(),
            ),
        )
        voxels, to_lps = voxels.transpose(order), to_lps[:, [*order, 3]]
        for axis in range(3):
            if to_lps[axis, axis] < 0:
                voxels = np.flip(voxels, axis)
                to_lps[:, 3] += to_lps[:, axis] * (voxels.shape[axis] - 1)
                to_lps[:, axis] *= -1
        return cls(voxels.T, to_lps, image)

    @cached_property
    def to_index(self) -> Array:
        return np.linalg.inv(self.to_lps).astype(np.float64)

    @cached_property
    def size(self) -> Array:
        return np.array(self.voxels.shape[::-1], dtype=np.float64)

    @cached_property
    def spacing(self) -> Array:
        return np.linalg.norm(self.to_lps[:3, :3], axis=0)

    @cached_property
    def axes(self) -> Array:
        """Unit vectors, a column for each of x, y and z."""
        return self.to_lps[:3, :3] / self.spacing

    @cached_property
    def centre(self) -> Array:
        return apply(self.to_lps, (self.size - 1) / 2)

    @cached_property
    def corners(self) -> Array:
        return apply(self.to_lps, (self.size - 1 + CORNERS * self.size) / 2)

    def contains(self, points: Array) -> NDArray[np.bool_]:
        offsets = apply(self.to_index, points) - (self.size - 1) / 2
        return np.all(np.abs(offsets) <= self.size / 2, axis=-1)

    def sample(self, centres: Array, offsets: Array, matrix: Array) -> Floats:
        """Values and index slopes (n, 4, p) where `matrix` sends centres (n, 3) + offsets (p, 3)."""
        to_index = self.to_index @ matrix
        out = np.empty((len(centres), 4, len(offsets)), np.float32)
        interpolate(
            self.voxels,
            apply(to_index, centres).astype(np.float32, order="C"),
            (offsets @ to_index[:3, :3].T).astype(np.float32, order="C"),
            out,
        )
        return out

    def smoothed(self, around: Array, resolution: Array | float) -> "Volume":
        """The box that holds the points `around`, blurred to `resolution` mm along each axis.

        It has unit spread, so nothing later depends on the intensity scale.
        """
        width = np.maximum(resolution / self.spacing, 1.0)
        index = apply(self.to_index, around)
        low = np.clip(whole(index.min(axis=0) - width), 0, self.size - 1).astype(int)
        high = np.clip(whole(index.max(axis=0) + width) + 2, low + 1, self.size).astype(int)
        # Three reads across the blur's width are enough: large series are never read in full.
        skip = np.maximum(whole(width / READS), 1)
        low += (high - low - 1) % skip // 2
        box = tuple(map(slice, low[::-1], high[::-1], skip[::-1]))
        values = _standardised(self.voxels[box])
        sigma = np.sqrt(width**2 - 1) / FWHM_PER_SIGMA / skip
        stride = np.maximum(whole(width / skip / OVERS), 1)
        first = (np.array(values.shape[::-1]) - 1) % stride // 2
        missing = np.isnan(values)
        if missing.any():
            values[missing] = 0
            support = _blur((~missing).astype(np.float32), sigma, first, stride)
            support[support < 0.45] = np.nan
            values = _blur(values, sigma, first, stride) / support
        else:
            values = _blur(values, sigma, first, stride)
        to_source = translation(low + first * skip) @ np.diag([*(skip * stride), 1.0])
        return Volume(values, self.to_lps @ to_source)


def whole(values: Array) -> NDArray[np.int64]:
    """Round down, treating what rounding error left just short of a whole number as that number."""
    return np.floor(values + 1e-3).astype(np.int64)


def _require_scalar_3d(image: sitk.Image, name: str) -> None:
    if not isinstance(image, sitk.Image):
        raise ValueError(f"{name} must be a SimpleITK image; got {type(image).__name__}.")
    kind = image.GetPixelIDTypeAsString()
    plain = image.GetNumberOfComponentsPerPixel() == 1 and " of " not in kind
    if image.GetDimension() != 3 or not plain or not image.GetNumberOfPixels():
        raise ValueError(
            f"{name} must be a 3-D image with one real number a voxel; got size "
            f"{image.GetSize()} of {kind}."
        )


def _standardised(voxels: NDArray[Any]) -> Floats:
    """A float32 copy with a typical value of 0 and a typical spread of 1; infinities become NaN."""
    every = max(1, round((voxels.size / 2000) ** (1 / 3)))
    probe = voxels[::every, ::every, ::every].astype(np.float64)
    probe = np.sort(probe[np.isfinite(probe)])
    low, high = probe[[len(probe) // 50, -1 - len(probe) // 50]] if len(probe) else (0.0, 0.0)
    values = voxels.astype(np.float32, order="C")
    if voxels.dtype.kind == "f":
        values[np.isinf(values)] = np.nan
    if high == low:  # nearly all background
        low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    values -= np.float32(low)
    values /= np.float32(high - low if high > low else 1)
    return values


def _blur(
    values: Floats, sigma: Array, first: NDArray[np.int64], stride: NDArray[np.int64]
) -> Floats:
    """Gaussian blur that keeps every `stride`-th voxel from `first`; arguments are (x, y, z)."""
    for axis in (2, 1, 0):
        if sigma[axis] < 0.3:
            continue
        depth, height, width = values.shape
        length = values.shape[2 - axis]
        reach = int(2.2 * sigma[axis] + 0.6)
        kept = np.arange(first[axis], length, stride[axis])
        count = min(2 * reach + 1, length)
        starts = np.clip(kept - reach, 0, length - count)
        taps = np.exp(-0.5 * (((starts - kept)[:, None] + np.arange(count)) / sigma[axis]) ** 2)
        taps /= taps.sum(axis=1, keepdims=True)
        if axis == 0:  # the kernel is fast only across long rows
            values = np.ascontiguousarray(values.transpose(0, 2, 1))
        source = values.reshape(1, depth, -1) if axis == 2 else values
        values = np.zeros((len(source), len(kept), source.shape[2]), np.float32)
        filter_rows(source, starts, taps.astype(np.float32), values)
        if axis == 2:
            values = values.reshape(-1, height, width)
        elif axis == 0:
            values = np.ascontiguousarray(values.transpose(0, 2, 1))
    return values
