"""The cells of an .xlsx workbook, as the text that a spreadsheet shows."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import column_index_from_string

from somlvq.errors import InputError
from somlvq.io.limits import MAX_TABLE_BYTES, MAX_TABLE_CELLS, table_too_large

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')


@dataclass(frozen=True)
class Sheet:
    path: Path
    cells: Any
    # For each row on which a merged cell starts: its column, from 0, and its last row.
    merged: dict[int, list[tuple[int, int]]]

    @property
    def is_visible(self) -> bool:
        return self.cells.sheet_state == "visible"

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row with its number. A cell merged down several rows counts in all of them."""
        self.cells.reset_dimensions()  # Some writers state them wrongly.
        budget, carried = MAX_TABLE_CELLS, dict[int, tuple[str, int]]()
        for line, cells in enumerate(self.cells.iter_rows(), start=1):
            if (budget := budget - len(cells) - len(carried) - 1) < 0:
                raise table_too_large(self.path)
            texts = [_text(cell.value, cell.number_format) for cell in cells]
            if not any(texts):
                continue
            carried = {at: held for at, held in carried.items() if line <= held[1]}
            texts += [""] * (max(carried, default=-1) + 1 - len(texts))
            for at, (text, _) in carried.items():
                texts[at] = text
            starts = self.merged.get(line, ())
            carried |= {at: (texts[at], last) for at, last in starts if at < len(texts)}
            yield line, texts


def sheets_of(path: Path, content: bytes) -> Iterator[Sheet]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "[Content_Types].xml" not in archive.namelist():
            raise InputError(f"{path} is not a table that we read. Save it as CSV or .xlsx.")
        if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
            raise table_too_large(path)
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for cells in workbook.worksheets:
            # When it streams a sheet, openpyxl does not report merged cells.
            merged: dict[int, list[tuple[int, int]]] = {}
            for letters, first, last in _MERGED.findall(archive.read(cells._worksheet_path)):
                column = column_index_from_string(letters.decode()) - 1
                merged.setdefault(int(first), []).append((column, int(last)))
            yield Sheet(path, cells, merged)


def _text(value: object, number_format: str | None) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if isinstance(value, int) and set(number_format or "") == {"0"}:
        return str(value).zfill(len(number_format or ""))  # 7 shown as 007
    if isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", str(value)):
        return f"{value}0"  # A true number must not look as if it had a thousands separator.
    return "" if value is None else str(value).removesuffix(" 00:00:00")
