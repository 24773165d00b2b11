"""Which columns of a feature table are features, and why the others are not."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError
from somlvq.io.tables import MISSING, Table
from somlvq.radiomics.names import FEATURES

PERSON_WORDS = {"patient", "patients", "pat", "pt", "pid", "mrn", "person", "participant"}
ROW_WORDS = {"subject", "subj", "case", "sample", "lesion", "tumor", "tumour", "study", "record"}
ID_WORDS = {"id", "ids", "uid", "mrn", "pid", "accession", "identifier"}
COUNT_WORDS = {"no", "nr", "num", "number", "name", "code", "key", "index", "idx", "row", "serial"}
BOOKKEEPING = {"fold", "split", "set", "batch", "reader", "center", "centre"}
FEWEST_FOR_PATTERNS = 10


def words(name: str) -> list[str]:
    """`PatientID`, `patientid` and `patient_id` all give ["patient", "id"]."""
    stems = "|".join(sorted(PERSON_WORDS | ROW_WORDS))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.findall(r"[^\W\d_]+", re.sub(rf"\b({stems})(id|no|nr)\b", r"\1 \2", spaced))


def is_radiomic(name: str) -> bool:
    """Whether the name has a feature class in it, as the feature `original_glcm_Id` does."""
    return not FEATURES.keys().isdisjoint(words(name))


def names_a_row(name: str) -> bool:
    """Whether a column of this name identifies a tumour or a patient."""
    found = set(words(name))
    is_id = bool(found & (ID_WORDS | PERSON_WORDS | ROW_WORDS))
    return is_id and found <= ID_WORDS | PERSON_WORDS | ROW_WORDS | COUNT_WORDS


def names_a_patient(name: str) -> bool:
    return names_a_row(name) and not PERSON_WORDS.isdisjoint(words(name))


def reason_by_name(name: str) -> str | None:
    """Why a column of this name is no feature."""
    found = words(name)
    if found[:1] == ["diagnostics"] or found[:2] == ["general", "info"]:
        return "PyRadiomics diagnostics"
    if is_radiomic(name):
        return None
    if names_a_row(name) or not ID_WORDS.isdisjoint(found) or name.lower() in COUNT_WORDS:
        return "its name marks an id"
    if name.lower() in BOOKKEEPING or found[:1] == ["unnamed"] or "date" in found:
        return "its name marks bookkeeping"
    return None


def read_numbers(table: Table, name: str) -> NDArray[np.float64] | None:
    """The column's values, or None if it is mostly text. A stray word among numbers is an error."""
    try:
        return table.numbers(name)
    except InputError:
        filled = [cell for cell in table.text(name) if cell.lower() not in MISSING]
        if sum(bool(re.fullmatch(r"[\d\s.,'’eE+−-]+", cell)) for cell in filled) > len(filled) / 2:
            if not any(re.fullmatch(r"\d+[-.]\d+[-.]\d+", cell) for cell in filled):  # dates
                raise
        return None


def looks_like_an_id(cells: Sequence[str], table_rows: int) -> bool:
    """Whether whole numbers, all different, count the rows, rise with them or are long codes."""
    if len(cells) < FEWEST_FOR_PATTERNS or not all(re.fullmatch(r"\d{1,30}", c) for c in cells):
        return False
    numbers = [int(cell) for cell in cells]
    return len(set(numbers)) == len(numbers) and (
        max(numbers) - min(numbers) < 1.25 * table_rows
        or numbers == sorted(numbers)
        or (len({len(cell) for cell in cells}) == 1 and len(cells[0]) >= 6)
        or any(cell.startswith("0") and len(cell) > 1 for cell in cells)
    )
