"""Intraclass correlation in Shrout and Fleiss's six forms."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import fdtrc, fdtri

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Intraclass:
    """Each field has the ratings' trailing shape."""

    value: Floats
    low: Floats  # The 95% interval.
    high: Floats
    p: Floats


def icc(ratings: ArrayLike, model: Literal[1, 2, 3] = 2) -> Floats:
    """The reliability of one rating, for ratings of shape (subjects, raters, ...).

    Model 1 is one-way; model 2 is two-way and asks for absolute agreement; model 3 forgives a
    rater's constant offset. The result is NaN where all ratings are equal or one is missing.
    """
    return _single(*_mean_squares(ratings, model), model)


def icc_with_interval(
    ratings: ArrayLike, model: Literal[1, 2, 3] = 2, *, average: bool = False
) -> Intraclass:
    """`icc` with its interval and F test. `average` gives the reliability of the raters' mean."""
    n, k, subjects, raters, error = squares = _mean_squares(ratings, model)
    value = _single(*squares, model)
    error_df = n * (k - 1) if model == 1 else (n - 1) * (k - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        df: Floats | int = error_df
        if model == 2:  # Satterthwaite's degrees of freedom.
            first, second = k * value * raters, (n * (1 + (k - 1) * value) - k * value) * error
            df = (first + second) ** 2 / (first**2 / (k - 1) + second**2 / error_df)
        ends = subjects / fdtri(n - 1, df, 0.975), subjects * fdtri(df, n - 1, 0.975)
        estimates = [value, *(_single(n, k, end, raters, error, model) for end in ends)]
        if average:
            estimates = [k * single / (1 + (k - 1) * single) for single in estimates]
        value, low, high = estimates
        return Intraclass(value, low, high, fdtrc(n - 1, error_df, subjects / error))


def _mean_squares(ratings: ArrayLike, model: int) -> tuple[int, int, Floats, Floats, Floats]:
    values = np.asarray(ratings, dtype=np.float64)
    if values.ndim < 2 or min(values.shape[:2]) < 2:
        raise ValueError(f"ICC needs two subjects and two raters; got shape {values.shape}.")
    n, k = values.shape[:2]
    values = values - values[0, 0]  # So that equal ratings leave exact zeros.
    by_subject = values.mean(axis=1, keepdims=True)
    within = values - by_subject
    by_rater = within.mean(axis=0)
    if model == 1:
        error = (within**2).sum(axis=(0, 1)) / (n * (k - 1))
    else:
        error = ((within - by_rater) ** 2).sum(axis=(0, 1)) / ((n - 1) * (k - 1))
    subjects = k * by_subject[:, 0].var(axis=0, ddof=1)
    return n, k, subjects, n * (by_rater**2).sum(axis=0) / (k - 1), error


def _single(n: int, k: int, subjects: Floats, raters: Floats, error: Floats, model: int) -> Floats:
    offsets = k * (raters - error) / n if model == 2 else 0
    with np.errstate(divide="ignore", invalid="ignore"):
        return (subjects - error) / (subjects + (k - 1) * error + offsets)
