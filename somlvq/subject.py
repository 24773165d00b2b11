"""A manifest and its rows, as plain values. Building them opens no image."""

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
