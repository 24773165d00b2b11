"""Who is in development, who is sealed, and which classes they have."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from somlvq.errors import InputError, Problem, listing
from somlvq.io.words import fold, suggestion
from somlvq.study.marks import row_marks
from somlvq.study.seal import Seal
from somlvq.subject import Manifest, Subject

MOST_CLASSES = 20


@dataclass(frozen=True)
class Cohorts:
    """A manifest whose retired test subjects have joined training. Lists are in order of id."""

    manifest: Manifest
    retired: tuple[str, ...]

    @classmethod
    def of(cls, manifest: Manifest, seal: Seal) -> "Cohorts":
        retired = {
            subject.id
            for subject in manifest.included
            if subject.cohort == "test" and seal.is_retired(row_marks(subject, manifest.path))
        }
        subjects = (replace(s, cohort="train") if s.id in retired else s for s in manifest.subjects)
        return cls(replace(manifest, subjects=tuple(subjects)), tuple(sorted(retired)))

    @property
    def development(self) -> list[Subject]:
        return _by_id([s for s in self.manifest.included if s.cohort != "test"])

    @property
    def sealed(self) -> list[Subject]:
        return _by_id([s for s in self.manifest.included if s.cohort == "test"])

    @property
    def excluded(self) -> list[Subject]:
        return _by_id([s for s in self.manifest.subjects if s.exclude])


def choose_channels(manifest: Manifest, wanted: Sequence[str] | None) -> tuple[str, ...]:
    """The `wanted` channels, or else all of the manifest's."""
    for name in wanted or ():
        if name not in manifest.channels:
            raise InputError(
                f"The channel {name} is needed, but {manifest.path} has no column image_{name}. "
                f"Its channels are {listing(manifest.channels, 20)}."
                + suggestion(name, manifest.channels)
            )
    return tuple(wanted or manifest.channels)


def choose_classes(labels: Sequence[str], positive: str | None) -> tuple[tuple[str, ...], str]:
    """The sorted classes and the positive one: by default the rarest, and on a tie the last."""
    counts = Counter(labels)
    classes = tuple(sorted(counts))
    if len(classes) < 2:
        found = f"only one class, {classes[0]}" if classes else "no labelled subject"
        raise InputError(f"The development cohort has {found}. Training needs two classes or more.")
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"The labels hold {len(classes)} classes ({listing(classes)}); the limit is "
            f"{MOST_CLASSES}. Is this the right column?"
        )
    if positive is None:
        return classes, min(reversed(classes), key=counts.__getitem__)
    for name in classes:
        if fold(name) == fold(positive):
            return classes, name
    raise InputError(
        f"The positive class {positive!r} is none of the labels ({listing(classes, MOST_CLASSES)})."
        + suggestion(positive, classes)
    )


def label_problems(subjects: Sequence[Subject], classes: Sequence[str] = ()) -> list[Problem]:
    """Subjects with no label or, if `classes` are given, with another."""
    problems = []
    for subject in subjects:
        if not subject.label:
            message = "there is no label. Fill it in, or give a reason under exclude."
        elif classes and subject.label not in classes:
            message = (
                f"the model knows {listing(classes, MOST_CLASSES)}, not {subject.label}. "
                "Correct the label, or give a reason under exclude."
            )
        else:
            continue
        problems.append(Problem(subject.id, "label", message))
    return problems


def spelt_as(classes: Sequence[str], subjects: Sequence[Subject]) -> list[Subject]:
    """The subjects with their labels in the model's letter case and spacing."""
    spelling = {fold(name): name for name in classes}
    return [replace(s, label=spelling.get(fold(s.label or ""), s.label)) for s in subjects]


def _by_id(subjects: list[Subject]) -> list[Subject]:
    return sorted(subjects, key=lambda subject: subject.id)
