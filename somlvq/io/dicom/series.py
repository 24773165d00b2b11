"""Choosing a DICOM series and one of its volumes, and reading it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError, listing
from somlvq.io.dicom.frames import Contents, Frame, frame_key
from somlvq.io.dicom.pixels import is_lossy, stored_values
from somlvq.io.dicom.volumes import (
    Frames,
    describe_volumes,
    earliest,
    grouped,
    is_scout,
    places_of,
    split_volumes,
    stack_affine,
)
from somlvq.io.grid import Grid, Matrix
from somlvq.io.sources import Selection
from somlvq.io.volume import Volume, chosen_volume, rescaled
from somlvq.io.words import fold


def split_series(frames: Iterable[Frame]) -> list[Frames]:
    series = grouped(frames, lambda f: (f.text("SeriesInstanceUID"), f.text("SeriesNumber")))
    # Some anonymisers give every slice a series UID of its own.
    lone = [found[0] for found in series if len(found) == 1]
    series = [found for found in series if len(found) > 1] + grouped(lone, _series_name)
    return sorted(
        series, key=lambda s: (s[0].number("SeriesNumber"), s[0].text("SeriesInstanceUID"))
    )


def _matching(among: Sequence[Frames], wanted: str) -> list[Frames]:
    def names(frame: Frame) -> set[str]:
        number = frame.text("SeriesNumber")
        return {number, number.lstrip("0"), frame.text("SeriesInstanceUID")}

    by_name = [series for series in among if wanted in names(series[0])]
    return by_name or [series for series in among if fold(series[0].description) == fold(wanted)]


def _chosen_series(path: Path, contents: Contents, wanted: str | None) -> Frames:
    among = split_series(contents.frames)
    if not among:
        for fault in contents.faults.values():
            raise fault
        found = " It holds a SEG or RTSTRUCT, which is a mask." if contents.outlines else ""
        raise InputError(f"{path} holds no DICOM images.{found} Name an image or a series' folder.")
    if wanted is None:
        scans = [series for series in among if not all(map(is_scout, series))]
        chosen = [series for series in scans if len(series) > 1] or scans or among
    else:
        chosen = _matching(among, wanted)
    if len(chosen) != 1:
        numbers = Counter(series[0].text("SeriesNumber") for series in among)

        def selector(frame: Frame) -> str:
            number = frame.text("SeriesNumber")
            return number if number and numbers[number] == 1 else frame.text("SeriesInstanceUID")

        options = [
            f"::series={selector(series[0])} ({series[0].description or 'unnamed'}, "
            f"{len(series)} images {series[0].acquisition.clock}".strip()
            + ")"
            for series in chosen or among
        ]
        count = f"{len(chosen) or 'no'} series" + (f" called {wanted!r}" if wanted else "")
        raise InputError(
            f"{path} holds {count}. Add one of these to the path: {listing(options, 60)}."
        )
    # A file too damaged to name its series may be this one's first or last slice.
    folders = {frame.path.parent for frame in chosen[0]} if contents.faults else set()
    for file, fault in contents.faults.items():
        if file.parent in folders:
            raise fault
    return chosen[0]


def _series_name(frame: Frame) -> Hashable:
    names = ("SeriesNumber", "PatientID", "StudyInstanceUID")
    return frame.path.parent, frame.description, *map(frame.text, names)


def read_series(path: Path, contents: Contents, selection: Selection) -> Volume:
    series = _chosen_series(path, contents, selection.series)
    _require_plain_frames(series)
    volumes = split_volumes(series)
    descriptions = [f"({text})" if text else "" for text in describe_volumes(volumes)]
    frames = _without_copies(path, volumes[chosen_volume(path, descriptions, selection.volume)])
    affine = stack_affine(path, frames)
    numbers = [(frame.number("InstanceNumber"), frame.index, frame.path.name) for frame in frames]
    return Volume(
        _values(frames, affine),
        affine,
        notes=("It was compressed with loss, which alters texture.",)
        if is_lossy(frames[0])
        else (),
        acquisition=earliest(frames).acquisition,
        frame=frame_key(frames[0].text("FrameOfReferenceUID")),
        files=tuple(dict.fromkeys(frame.path for frame in frames)),
        stack_order=tuple(sorted(range(len(frames)), key=numbers.__getitem__)),
    )


def _values(frames: Frames, affine: Matrix) -> NDArray[Any]:
    slopes, intercepts = np.transpose([_rescaling(frame) for frame in frames])
    grid = Grid((*frames[0].file_shape[:0:-1], len(frames)), affine)
    direct = grid if (grid.canonical().affine == affine)[:, :2].all() else None
    if (slopes == 1).all() and not intercepts.any():
        return stored_values(frames, direct)
    return rescaled(stored_values(frames), slopes, intercepts, direct)


def _require_plain_frames(series: Frames) -> None:
    for file in grouped(series, lambda frame: frame.path):
        if "MOSAIC" in file[0].text("ImageType"):
            raise InputError(f"{file[0].path} is a Siemens mosaic. Convert it with dcm2niix.")
        if len(file) != (count := file[0].number("NumberOfFrames", 1)):
            raise InputError(
                f"{file[0].path} claims {count:.0f} frames but gives the position of {len(file)}. "
                "Export it as single slices or as enhanced DICOM."
            )


def _rescaling(frame: Frame) -> tuple[float, float]:
    if "LUTData" in frame.tags:
        raise InputError(f"{frame.path} is rescaled by a lookup table. Convert it to NIfTI.")
    for name in ("RescaleSlope", "RescaleIntercept"):
        if frame.text(name) and not frame.numbers(name):
            raise InputError(
                f"{frame.path} has as its {name} {frame.text(name)[:20]!r}, not a number. "
                "Export the series again, or convert it to NIfTI."
            )
    return frame.number("RescaleSlope") or 1.0, frame.number("RescaleIntercept")


def _without_copies(path: Path, frames: Frames) -> Frames:
    places = places_of(frames)
    for first, *others in places:
        for other in others:
            if _rescaling(first) != _rescaling(other) or not np.array_equal(
                *stored_values([first, other])
            ):
                raise InputError(
                    f"{path}: {first.path.name} and {other.path.name} are different images at the "
                    "same position. Slices are duplicated, or missing from one of several "
                    "volumes. Export the series again."
                )
    return [place[0] for place in places]
