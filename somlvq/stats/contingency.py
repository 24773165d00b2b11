"""Tests of association in a table of counts."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc, gammaln

MAX_CELLS_ENUMERATED = 4_000_000
SAMPLED_TABLES = 19_999


def chi_square(counts: ArrayLike) -> tuple[float, float]:
    """Pearson's statistic, with no continuity correction, and its p."""
    table = _occupied(counts)
    expected = _expected(table)
    statistic = float(((table - expected) ** 2 / expected).sum())
    df = (table.shape[0] - 1) * (table.shape[1] - 1)
    return statistic, float(chdtrc(df, statistic)) if df else 1.0


def fisher_p(counts: ArrayLike) -> float:
    """The chance, given the margins, of a table no more likely than this one.

    It is exact where the possible tables can be listed, and from a seeded sample of them otherwise.
    """
    from scipy.stats import random_table

    table = _occupied(counts)
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    choices = (np.minimum.outer(rows[:-1], columns[:-1]) + 1).ravel().tolist()
    if not choices:
        return 1.0
    observed = _log_weight(table) + 1e-7  # Equally likely tables may differ by rounding.
    if math.prod(choices) * table.size > MAX_CELLS_ENUMERATED or len(choices) > 16:
        sampler = random_table(rows, columns, seed=0)
        batches = np.diff(np.linspace(0, SAMPLED_TABLES, 21, dtype=int))
        extreme = sum((_log_weight(sampler.rvs(size)) <= observed).sum() for size in batches)
        return float(extreme + 1) / (SAMPLED_TABLES + 1)
    tables = np.zeros((math.prod(choices), *table.shape), dtype=np.int64)
    tables[:, :-1, :-1] = np.indices(choices).T.reshape(len(tables), len(rows) - 1, -1)
    tables[:, :-1, -1] = rows[:-1] - tables[:, :-1].sum(axis=2)
    tables[:, -1] = columns - tables.sum(axis=1)
    log_weights = _log_weight(tables[(tables >= 0).all(axis=(1, 2))])
    weights = np.exp(log_weights - log_weights.max())
    return min(float(weights[log_weights <= observed].sum() / weights.sum()), 1.0)


def association(counts: ArrayLike) -> tuple[str, float]:
    """The name and p of the fitting test: Fisher's if any expected count is under five."""
    if _expected(_occupied(counts)).min() < 5:
        return "Fisher", fisher_p(counts)
    return "chi-square", chi_square(counts)[1]


def _occupied(counts: ArrayLike) -> NDArray[np.int64]:
    table = np.asarray(counts, dtype=np.int64)
    if table.ndim != 2 or (table < 0).any() or not table.any():
        raise ValueError(f"Expected a table of counts; got {table.tolist()}.")
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    # The largest margins go last, where enumeration derives the cells instead of listing them.
    return table[table.sum(axis=1).argsort()][:, table.sum(axis=0).argsort()]


def _expected(table: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()


def _log_weight(tables: NDArray[np.int64]) -> NDArray[np.float64]:
    return -gammaln(tables + 1).sum(axis=(-2, -1))
