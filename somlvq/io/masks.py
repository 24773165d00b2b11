"""Reading a mask of any format onto the grid of the image that it was drawn on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from somlvq.errors import InputError
from somlvq.io.formats import format_of
from somlvq.io.grid import Grid
from somlvq.io.images import Opener, Storage, open_path, pick_volume
from somlvq.io.labels import chosen_segments, described_segments, marked
from somlvq.io.limits import damaged
from somlvq.io.placing import placed
from somlvq.io.sources import MASK_SELECTORS, as_source, select
from somlvq.io.volume import Stack, Volume
from somlvq.subject import Source


def read_mask(source: Source | Path | str, onto: sitk.Image) -> sitk.Image:
    """Read a label image, a DICOM SEG or RTSTRUCT, a Slicer segmentation or ImageJ ROIs.

    Parameters
    ----------
    source : path
        It may end in ``::label=2``, ``::segment=GTV`` or ``::threshold=0.5``.
    onto : SimpleITK.Image
        The image that it was drawn on, from `read_image`.

    Returns
    -------
    SimpleITK.Image
        uint8, 0 and 1, on the grid of `onto`. An empty mask, or one that does not lie wholly
        on that grid, is an `InputError`.
    """
    return read_mask_with_notes(as_source(source), onto)[0]


def read_mask_with_notes(
    source: Source, onto: sitk.Image, opener: Opener = open_path
) -> tuple[sitk.Image, tuple[str, ...]]:
    grid, storage = Grid.of(onto), Storage.of(onto)
    region = _region(source, storage, opener)
    if region.frame and storage.frame and region.frame != storage.frame:
        raise InputError(
            f"The mask {source} belongs to another DICOM frame of reference than the image, so "
            "its coordinates do not apply. Check that it is this patient's; if it was drawn on "
            "another channel, name that one in drawn_on."
        )
    values = placed(source, region, grid)
    notes = region.notes
    if region.grid.reordering_to(grid) is None:
        notes += ("It lies on another grid than the image, and was resampled onto the image's.",)
    if values[:: max(len(values) - 1, 1), [0, 0, -1, -1], [0, -1, 0, -1]].all():
        notes += ("It reaches every corner of the image. Check that it is not inverted.",)
    mask = sitk.GetImageFromArray(values)
    mask.CopyInformation(onto)
    return mask, notes


def _region(source: Source, image: Storage, opener: Opener) -> Volume:
    """The chosen voxels, as booleans, on whatever grid the file gives."""
    select(source, MASK_SELECTORS, exclusive=False)
    if format_of(source.path) == "imagej":
        from somlvq.io.imagej import read_rois

        return read_rois(source, image)
    opened = opener(source.path, False)
    if not isinstance(opened, Stack) and opened.outlines:
        from somlvq.io.dicom.outlines import read_outline

        return read_outline(source, opened.outlines, image)

    allowed = [name for name in MASK_SELECTORS if name != "series" or not isinstance(opened, Stack)]
    selection = select(source, allowed)
    if isinstance(opened, Stack) and opened.segments and selection.volume is None:
        region = _segments(source, opened)
    else:
        volume = pick_volume(source.path, opened, selection)
        if selection.segment is not None:
            named = chosen_segments(source, described_segments(source.path), selection)
            selection = replace(selection, labels=tuple(segment.value for segment in named))
        region = replace(volume, values=marked(source, volume.values, selection))
    _require_trusted_geometry(source, region, image)
    return region


def _segments(source: Source, stack: Stack) -> Volume:
    inside = np.zeros(stack.volumes[0].values.shape, bool)
    for segment in chosen_segments(source, stack.segments, select(source, ("segment", "label"))):
        if not 0 <= segment.layer < len(stack.volumes):
            raise damaged(source.path, f"it lacks the layer of {segment.name!r}")
        inside |= stack.volumes[segment.layer].values == segment.value
    return replace(stack.volumes[0], values=inside)


def _require_trusted_geometry(source: Source, region: Volume, image: Storage) -> None:
    """Where a header may be wrong, accept only a mask on the image's very grid."""
    if region.grid.coincides(image.grid):
        return
    if region.doubt or image.doubt:
        cause = f"for the {'mask' if region.doubt else 'image'}, {region.doubt or image.doubt}"
    elif sorted(region.grid.size) == sorted(image.grid.size) and not region.affine[:3, 3].any():
        cause = "it has the image's size but an origin of zero, as if saved without its header"
    else:
        return
    raise InputError(
        f"The mask {source} and its image differ in geometry, and its position cannot be trusted: "
        f"{cause}. Save the mask again with the image's header."
    )
