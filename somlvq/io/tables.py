"""Users' tables, as people and spreadsheets save them. Cells stay text until asked for."""

import csv
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError, listing
from somlvq.io.limits import MAX_TABLE_BYTES, MAX_TABLE_CELLS, reading, table_too_large, unpacked
from somlvq.io.words import fold, suggestion, unify_spelling
from somlvq.output import FORMULA_STARTS

__all__ = ["Table", "fold", "read_table", "suggestion", "unify_spelling"]

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."})
_SEPARATORS = ",;\t|"
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030", "cp932"),
]
_HEAD_ROWS = 40
_PADDING = " \t\r\n\xa0\u200b\u202f\u3000\ufeff"
_GUARDED = tuple(f"'{start}" for start in FORMULA_STARTS)
_AS_ASCII = str.maketrans("−－．０１２３４５６７８９", "--.0123456789")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{other} '’\xa0\u202f]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}

Row = tuple[int, list[str]]  # a line number and its cells


@dataclass(frozen=True, eq=False)
class Table:
    """Trimmed text cells under a header. `lines` has each row's number in the file."""

    path: Path
    columns: tuple[str, ...]
    rows: list[list[str]]
    lines: list[int]
    separator: str = ","

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, name: str) -> str | None:
        """The column called `name`, whatever its case and spacing."""
        return name if name in self._positions else self._folded.get(fold(name))

    def require(self, name: str) -> str:
        if (column := self.find(name)) is None:
            hint = suggestion(name, self.columns) or f" Its columns are {listing(self.columns)}."
            raise InputError(f"{self.path} has no column {name!r}.{hint}")
        return column

    def text(self, name: str) -> list[str]:
        position = self._positions[self.require(name)]
        return [row[position] for row in self.rows]

    def is_numeric(self, name: str) -> bool:
        """Whether the column holds a number, and nothing but numbers and missing values."""
        filled = [cell for cell in self.text(name) if cell.lower() not in MISSING]
        return bool(filled) and (_plain(filled) is not None or all(map(_readings, filled)))

    def numbers(self, name: str) -> NDArray[np.float64]:
        """The column as numbers, with NaN where a value is missing."""
        if (values := _plain(self.text(name))) is not None and ("," not in self._decimal_marks):
            return values
        values = np.empty(len(self))
        for row, cell in enumerate(self.text(name)):
            try:
                values[row] = self.number(cell)
            except InputError as error:
                raise InputError(
                    f"{self.path}, line {self.lines[row]}, column {name!r}: {error}"
                ) from None
        return values

    def number(self, cell: str) -> float:
        """One cell as a number. The rest of the table tells what 1,234 or 1.234 means."""
        if cell.lower() in MISSING:
            return math.nan
        readings = _readings(cell)
        if not readings:
            raise InputError(f"{cell!r} is not a number. Correct it, or leave the cell empty.")
        if len(readings) == 1:
            return readings[0]
        point, comma = readings
        if "." in cell and "," not in self._decimal_marks:
            return point
        if "," in cell and self._decimal_marks in ({","}, {"."}):
            return comma if "," in self._decimal_marks else point
        raise InputError(
            f"{cell!r} could be {point:g} or {comma:g}. Save the table without thousands "
            "separators, and with one decimal mark throughout."
        )

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column: position for position, column in enumerate(self.columns)}

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {fold(column): column for column in reversed(self.columns)}

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some cell can only be using as its decimal mark."""
        marks = {
            mark
            for mark in ".,"
            if any(
                mark in cell and _WITH_MARK[mark].fullmatch(cell) and len(_readings(cell)) == 1
                for row in self.rows
                if mark in "".join(row)
                for cell in row
            )
        }
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        if not marks and self.separator == ";":
            cells = itertools.chain.from_iterable(self.rows)
            return {match[1] for cell in cells if (match := _EITHER_MARK.fullmatch(cell))}
        return marks


def _plain(cells: list[str]) -> NDArray[np.float64] | None:
    """The cells as numbers in one step, if Python reads them all."""
    try:
        return None if "_" in "".join(cells) else np.array(cells, np.float64)
    except ValueError:
        return None


def _readings(cell: str) -> tuple[float, ...]:
    """The numbers that `cell` could be: with a decimal point, then with a decimal comma."""
    if "_" not in cell and not (cell[-4:-3] == "." and _EITHER_MARK.fullmatch(cell)):
        try:
            return (float(cell),)
        except ValueError:
            pass
    cell = cell.translate(_AS_ASCII)
    if not re.match(r"[+-]?[.,]?\d", cell):
        return ()
    found = [
        float(re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(",", "."))
        for mark, pattern in _WITH_MARK.items()
        if pattern.fullmatch(cell)
    ]
    return tuple(dict.fromkeys(found))


def read_table(path: Path | str, *, expect: Sequence[str] = ()) -> Table:
    """Read a CSV file, gzipped or not, or a workbook.

    The header is the first row that holds a name in `expect`. Failing that, it is the first
    row about as full as those below it, so that a title above it is passed over. Of a
    workbook we read the first sheet with such a name, or else the first with any cells.
    """
    path = Path(path)
    wanted = {fold(name) for name in expect}
    with reading(path):
        content = _content(path)
        if content.startswith(b"PK\x03\x04"):
            return _table(path, _sheet_rows(path, content, wanted), wanted, ",")
        text = _decoded(path, content)
        separator = max(_SEPARATORS, key=lambda mark: _fit(text, mark, wanted))
        if text.count(separator) + text.count("\n") > MAX_TABLE_CELLS:
            raise table_too_large(path)
        return _table(path, _text_rows(text, separator), wanted, separator)


def _content(path: Path) -> bytes:
    with unpacked(path) as stream:
        # Seeking inflates without keeping anything, so an oversized file costs no memory.
        stream.seek(MAX_TABLE_BYTES)
        if stream.read(1):
            raise table_too_large(path)
    with unpacked(path) as stream:
        return stream.read()


def _decoded(path: Path, content: bytes) -> str:
    import chardet

    found = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) or 1)
    if not found["encoding"] or "\0" in (text := content.decode(found["encoding"])):
        raise InputError(
            f"{path} holds binary data or control characters, so it is not a table that we read. "
            "Save it as CSV (UTF-8) or .xlsx."
        )
    return text


def _text_rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return _filled((reader.line_num, cells) for cells in reader)


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    for line, cells in rows:
        cells = [cell.strip(_PADDING) for cell in cells]
        if any(cells):
            if "'" in "".join(cells):
                cells = [cell[1:] if cell.startswith(_GUARDED) else cell for cell in cells]
            yield line, cells


def _fit(text: str, separator: str, wanted: set[str]) -> tuple[bool, int, int]:
    """How well `separator` cuts the first rows into a header and rows as wide as it."""
    try:
        head = list(itertools.islice(_text_rows(text[: 2**21], separator), _HEAD_ROWS))
    except csv.Error:
        return False, 0, 0
    if not head:
        return False, 0, 0
    rows = [cells for _, cells in head[_header_position(head, wanted) :]]
    width = len(rows[0])
    return _names(rows[0], wanted), sum(len(cells) == width > 1 for cells in rows), width


def _names(cells: list[str], wanted: set[str]) -> bool:
    return bool(wanted) and any(fold(cell) in wanted for cell in cells)


def _header_position(head: list[Row], wanted: set[str]) -> int:
    counts = [sum(map(bool, cells)) for _, cells in head]
    usual = sorted(counts)[len(counts) * 3 // 4]
    named = [row for row, (_, cells) in enumerate(head) if _names(cells, wanted)]
    full = [
        row for row, count in enumerate(counts) if count > 0.7 * usual or count == usual - 1 > 1
    ]
    return next((row for row in named if row in full), (named or full)[0])


def _sheet_rows(path: Path, content: bytes, wanted: set[str]) -> Iterator[Row]:
    from somlvq.io.workbooks import Sheet, sheets_of

    def rank(sheet: Sheet) -> tuple[bool, bool, bool]:
        head = list(itertools.islice(_filled(sheet.rows()), _HEAD_ROWS))
        return sheet.is_visible, any(_names(cells, wanted) for _, cells in head), bool(head)

    return _filled(max(sheets_of(path, content), key=rank).rows())


def _table(path: Path, source: Iterator[Row], wanted: set[str], separator: str) -> Table:
    found = list(source)
    if not found:
        raise InputError(f"{path} is empty. It needs a header and a row for each tumour.")
    (_, header), *body = found[_header_position(found[:_HEAD_ROWS], wanted) :]
    body = [(line, cells) for line, cells in body if cells != header]
    width = len(header)
    if width * len(body) > MAX_TABLE_CELLS:
        raise table_too_large(path)
    for line, cells in body:
        if any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: the row has more cells than the header's {width} columns. "
                f"Name every column, and put quotes round cells that hold {separator!r}."
            )
        cells[:] = cells[:width] + [""] * (width - len(cells))
    kept = [at for at, name in enumerate(header) if name or any(cells[at] for _, cells in body)]
    columns = tuple(header[at] or f"column {at + 1}" for at in kept)
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise InputError(f"{path} has more than one column called {listing(repeated)}. Rename one.")
    rows = [cells if len(kept) == width else [cells[at] for at in kept] for _, cells in body]
    return Table(path, columns, rows, [line for line, _ in body], separator)
