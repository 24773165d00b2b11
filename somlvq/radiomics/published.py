"""The papers' own formulas, and what must be known before one can give a number."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from somlvq.errors import InputError, Problem, raise_problems
from somlvq.io.words import fold, suggestion
from somlvq.radiomics.names import FEATURES

Floats = NDArray[np.float64]
OPEN = "?"
MEASUREMENTS = ("age_years", "tumor_size_mm")  # The other clinical terms are findings, 0 or 1.


@dataclass(frozen=True)
class Paper:
    study: str
    positive: str
    negative: str
    stated: str  # How the features were extracted, as far as the paper says.
    withheld: str


@dataclass(frozen=True)
class Term:
    """One weight times (value - mean) / sd. A field is None where the paper withholds it."""

    name: str
    weight: Decimal | None
    column: str | None
    mean: float | None
    sd: float | None

    @property
    def is_feature(self) -> bool:
        return self.name.count("_") == 2 and self.name.split("_")[1] in (*FEATURES, OPEN)

    @property
    def is_finding(self) -> bool:
        return not self.is_feature and self.name not in MEASUREMENTS

    @property
    def missing(self) -> list[str]:
        return [field for field, value in vars(self).items() if value is None]

    @property
    def candidates(self) -> list[str]:
        """The features that an open name could stand for."""
        feature = self.name.rpartition("_")[2]
        return [self.name.replace(OPEN, kind) for kind in FEATURES if feature in FEATURES[kind]]


@dataclass(frozen=True)
class Formula:
    """A linear score. In a combined model, one term is the score of the formula `inner`."""

    name: str
    paper: Paper
    intercept: Decimal
    own_terms: tuple[Term, ...]
    cutoff: float | None
    notes: tuple[str, ...]
    inner: "Formula | None" = None

    @property
    def terms(self) -> list[Term]:
        """The terms that read a column, those of `inner` included."""
        if self.inner is None:
            return list(self.own_terms)
        return [t for t in self.own_terms if t.name != self.inner.name] + self.inner.terms

    def completed(self, constants: Mapping[str, Mapping[str, str | float]]) -> "Formula":
        """A copy with each named term's `column`, `mean`, `sd` or `weight` filled in."""
        problems, terms = [], {term.name: term for term in self.terms}
        for name, given in constants.items():
            if name not in terms:
                message = f"{self.name} has no such term.{suggestion(name, terms)}"
                problems.append(Problem(None, name, message))
            elif faults := _faults(terms[name], given):
                problems += [Problem(None, name, fault) for fault in faults]
            else:
                fields: dict[str, Any] = dict(given)
                if "weight" in given:  # A printed weight keeps its printed precision.
                    fields["weight"] = terms[name].weight or Decimal(str(given["weight"]))
                terms[name] = replace(terms[name], **fields)
        raise_problems(problems)
        return self._with_terms(terms)

    def require_complete(self) -> None:
        """Raise `InputError` unless every term has all that it needs."""
        if gaps := [_gap(term) for term in self.terms if term.missing]:
            raise InputError(
                "\n- ".join([f"The paper does not give all that {self.name} needs:", *gaps])
                + "\nThe means and SDs are those of the paper's own training cohort; another "
                "cohort's would give a score that only looks like the published one. Ask the "
                f"authors, fill in the form from `somlvq formula {self.name} --form FILE`, and "
                "pass it as --constants. Or fit the recipe to your own data with `somlvq score`."
            )

    def scores(self, columns: Mapping[str, ArrayLike]) -> Floats:
        """Three rows: the score, and the least and most that the printed digits allow."""
        self.require_complete()
        total = _printed_range(self.intercept)[:, None]
        for term in self.own_terms:
            assert term.weight is not None and term.column and term.mean is not None and term.sd
            if self.inner and term.name == self.inner.name:
                values = self.inner.scores(columns)
            else:
                values = np.tile((np.asarray(columns[term.column]) - term.mean) / term.sd, (3, 1))
            products = _printed_range(term.weight)[:, None, None] * values
            total = total + np.array([products[0, 0], products.min((0, 1)), products.max((0, 1))])
        return total

    def describe(self) -> str:
        """The formula as printed, with its caveats and what it still needs."""
        lines = [f"{self.name}: {self.paper.study}.", "", *self._equation(), ""]
        call = "The paper gives no cut-off." if self.cutoff is None else f"Cut-off: {self.cutoff}."
        lines += [f"A higher score speaks for {self.paper.positive}. {call}", *self.notes]
        if any(term.is_feature for term in self.terms):
            lines.append(
                f"z is a feature less its mean, over its SD. Features must be extracted as the "
                f"paper's were: {self.paper.stated}. It does not state {self.paper.withheld}."
            )
        if findings := [term.name for term in self.terms if term.is_finding]:
            lines.append(f"Yes is 1 and no is 0 in {', '.join(findings)}.")
        if gaps := [_gap(term) for term in self.terms if term.missing]:
            lines += ["", "Missing from the paper:", *(f"- {gap}" for gap in gaps)]
        return "\n".join(lines)

    def _equation(self, left: str = "score") -> list[str]:
        lines = [f"{left} = {self.intercept}"]
        for term in self.own_terms:
            weight = f"+ {OPEN}" if term.weight is None else f"{term.weight:+}"
            value = f"z({term.name})" if term.is_feature else term.name
            lines.append(f"  {weight[0]} {weight[1:].strip()} × {value}")
        return lines + (self.inner._equation(self.inner.name) if self.inner else [])

    def _with_terms(self, terms: Mapping[str, Term]) -> "Formula":
        own = tuple(terms.get(term.name, term) for term in self.own_terms)
        return replace(self, own_terms=own, inner=self.inner and self.inner._with_terms(terms))


@cache
def published_formulas() -> Mapping[str, Formula]:
    """Every formula by name."""
    content = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    formulas: dict[str, Formula] = {}
    for name, entry in content["formulas"].items():
        inner = next((formulas[term] for term in entry["weights"] if term in formulas), None)
        formulas[name] = Formula(
            name,
            Paper(**content["papers"][entry["paper"]]),
            Decimal(entry["intercept"]),
            tuple(_as_printed(*pair) for pair in entry["weights"].items()),
            entry.get("cutoff"),
            (*entry["notes"], *(inner.notes if inner else ())),
            inner,
        )
    return formulas


def published_formula(name: str) -> Formula:
    formulas = published_formulas()
    if fold(name) not in formulas:
        raise InputError(f"There is no formula {name!r}. Choose from {', '.join(formulas)}.")
    return formulas[fold(name)]


def _as_printed(name: str, weight: str) -> Term:
    term = Term(name, None if weight == OPEN else Decimal(weight), name, 0.0, 1.0)
    if not term.is_feature:
        return term
    return replace(term, column=None if OPEN in name else name, mean=None, sd=None)


def _faults(term: Term, given: Mapping[str, str | float]) -> list[str]:
    numbers = {field: float(value) for field, value in given.items() if field != "column"}
    faults = [f"its {field} is not finite." for field in numbers if not np.isfinite(numbers[field])]
    if numbers.get("sd", 1) <= 0:
        faults.append("its sd must be above 0.")
    for field, number in numbers.items():
        if (known := getattr(term, field)) is not None and float(known) != number:
            faults.append(f"its {field} is {known} in the paper, not {number:g}. Leave it so.")
    return faults


def _gap(term: Term) -> str:
    choice = f" (one of {', '.join(term.candidates)})" if term.column is None else ""
    fields = (field + choice * (field == "column") for field in term.missing)
    return f"{term.name}: {', '.join(fields)}"


def _printed_range(printed: Decimal) -> Floats:
    """The number, then the ends of what could be rounded or cut short to it."""
    value, unit = float(printed), 10.0 ** int(printed.as_tuple().exponent)
    return np.array([value, *sorted(np.copysign(abs(value) + unit * np.array([-0.5, 1]), value))])
