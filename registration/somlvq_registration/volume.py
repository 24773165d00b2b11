"""Images as arrays in one storage order, and smoothed crops of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from somlvq_registration.intensity import blurred, grey_step, standardised, without_gain
from somlvq_registration.kernels import Floats, Indices, interpolate, place
from somlvq_registration.transforms import Array, apply, index_to_lps, translation

FWHM_PER_SIGMA = 2.355
CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
READS = 2.0  # voxels read across a blur's width, so that large series are never read in full
KEPT = 1.5  # and voxels kept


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
        return cls(voxels.T, _snapped(to_lps), image)

    @cached_property
    def grey_step(self) -> float:
        return grey_step(self.voxels)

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
        """Index slopes and values (4, n, p) where `matrix` puts centres (n, 3) + offsets (p, 3)."""
        samples = np.empty((4, len(centres), len(offsets)), np.float32)
        place(centres, offsets, self.to_index @ matrix, samples)
        interpolate(self.voxels, samples.reshape(4, -1))
        return samples

    def smoothed(self, around: Array, resolution: Array | float) -> "Volume":
        """The box that holds the points `around`, blurred to `resolution` mm along each axis.

        It has unit spread, so nothing later depends on the intensity scale.
        """
        width = np.maximum(resolution / self.spacing, 1.0)
        skip = np.maximum(whole(width / READS), 1)
        stride = np.maximum(whole(width / skip / KEPT), 1)
        # Which voxels are kept does not depend on the box, so neither does a fit.
        period, last = skip * stride, whole(self.size) - 1
        phase, index = last % period // 2, apply(self.to_index, around)
        ends = [index.min(axis=0), index.max(axis=0) + period]
        start, end = np.clip(whole((ends - phase) / period), 0, last // period) * period + phase
        first = np.minimum(whole(width), start) // skip
        low, high = start - first * skip, end + whole(width) + 1
        box = self.voxels[tuple(map(slice, low[::-1], high[::-1], skip[::-1]))]
        sigma = np.sqrt(width**2 - 1) / FWHM_PER_SIGMA / skip
        values = standardised(blurred(without_gain(box, self.grey_step), sigma, first, stride))
        to_source = translation(start) * [*period, 1.0]
        return Volume(values, self.to_lps @ to_source)


def whole(values: Array) -> Indices:
    """Round down, treating what rounding error left just short of a whole number as that number."""
    return np.floor(values + 1e-3).astype(np.int64)


def _snapped(to_lps: Array) -> Array:
    """Geometry to a thousandth of a voxel, which hides a reordered header's rounding."""
    voxel = 2.0 ** np.floor(np.log2(1.3 * np.linalg.norm(to_lps[:3, :3], axis=0).min()))
    unit = voxel * 2.0 ** np.array([-17, -17, -17, -10])
    to_lps[:3] = np.rint(to_lps[:3] / unit) * unit
    return to_lps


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
