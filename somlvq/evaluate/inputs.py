"""What is known of a cohort: what the models may see, and the truth they are judged by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from somlvq.errors import InputError

NO_SITE = "(not given)"


@dataclass(frozen=True, eq=False)
class Inputs:
    """Everything that some model reads, with a row per tumour."""

    channels: tuple[str, ...]
    voxels: Sequence[NDArray[np.float32]]
    volumes_ml: NDArray[np.float64]
    percentiles: NDArray[np.float64]  # rows from `baselines.channel_percentiles`
    features: NDArray[np.float64] | None = None  # (tumours, 1 + contours, radiomic features)
    feature_names: tuple[str, ...] = ()
    contours: tuple[str, ...] = ()  # other readers', or perturbed
    clinical: NDArray[np.str_] | None = None  # (tumours, columns), the cells as text


@dataclass(frozen=True, eq=False)
class Truth:
    """Each tumour's id, label, patient and site. A cohort need not hold all of `classes`."""

    subjects: Sequence[str]
    labels: Sequence[str]
    groups: Sequence[str]
    sites: Sequence[str | None]
    classes: Sequence[str]  # sorted, as the estimators sort them
    positive: str

    def __post_init__(self) -> None:
        lengths = [len(column) for column in (self.subjects, self.labels, self.groups, self.sites)]
        if len(set(lengths)) > 1:
            raise ValueError(f"subjects, labels, groups and sites differ in length: {lengths}.")
        if unknown := sorted({*self.labels, self.positive} - {*self.classes}):
            raise InputError(
                f"The labels {unknown} are not among the model's classes {list(self.classes)}. "
                "Correct them, or exclude those subjects."
            )

    def __len__(self) -> int:
        return len(self.subjects)

    def take(self, rows: ArrayLike) -> "Truth":
        picked = np.asarray(rows)
        return replace(
            self,
            subjects=[self.subjects[row] for row in picked],
            labels=[self.labels[row] for row in picked],
            groups=[self.groups[row] for row in picked],
            sites=[self.sites[row] for row in picked],
        )

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        """Each tumour's place in `classes`."""
        return np.array([list(self.classes).index(label) for label in self.labels], dtype=np.intp)

    @property
    def positive_code(self) -> int:
        return list(self.classes).index(self.positive)

    @cached_property
    def patients(self) -> NDArray[np.intp]:
        """Each tumour's patient, numbered from 0."""
        return np.unique(self.groups, return_inverse=True)[1]

    @cached_property
    def tumour_counts(self) -> NDArray[np.intp]:
        """How many tumours each patient has of each class: (patients, classes)."""
        counts = np.zeros((self.patients.max() + 1, len(self.classes)), dtype=np.intp)
        np.add.at(counts, (self.patients, self.codes), 1)
        return counts

    @cached_property
    def design_effect(self) -> float:
        """By how much counts overstate the evidence, at worst, if a patient's tumours agree."""
        counts = np.column_stack([self.tumour_counts, self.tumour_counts.sum(axis=1)])
        return float(((counts**2).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)).max())

    @cached_property
    def site_rows(self) -> dict[str, NDArray[np.intp]]:
        """The rows of each site, largest first. Empty unless two or more sites are named."""
        if len(set(filter(None, self.sites))) < 2:
            return {}
        names = np.array([site or NO_SITE for site in self.sites])
        rows = {str(name): np.flatnonzero(names == name) for name in np.unique(names)}
        return dict(sorted(rows.items(), key=lambda item: -len(item[1])))
