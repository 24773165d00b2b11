"""Joining the user's spreadsheet of labels to the subjects that `scan` found."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from somlvq.errors import InputError, listing
from somlvq.io.manifest import column_name
from somlvq.io.tables import read_table
from somlvq.io.words import fold
from somlvq.study.scan_subjects import Person

_ID_COLUMNS = [
    f"{stem}{ending}"
    for stem in ("subject", "participant", "case", "patient")
    for ending in ("", "id", "_id")
] + ["id"]


class Sheet:
    def __init__(self, path: Path, id_column: str | None, label_column: str) -> None:
        names = [id_column] if id_column else _ID_COLUMNS
        table = read_table(path, expect=[*names, label_column])
        key = next(filter(None, map(table.find, names)), None)
        try:
            key, label = key or table.require(names[0]), table.require(label_column)
        except InputError as error:
            raise InputError(f"{error} Name it with --{'label' if key else 'id'}-column.") from None
        others = [
            c for c in table.columns if c != key and column_name(c) not in ("subject", "label")
        ]
        columns = {c: column_name(c) for c in others} | {label: "label"}
        self.columns = list(columns.values())
        self.spellings: dict[str, str] = {}
        self.rows: dict[str, list[dict[str, str]]] = defaultdict(list)
        for cells in table.rows:
            row = dict(zip(table.columns, cells, strict=True))
            kept = {new: row[old] for old, new in columns.items() if row[old]}
            self.spellings[fold(row[key])] = row[key] or "(no id)"
            if kept not in self.rows[fold(row[key])]:
                self.rows[fold(row[key])].append(kept)

    def join(self, people: Sequence[Person]) -> list[str]:
        """Fill in each person's cells, and return the ids that belong to nobody."""
        used = set()
        for person in people:
            ids = {fold(name) for name in (*person.aliases, person.patient_id) if name}
            ids = {name for name in ids if name in self.rows}
            used |= ids
            rows = [row for name in ids for row in self.rows[name]]
            if rows and all(row == rows[0] for row in rows):
                person.cells |= rows[0]
                person.notes += ["label: its cell in the spreadsheet is empty"] * (
                    "label" not in rows[0]
                )
            elif rows:
                labels = listing(sorted({row.get("label", "none") for row in rows}))
                person.notes.append(f"label: {len(rows)} different rows fit it ({labels})")
            else:
                person.notes.append("label: the spreadsheet has no row with this id")
        return [spelling for name, spelling in self.spellings.items() if name not in used]
