"""Sorting a DICOM series' frames into volumes, and refusing those that form no grid."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np

from somlvq.errors import InputError
from somlvq.io.dicom.frames import Frame
from somlvq.io.grid import Matrix, affine_of
from somlvq.io.volume import require_geometry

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


def is_scout(frame: Frame) -> bool:
    """Whether the frame is a localizer or a screenshot, which exports carry beside the scans."""
    return "LOCALIZER" in frame.text("ImageType") or "ImagePositionPatient" not in frame.tags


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


def earliest(frames: Frames) -> Frame:
    return min(frames, key=_when)


def split_volumes(series: Frames) -> list[Frames]:
    """The volumes of a series, in order of time and echo, each sorted along its normal.

    This reads no pixels. Frames that nothing tells apart stay side by side in one volume.
    """
    stacks = parallel_stacks([frame for frame in series if not is_scout(frame)] or series)
    volumes: list[Frames] = []
    for stack in stacks:
        if len(stack) == 1 and len(stacks) == 2 and len(series) > 3:
            continue  # The picture that shows where a reformatted series was cut.
        for point in grouped(stack, lambda frame: frame.numbers("TemporalPositionIdentifier")):
            contrasts = grouped(point, _contrast)
            if len(places_of(point)) == len(point) and len(contrasts) > max(len(point) / 2, 2):
                contrasts = [point]  # These tags vary by slice here, so they part nothing.
            volumes += [volume for contrast in contrasts for volume in _repeats(contrast)]

    def order(volume: Frames) -> tuple[object, ...]:
        first = earliest(volume)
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
            earliest(volume).acquisition.clock,
            f"{len(volume)} slices",
        ]
        for volume in volumes
    ]
    varying = [n for n, column in enumerate(zip(*facts, strict=True)) if len(set(column)) > 1]
    return [", ".join(fact[n] for n in varying) for fact in facts]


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
