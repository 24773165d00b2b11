"""Which columns of a feature table are features, and why the others are not."""

import re
from collections.abc import Sequence
from itertools import pairwise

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
MOST_STRAYS = 40  # More than this are another extractor's features.
LIKE_IDS = "its values look like ids"
STRAY = "not named like the radiomic features"
_NUMBER_LIKE = re.compile(r"[(\[]?(?!.*, )[\d\s.,'’eE+−-]+[%)\]]?")  # but not a tuple
_RUN_TOGETHER = re.compile(rf"\b({'|'.join(sorted(PERSON_WORDS | ROW_WORDS))})(id|no|nr)\b")


def words(name: str) -> list[str]:
    """`PatientID`, `patientid` and `patient_id` all give ["patient", "id"]."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.findall(r"[^\W\d_]+", _RUN_TOGETHER.sub(r"\1 \2", spaced))


def is_radiomic(name: str) -> bool:
    """Whether the name has a feature class and then a feature, as `original_glcm_Id` does."""
    return not FEATURES.keys().isdisjoint(words(name)[:-1])


def strays(names: Sequence[str]) -> list[str]:
    """The few columns, among features named as PyRadiomics names them, that are not.

    They are an age, a grade or a survival time far more often than a feature.
    """
    unlike = [name for name in names if not is_radiomic(name)]
    return unlike if len(unlike) <= MOST_STRAYS and len(unlike) < len(names) / 2 else []


def names_a_row(name: str) -> bool:
    """Whether a column of this name identifies a tumour or a patient."""
    found = set(words(name))
    is_id = bool(found & (ID_WORDS | PERSON_WORDS | ROW_WORDS))
    return is_id and found <= ID_WORDS | PERSON_WORDS | ROW_WORDS | COUNT_WORDS


def names_a_subject(name: str) -> bool:
    return words(name) == ["id"] or not {"subject", "subj", "case"}.isdisjoint(words(name))


def names_a_patient(name: str) -> bool:
    return names_a_row(name) and not PERSON_WORDS.isdisjoint(words(name))


def reason_by_name(name: str) -> str | None:
    """Why a column of this name is no feature."""
    found = words(name)
    if "diagnostics" in found or ("general", "info") in pairwise(found):
        return "PyRadiomics diagnostics"
    if is_radiomic(name):
        return None
    if names_a_row(name) or not ID_WORDS.isdisjoint(found) or name.lower() in COUNT_WORDS:
        return "its name marks an id"
    if name.lower() in BOOKKEEPING or found[:1] == ["unnamed"] or "date" in found:
        return "its name marks bookkeeping"
    return None


def read_numbers(table: Table, name: str) -> NDArray[np.float64] | None:
    """The column's values, or None if it is mostly text.

    A stray word among numbers is an error, and so is any text under a feature's name.
    """
    try:
        return table.numbers(name)
    except InputError:
        filled = [cell for cell in table.text(name) if cell.lower() not in MISSING]
        numeric = sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in filled)
        has_dates = any(re.fullmatch(r"\d+[-.]\d+[-.]\d+", cell) for cell in filled)
        if is_radiomic(name) or (numeric > len(filled) / 2 and not has_dates):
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
