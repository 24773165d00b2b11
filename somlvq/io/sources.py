"""Paths and their selectors, as written in a manifest or on the command line."""

import math
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from somlvq.errors import InputError
from somlvq.io.words import suggestion
from somlvq.subject import Source

IMAGE_SELECTORS = ("series", "volume")
MASK_SELECTORS = ("label", "segment", "threshold", *IMAGE_SELECTORS)


def parse_source(text: str, base: Path = Path()) -> Source:
    """Split `scan.nii::volume=1` into a path under `base` and its selectors. Opens nothing."""
    name, *selectors = text.split("::")
    name = name.strip().strip('"').replace("\\", "/")  # Windows copies paths in quotes.
    pairs = [selector.partition("=") for selector in selectors]
    return Source(
        Path(os.path.normpath(base / name)),
        tuple((key.strip().lower(), value.strip()) for key, _, value in pairs),
    )


def as_source(source: Source | Path | str) -> Source:
    return source if isinstance(source, Source) else parse_source(str(source))


@dataclass(frozen=True)
class Selection:
    """A source's selectors, checked."""

    series: str | None = None
    volume: int | None = None
    labels: tuple[int, ...] = ()
    segment: str | None = None
    threshold: float | None = None


def select(source: Source, allowed: Collection[str], *, exclusive: bool = True) -> Selection:
    """Check the selectors of `source`. One that would have no effect is an error.

    Unless `exclusive`, a threshold may go with a label or a segment.
    """
    given = dict(source.selectors)
    if len(given) < len(source.selectors):
        raise InputError(f"{source} repeats a selector. Give each once.")
    for key, value in given.items():
        if key not in allowed:
            usable = ", ".join(f"::{name}=" for name in allowed) or "none"
            raise InputError(
                f"{source}: the selector {key!r} is unknown or does not apply here."
                f"{suggestion(key, allowed)} Selectors for this file: {usable}."
            )
        if not value:
            raise InputError(f"{source}: the selector {key!r} needs a value after '='.")
    if len(given.keys() & {"label", "segment", *["threshold"] * exclusive}) > 1:
        raise InputError(f"{source}: give only one of the selectors label, segment and threshold.")

    def checked(key: str, pattern: str, meaning: str) -> str | None:
        if key in given and not re.fullmatch(pattern, given[key], re.ASCII):
            raise InputError(f"{source}: the selector {key} must be {meaning}.")
        return given.get(key)

    volume = checked("volume", r"\d{1,9}", "a whole number, counted from 0")
    labels = checked("label", r"-?\d{1,18}( *[+,] *-?\d{1,18})*", "a whole number, or 1+2 for both")
    cut = checked("threshold", r"-?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", "a number, such as 0.5")
    threshold = float(cut.replace(",", ".")) if cut else None
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"{source}: the selector threshold must be finite.")
    return Selection(
        series=given.get("series"),
        volume=int(volume) if volume else None,
        labels=tuple(int(label) for label in re.split("[+,]", labels)) if labels else (),
        segment=given.get("segment"),
        threshold=threshold,
    )
