"""Odds ratios from logistic regression, with Firth's method where the classes are separated."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, ndtr

from somlvq.stats.groups import unit_columns
from somlvq.stats.logistic import fit_logistic
from somlvq.stats.roc import Z_95

Floats = NDArray[np.float64]
MAX_STEPS = 500


@dataclass(frozen=True, eq=False)
class Regression:
    """Coefficients, the intercept first, and their Wald errors. Leading axes are the outcomes'."""

    coefficients: Floats
    errors: Floats
    firth: Any


def regress(features: ArrayLike, outcomes: ArrayLike) -> Regression:
    """Maximum likelihood where it exists, and Firth's estimate where it does not.

    `features` is (n, columns) and `outcomes` (..., n). A column that is constant, or a combination
    of earlier ones, gets coefficient 0 and an infinite error.
    """
    matrix, targets = np.asarray(features, dtype=np.float64), np.asarray(outcomes, dtype=np.float64)
    free = independent_columns(matrix)
    plain = fit_logistic(matrix[:, free], targets)
    estimates, variances = plain.coefficients, np.einsum("...ii->...i", plain.covariance).copy()
    separated = ~plain.converged
    if separated.any():
        firth = fit_firth(matrix[:, free], targets[separated])
        estimates[separated], variances[separated] = firth.coefficients, firth.errors**2
    terms = np.append(True, free)
    coefficients = np.zeros((*targets.shape[:-1], len(terms)))
    errors = np.full(coefficients.shape, np.inf)
    coefficients[..., terms], errors[..., terms] = estimates, np.sqrt(variances)
    return Regression(coefficients, errors, separated)


def fit_firth(features: ArrayLike, outcomes: ArrayLike) -> Regression:
    """Maximise the likelihood times Jeffreys' prior. The columns must be linearly independent."""
    matrix, targets = np.asarray(features, dtype=np.float64), np.asarray(outcomes, dtype=np.float64)
    basis, triangle = np.linalg.qr(np.column_stack([np.ones(len(matrix)), matrix]))
    flat = targets.reshape(-1, len(matrix))
    solution = np.zeros((len(flat), basis.shape[1]))

    def inverse_information(weights: Floats) -> Floats:
        return np.linalg.inv(basis.T * weights[:, None, :] @ basis)

    moving = np.arange(len(flat))
    for _ in range(MAX_STEPS):
        chance = expit(solution[moving] @ basis.T)
        weights = chance * (1 - chance)
        leverage = weights * (basis @ inverse_information(weights) * basis).sum(axis=2)
        gradient = (flat[moving] - chance + leverage * (0.5 - chance)) @ basis
        # Newton's step for the data with leverage / 2 added to each outcome: it cannot oscillate.
        step = np.einsum("bij,bj->bi", inverse_information(weights * (1 + leverage)), gradient)
        size = np.abs(step @ basis.T).max(axis=1)
        solution[moving] += step / np.maximum(size / 2, 1)[:, None]
        moving = moving[size > 1e-10]
        if not moving.size:
            break
    chance, back = expit(solution @ basis.T), np.linalg.inv(triangle)
    covariance = back @ inverse_information(chance * (1 - chance)) @ back.T
    shape = (*targets.shape[:-1], -1)
    errors = np.sqrt(np.einsum("bii->bi", covariance))
    return Regression((solution @ back.T).reshape(shape), errors.reshape(shape), True)


def independent_columns(matrix: Floats) -> NDArray[np.bool_]:
    """Which columns add something to a constant and the columns before them."""
    rest, free = unit_columns(matrix), np.zeros(matrix.shape[1], dtype=bool)
    for column in range(len(free)):
        length = np.linalg.norm(rest[:, column])
        if length > 1e-5:
            free[column], direction = True, rest[:, column] / length
            rest -= np.outer(direction, direction @ rest)
    return free


def wald_p(coefficients: ArrayLike, errors: ArrayLike) -> Floats:
    return 2 * ndtr(-np.abs(np.divide(coefficients, errors)))


def odds_ratio(coefficient: float, error: float) -> dict[str, Any]:
    """The odds ratio for one unit, with its 95% Wald interval and p."""
    with np.errstate(over="ignore"):
        value, *interval = np.exp(coefficient + Z_95 * np.array([0, -error, error])).tolist()
    return {"odds_ratio": value, "interval": interval, "p": float(wald_p(coefficient, error))}


def score_test_p(
    candidates: Floats, truth: ArrayLike, given: Floats, coefficients: ArrayLike
) -> Floats:
    """Rao's test of adding each column of `candidates` to the model fitted on `given`.

    It needs no fit per candidate and, unlike Wald's test, keeps its power under separation.
    """
    design = np.column_stack([np.ones(len(given)), given])
    chance = expit(design @ coefficients)
    root = np.sqrt(chance * (1 - chance))[:, None]
    centred = candidates - candidates.mean(axis=0)
    weighted = centred * root
    total = np.einsum("ij,ij->j", weighted, weighted)
    left = total - ((np.linalg.qr(design * root)[0].T @ weighted) ** 2).sum(axis=0)
    error = np.sqrt(np.where(left > 1e-9 * total, left, np.inf))
    return wald_p((np.asarray(truth) - chance) @ centred, error)
