"""The fixed image, and the regions of it round which fits are made."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from somlvq_registration.patches import Patches, lay_patches
from somlvq_registration.search import Template, make_template
from somlvq_registration.transforms import Array, apply
from somlvq_registration.volume import CORNERS, Volume

MARGIN_MM = 18.0
LEAST_RADIUS_MM = 36.0
COARSE, MIDDLE, FINE = 4.0, 2.6, 1.2
NC, NM, NF = 160, 350, 900
FLAT = 0.15
NEAR = 14.0
CORE = 5.0


@dataclass(frozen=True, eq=False)
class Region:
    """A target, such as a tumour, with the tissue round it. Made by `FixedImage`."""

    fixed: "FixedImage"
    centre: Array
    points: Array  # a sample of the target, at which errors are measured
    semi_axes: Array  # columns; of the ellipsoid that is compared
    own_axes: Array

    @cached_property
    def box(self) -> Array:
        """Corners of the box, along the fixed image's axes, that holds what is compared."""
        volume = self.fixed.volume
        half = np.linalg.norm(volume.to_index[:3, :3] @ self.semi_axes, axis=1)
        corners = apply(volume.to_index, self.centre) + CORNERS * half
        return apply(volume.to_lps, np.clip(corners, -0.5, volume.size - 0.5))

    def weight(self, points: Array) -> Array:
        """1 on the target, falling to 0 at the edge of the ellipsoid."""
        unit = (points - self.centre) @ np.linalg.inv(self.semi_axes).T
        return np.clip((1 - np.einsum("...i,...i", unit, unit)) / FLAT, 0, 1)

    def focus(self, points: Array, margin: float) -> Array:
        radii = np.linalg.norm(self.own_axes, axis=0)
        offsets = (points - self.centre) @ (self.own_axes / radii)
        unit = np.linalg.norm(offsets / radii, axis=-1)
        beyond = np.linalg.norm(offsets, axis=-1) * (1 - 1 / np.maximum(unit, 1))
        return np.exp(-((beyond / margin) ** 2)) * self.weight(points)

    def near(self, points: Array) -> Array:
        return self.focus(points, NEAR)

    @cached_property
    def growth(self) -> float:
        """How much coarser than usual a large region is looked at, to bound the work."""
        sides = np.linalg.norm(self.box[[4, 2, 1]] - self.box[0], axis=1)
        return max(1.0, float(sides.prod()) ** (1 / 3) / 100)

    @cached_property
    def _blurred(self) -> Volume:
        return self.fixed.volume.smoothed(self.box, COARSE * self.growth)

    @cached_property
    def template(self) -> Template:
        return make_template(
            self._blurred, self.box, COARSE * self.growth, lambda p: self.focus(p, 2 * NEAR)
        )

    @cached_property
    def coarse(self) -> Patches:
        return lay_patches(
            self._blurred, self.box, COARSE * self.growth, NC, lambda p: self.focus(p, 1.5 * NEAR)
        )

    @cached_property
    def middle(self) -> Patches:
        return self._lay(MIDDLE, NM, self.near)

    @cached_property
    def fine(self) -> Patches:
        return self._lay(FINE, NF, lambda p: np.sqrt(self.weight(p) * self.focus(p, 2.5 * NEAR)))

    def _lay(self, resolution: float, count: int, weight) -> Patches:
        resolution *= self.growth
        volume = self.fixed.volume.smoothed(self.box, resolution)
        return lay_patches(volume, self.box, resolution, count, weight)


class FixedImage:
    """The image that others are brought onto. What is prepared of it is kept for all of them."""

    def __init__(self, image: sitk.Image) -> None:
        self.volume = Volume.of(image, "fixed")

    def region(self, mask: sitk.Image) -> Region:
        """The region round a mask's non-zero voxels. The mask may lie on any grid."""
        volume = Volume.of(mask, "mask")
        inside = volume.voxels != 0
        if volume.voxels.dtype.kind == "f":
            inside &= ~np.isnan(volume.voxels)
        slices = np.flatnonzero(inside.any(axis=(1, 2)))
        if not len(slices):
            raise ValueError("mask is empty: it has no non-zero voxel.")
        inside = inside[slices[0] : slices[-1] + 1]
        flat = np.flatnonzero(inside)
        z, y, x = np.unravel_index(flat[_spread(len(flat), 2000)], inside.shape)
        points = apply(volume.to_lps, np.column_stack([x, y, z + slices[0]]).astype(np.float64))
        return self._around(points, "mask")

    def ball(self, centre: ArrayLike, radius_mm: float = 20.0) -> Region:
        """The region round a ball, given its centre in LPS millimetres."""
        point = np.asarray(centre, dtype=np.float64)
        if point.shape != (3,) or not np.isfinite(point).all() or not 0 < radius_mm < np.inf:
            raise ValueError(
                f"Expected a point (x, y, z) and a positive radius; got {centre} and {radius_mm}."
            )
        lattice = (np.indices((9, 9, 9)).reshape(3, -1).T - 4) / 4
        lattice = lattice[np.linalg.norm(lattice, axis=1) <= 1]
        return self._around(point + radius_mm * lattice, "The ball")

    def _around(self, points: Array, name: str) -> Region:
        points = points[self.volume.contains(points)]
        if not len(points):
            raise ValueError(
                f"{name} lies outside the fixed image. Check that they belong together."
            )
        centre = points.mean(axis=0)
        variances, directions = np.linalg.eigh(
            (points - centre).T @ (points - centre) / len(points)
        )
        # A solid ellipsoid's variance along an axis is a fifth of that semi-axis squared.
        radii = np.maximum(np.sqrt(5 * np.abs(variances)) + MARGIN_MM, LEAST_RADIUS_MM)
        return Region(
            self,
            centre,
            points[_spread(len(points), 100)],
            directions * radii,
            directions * np.maximum(np.sqrt(5 * np.abs(variances)), 4.0),
        )

    @cached_property
    def resolution(self) -> float:
        """Millimetres at which the whole image is compared."""
        return max(4.0, float(np.prod(self.volume.size * self.volume.spacing)) ** (1 / 3) / 28)

    @cached_property
    def _overview(self) -> Volume:
        return self.volume.smoothed(self.volume.corners, self.resolution)

    @cached_property
    def patches(self) -> Patches:
        return lay_patches(self._overview, self.volume.corners, self.resolution, 300, _everywhere)

    @cached_property
    def template(self) -> Template:
        return make_template(self._overview, self.volume.corners, self.resolution, _everywhere)


def _everywhere(points: Array) -> Array:
    return np.ones(points.shape[:-1])


def _spread(length: int, count: int) -> np.ndarray:
    """At most `count` positions in a sequence, in no rhythm that rows of voxels could share."""
    if length <= count:
        return np.arange(length)
    return ((np.arange(count) + np.random.default_rng(0).random(count)) * length / count).astype(
        int
    )
