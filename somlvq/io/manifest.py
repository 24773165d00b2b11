"""The manifest: a row for each tumour. Reading it touches no other file."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar, get_args

from somlvq.errors import InputError, Problem, listing
from somlvq.io.sources import parse_source
from somlvq.io.tables import Table, read_table
from somlvq.io.words import closest, fold, suggestion, unify_spelling
from somlvq.output import write_csv
from somlvq.subject import Cohort, Manifest, Source, Subject

PLAIN_COLUMNS = (
    *("subject", "label", "cohort", "patient", "exclude", "mask", "site", "drawn_on"),
    *("reference", "reference_seed", "reference_tissue", "reference_drawn_on"),
)
_PREFIXES = ("image_", "mask_", "reference_", "transform_")
_TRANSFORM_WORDS: dict[str, Literal["accept", "header"]] = {"accept": "accept", "header": "header"}
_POINT = re.compile(r"(LPS|RAS)[\s:(\[]+([^/\\]*?)[\s)\]]*", re.IGNORECASE)
# Ignoring a misspelling of one of these would leak or admit subjects without a word.
_GUARDING_COLUMNS = ("cohort", "patient", "exclude", "drawn_on", "reference_drawn_on")

Word = TypeVar("Word", bound=str)


def column_name(header: str) -> str:
    """A header as we know it: `Image T2W` is `image_t2w`, and `Age` is `age`."""
    lower = " ".join(header.lower().split())
    joined = re.sub(r"[\s_-]+", "_", lower)
    if joined in PLAIN_COLUMNS:
        return joined
    return re.sub(r"^(image|mask|reference|transform)\s*[ _]\s*", r"\1_", lower)


def read_manifest(path: Path | str) -> Manifest:
    """Read a manifest. Raise `InputError` if it is no usable table; otherwise list its problems."""
    table = _read(Path(path))
    channels = tuple(name[6:] for name in table.columns if name.startswith("image_") and name[6:])
    problems, notes = _column_findings(table, channels)
    if not table.rows:
        problems.append(Problem(None, None, f"{path} has a header but no rows. Add the tumours."))
    rows = [dict(zip(table.columns, cells, strict=True)) for cells in table.rows]
    for column in ("label", "patient", "site", "reference_tissue"):
        notes += _unify(rows, column)
    _normalise_numbers(table, rows, channels)

    reader = _RowReader(table, channels)
    subjects, lines = [], defaultdict(list)
    for line, row in zip(table.lines, rows, strict=True):
        if not row["subject"]:
            if not row.get("exclude"):
                message = (
                    f"Line {line} of {path} has no subject id. Give it one, or delete the row."
                )
                problems.append(Problem(None, "subject", message))
            continue
        subject, faults = reader.read(row)
        subjects.append(subject)
        lines[subject.id].append(line)
        problems += [] if subject.exclude else faults
    problems += [
        Problem(
            name,
            "subject",
            f"This id is duplicated, on lines {listing(found)} of {path}. Give each tumour its "
            "own id; the patient column ties one person's tumours together.",
        )
        for name, found in lines.items()
        if len(found) > 1
    ]
    return Manifest(Path(path).absolute(), channels, tuple(subjects), tuple(problems), tuple(notes))


def write_manifest(manifest: Manifest, out: Path, cohorts: Mapping[str, str]) -> None:
    """Write the same table as CSV with these cohorts, and with paths that hold from `out`."""
    table = _read(manifest.path)
    columns = list(table.columns)
    if "cohort" not in columns:
        columns.insert(columns.index("label" if "label" in columns else "subject") + 1, "cohort")
    rows = [dict(zip(table.columns, cells, strict=True)) for cells in table.rows]
    _normalise_numbers(table, rows, manifest.channels)
    reader = _RowReader(table, manifest.channels)
    for row in rows:
        subject, _ = reader.read(row)
        row |= {column: source_cell(source, out) for column, source in subject.sources.items()}
        row["cohort"] = cohorts.get(subject.id, row.get("cohort", ""))
        if isinstance(subject.reference_seed, tuple):
            row["reference_seed"] = "LPS " + " ".join(map(repr, subject.reference_seed))
    write_csv(out, columns, [[row[column] for column in columns] for row in rows])


def source_cell(source: Source, manifest: Path) -> str:
    """How a manifest at that path names `source`."""
    path = source.path.absolute()
    home = manifest.absolute().parent.resolve()
    # Windows has no relative path from one drive to another.
    name = Path(os.path.relpath(path, home)) if path.anchor == home.anchor else path
    return name.as_posix() + str(source).removeprefix(str(source.path))


def _read(path: Path) -> Table:
    table = read_table(path, expect=["subject"])
    names = tuple(column_name(header) for header in table.columns)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has more than one column called {listing(repeated)}. Rename one.")
    table = replace(table, columns=names)
    table.require("subject")
    return table


def _is_extra(column: str, channels: tuple[str, ...]) -> bool:
    if column in PLAIN_COLUMNS:
        return False
    kind, _, name = column.partition("_")
    return not (name and kind in ("image", "mask")) and not (
        kind in ("reference", "transform") and name in channels
    )


def _column_findings(
    table: Table, channels: tuple[str, ...]
) -> tuple[list[Problem], list[Problem]]:
    extras = [column for column in table.columns if _is_extra(column, channels)]
    problems, notes = [], []
    if "mask" not in table.columns:
        near = closest("mask", extras)
        fix = f"Did you mean {near!r} to be it?" if near else "Add one, naming each tumour's mask."
        problems.append(Problem(None, "mask", f"{table.path} has no column 'mask'. {fix}"))
    if not channels:
        message = f"{table.path} has no image column. Add image_<channel> for each channel."
        problems.append(Problem(None, None, message))
    known = [*PLAIN_COLUMNS, *(f"{kind}{c}" for kind in _PREFIXES[2:] for c in channels)]
    absent = [name for name in known if name not in table.columns]
    for column in extras:
        stem, _, name = column.replace("-", "_").partition("_")
        meant = closest(column, absent, 0.8)
        if name and closest(stem, ["image", "img"], 0.8):
            meant = f"image_{name}"
        if meant is None and not column.startswith(_PREFIXES):
            continue
        hint = f" Did you mean {meant!r}?" if meant else f" The channels are {listing(channels)}."
        text = f"The column {column!r} has no meaning to somlvq.{hint}"
        if meant and (meant in _GUARDING_COLUMNS or meant.startswith(("image_", "transform_"))):
            fix = " Correct it, or give it a clearly different name."
            problems.append(Problem(None, column, text + fix))
        else:
            notes.append(Problem(None, column, f"{text} It is kept as a description."))
    return problems, notes


def _unify(rows: list[dict[str, str]], column: str) -> list[Problem]:
    written = [row.get(column, "") for row in rows]
    unified = unify_spelling(written)
    for row, text in zip(rows, unified, strict=True):
        row[column] = text
    return [
        Problem(None, column, f"{old!r} is read as {new!r}: they differ only in case or spacing.")
        for old, new in sorted(set(zip(written, unified, strict=True)))
        if old != new
    ]


def _normalise_numbers(table: Table, rows: list[dict[str, str]], channels: tuple[str, ...]) -> None:
    """Rewrite numbers such as 1,5 so that `float` reads them without the table at hand."""
    for column in table.columns:
        is_measure = _is_extra(column, channels) or column.removeprefix("reference_") in channels
        if not (is_measure and column not in PLAIN_COLUMNS and table.is_numeric(column)):
            continue
        for row in rows:
            if re.search(r"[,\s'’−．]|\..*\.", row[column]):
                try:
                    row[column] = f"{table.number(row[column]):.15g}"
                except InputError:
                    continue  # It stays text, and is reported if it is ever used as a number.


class _RowReader:
    """Turns a row's cells into a Subject and the problems of those cells."""

    def __init__(self, table: Table, channels: tuple[str, ...]) -> None:
        self.table, self.channels = table, channels
        self.home = table.path.absolute().parent.resolve()
        self.written = {
            (subject, column): cell
            for channel in channels
            if (column := f"reference_{channel}") in table.columns
            for subject, cell in zip(table.text("subject"), table.text(column), strict=True)
        }

    def read(self, row: Mapping[str, str]) -> tuple[Subject, list[Problem]]:
        cells = {column: cell for column, cell in row.items() if cell}
        faults: dict[str, str] = {}

        def source(column: str) -> Source | None:
            return parse_source(cells[column], self.home) if column in cells else None

        def sources(prefix: str) -> dict[str, Source]:
            return {
                column.removeprefix(prefix): parse_source(cell, self.home)
                for column, cell in cells.items()
                if column.startswith(prefix) and not _is_extra(column, self.channels)
            }

        def choice(column: str, options: tuple[Word, ...]) -> Word | None:
            if column not in cells:
                return None
            word = fold(cells[column]).removeprefix("image_")
            found = next((option for option in options if fold(option) == word), None)
            if found is None:
                faults[column] = (
                    f"{cells[column]!r} is not a known {column}.{suggestion(word, options)} "
                    f"Write one of {listing(options)}, or leave the cell empty."
                )
            return found

        values, seed = {}, None
        for channel in self.channels:
            column = f"reference_{channel}"
            if column in cells and column not in PLAIN_COLUMNS:
                try:
                    values[channel] = self._divisor(self.written[row["subject"], column])
                except InputError as error:
                    faults[column] = str(error)
        try:
            seed = self._point(cells.get("reference_seed", "")) or source("reference_seed")
        except InputError as error:
            faults["reference_seed"] = str(error)
        cohorts: tuple[Cohort, ...] = get_args(Cohort)
        subject = Subject(
            id=row["subject"],
            label=cells.get("label"),
            cohort=choice("cohort", cohorts),
            patient=cells.get("patient"),
            exclude=cells.get("exclude"),
            images=sources("image_"),
            mask=source("mask"),
            other_masks=sources("mask_"),
            reference=source("reference"),
            reference_seed=seed,
            reference_values={c: value for c, value in values.items() if not math.isnan(value)},
            reference_tissue=cells.get("reference_tissue"),
            site=cells.get("site"),
            drawn_on=choice("drawn_on", self.channels),
            reference_drawn_on=choice("reference_drawn_on", self.channels),
            transforms={
                channel: _TRANSFORM_WORDS.get(cells[f"transform_{channel}"].lower(), file)
                for channel, file in sources("transform_").items()
            },
            extra={name: cell for name, cell in cells.items() if _is_extra(name, self.channels)},
            first_channel=next(iter(self.channels), None),
        )
        return subject, [Problem(subject.id, column, text) for column, text in faults.items()]

    def _divisor(self, cell: str) -> float:
        value = self.table.number(cell)
        if value <= 0 or math.isinf(value):
            raise InputError(
                f"The reference mean is {cell}, but it divides the image, so it must be finite and "
                "above zero. Measure it again."
            )
        return value

    def _point(self, cell: str) -> tuple[float, float, float] | None:
        """The point in LPS, or None if the cell is empty or names a file."""
        if not cell or cell.partition("::")[0].strip('" ').lower().endswith(".json"):
            return None
        match = _POINT.fullmatch(cell)
        words = re.split(r"[,;]?\s+|;", match[2]) if match else []
        words = words[0].split(",") if len(words) == 1 else words
        try:
            x, y, z = (float(word.replace(",", ".").replace("−", "-")) for word in words)
        except ValueError:
            x = y = z = math.nan
        if not match or not math.isfinite(x + y + z):
            raise InputError(
                f"{cell!r} is not a point. Write 'LPS x y z' or 'RAS x y z' in mm (3D Slicer "
                "shows RAS), or name a Slicer .mrk.json file."
            )
        return (-x, -y, z) if match[1].upper() == "RAS" else (x, y, z)
