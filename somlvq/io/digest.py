"""Hashes of files, for the cache, and of voxels, for finding one scan under two names."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import xxhash

from somlvq.errors import InputError
from somlvq.io.formats import dicom_files, format_of
from somlvq.io.grid import Grid, bounding_box, reordered
from somlvq.io.labels import description_files
from somlvq.io.limits import reading
from somlvq.io.metaimage import metaimage_files
from somlvq.io.nifti import nifti_files
from somlvq.io.nrrd import nrrd_files
from somlvq.subject import Source, Subject

_FILES = {
    "folder": dicom_files,
    "dicom": dicom_files,
    "nifti": nifti_files,
    "nrrd": nrrd_files,
    "metaimage": metaimage_files,
}


def subject_sources(subject: Subject, channels: Sequence[str]) -> dict[str, Source]:
    """Every file that `Scans(subject, channels)` may open, by manifest column."""
    needed = subject.channels_needed(channels)
    return {
        column: source
        for column, source in subject.sources.items()
        if not column.startswith(("image_", "transform_")) or column.partition("_")[2] in needed
    }


def file_digest(source: Source) -> str:
    """A hash of the selectors and of every byte that reading `source` depends on.

    It decodes no voxels, and does not change when the files are moved.
    """
    digest = xxhash.xxh3_128(repr(source.selectors).encode())
    with reading(source.path):
        for file in _files_behind(source):
            with file.open("rb", buffering=0) as stream:
                while block := stream.read(2**18):
                    digest.update(block)
                digest.update(stream.tell().to_bytes(8))
    return digest.hexdigest()


def _files_behind(source: Source) -> list[Path]:
    try:
        kind = format_of(source.path)
    except InputError:
        if not source.path.is_file():
            raise
        return [source.path]  # A seed, a transform, or an image whose reader will refuse it.
    files = _FILES[kind](source.path) if kind in _FILES else [source.path]
    return files + (description_files(source.path) if "segment" in dict(source.selectors) else [])


def fingerprint(image: sitk.Image, *, is_mask: bool = False) -> str:
    """A hash of the voxels that ignores format, pixel type, order of axes and position."""
    grid = Grid.of(image)
    reordering = np.rint(grid.indices_in(grid.canonical()))
    values = reordered(sitk.GetArrayViewFromImage(image), reordering)
    digest = xxhash.xxh3_128(repr(values.shape).encode())
    if is_mask:
        box = bounding_box(values)
        digest.update(repr(box).encode())
        values = values[box]
    for plane in values:
        with np.errstate(over="ignore", invalid="ignore"):
            numbers = plane.astype(np.float32, order="C")
        if plane.dtype.kind == "f":
            numbers += 0.0  # -0.0 and NaN each have more than one spelling.
            numbers[np.isnan(numbers)] = np.nan
        digest.update(numbers.data)
    return digest.hexdigest()
