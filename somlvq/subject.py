"""A manifest and its rows, as plain values. Building them opens no image."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from somlvq.errors import Problem

Cohort = Literal["train", "validation", "test"]


@dataclass(frozen=True)
class Source:
    """A file or folder, with the selectors that pick one image or mask from it."""

    path: Path
    selectors: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return str(self.path) + "".join(f"::{key}={value}" for key, value in self.selectors)


@dataclass(frozen=True)
class Subject:
    """One manifest row: a tumour. Empty cells are None or absent from the dictionaries."""

    id: str
    label: str | None = None
    cohort: Cohort | None = None
    patient: str | None = None
    exclude: str | None = None
    images: dict[str, Source] = field(default_factory=dict)
    mask: Source | None = None
    other_masks: dict[str, Source] = field(default_factory=dict)
    reference: Source | None = None
    reference_seed: tuple[float, float, float] | Source | None = None  # LPS mm, or a .mrk.json
    reference_values: dict[str, float] = field(default_factory=dict)
    reference_tissue: str | None = None
    site: str | None = None
    drawn_on: str | None = None
    reference_drawn_on: str | None = None
    # From transform_<channel>: an ITK transform, "accept" our fit, or trust the "header".
    transforms: dict[str, Source | Literal["accept", "header"]] = field(default_factory=dict)
    extra: dict[str, str] = field(default_factory=dict)
    # The manifest's first channel, which `images` cannot tell when that cell is empty.
    first_channel: str | None = None

    @property
    def fixed_channel(self) -> str:
        """The channel onto which the others are registered."""
        return self.first_channel or next(iter(self.images))

    @property
    def sources(self) -> dict[str, Source]:
        """Every file that the row names, by manifest column."""
        cells = {
            **{f"image_{channel}": image for channel, image in self.images.items()},
            "mask": self.mask,
            **{f"mask_{name}": mask for name, mask in self.other_masks.items()},
            "reference": self.reference,
            "reference_seed": self.reference_seed,
            **{f"transform_{channel}": cell for channel, cell in self.transforms.items()},
        }
        return {column: cell for column, cell in cells.items() if isinstance(cell, Source)}

    def channels_needed(self, channels: Iterable[str]) -> tuple[str, ...]:
        """The fixed channel, `channels`, and any other that a contour was drawn on."""
        needed = (self.fixed_channel, *channels, self.drawn_on, self.reference_drawn_on)
        return tuple(dict.fromkeys(channel for channel in needed if channel))

    @property
    def group(self) -> str:
        """What must not straddle a cohort, a fold or a left-out set."""
        return f"patient {self.patient}" if self.patient else f"subject {self.id}"


@dataclass(frozen=True)
class Manifest:
    """Every row, excluded ones too, in file order, with what was wrong in the table itself."""

    path: Path
    channels: tuple[str, ...]
    subjects: tuple[Subject, ...]
    problems: tuple[Problem, ...] = ()
    notes: tuple[Problem, ...] = ()

    @property
    def included(self) -> tuple[Subject, ...]:
        return tuple(subject for subject in self.subjects if not subject.exclude)
