"""A published formula applied to a table of features, or to the images of a manifest."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError, Problem, gathering, listing, raise_problems
from somlvq.io.tables import MISSING, Table, read_table
from somlvq.io.words import fold, suggestion
from somlvq.output import refuse_to_overwrite, write_csv
from somlvq.parallel import Workers, say
from somlvq.radiomics.names import channel_of
from somlvq.radiomics.published import Formula, Term
from somlvq.study.score_table import find_id_column, row_ids

FORM = ("term", "column", "mean", "sd", "weight")
HEADER = ("subject", "score", "score_low", "score_high", "prediction", "reason")
FINDINGS = {
    **dict.fromkeys(("yes", "y", "true", "positive", "present"), 1.0),
    **dict.fromkeys(("no", "n", "false", "negative", "absent"), 0.0),
}


def write_form(formula: Formula, path: Path) -> None:
    """Write each term's constants, with empty cells for those that the paper withholds."""
    if path.exists():
        raise InputError(f"{path} exists, and may be a form that is filled in. Choose a new name.")
    rows = ([t.name, *(getattr(t, field) for field in FORM[1:])] for t in formula.terms)
    write_csv(path, FORM, rows)


def with_constants(formula: Formula, path: Path) -> Formula:
    """The formula completed by a form that has been filled in."""
    table = read_table(path, expect=FORM[:1])
    names = table.text("term")
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{path} has more than one row for {listing(repeated)}. Keep one.")
    constants: dict[str, dict[str, str | float]] = {name: {} for name in names}
    for field in filter(table.find, FORM[1:]):
        values = table.text(field) if field == "column" else table.numbers(field).tolist()
        for name, cell, value in zip(names, table.text(field), values, strict=True):
            if cell.lower() not in MISSING:
                constants[name][field] = value
    return formula.completed(constants)


def apply_formula(
    formula: Formula,
    path: Path,
    out: Path,
    *,
    channel: str | None = None,
    id_column: str | None = None,
    parameters: str | None = None,
    workers: Workers = Workers(),
) -> list[Problem]:
    """Write a row for each of the table's. Returns the problems that left rows without a score."""
    refuse_to_overwrite(out, path)
    formula.require_complete()
    expected = ["subject", *(term.column or "" for term in formula.terms)]
    table = read_table(path, expect=expected)
    ids = row_ids(table, table.require(id_column) if id_column else find_id_column(table))
    excluded = table.text("exclude") if table.find("exclude") else [""] * len(table)
    reasons = [[f"excluded: {reason}"] if reason else [] for reason in excluded]
    problems: list[Problem] = []
    needs_features = any(term.is_feature for term in formula.terms)
    if needs_features and any(fold(name).startswith("image_") for name in table.columns):
        table = _with_features(formula, table, parameters, workers, problems)
    elif parameters:
        raise InputError(f"--params is for images, and {formula.name} reads none from {path}.")

    columns = {}
    for term, column in zip(formula.terms, _columns(formula, table, channel), strict=True):
        columns[term.column or ""] = values = _values(table, column, term)
        for row in np.flatnonzero(~np.isfinite(values)):
            reasons[row].append(f"{column} has no usable value.")
    scores, rows = formula.scores(columns).T.tolist(), []
    for subject, (score, low, high), left_out, why in zip(
        ids, scores, excluded, reasons, strict=True
    ):
        if not why:
            rows.append([subject, score, low, high, _call(formula, score), None])
            continue
        if not left_out and all(problem.subject != subject for problem in problems):
            problems.append(Problem(subject, None, f"{why[0]} A formula fills in no gaps."))
        rows.append([subject, None, None, None, None, why[0]])
    write_csv(out, HEADER, rows)
    say(f"Scored {sum(not why for why in reasons)} of {len(rows)} rows: {out}")
    return problems


def _with_features(
    formula: Formula,
    manifest: Table,
    parameters: str | None,
    workers: Workers,
    problems: list[Problem],
) -> Table:
    """The manifest's table with the features of its images, empty where they cannot be had."""
    from somlvq.study.features import write_feature_table

    if parameters is None:
        raise InputError(
            f"To measure images as the paper did, more is needed than it states ("
            f"{formula.paper.stated}). It does not give {formula.paper.withheld}. Ask the authors, "
            "and give the settings as a PyRadiomics YAML file with --params."
        )
    with TemporaryDirectory(prefix="somlvq-") as folder:
        path = Path(folder) / "features.csv"
        with gathering(problems):
            # Wavelet bands are named by the file's own axes, as in the papers' PyRadiomics.
            write_feature_table(manifest.path, path, parameters, as_stored=True, workers=workers)
        if not path.exists():
            raise_problems(problems)
        features = read_table(path, expect=["subject"])
    names = [name for name in features.columns if channel_of(name)]
    cells = zip(*map(features.text, names), strict=True)
    measured = dict(zip(features.text("subject"), cells, strict=True))
    rows = [
        [*row, *measured.get(subject, [""] * len(names))]
        for subject, row in zip(manifest.text("subject"), manifest.rows, strict=True)
    ]
    return replace(manifest, columns=(*manifest.columns, *names), rows=rows)


def _columns(formula: Formula, table: Table, channel: str | None) -> list[str]:
    """The table's column for each term."""
    channels = sorted({found for name in table.columns if (found := channel_of(name))})
    named = {_key(name): name for name in table.columns}
    unprefixed = all(_key(t.column or "") in named for t in formula.terms if t.is_feature)
    if channel is None and not unprefixed and channels:
        if len(channels) > 1:
            raise InputError(f"{table.path} has the channels {listing(channels)}. Give --channel.")
        channel = channels[0]
    wanted = [
        f"{channel}_{term.column}" if channel and term.is_feature else term.column or ""
        for term in formula.terms
    ]
    raise_problems(
        Problem(None, name, f"{table.path} has no such column.{_advice(name, table.columns)}")
        for name in wanted
        if _key(name) not in named
    )
    return [named[_key(name)] for name in wanted]


def _key(name: str) -> str:
    """R writes wavelet-LLL as wavelet.LLL, and people write age_years as Age (years)."""
    return re.sub(r"[\W_]", "", fold(name))


def _advice(name: str, columns: Sequence[str]) -> str:
    near = "" if len(columns) > 100 else suggestion(name, columns)  # Features are all alike.
    return f"{near} Add it, or name the column to read in the form for --constants."


def _values(table: Table, column: str, term: Term) -> NDArray[np.float64]:
    if not term.is_finding:
        return table.numbers(column)
    values = []
    for line, cell in zip(table.lines, table.text(column), strict=True):
        value = FINDINGS.get(fold(cell), np.inf)
        if value == np.inf:
            with suppress(InputError):
                value = table.number(cell)
        if value not in (0, 1) and not np.isnan(value):
            raise InputError(
                f"{table.path}, line {line}, column {column!r}: {cell!r} is not yes, no, 1 or 0."
            )
        values.append(value)
    return np.array(values)


def _call(formula: Formula, score: float) -> str | None:
    if formula.cutoff is None:
        return None
    return formula.paper.positive if score >= formula.cutoff else formula.paper.negative
