"""The voxels to measure: picked from a mask, eroded, resampled and resegmented."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from somlvq.errors import InputError
from somlvq.io.grid import bounding_box
from somlvq.radiomics.features.lattice import Lattice
from somlvq.radiomics.features.shape import shape_features
from somlvq.radiomics.grid import TIE, AnchoredGrid, require_size
from somlvq.radiomics.intensities import Slices, widened

Setting = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Region:
    """A mask on a grid, cut to its bounding box."""

    grid: AnchoredGrid
    box: Slices
    inside: NDArray[np.bool_]
    crop: Slices | None = None  # where the grid lies in the mask's own; None once resampled
    _lattices: dict[Any, Lattice] = field(default_factory=dict)

    @cached_property
    def shape_features(self) -> list[float]:
        return shape_features(self.inside, self.grid.spacing)

    def lattice(self, setting: Setting) -> Lattice:
        still_axis = setting["force2Ddimension"] if setting["force2D"] else None
        key = tuple(sorted(set(setting["distances"]))), still_axis
        if key not in self._lattices:
            self._lattices[key] = Lattice(self.inside, *key)
        return self._lattices[key]

    def offsets(self, strides: Any) -> NDArray[np.intp]:
        """Each voxel's flat index in an array that starts at the box's corner."""
        z, y, x = (np.arange(n) * step for n, step in zip(self.inside.shape, strides, strict=True))
        return (z[:, None, None] + y[:, None] + x)[self.inside]


def drawn_region(mask: sitk.Image, setting: Setting) -> Region:
    """The voxels that carry the label, on the mask's own grid."""
    labels, label = sitk.GetArrayViewFromImage(mask), setting["label"] or 1
    if setting["label_channel"] >= (n_layers := mask.GetNumberOfComponentsPerPixel()):
        raise InputError(
            f"label_channel is {setting['label_channel']}, but the mask has {n_layers} layer(s), "
            "counted from 0."
        )
    if labels.ndim == 4:
        labels = labels[..., setting["label_channel"]]
    marked = labels == label
    if not marked.any():
        raise InputError(
            f"The mask has no voxels labelled {label} (found {np.unique(labels)[:10].tolist()}). "
            "Set label to one that it contains."
        )
    if setting["minimumROIDimensions"] and marked.all():
        raise InputError(
            "The mask covers the whole image. Check that it is a mask; to measure every voxel, "
            "set minimumROIDimensions: 0."
        )
    grid = AnchoredGrid.of(mask)
    whole = tuple(slice(0, side) for side in grid.shape)
    region = _trimmed(grid, whole, marked, whole)
    require_size(region.inside.shape, grid.spacing)
    return _eroded(region, setting["erodeMask"]) if setting["erodeMask"] else region


def target_spacing(drawn: Region, setting: Setting) -> tuple[float, ...] | None:
    """The (z, y, x) spacing to resample to. An axis keeps its own if the region is flat there."""
    if setting["resampledPixelSpacing"] is None or setting["interpolator"] is None:
        return None
    axes = setting["resampledPixelSpacing"][::-1], drawn.grid.spacing, drawn.inside.shape
    return tuple(new if new and side > 1 else old for new, old, side in zip(*axes, strict=True))


def same_spacing(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    return all(abs(a - b) <= 1e-8 + 1e-5 * b for a, b in zip(one, other, strict=True))


def cropped(drawn: Region, margin: int) -> Region:
    """The same voxels on a grid that ends `margin` voxels beyond them."""
    crop = widened(drawn.box, [margin] * 3, drawn.grid.shape)
    grid = drawn.grid.part(crop)
    require_size(grid.shape, grid.spacing)
    box = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(drawn.box, crop, strict=True))
    return Region(grid, tuple(box), drawn.inside, crop)


def resampled(drawn: Region, spacing: tuple[float, ...], setting: Setting) -> Region:
    """The region on a padded grid of another spacing, by nearest neighbour."""
    grid = drawn.grid.respaced(drawn.box, spacing, setting["padDistance"])
    index_map = grid.index_map(drawn.grid.anchor)
    places = grid.places(index_map)
    if places is None or np.abs(np.concatenate(places) % 1 - 0.5).min() < TIE:
        # PyRadiomics settles ties by SimpleITK's rounding errors, which only SimpleITK repeats.
        mask, label = drawn.grid.anchor, setting["label"] or 1
        if setting["erodeMask"] or mask.GetNumberOfComponentsPerPixel() > 1:
            marked = np.zeros(drawn.grid.shape, np.uint8)
            marked[drawn.box] = drawn.inside
            mask, label = sitk.GetImageFromArray(marked), 1
            mask.CopyInformation(drawn.grid.anchor)
        inside = grid.resample(mask, sitk.sitkNearestNeighbor) == label
    else:
        inside = np.zeros([side + 2 for side in drawn.inside.shape], np.bool_)
        inside[1:-1, 1:-1, 1:-1] = drawn.inside
        for axis in (2, 1, 0):
            nearest = np.rint(places[axis]).astype(np.intp) - drawn.box[axis].start + 1
            inside = inside.take(nearest, axis, mode="clip")
    if not inside.any():
        if setting["minimumROIDimensions"]:
            raise InputError(
                f"None of the mask's {drawn.inside.sum()} voxels is left after resampling. "
                "Set a finer resampledPixelSpacing."
            )
        # Smaller than a new voxel: take those that its own voxels lie in.
        centres = np.argwhere(drawn.inside) + [side.start for side in drawn.box]
        nearest = np.rint((centres - index_map[:, 3]) / index_map.diagonal()).astype(np.intp)
        inside[tuple(nearest.clip(0, np.subtract(grid.shape, 1)).T)] = True
    return _trimmed(grid, tuple(slice(0, side) for side in grid.shape), inside, None)


def resegmented(region: Region, values: NDArray[Any], setting: Setting) -> tuple[Region, Region]:
    """Keep the voxels whose `values` (the box's) are in range. Also return the region for shape."""
    limits, samples = np.sort(setting["resegmentRange"]), values[region.inside]
    if setting["resegmentMode"] == "relative":
        limits = limits * samples.max()
    elif setting["resegmentMode"] == "sigma":
        limits = samples.mean() + samples.std() * limits
    low, high = [*limits.tolist(), math.inf][:2]
    inside = region.inside & (values >= low) & (values <= high)
    if inside.sum() < 2:
        raise InputError(
            f"resegmentRange keeps {inside.sum()} of {len(samples)} voxels: it asks for {low:.4g} "
            f"to {high:.4g}, and they run from {samples.min():.4g} to {samples.max():.4g}. "
            "Widen it; after normalize, it is in normalised units."
        )
    kept = _trimmed(region.grid, region.box, inside, region.crop)
    if setting["resegmentShape"]:
        return kept, kept
    return kept, Region(region.grid, kept.box, region.inside[bounding_box(inside)], region.crop)


def require_extent(region: Region, setting: Setting) -> None:
    """Refuse a region smaller than the settings allow."""
    n_dimensions = sum(side > 1 for side in region.inside.shape)
    if n_dimensions < setting["minimumROIDimensions"]:
        form = ("a single voxel", "a line", "one slice")[n_dimensions]
        raise InputError(
            f"The region to measure is {form}, but minimumROIDimensions is "
            f"{setting['minimumROIDimensions']}. Check the mask, or lower that setting."
        )
    if setting["minimumROISize"] and region.inside.sum() <= setting["minimumROISize"]:
        raise InputError(
            f"The region to measure has {region.inside.sum()} voxels, but minimumROISize asks for "
            f"more than {setting['minimumROISize']}. Check the mask, or lower that setting."
        )


def _eroded(region: Region, radius_mm: float) -> Region:
    from scipy.ndimage import distance_transform_edt

    depths = distance_transform_edt(np.pad(region.inside, 1), region.grid.spacing)
    # Headers hold spacing in single precision, so 1 mm may be stored as a little more.
    inside = depths[1:-1, 1:-1, 1:-1] > radius_mm * (1 + 1e-6)
    if not inside.any():
        raise InputError(
            f"erodeMask: {radius_mm:g} leaves nothing of a mask whose deepest voxel is "
            f"{depths.max():.2g} mm from the outside. Lower it, or exclude this tumour."
        )
    return _trimmed(region.grid, region.box, inside, region.crop)


def _trimmed(
    grid: AnchoredGrid, box: Slices, inside: NDArray[np.bool_], crop: Slices | None
) -> Region:
    tight = bounding_box(inside)
    moved = (slice(a.start + b.start, a.start + b.stop) for a, b in zip(box, tight, strict=True))
    return Region(grid, tuple(moved), np.ascontiguousarray(inside[tight]), crop)
