"""A table of features from any extractor, as subjects and a matrix."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from somlvq.archive import digest
from somlvq.errors import InputError, Problem, listing, raise_problems
from somlvq.io.tables import MISSING, Table, read_table
from somlvq.io.words import closest, fold, suggestion, unify_spelling
from somlvq.study import score_columns as columns
from somlvq.subject import Cohort, Subject

ROLES = ("cohort", "patient", "exclude", "site")
COHORTS: dict[str, Cohort] = {name: name for name in get_args(Cohort)} | {"": "train"}
MOST_ROWS = 20_000
MOST_FEATURES = 50_000


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """The rows in use, in order of id. A subject's `extra` holds its clinical cells."""

    subjects: list[Subject]
    names: tuple[str, ...]
    values: NDArray[np.float64]
    marks: list[set[str]]  # By which the seal knows each row.
    left_out: dict[str, str]  # The columns that are no features, with the reason.
    excluded: dict[str, str]  # The rows that the user left out, with the reason.
    notes: list[str]


def read_feature_table(
    path: Path,
    label: str,
    *,
    id_column: str | None = None,
    ignore: Sequence[str] = (),
    include: Sequence[str] = (),
    clinical: Sequence[str] = (),
) -> FeatureTable:
    """Read the table, raising `InputError` with every problem found."""
    whole = read_table(path, expect=[label])
    if len(whole) > MOST_ROWS or len(whole.columns) > MOST_FEATURES:
        raise InputError(
            f"{path} has {len(whole):,} rows and {len(whole.columns):,} columns; the limits are "
            f"{MOST_ROWS:,} and {MOST_FEATURES:,}."
        )
    roles = _roles(whole, label, id_column)
    clinical = [whole.require(name) for name in clinical]
    if roles["label"] in clinical:
        raise InputError(f"The label, {roles['label']!r}, cannot be a clinical predictor.")
    everyone, problems = _subjects(whole, roles, clinical)
    kept = [row for row, subject in enumerate(everyone) if not subject.exclude]
    if not kept:
        raise InputError(f"{path} has no rows to use. It needs a row for each tumour.")
    table = replace(whole, rows=[whole.rows[i] for i in kept], lines=[whole.lines[i] for i in kept])
    subjects = [everyone[row] for row in kept]

    left_out = {column: f"it is the {role} column" for role, column in reversed(roles.items())}
    left_out |= dict.fromkeys(clinical, "a clinical predictor")
    left_out |= {whole.require(name): "--ignore names it" for name in ignore}
    insisted = {whole.require(name) for name in include}
    problems += [
        Problem(None, name, f"--include cannot make it a feature: {left_out[name]}.")
        for name in sorted(insisted & left_out.keys())
    ]
    features = {}
    for name in (name for name in table.columns if name not in left_out):
        try:
            if name in insisted:
                features[name] = table.numbers(name)
            elif reason := columns.reason_by_name(name):
                left_out[name] = reason
            elif (values := columns.read_numbers(table, name)) is None:
                left_out[name] = "text"
            elif _is_id(table, name, subjects):
                left_out[name] = columns.LIKE_IDS
            else:
                features[name] = values
        except InputError as error:
            problems.append(Problem(None, None, f"{error} If it is no feature, --ignore it."))
    for name in columns.strays([name for name in features if name not in insisted]):
        left_out[name] = columns.STRAY
        del features[name]
    raise_problems(problems)
    if not features:
        raise InputError(f"{path} has no column of numbers that could be a feature.")

    order = np.argsort([subject.id for subject in subjects])
    subjects, names = [subjects[row] for row in order], tuple(sorted(features))
    matrix = np.column_stack([features[name] for name in names])[order]
    marks = _marks(subjects, names, matrix)
    subjects, notes = _join_copies(subjects, matrix)
    raise_problems(_row_problems(subjects, matrix))
    excluded = {subject.id: subject.exclude for subject in everyone if subject.exclude}
    return FeatureTable(subjects, names, matrix, marks, left_out, excluded, notes)


def row_ids(table: Table, column: str | None) -> list[str]:
    """The ids in `column`, or else the rows' numbers."""
    numbers = [f"row {row:0{len(str(len(table)))}}" for row in range(1, len(table) + 1)]
    return table.text(column) if column else numbers


def find_id_column(table: Table, label: str | None = None) -> str | None:
    """The column that is named as an id; of several, one that tells all rows apart.

    A subject column always wins, as its repeats must be refused, not taken for other people.
    """
    named = [name for name in table.columns if columns.names_a_row(name) and name != label]
    named.sort(
        key=lambda name: (
            not columns.names_a_subject(name),
            len(set(table.text(name))) < len(table),
            not columns.names_a_patient(name),
        )
    )
    return next(iter(named), None)


def _roles(table: Table, label: str, id_column: str | None) -> dict[str, str]:
    roles = {"label": table.require(label)}
    roles |= {
        role: found for role in ROLES if (found := table.find(role)) not in (None, roles["label"])
    }
    others = [name for name in table.columns if name not in roles.values()]
    if patients := [name for name in others if columns.names_a_patient(name)]:
        roles.setdefault("patient", patients[0])
    if found := table.require(id_column) if id_column else find_id_column(table, roles["label"]):
        roles["id"] = found
    for role in {"cohort", "patient", "exclude"} - roles.keys():
        if near := closest(role, [name for name in others if len(name) < len(role) + 3], 0.8):
            raise InputError(
                f"Is the column {near!r} in {table.path} meant to be {role!r}? Correct its name, "
                "or give it a clearly different one."
            )
    return roles


def _subjects(
    table: Table, roles: dict[str, str], clinical: Sequence[str]
) -> tuple[list[Subject], list[Problem]]:
    def cells(role: str) -> list[str]:
        return unify_spelling(table.text(roles[role])) if role in roles else [""] * len(table)

    ids, patients = row_ids(table, roles.get("id")), cells("patient")
    if "id" in roles and roles["id"] == roles.get("patient"):  # A patient may have several rows.
        counts, seen = Counter(ids), Counter[str]()
        for row, name in enumerate(ids):
            seen[name] += 1
            ids[row] = f"{name} ({seen[name]})" if counts[name] > 1 and name else name
    labels = cells("label")
    if table.is_numeric(roles["label"]):  # 1 and 1.0 are one class.
        labels = [f"{value:.15g}" for value in table.numbers(roles["label"])]
    extras = {name: _plain_cells(table, name) for name in clinical}
    subjects, problems, lines = [], [], defaultdict(list)
    rows = zip(ids, labels, cells("cohort"), patients, cells("exclude"), cells("site"), strict=True)
    for row, (name, label, cohort, patient, exclude, site) in enumerate(rows):
        place = name or f"on line {table.lines[row]}"
        extra = {column: texts[row] for column, texts in extras.items()}
        known = COHORTS.get(fold(cohort))
        subjects.append(
            Subject(
                place,
                label,
                known,
                patient or None,
                exclude or None,
                site=site or None,
                extra=extra,
            )
        )
        if exclude:
            continue
        lines[name].append(table.lines[row])
        if not name:
            problems.append(Problem(place, roles["id"], "there is no id. Fill it in."))
        if label.lower() in MISSING - {"none", "-"}:
            message = "there is no label. Fill it in, or give a reason in a column named exclude."
            problems.append(Problem(place, roles["label"], message))
        if known is None:
            message = f"{cohort!r} is not train, validation or test.{suggestion(cohort, COHORTS)}"
            problems.append(Problem(place, "cohort", message))
    advice = "Give each row its own id; a column named patient ties one person's rows together."
    problems += [
        Problem(name, roles["id"], f"this id is on lines {listing(found)}. {advice}")
        for name, found in lines.items()
        if name and len(found) > 1
    ]
    return subjects, problems


def _plain_cells(table: Table, name: str) -> list[str]:
    """The column's cells, with numbers written so that `float` reads them."""
    if table.is_numeric(name):
        return [f"{value:.15g}" for value in table.numbers(name)]
    return table.text(name)


def _is_id(table: Table, name: str, subjects: Sequence[Subject]) -> bool:
    if columns.is_radiomic(name):
        return False
    pairs = zip(table.text(name), subjects, strict=True)
    cells = [cell for cell, subject in pairs if subject.cohort != "test"]
    return columns.looks_like_an_id(cells, len(table))


def _fingerprint(row: NDArray[np.float64]) -> str | None:
    """A hash of a row's values, if they are too particular to be another tumour's by chance."""
    values = np.sort(row[np.abs(row) < 1e38]).astype(np.float32)
    return digest(values) if len(np.unique(values[values % 1 > 0])) >= 5 else None


def _marks(
    subjects: Sequence[Subject], names: Sequence[str], matrix: NDArray[np.float64]
) -> list[set[str]]:
    """One mark outlives a new id, and the others a change of columns."""
    sample = sorted(range(len(names)), key=lambda column: digest(names[column]))
    marks = []
    for subject, row in zip(subjects, matrix, strict=True):
        measured = np.flatnonzero(np.nan_to_num(row[sample], posinf=0, neginf=0) % 1)[:8]
        cells = [(names[sample[at]], f"{row[sample[at]]:.6g}") for at in measured]
        whole = _fingerprint(row) or digest([subject.id, row])
        marks.append({whole, *(digest([subject.id, *cell])[:16] for cell in cells)})
    return marks


def _join_copies(
    subjects: list[Subject], matrix: NDArray[np.float64]
) -> tuple[list[Subject], list[str]]:
    """Rows with the same values count as one patient, so that no copy meets its original."""
    copies = defaultdict(list)
    for row, values in enumerate(matrix):
        copies[_fingerprint(values) or row].append(row)
    notes = []
    for rows in copies.values():
        if len(groups := {subjects[row].group for row in rows}) > 1:
            first = subjects[rows[0]]
            notes.append(
                f"Subjects {listing(subjects[row].id for row in rows)} have the same features, so "
                "they count as one patient."
            )
            shared = first.patient or f"copies of {first.id}"
            subjects = [replace(s, patient=shared) if s.group in groups else s for s in subjects]
    return subjects, notes


def _row_problems(subjects: Sequence[Subject], matrix: NDArray[np.float64]) -> list[Problem]:
    message = "it has no feature values. Measure it, or give a reason in a column named exclude."
    empty = ~np.isfinite(matrix).any(axis=1)
    problems = [Problem(subjects[row].id, None, message) for row in np.flatnonzero(empty).tolist()]
    developed = {subject.group: subject.id for subject in subjects if subject.cohort != "test"}
    return problems + [
        Problem(
            subject.id,
            "cohort",
            f"it is sealed for the test, but {developed[subject.group]} in development is the "
            "same patient or has the same features. Put both in one cohort.",
        )
        for subject in subjects
        if subject.cohort == "test" and subject.group in developed
    ]
