"""The fixed image, prepared once for every image that is brought onto it."""

from functools import cached_property

import numpy as np
import SimpleITK as sitk

from somlvq_registration.patches import Patches, lay_patches
from somlvq_registration.region import Region, spread
from somlvq_registration.search import Template, make_template
from somlvq_registration.transforms import Array, apply
from somlvq_registration.volume import Volume


class FixedImage:
    """The image that others are brought onto."""

    def __init__(self, image: sitk.Image) -> None:
        self.volume = volume = Volume.of(image, "fixed")
        side_mm = float(np.prod(volume.size * volume.spacing)) ** (1 / 3)
        self.resolution = max(4.0, side_mm / 28)  # at which the whole image is compared

    def region(self, mask: sitk.Image) -> Region:
        """The region round a mask's non-zero voxels. The mask may lie on any grid."""
        points = _points_in(Volume.of(mask, "mask"))
        points = points[self.volume.contains(points)]
        if not len(points):
            raise ValueError("mask lies outside the fixed image. Check that they belong together.")
        return Region(self.volume, points)

    @cached_property
    def patches(self) -> Patches:
        return lay_patches(self._overview, self.volume.corners, self.resolution, 300, _everywhere)

    @cached_property
    def fine_patches(self) -> Patches:
        corners, resolution = self.volume.corners, self.resolution / 3
        finer = self.volume.smoothed(corners, resolution)
        return lay_patches(finer, corners, resolution, 3000, _everywhere, off_lattice=True)

    @cached_property
    def template(self) -> Template:
        return make_template(self._overview, self.volume.corners, self.resolution, _everywhere)

    @cached_property
    def _overview(self) -> Volume:
        return self.volume.smoothed(self.volume.corners, self.resolution)


def _points_in(mask: Volume) -> Array:
    """A sample of the non-zero voxels' positions."""
    inside = mask.voxels != 0
    if mask.voxels.dtype.kind == "f":
        inside &= ~np.isnan(mask.voxels)
    flat = np.flatnonzero(inside)
    if not len(flat):
        raise ValueError("mask is empty: it has no non-zero voxel.")
    index = np.unravel_index(flat[spread(len(flat), 2000)], inside.shape)
    return apply(mask.to_lps, np.column_stack(index[::-1]).astype(np.float64))


def _everywhere(points: Array) -> Array:
    return np.ones(points.shape[:-1])
