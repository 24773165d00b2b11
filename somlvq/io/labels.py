"""Choosing one structure from a label image, a probability map or a list of named segments."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError, listing
from somlvq.io.grid import bounding_box
from somlvq.io.limits import reading
from somlvq.io.sources import Selection
from somlvq.io.volume import Segment
from somlvq.io.words import fold, suggestion
from somlvq.subject import Source

_ROUNDING = 1e-3  # Scaled integers come back this close to whole numbers.
_MOST_LABELS = 255
_SNAP_LINE = re.compile(r'^[ \t]*(\d{1,9})(?:[ \t]+[\d.]+){6}[ \t]+"(.*)"', re.MULTILINE)


def chosen_segments(
    source: Source, segments: Sequence[Segment], selection: Selection
) -> list[Segment]:
    """The segments picked by name (`A+B` joins two) or by number, or else the only one."""
    names = [segment.name for segment in segments]
    wanted: list[str | int] = list(selection.labels)
    if selection.segment is not None:
        is_one = fold(selection.segment) in map(fold, names)
        wanted = (
            [selection.segment] if is_one else list(map(str.strip, selection.segment.split("+")))
        )
    if not segments:
        raise InputError(f"The mask {source} is empty: it lists no segments. Export it again.")
    if not wanted and len(segments) == 1:
        return list(segments)
    options = listing(
        (
            f"::segment={s.name}" if names.count(s.name) == 1 else f"::label={s.value} ({s.name})"
            for s in segments
        ),
        60,
    )
    if not wanted:
        raise InputError(
            f"{source} holds {len(segments)} segments. Add one of these to the path: {options}."
        )
    chosen = []
    for name in wanted:
        found = (
            [s for s in segments if s.name == name]
            or [s for s in segments if fold(s.name) == fold(str(name)) and isinstance(name, str)]
            or [s for s in segments if str(s.value) == str(name)]
        )
        if len(found) != 1:
            raise InputError(
                f"{source.path} has {'several segments' if found else 'no segment'} {name!r}."
                f"{suggestion(str(name), names)} Choose among its segments: {options}."
            )
        chosen += found
    return chosen


def above(values: NDArray[Any], threshold: float) -> NDArray[np.bool_]:
    """The voxels that reach `threshold`; one of zero still leaves the background out."""
    with np.errstate(over="ignore"):
        return values >= threshold if threshold else values > 0


def marked(source: Source, values: NDArray[Any], selection: Selection) -> NDArray[np.bool_]:
    """The voxels that the selection picks; without one, those of the only label."""
    if selection.threshold is not None:
        return above(values, selection.threshold)
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, nan=0.0)  # Some tools write NaN for the background.
    box = bounding_box(values)
    part = values[box]
    found = part[part != 0]
    is_binary = not found.size or found.min() == found.max()
    if values.dtype.kind == "f" and not (is_binary and not selection.labels):
        if np.abs(found - np.rint(found)).max(initial=0) > _ROUNDING:
            raise InputError(
                f"The mask {source} holds fractional values from {values.min():g} to "
                f"{values.max():g}. If they are probabilities, add ::threshold=0.5 to the path; if "
                "it is a scan, the image and mask columns are swapped."
            )
        part = np.rint(part)
        found = part[part != 0]
    labels = found[:1] if is_binary else np.unique(found)
    absent = [label for label in selection.labels if label not in labels]
    if absent or (len(labels) > 1 and not selection.labels):
        raise _no_single_label(source, labels, absent)
    inside = np.zeros(values.shape, bool)
    inside[box] = np.isin(part, selection.labels) if selection.labels else part != 0
    return inside


def _no_single_label(source: Source, labels: NDArray[Any], absent: Sequence[int]) -> InputError:
    if len(labels) > _MOST_LABELS and not absent:
        return InputError(
            f"The mask {source} holds {len(labels):,} different values, like a scan. Check whether "
            "the image and mask columns are swapped, or add ::threshold= or ::label= to the path."
        )
    options = listing((f"::label={label:.0f}" for label in labels), 30)
    if absent:
        fix = f"Its labels are {options}." if len(labels) else "It is empty; export it again."
        return InputError(f"The mask {source.path} has no voxels with label {absent[0]}. {fix}")
    return InputError(
        f"The mask {source} holds {len(labels)} labels. Add one of these to the path: {options}. "
        f"::label={labels[0]:.0f}+{labels[1]:.0f} joins two."
    )


def description_files(mask: Path) -> list[Path]:
    """The ITK-SNAP label descriptions beside a mask: its namesake, or else all of them."""
    found = []
    for file in sorted(mask.parent.iterdir()):
        if file.suffix.lower() in (".txt", ".label") and file.is_file():
            with file.open(encoding="utf-8", errors="replace") as stream:
                if _SNAP_LINE.search(stream.read(4096)):
                    found.append(file)
    return [file for file in found if mask.name.startswith(f"{file.stem}.")] or found


def described_segments(mask: Path) -> list[Segment]:
    """The names that ITK-SNAP gave to a label image's values."""
    with reading(mask):
        files = description_files(mask)
        if len(files) != 1:
            raise InputError(
                f"{mask} does not name its segments, and {len(files) or 'no'} ITK-SNAP label "
                "descriptions lie beside it. Keep exactly one there, or use ::label= instead."
            )
        lines = _SNAP_LINE.findall(files[0].read_text("utf-8", errors="replace"))
    return [Segment(name, int(value)) for value, name in lines if int(value)]
