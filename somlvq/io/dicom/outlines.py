"""DICOM segmentations (SEG) and structure sets (RTSTRUCT)."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pydicom
from numpy.typing import NDArray

from somlvq.errors import InputError, listing
from somlvq.io.dicom.frames import STRUCTURE_SET, Frame, frame_key, read_dataset, read_frames
from somlvq.io.dicom.pixels import stored_values
from somlvq.io.dicom.volumes import parallel_stacks, plane_of, positions_of
from somlvq.io.grid import SAME_GRID, Grid, Matrix, affine_of, moved
from somlvq.io.images import Storage
from somlvq.io.labels import above, chosen_segments
from somlvq.io.limits import damaged, reading, require_size
from somlvq.io.placing import lies_outside
from somlvq.io.polygons import filled
from somlvq.io.sources import select
from somlvq.io.volume import Segment, Volume
from somlvq.subject import Source

_SUMMARY = [
    *("SegmentSequence", "StructureSetROISequence"),
    *("ReferencedSeriesSequence", "ReferencedFrameOfReferenceSequence"),
]
_FLAT_MM = 0.1  # how far a contour's points may stray from one plane
_ON_CENTRE = 0.02  # pixels
_FARTHEST_MM = 1e5


def read_outline(source: Source, outlines: Sequence[Frame], image: Storage) -> Volume:
    if len(outlines) > 1:
        names = listing([outline.path.name for outline in outlines])
        raise InputError(f"{source} holds several SEG or RTSTRUCT files ({names}). Name one.")
    source = replace(source, path=outlines[0].path)
    with reading(source.path, quote=False), warnings.catch_warnings(action="ignore"):
        dataset = read_dataset(outlines[0], stop_before_pixels=True)
        read = _structures if outlines[0].text("SOPClassUID") == STRUCTURE_SET else _segmentation
        return read(source, dataset, image.grid.canonical())


def describe_outline(outline: Frame) -> tuple[list[Segment], set[str]]:
    """The file's segments, and the UIDs of the series that they were drawn on."""
    with reading(outline.path, quote=False), warnings.catch_warnings(action="ignore"):
        dataset = read_dataset(outline, stop_before_pixels=True, specific_tags=_SUMMARY)
        series = [
            *dataset.get("ReferencedSeriesSequence", ()),
            *(
                item
                for frame in dataset.get("ReferencedFrameOfReferenceSequence", ())
                for study in frame.get("RTReferencedStudySequence", ())
                for item in study.get("RTReferencedSeriesSequence", ())
            ),
        ]
        return _listed(dataset), {str(item.get("SeriesInstanceUID")) for item in series}


def _listed(dataset: pydicom.Dataset) -> list[Segment]:
    segments = [
        Segment(str(item.get("SegmentLabel", "")), int(item.SegmentNumber))
        for item in dataset.get("SegmentSequence", ())
        if item.SegmentNumber != 0  # a label map's background
    ]
    return segments + [
        Segment(str(item.get("ROIName", "")), int(item.ROINumber))
        for item in dataset.get("StructureSetROISequence", ())
    ]


def _segmentation(source: Source, dataset: pydicom.Dataset, image: Grid) -> Volume:
    kind = dataset.get("SegmentationType")
    is_fractional, is_label_map = kind == "FRACTIONAL", kind == "LABELMAP"
    selection = select(
        source, ("segment", "label", "threshold")[: 2 + is_fractional], exclusive=False
    )
    numbers = [segment.value for segment in chosen_segments(source, _listed(dataset), selection)]
    frames = read_frames(source.path)
    if len(frames) != frames[0].number("NumberOfFrames", 1):
        raise damaged(source.path, "some of its frames have no position")
    if not is_label_map:
        frames = [frame for frame in frames if frame.number("ReferencedSegmentNumber") in numbers]
    if not frames:
        raise InputError(f"The mask {source} is empty: the segment has no frames. Draw it again.")
    if len(parallel_stacks(frames)) > 1:
        raise damaged(source.path, "its frames are not parallel")
    planes = stored_values(frames)
    if is_fractional:
        fractions = planes / np.float32(dataset.get("MaximumFractionalValue", 255))
        if selection.threshold is None and ((fractions > 0) & (fractions < 1)).any():
            raise InputError(f"The mask {source} holds probabilities. Add ::threshold=0.5 to it.")
        inside = above(fractions, selection.threshold or 0.0)
    else:
        inside = np.isin(planes, numbers) if is_label_map else planes > 0
    return replace(
        _stacked(source, frames, inside, image),
        frame=frame_key(frames[0].text("FrameOfReferenceUID")),
    )


def _stacked(
    source: Source, frames: Sequence[Frame], inside: NDArray[np.bool_], image: Grid
) -> Volume:
    """Put a SEG's frames, which leave out empty planes, into one array."""
    affine, positions = plane_of(frames[0]), positions_of(frames)
    normal = affine[:3, 2].copy()
    heights = (positions - positions[0]) @ normal
    stated = abs(frames[0].number("SpacingBetweenSlices") or frames[0].number("SliceThickness"))
    own = _slice_distance(image, normal, positions)
    # Writers copy a wrong spacing from the source's header, but not a much larger one.
    step = _step(source, heights, [own if stated < 1.5 * own else 0, stated, own])
    slices = np.rint(heights / step).astype(int)
    farthest = np.abs(slices).argmax()
    # Under a gantry tilt the frames advance at an angle to their normal.
    affine[:3, 2] = (
        (positions[farthest] - positions[0]) / slices[farthest] if slices.any() else normal * step
    )
    indices = moved(np.linalg.inv(affine), positions)
    if np.abs(indices[:, :2]).max() > 0.5:
        raise InputError(f"{source} has frames that do not line up. Export it as a label image.")
    size = (inside.shape[2], inside.shape[1], int(np.ptp(slices)) + 1)
    require_size(source.path, size, 1)
    values = np.zeros(size[::-1], bool)
    for z, plane in zip(slices - slices.min(), inside, strict=True):
        values[z] |= plane
    return Volume(values, affine_of(affine[:3, :3], moved(affine, (0, 0, slices.min()))))


def _slice_distance(image: Grid, normal: Matrix, points: Matrix) -> float:
    """The distance between the image's planes with this normal if the points lie on them, or 0."""
    axis = int(np.abs(normal @ image.affine[:3, :3] / image.spacing).argmax())
    indices = moved(np.linalg.inv(image.affine), points)[:, axis]
    distance = abs(float(normal @ image.affine[:3, axis]))
    is_parallel = distance > 0.9999 * image.spacing[axis]
    return distance if is_parallel and _is_whole(indices) else 0.0


def _is_whole(numbers: Matrix, tolerance: float = SAME_GRID) -> bool:
    return bool(np.abs(numbers - np.rint(numbers)).max() < tolerance)


def _gaps(heights: Matrix) -> Matrix:
    gaps = np.diff(np.sort(heights))
    return gaps[gaps > _FLAT_MM]


def _step(source: Source, heights: Matrix, candidates: Sequence[float]) -> float:
    """The first likely distance between planes of which all the heights are multiples."""
    smallest = _gaps(heights).min(initial=np.inf)
    # Averaging over the whole span undoes the rounding of the positions.
    measured = np.ptp(heights) / np.rint(np.ptp(heights) / smallest) if smallest < np.inf else 0.0
    for step in (*candidates, measured):
        if step > _FLAT_MM / 10 and _is_whole((heights - heights[0]) / step):
            return float(step)
    raise InputError(
        f"{source} lies on planes that are neither the image's slices nor evenly spaced. Name "
        "the channel that it was drawn on in drawn_on, or export it as a label image."
    )


def _structures(source: Source, dataset: pydicom.Dataset, image: Grid) -> Volume:
    if "ROIContourSequence" not in dataset:
        raise damaged(source.path, "it ends before its contours")
    chosen = chosen_segments(source, _listed(dataset), select(source, ("segment", "label")))
    contours = {segment.value: _contours(source, dataset, segment.value) for segment in chosen}
    every = [contour for found in contours.values() for contour in found]
    if not every:
        raise InputError(f"The mask {source} is empty: it has no closed contour. Draw it again.")
    affine, notes = _lattice(source, every, image)
    to_index = np.linalg.inv(affine)
    # Contours through pixels' centres must not fall either side of them by rounding.
    on_centres = _is_whole(moved(to_index, np.concatenate(every))[:, :2], _ON_CENTRE)
    shapes: dict[tuple[int, int], dict[bytes, Matrix]] = defaultdict(dict)
    for number, found in contours.items():
        for contour in found:
            indices = moved(to_index, contour)
            points = np.rint(indices[:, :2]) if on_centres else indices[:, :2]
            # A contour that is stored twice must not cancel itself.
            shapes[round(indices[:, 2].mean()), number][contour.tobytes()] = points
    region = filled(source, [(z, list(found.values())) for (z, _), found in shapes.items()], affine)
    frame = next(
        str(item.get("ReferencedFrameOfReferenceUID") or "")
        for item in dataset.StructureSetROISequence
        if chosen[0].value == item.ROINumber
    )
    return replace(region, frame=frame_key(frame), notes=notes)


def _contours(source: Source, dataset: pydicom.Dataset, number: int) -> list[Matrix]:
    found = []
    for item in dataset.ROIContourSequence:
        for contour in (
            item.get("ContourSequence", ()) if item.ReferencedROINumber == number else ()
        ):
            if contour.get("ContourGeometricType") == "POINT" or "ContourData" not in contour:
                continue
            # The raw text, since pydicom would make an object of every coordinate.
            text = (contour.get_item("ContourData").value or b"").strip(b" \0")
            points = np.array(text.split(b"\\") if text else [], float).reshape(-1, 3)
            if not (np.abs(points) < _FARTHEST_MM).all():
                raise lies_outside(source, "points far")
            if len(points) > 2 and _area(points).any():
                if "CLOSED" not in contour.get("ContourGeometricType", "CLOSED"):
                    raise InputError(f"The mask {source} has an open contour. Close or delete it.")
                found.append(points)
    return found


def _area(points: Matrix) -> Matrix:
    """A contour's normal, as long as its area."""
    centred = points - points[0]
    return np.cross(centred, np.roll(centred, -1, axis=0)).sum(axis=0) / 2


def _lattice(
    source: Source, contours: Sequence[Matrix], image: Grid
) -> tuple[Matrix, tuple[str, ...]]:
    """A lattice whose z planes hold the contours: the image's own, if they lie on its slices."""
    normal = max(map(_area, contours), key=np.linalg.norm)
    normal = normal / np.linalg.norm(normal)
    axis = int(np.abs(normal @ image.affine[:3, :3] / image.spacing).argmax())
    affine = image.affine[:, [*(other for other in range(3) if other != axis), axis, 3]]
    indices = moved(np.linalg.inv(affine), np.concatenate(contours))[:, 2]
    gaps = np.diff(np.unique(np.rint(indices)))
    # Contours that skip slices throughout were drawn on a series with thicker ones.
    is_thicker = len(gaps) > 1 and gaps.min() > 1
    is_flat = all(np.ptp(moved(np.linalg.inv(affine), c)[:, 2]) < 0.5 for c in contours)
    if _is_whole(indices) and is_flat and not is_thicker:
        empty = int((gaps - 1).sum())
        note = f"It has no contour on {empty} of the slices between its first and its last."
        return affine, (note,) if empty else ()

    if any(np.ptp(contour @ normal) > 5 * _FLAT_MM for contour in contours):
        raise InputError(
            f"{source} has contours that are not parallel. Export it as a label image."
        )
    heights = np.array([(contour @ normal).mean() for contour in contours])
    normal *= np.sign(normal @ affine[:3, 2]) * _step(source, heights, [])
    across = np.cross(affine[:3, 1], normal)
    down = np.cross(normal, across)
    pixel = image.spacing.min() / 2
    axes = [across * pixel / np.linalg.norm(across), down * pixel / np.linalg.norm(down), normal]
    first = contours[0].mean(axis=0) - affine[:3, 3]
    origin = affine[:3, 3] + normal * (first @ normal) / (normal @ normal) + (axes[0] + axes[1]) / 2
    return affine_of(np.transpose(axes), origin), ()
