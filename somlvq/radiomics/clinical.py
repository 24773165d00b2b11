"""The clinical model: logistic regression on the columns that the settings name, and no others."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logit
from sklearn.base import BaseEstimator, TransformerMixin

from somlvq.errors import InputError, Problem, listing, raise_problems
from somlvq.io.tables import MISSING
from somlvq.io.words import fold, suggestion
from somlvq.radiomics.linear import (
    Floats,
    LogOddsClassifier,
    TwoStages,
    as_decisions,
    one_against_rest,
    weighted_sum,
)
from somlvq.settings.scorers import ClinicalSettings
from somlvq.stats.odds import regress
from somlvq.subject import Subject

Cells = NDArray[np.str_]
MAX_LEVELS = 12


def clinical_cells(subjects: Sequence[Subject], settings: ClinicalSettings) -> Cells:
    """The named columns as text, a row for each subject. Raises `InputError` if one is unfit."""
    if not settings.columns:
        raise InputError(
            "The clinical model has no predictors. Name them in the settings, for instance "
            '[clinical] columns = ["age", "sex"].'
        )
    extras = [{fold(name): cell for name, cell in each.extra.items()} for each in subjects]
    cells = [[extra.get(fold(name), "") for name in settings.columns] for extra in extras]
    table = np.array(cells, dtype=str).reshape(len(subjects), len(settings.columns))
    offered = sorted({name for subject in subjects for name in subject.extra})
    problems, ids = [], [subject.id for subject in subjects]
    for name, column in zip(settings.columns, table.T.tolist(), strict=True):
        if column and not any(column):
            hint = suggestion(name, set(offered) - {name}) or " Fill it in; write NA for unknown."
            message = f"[clinical] columns names it, but no subject has a value there.{hint}"
            problems.append(Problem(None, name, message))
        problems += _column_problems(name, column, ids, name in settings.categorical)
    raise_problems(problems)
    return table


def _column_problems(
    name: str, cells: Sequence[str], ids: Sequence[str], categorical: bool
) -> list[Problem]:
    """What keeps a column from being a predictor. A gap does not: it is filled in."""
    filled = {id_: cell for id_, cell in zip(ids, cells, strict=True) if not is_missing(cell)}
    values = {id_: as_number(cell) for id_, cell in filled.items()}
    words = [id_ for id_, value in values.items() if value is None]
    numbers = [id_ for id_, value in values.items() if value is not None and math.isfinite(value)]
    if numbers and not categorical:
        kind, strays = ("numbers", words) if len(words) <= len(numbers) else ("words", numbers)
        advice = "Correct it, or list the column under [clinical] categorical."
        return [
            Problem(id_, name, f"{filled[id_]!r} stands among {kind}. {advice}") for id_ in strays
        ]
    if len(levels := {fold(cell) for cell in filled.values()}) > MAX_LEVELS:
        message = (
            f"it has {len(levels)} categories ({listing(sorted(levels), 4)}), and the limit is "
            f"{MAX_LEVELS}. Merge some, or write the values as plain numbers."
        )
        return [Problem(None, name, message)]
    return []


def is_missing(cell: str) -> bool:
    """Unlike in a column of numbers, "none" and "-" can be findings here."""
    return cell.strip().lower() in MISSING - {"none", "-"}


def as_number(cell: str) -> float | None:
    """The cell's value: NaN if it is missing or infinite, and None if it is a word."""
    try:
        value = float(cell)
    except ValueError:
        return math.nan if cell.strip().lower() in MISSING else None
    return value if abs(value) < 1e150 else math.nan


def as_numbers(cells: Sequence[str]) -> Floats | None:
    """A column's values, or None unless it holds a number and no word."""
    values = [as_number(cell) for cell in cells]
    return None if None in values or np.isnan(np.array(values)).all() else np.array(values)


@dataclass(frozen=True)
class Coding:
    """How one column becomes numbers: by `median` if it has one, else by `levels`."""

    name: str
    missing: int
    median: float | None = None
    levels: tuple[str, ...] = ()  # The commonest first: it is the reference.

    @classmethod
    def learn(cls, name: str, cells: Sequence[str], categorical: bool) -> "Coding":
        if not categorical and (values := as_numbers(cells)) is not None:
            return cls(name, int(np.isnan(values).sum()), float(np.nanmedian(values)))
        filled = sorted(cell for cell in cells if not is_missing(cell))
        spelling = {fold(cell): cell for cell in filled}
        levels = tuple(spelling[key] for key, _ in Counter(map(fold, filled)).most_common())
        return cls(name, len(cells) - len(filled), None, levels)

    @property
    def terms(self) -> list[str]:
        if self.median is not None:
            return [self.name]
        return [f"{self.name}: {level} (against {self.levels[0]})" for level in self.levels[1:]]

    def encode(self, cells: Sequence[str]) -> Floats:
        if self.median is None:
            keys = np.array([fold(level) for level in self.levels[1:]], dtype=str)
            return (np.array([fold(cell) for cell in cells], dtype=str)[:, None] == keys) * 1.0
        values = [as_number(cell) for cell in cells]
        if None in values:
            word = cells[values.index(None)]
            raise InputError(
                f"The clinical column {self.name!r} held numbers in training, and now {word!r}. "
                "Correct that cell, or leave it empty."
            )
        return np.nan_to_num(np.array(values, dtype=float), nan=self.median)[:, None]

    def remark(self, cell: str) -> str | None:
        """What is put in place of this cell, if anything."""
        if self.median is not None:
            value = as_number(cell)
            usable, stand_in = value is None or math.isfinite(value), f"median, {self.median:g}"
        else:
            usable = not self.levels or fold(cell) in map(fold, self.levels)
            stand_in = f"commonest value, {''.join(self.levels[:1])}"
        found = "missing" if is_missing(cell) else f"{cell!r}, which training never saw"
        return None if usable else f"{self.name} is {found}: it takes the training {stand_in}."


class ClinicalEncoder(TransformerMixin, BaseEstimator):
    """Numbers stay, with the median for gaps. Categories are coded against the commonest.

    A missing or unseen category counts as the commonest.
    """

    def __init__(self, columns: Sequence[str] = (), categorical: Sequence[str] = ()) -> None:
        self.columns = columns
        self.categorical = categorical

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        self.codings_ = [
            Coding.learn(name, cells, name in self.categorical)
            for name, cells in zip(self.columns, self._cells(X), strict=True)
        ]
        return self

    def transform(self, X: Any) -> Floats:
        pairs = zip(self.codings_, self._cells(X), strict=True)
        return np.hstack([coding.encode(cells) for coding, cells in pairs])

    def _cells(self, X: Any) -> list[list[str]]:
        cells = np.asarray(X[list(self.columns)] if hasattr(X, "columns") else X).astype(str)
        if cells.shape[1:] != (len(self.columns),) or not self.columns:
            raise ValueError(f"Expected a column for each of {self.columns}; got {cells.shape}.")
        return cells.T.tolist()


class ClinicalRegression(LogOddsClassifier):
    """Logistic regression, by Firth's method under separation, with the base rate as cut-off."""

    def fit(self, X: Floats, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        self.classes_, truths = one_against_rest(y)
        self.regression_, self.cutoffs_ = regress(X, truths), logit(truths.mean(axis=1))
        if not self.regression_.coefficients[:, 1:].any():  # Then call the commonest class.
            self.cutoffs_[:] = 0
        return self

    def log_odds(self, X: Floats) -> Floats:
        return linear_scores(X, self.regression_.coefficients)

    def permuted_decisions(
        self, X: Floats, y: ArrayLike, X_test: Floats, groups: ArrayLike | None = None
    ) -> Floats:
        """For each row of `y`, scores that rank `X_test` as a fit to that row would."""
        return as_decisions(linear_scores(X_test, regress(X, one_against_rest(y)[1]).coefficients))


def linear_scores(values: Floats, coefficients: Floats) -> Floats:
    return weighted_sum(values, coefficients[..., 1:]) + coefficients[..., :1]


class ClinicalModel(TwoStages):
    """Logistic regression on clinical columns, given as text, as numbers or in a data frame.

    Parameters
    ----------
    columns : their names. Of a data frame, only these are read.
    categorical : those whose numbers are codes. A column of words is categorical anyway.
    """

    def __init__(self, columns: Sequence[str] = (), categorical: Sequence[str] = ()) -> None:
        self.columns = columns
        self.categorical = categorical

    def stages(self) -> tuple[ClinicalEncoder, ClinicalRegression]:
        return ClinicalEncoder(self.columns, self.categorical), ClinicalRegression()

    def remarks(self, cells: Sequence[str]) -> list[str]:
        """What the fitted model puts in place of one subject's missing or unseen values."""
        pairs = zip(self.label_free_.codings_, cells, strict=True)
        return [remark for coding, cell in pairs if (remark := coding.remark(str(cell)))]
