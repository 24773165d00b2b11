"""Two-group tests and correlations for every column of a matrix at once.

`values` is (subjects, columns) and `truth` marks the first group. All tests are two-sided.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri, stdtr

Floats = NDArray[np.float64]


def average_ranks(values: ArrayLike) -> Floats:
    """Ranks from 1 within each column; ties share their mean rank."""
    columns = np.ascontiguousarray(np.transpose(values), dtype=np.float64)
    order = columns.argsort(axis=1)  # An unstable sort, several times as fast as rankdata's.
    ordered = np.take_along_axis(columns, order, axis=1)
    is_first = np.ones(columns.shape, dtype=bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_first)
    lengths = np.diff(starts, append=columns.size)
    shared = np.repeat(starts % columns.shape[1] + (lengths + 1) / 2, lengths)
    ranks = np.empty_like(columns)
    np.put_along_axis(ranks, order, shared.reshape(columns.shape), axis=1)
    return ranks.T


def unit_columns(values: ArrayLike) -> Floats:
    """Centre each column and scale it to length 1, so that dot products are correlations.

    A constant column becomes zeros.
    """
    matrix = np.asarray(values, dtype=np.float64)
    centred = matrix - matrix[0]
    centred -= centred.mean(axis=0)
    length = np.linalg.norm(centred, axis=0)
    return centred / np.where(length > 0, length, 1)


def spearman(values: ArrayLike) -> Floats:
    """The rank correlation of every pair of columns."""
    ranks = unit_columns(average_ranks(values))
    return ranks.T @ ranks


def mann_whitney(values: ArrayLike, truth: ArrayLike) -> tuple[Floats, Floats]:
    """U and its p by the normal approximation, corrected for ties and for continuity."""
    ranks, first = average_ranks(values), np.asarray(truth, dtype=np.float64)
    n, k = len(first), first.sum()
    u = first @ ranks - k * (k + 1) / 2
    spread = np.sqrt(k * (n - k) / (n - 1) * ranks.var(axis=0))
    excess = np.maximum(np.abs(u - k * (n - k) / 2) - 0.5, 0)
    return u, 2 * ndtr(-excess / np.where(spread > 0, spread, 1))


def welch(values: ArrayLike, truth: ArrayLike) -> tuple[Floats, Floats]:
    """Welch's t and its p. Each group needs two members."""
    matrix, first = np.asarray(values, dtype=np.float64), np.asarray(truth, dtype=bool)
    a, b = matrix[first], matrix[~first]
    errors = a.var(axis=0, ddof=1) / len(a), b.var(axis=0, ddof=1) / len(b)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = (a.mean(axis=0) - b.mean(axis=0)) / np.sqrt(sum(errors))
        df = sum(errors) ** 2 / (errors[0] ** 2 / (len(a) - 1) + errors[1] ** 2 / (len(b) - 1))
    return t, 2 * stdtr(df, -np.abs(t))


def shapiro_p(values: ArrayLike) -> Floats:
    """The p of Shapiro and Wilk's normality test, by Royston's (1995) approximation.

    It is 0 for a constant column or fewer than three subjects, where normality cannot be assumed.
    """
    ordered = np.sort(np.asarray(values, dtype=np.float64), axis=0)
    n = len(ordered)
    if n < 3:
        return np.zeros(ordered.shape[1])
    w = np.minimum((_shapiro_weights(n) @ unit_columns(ordered)) ** 2, 1 - 1e-16)
    if n == 3:
        return np.maximum(6 / np.pi * (np.arcsin(np.sqrt(w)) - np.pi / 3), 0)
    gap = np.log1p(-w)
    if n <= 11:
        gap = -np.log(np.maximum(0.459 * n - 2.273 - gap, 1e-300))
        mean = np.polyval([-6.714e-4, 0.025054, -0.39978, 0.544], n)
        log_spread = np.polyval([-0.0020322, 0.062767, -0.77857, 1.3822], n)
    else:
        mean = np.polyval([0.0038915, -0.083751, -0.31082, -1.5861], np.log(n))
        log_spread = np.polyval([0.0030302, -0.082676, -0.4803], np.log(n))
    return np.where(w > 0, ndtr((mean - gap) / np.exp(log_spread)), 0)


def looks_normal(values: ArrayLike, classes: ArrayLike) -> NDArray[np.bool_]:
    """Whether Shapiro and Wilk's test passes at 5% within every class."""
    matrix, codes = np.asarray(values), np.asarray(classes)
    return np.all([shapiro_p(matrix[codes == code]) > 0.05 for code in np.unique(codes)], axis=0)


def _shapiro_weights(n: int) -> Floats:
    expected = ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    weights = expected / np.linalg.norm(expected)
    if n == 3:
        return weights
    corrections = (
        [-2.706056, 4.434685, -2.07119, -0.147981, 0.221157, 0],
        [-3.582633, 5.682633, -1.752461, -0.293762, 0.042981, 0],
    )[: 2 if n > 5 else 1]
    for rank, correction in enumerate(corrections):
        weights[rank] -= np.polyval(correction, n**-0.5)
        weights[-1 - rank] = -weights[rank]
    ends = len(corrections)
    middle = weights[ends:-ends]
    middle *= np.sqrt(1 - 2 * weights[:ends] @ weights[:ends]) / np.linalg.norm(middle)
    return weights
