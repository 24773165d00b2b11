"""Sorting DICOM frames into series and volumes, and refusing those that form no grid."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError, listing
from somlvq.io.dicom.frames import Contents, Frame, frame_key
from somlvq.io.dicom.pixels import is_lossy, stored_values
from somlvq.io.grid import Grid, Matrix, affine_of
from somlvq.io.sources import Selection
from somlvq.io.volume import Volume, chosen_volume, require_geometry, rescaled
from somlvq.io.words import fold

Frames = list[Frame]

# Tags that are constant within a volume, with their names in messages.
_CONTRASTS = {
    "TemporalPositionIdentifier": "time point",
    "EchoTime": "TE",
    "DiffusionBValue": "b",
    "ImageType": "type",
    "ComplexImageComponent": "component",
    "SequenceName": "sequence",
    "StackID": "stack",
}
_SAME_PLACE_MM = 0.01
_SLICE_TOLERANCE = 0.1  # of the distance between slices


def grouped(frames: Iterable[Frame], key: Callable[[Frame], Hashable]) -> list[Frames]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def split_series(frames: Iterable[Frame]) -> list[Frames]:
    series = grouped(frames, lambda f: (f.text("SeriesInstanceUID"), f.text("SeriesNumber")))
    return sorted(
        series, key=lambda s: (s[0].number("SeriesNumber"), s[0].text("SeriesInstanceUID"))
    )


def is_scout(frame: Frame) -> bool:
    """Whether the frame is a localizer or a screenshot, which exports carry beside the scans."""
    return "LOCALIZER" in frame.text("ImageType") or "ImagePositionPatient" not in frame.tags


def series_selector(series: Frames, among: Sequence[Frames]) -> str:
    """The shortest `::series=` value that picks this series and no other."""
    number = series[0].text("SeriesNumber")
    is_unique = number and len(_matching(among, number)) == 1
    return number if is_unique else series[0].text("SeriesInstanceUID")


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
        # Some anonymisers give every slice a series UID of its own.
        if len(chosen[0]) == 1 and len(grouped(contents.frames, _series_name)) == 1:
            chosen = [contents.frames]
    else:
        chosen = _matching(among, wanted)
    if len(chosen) != 1:
        options = [
            f"::series={series_selector(series, among)} ({series[0].description or 'unnamed'}, "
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
    return frame.text("SeriesNumber"), frame.description, frame.text("PatientID")


def plane_of(frame: Frame) -> Matrix:
    """The frame's grid, as if it were 1 mm thick."""
    cosines, spacing = frame.numbers("ImageOrientationPatient"), frame.numbers("PixelSpacing")
    position = frame.numbers("ImagePositionPatient")
    if (len(cosines), len(spacing), len(position)) != (6, 2, 3):
        raise InputError(
            f"{frame.path} lacks its position, orientation or pixel spacing, so it cannot be "
            "placed in the patient. Export the original series, not a screenshot."
        )
    with np.errstate(all="ignore"):
        across, down = (axis / np.linalg.norm(axis) for axis in np.reshape(cosines, (2, 3)))
        axes = [across * spacing[1], down * spacing[0], np.cross(across, down)]
    affine = affine_of(np.transpose(axes), position)
    require_geometry(frame.path, affine)
    return affine


def positions_of(frames: Sequence[Frame]) -> Matrix:
    positions = [frame.numbers("ImagePositionPatient") for frame in frames]
    for frame, position in zip(frames, positions, strict=True):
        if len(position) != 3 or max(map(abs, position)) > 1e6:
            plane_of(frame)
    return np.array(positions).reshape(-1, 3)


def parallel_stacks(frames: Frames) -> list[Frames]:
    """Group frames by size, spacing and orientation, allowing for rounding."""
    names = ("Rows", "Columns", "PixelSpacing", "ImageOrientationPatient")
    stacks: list[tuple[Matrix, Frames]] = []
    for group in grouped(frames, lambda frame: tuple(map(frame.text, names))):
        size = [group[0].number("Columns"), group[0].number("Rows")]
        edges = np.append(plane_of(group[0])[:3, :2] * size, size)
        for other, stack in stacks:
            if np.abs(edges - other).max() < 0.1:
                stack += group
                break
        else:
            stacks.append((edges, group))
    return [stack for _, stack in stacks]


def places_of(frames: Frames) -> list[Frames]:
    """Parallel frames grouped by plane, in ascending order along the normal."""
    heights = positions_of(frames) @ plane_of(frames[0])[:3, 2]
    order = np.argsort(heights, kind="stable")
    starts = np.flatnonzero(np.diff(heights[order]) > _SAME_PLACE_MM) + 1
    return [[frames[n] for n in place] for place in np.split(order, starts)]


def _when(frame: Frame) -> tuple[float | str, ...]:
    numbers = [
        frame.number(name) for name in ("AcquisitionNumber", "TriggerTime", "InstanceNumber")
    ]
    return frame.moment, *numbers, frame.index


def split_volumes(series: Frames) -> list[Frames]:
    """The volumes of a series, in order of time and echo, each sorted along its normal.

    This reads no pixels. Frames that nothing tells apart stay side by side in one volume.
    """
    stacks = parallel_stacks([frame for frame in series if not is_scout(frame)] or series)
    volumes: list[Frames] = []
    for stack in stacks:
        if len(stack) == 1 and len(stacks) == 2 and len(series) > 3:
            continue  # The picture that shows where a reformatted series was cut.
        if len(places_of(stack)) == len(stack) and len(grouped(stack, _contrast)) > len(stack) / 2:
            volumes += _repeats(stack)  # These tags vary by slice here, so they part nothing.
        else:
            for contrast in grouped(stack, _contrast):
                volumes += _repeats(contrast)

    def order(volume: Frames) -> tuple[object, ...]:
        first = min(volume, key=_when)
        echo = first.number("EchoTime") or np.inf  # A computed map has none, and comes last.
        return (
            first.number("TemporalPositionIdentifier"),
            echo,
            first.number("DiffusionBValue"),
            _when(first),
        )

    return sorted(volumes, key=order)


def _contrast(frame: Frame) -> Hashable:
    return tuple(frame.numbers(name) or frame.text(name) for name in _CONTRASTS)


def _repeats(frames: Frames) -> list[Frames]:
    """Part frames of one contrast into volumes by the order in which each plane was acquired."""
    places = [
        sorted(grouped(place, _when), key=lambda f: _when(f[0])) for place in places_of(frames)
    ]
    if len({len(place) for place in places}) > 1:
        return [[frame for place in places for copies in place for frame in copies]]
    return [
        [frame for copies in volume for frame in copies] for volume in zip(*places, strict=True)
    ]


def describe_volumes(volumes: Sequence[Frames]) -> list[str]:
    """What tells each volume from the others."""
    facts = [
        [
            *(f"{label} {volume[0].text(name)}" for name, label in _CONTRASTS.items()),
            min(volume, key=_when).acquisition.clock,
            f"{len(volume)} slices",
        ]
        for volume in volumes
    ]
    varying = [n for n, column in enumerate(zip(*facts, strict=True)) if len(set(column)) > 1]
    return [", ".join(fact[n] for n in varying) for fact in facts]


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
        acquisition=min(frames, key=_when).acquisition,
        frame=frame_key(frames[0].text("FrameOfReferenceUID")),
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


def stack_affine(path: Path, frames: Frames) -> Matrix:
    """The grid from the slices' positions; SliceThickness is not their distance."""
    affine = plane_of(frames[0])
    if len(frames) == 1:
        affine[:3, 2] *= abs(frames[0].number("SliceThickness")) or 1.0
    else:
        positions = positions_of(frames)
        affine[:3, 2] = (positions[-1] - positions[0]) / (len(frames) - 1)
        errors = positions - np.linspace(positions[0], positions[-1], len(frames))
        if np.abs(errors).max() > _SLICE_TOLERANCE * np.linalg.norm(affine[:3, 2]):
            gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
            usual = np.sort(gaps)[(len(gaps) - 1) // 2]
            worst = int(np.abs(gaps - usual).argmax())
            raise InputError(
                f"{path}: slices are missing or unevenly spaced. {frames[worst].path.name} and "
                f"{frames[worst + 1].path.name} are {gaps[worst]:.3g} mm apart, most others "
                f"{usual:.3g} mm. Export the whole series again."
            )
    require_geometry(path, affine)
    return affine
