"""Checks across a manifest's rows, shared by `check`, `train` and `test`."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from somlvq.errors import Problem, listing
from somlvq.subject import Manifest, Subject


def manifest_problems(
    manifest: Manifest, channels: Sequence[str] | None = None, *, between_rows: bool = True
) -> list[Problem]:
    """All that is wrong with the included rows, as far as it shows without opening a file."""
    channels = manifest.channels if channels is None else channels
    unused = {f"reference_{channel}" for channel in manifest.channels if channel not in channels}
    problems = [problem for problem in manifest.problems if problem.column not in unused]
    if not manifest.channels:
        return problems
    absent = {problem.column for problem in problems if problem.subject is None}
    subjects = manifest.included
    for subject in subjects:
        problems += [p for p in empty_cells(subject, channels) if p.column not in absent]
    if between_rows:
        problems += _straddling_patients(subjects)
        problems += content_problems(subjects, {s.id: s.sources for s in subjects})
    return problems


def empty_cells(subject: Subject, channels: Sequence[str]) -> list[Problem]:
    columns = ["mask", *(f"image_{channel}" for channel in subject.channels_needed(channels))]
    filled = subject.sources
    return [empty_cell(subject, column) for column in columns if column not in filled]


def empty_cell(subject: Subject, column: str) -> Problem:
    return Problem(
        subject.id,
        column,
        "The cell is empty, so this file is missing. Name it, or leave the tumour out by giving "
        "a reason in the exclude column.",
    )


def content_problems(
    subjects: Iterable[Subject], fingerprints: Mapping[str, Mapping[str, Hashable]]
) -> list[Problem]:
    """Find one scan under two patients, and one tumour on two rows.

    `fingerprints` holds, by subject and column, anything that is equal for equal content.
    """
    holders: dict[Hashable, dict[str, tuple[Subject, str]]] = defaultdict(dict)
    for subject in subjects:
        for column, fingerprint in fingerprints.get(subject.id, {}).items():
            if column.startswith("image_"):
                holders[fingerprint].setdefault(subject.id, (subject, column))
    problems: dict[str, Problem] = {}
    for sharing in holders.values():
        masks = defaultdict(list)
        for name in sharing:
            masks[fingerprints[name].get("mask", name)].append(name)
        people = {subject.group for subject, _ in sharing.values()}
        for name, (subject, column) in sharing.items():
            if len(people) > 1:
                others = [f"{s.id} ({s.cohort or 'train'})" for s, _ in sharing.values()]
                message = (
                    f"The same scan stands under subjects {listing(others)}; here it is "
                    f"{subject.sources.get(column)}. Correct the path or exclude the copy. If "
                    "these are one person's tumours, give them one id in a patient column."
                )
                problems.setdefault(name, Problem(name, column, message))
            elif len(twins := masks[fingerprints[name].get("mask", name)]) > 1:
                message = (
                    f"Subjects {listing(twins)} have the same scan and the same mask, so one "
                    "tumour would count twice. Correct the mask, or exclude the copy."
                )
                problems.setdefault(name, Problem(name, "mask", message))
    return list(problems.values())


def _straddling_patients(subjects: Iterable[Subject]) -> Iterator[Problem]:
    tumours = defaultdict(list)
    for subject in subjects:
        if subject.patient:
            tumours[subject.patient].append(subject)
    for patient, rows in tumours.items():
        if len({row.cohort or "train" for row in rows}) > 1:
            places = listing(f"{row.id} in {row.cohort or 'train'}" for row in rows)
            message = (
                f"Patient {patient} is in more than one cohort ({places}), which flatters the "
                "result. Put all of a patient's tumours in one cohort."
            )
            yield from (Problem(row.id, "patient", message) for row in rows)
