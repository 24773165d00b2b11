"""Reading an image of any format into one orientation."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from somlvq.errors import InputError
from somlvq.io.buffers import image_of
from somlvq.io.formats import dicom_files, format_of
from somlvq.io.grid import Grid, affine_of, moved, reordered
from somlvq.io.limits import reading, require_size
from somlvq.io.metaimage import read_metaimage
from somlvq.io.nifti import read_nifti
from somlvq.io.nrrd import read_nrrd
from somlvq.io.sources import IMAGE_SELECTORS, Selection, as_source, select
from somlvq.io.volume import Stack, Volume, chosen_volume
from somlvq.subject import Source

if TYPE_CHECKING:
    from somlvq.io.dicom.frames import Contents

Opener = Callable[[Path, bool], "Stack | Contents"]
_READERS = {"nifti": read_nifti, "nrrd": read_nrrd, "metaimage": read_metaimage}
_STORAGE_KEY = "somlvq_storage"


def read_image(source: Source | Path | str, *, as_stored: bool = False) -> sitk.Image:
    """Read a NIfTI, Analyze, NRRD, MetaImage or DICOM image, and check it.

    Parameters
    ----------
    source : path
        A file or a DICOM folder. It may end in ``::series=5`` or ``::volume=1``.
    as_stored : bool
        Keep the file's order of axes. By default they are swapped and reversed to lie closest
        to LPS, so that one anatomy gives one array however it was stored.

    Returns
    -------
    SimpleITK.Image
        3-D, in LPS mm, of the stored pixel type, or floating point if the file rescales it.
    """
    return as_image(read_volume(as_source(source)), as_stored=as_stored)


def open_path(path: Path, for_image: bool) -> "Stack | Contents":
    """Decode a file, or read the headers of DICOM files. `for_image` affects only speed."""
    kind = format_of(path)
    if kind == "imagej":
        raise InputError(
            f"{path} is a zip archive or an ImageJ outline, not an image. Unpack an archive, and "
            "name the folder."
        )
    with reading(path):
        if kind in _READERS:
            return _READERS[kind](path, for_image=for_image)
        from somlvq.io.dicom.frames import read_contents

        return read_contents(dicom_files(path))


def read_volume(source: Source, opener: Opener = open_path) -> Volume:
    """The volume that an image's source picks, on a grid with perpendicular axes."""
    select(source, IMAGE_SELECTORS)
    opened = opener(source.path, True)
    allowed = ("volume",) if isinstance(opened, Stack) else IMAGE_SELECTORS
    return _unsheared(source.path, pick_volume(source.path, opened, select(source, allowed)))


def pick_volume(path: Path, opened: "Stack | Contents", selection: Selection) -> Volume:
    if isinstance(opened, Stack):
        return opened.volumes[chosen_volume(path, [""] * len(opened.volumes), selection.volume)]
    from somlvq.io.dicom.series import read_series

    return read_series(path, opened, selection)


def _unsheared(path: Path, volume: Volume) -> Volume:
    """Slide the slices of a tilted stack, each in its own plane, until they line up."""
    grid = volume.grid
    if grid.squared().coincides(grid):
        return volume
    from scipy import ndimage

    directions, upper = np.linalg.qr(grid.affine[:3, :3])
    upright = Grid(grid.size, affine_of(directions * np.diag(upper), grid.affine[:3, 3]))
    centres = moved(grid.indices_in(upright), np.clip(grid.corners, 0, np.subtract(grid.size, 1)))
    low, high = np.rint(centres.min(axis=0)), np.rint(centres.max(axis=0))
    size = tuple(int(length) for length in high - low + 1)
    require_size(path, size, 4)
    upright = Grid(size, affine_of(upright.affine[:3, :3], moved(upright.affine, low)))
    matrix, stored = upright.indices_in(grid), volume.values.astype(np.float32).T
    values = ndimage.affine_transform(stored, matrix, output_shape=size, order=1, mode="nearest")
    covered = ndimage.affine_transform(
        np.ones(grid.size, bool), matrix, output_shape=size, order=0, mode="grid-constant"
    )
    return replace(
        volume,
        values=np.where(covered, values, np.float32(np.nan)).T,
        affine=upright.affine,
        notes=(*volume.notes, "Its grid is sheared (gantry tilt), so it was resampled linearly."),
        stack_order=(),
    )


def as_image(volume: Volume, *, as_stored: bool = False) -> sitk.Image:
    grid = volume.grid if as_stored else volume.grid.canonical()
    reordering = np.rint(volume.grid.indices_in(grid))
    image = image_of(reordered(volume.values, reordering), grid.squared())
    facts = [volume.grid.size, reordering.tolist(), volume.stack_order, volume.doubt, volume.frame]
    image.SetMetaData(_STORAGE_KEY, json.dumps(facts))
    return image


@dataclass(frozen=True)
class Storage:
    """What masks need to know about an image's file. The fields are those of `Volume`."""

    grid: Grid
    stack_order: list[int] | None = None
    doubt: str | None = None
    frame: str | None = None

    @classmethod
    def of(cls, image: sitk.Image) -> "Storage":
        grid = Grid.of(image)
        if not image.HasMetaDataKey(_STORAGE_KEY):
            return cls(grid)
        size, reordering, *facts = json.loads(image.GetMetaData(_STORAGE_KEY))
        return cls(Grid(tuple(size), grid.affine @ reordering), *facts)
