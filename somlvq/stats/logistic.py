"""Plain and ridge logistic regression by Newton's method, for many outcomes at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

# Separated classes add about one to the log odds with every step, and never settle.
MAX_STEPS = 25
# Newton's error squares with each step, so after one this small (in log odds) about 1e-10 is left.
LAST_STEP = 1e-5
# Keeps the Hessian invertible under collinear columns. It alters the steps, not their goal.
JITTER = 1e-11
TABLE_LIMIT = 4_000_000


@dataclass(frozen=True, eq=False)
class LogisticFit:
    """Leading axes are those of the outcomes."""

    coefficients: NDArray[np.float64]  # (..., 1 + columns), the intercept first
    covariance: NDArray[np.float64]  # the inverse of the penalised information
    log_likelihood: Any  # without the penalty
    converged: Any  # False when the classes are separated


def fit_logistic(features: ArrayLike, outcomes: ArrayLike, ridge: float = 0.0) -> LogisticFit:
    """Maximise the log-likelihood less `ridge` / 2 times the summed squares of the slopes.

    Parameters
    ----------
    features : array-like of shape (n_subjects, n_columns)
    outcomes : array-like of shape (..., n_subjects)
        Between 0 and 1. Each leading index is fitted on its own.
    """
    problem = _Problem(features, outcomes, ridge)
    scaled, converged = problem.solve()
    log_odds = scaled @ problem.design.T
    covariance = problem.unscale @ np.linalg.inv(problem.hessians(expit(log_odds)))
    log_likelihood = _log_likelihood(log_odds, problem.outcomes)
    leading, width = problem.leading, scaled.shape[1]
    return LogisticFit(
        (scaled @ problem.unscale.T).reshape(*leading, width),
        (covariance @ problem.unscale.T).reshape(*leading, width, width),
        log_likelihood.reshape(leading)[()],
        converged.reshape(leading)[()],
    )


def logistic_coefficients(
    features: ArrayLike, outcomes: ArrayLike, ridge: float = 0.0
) -> NDArray[np.float64]:
    """The coefficients of `fit_logistic` alone, which spares inverting each Hessian."""
    problem = _Problem(features, outcomes, ridge)
    return (problem.solve()[0] @ problem.unscale.T).reshape(*problem.leading, -1)


class _Problem:
    """The regression on standardised columns, where the steps are well conditioned."""

    def __init__(self, features: ArrayLike, outcomes: ArrayLike, ridge: float) -> None:
        matrix = np.asarray(features, dtype=np.float64)
        targets = np.asarray(outcomes, dtype=np.float64)
        if matrix.ndim != 2 or targets.shape[-1:] != matrix.shape[:1]:
            raise ValueError(
                f"Expected features (n, columns) and outcomes (..., n); "
                f"got {matrix.shape} and {targets.shape}."
            )
        if not (np.isfinite(matrix).all() and ((targets >= 0) & (targets <= 1)).all()):
            raise ValueError("features must be finite, and outcomes between 0 and 1.")
        centre = matrix.mean(axis=0)
        spread = np.where(np.ptp(matrix, axis=0) > 0, matrix.std(axis=0), np.inf)
        self.design = np.column_stack([np.ones(len(matrix)), (matrix - centre) / spread])
        self.unscale = np.diag([1, *(1 / spread)])
        self.unscale[0, 1:] = -centre / spread
        self.penalty = np.array([0, *(ridge / spread**2)])
        self.leading = targets.shape[:-1]
        self.outcomes = targets.reshape(-1, len(matrix))
        # With every row's outer product tabulated, all the Hessians are one matrix product.
        self.products = None
        if len(self.outcomes) > 8 and self.design.size * len(self.penalty) <= TABLE_LIMIT:
            self.products = np.einsum("ni,nj->nij", self.design, self.design)

    def hessians(self, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
        weights = probabilities * (1 - probabilities)
        if self.products is None:
            result = np.stack([(self.design.T * row) @ self.design for row in weights])
        else:
            result = np.tensordot(weights, self.products, 1)
        np.einsum("bii->bi", result)[...] += self.penalty + JITTER
        return result

    def objective(
        self, coefficients: NDArray[np.float64], outcomes: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        fit = _log_likelihood(coefficients @ self.design.T, outcomes)
        return fit - coefficients**2 @ self.penalty / 2

    def solve(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        coefficients = np.zeros((len(self.outcomes), len(self.penalty)))
        converged = np.zeros(len(coefficients), dtype=bool)
        active = np.arange(len(coefficients))
        for _ in range(MAX_STEPS):
            current, outcomes = coefficients[active], self.outcomes[active]
            probabilities = expit(current @ self.design.T)
            gradient = (outcomes - probabilities) @ self.design - self.penalty * current
            step = np.linalg.solve(self.hessians(probabilities), gradient[..., None])[..., 0]
            size = np.abs(step @ self.design.T).max(axis=1)
            # A step of under one in every log odds cannot overshoot; halve longer ones that do.
            long = np.flatnonzero(size > 1)
            before = self.objective(current[long], outcomes[long])
            for _ in range(MAX_STEPS):
                if not long.size:
                    break
                worse = self.objective(current[long] + step[long], outcomes[long]) < before
                long, before = long[worse], before[worse]
                step[long] /= 2
            coefficients[active] += step
            converged[active] = size < LAST_STEP
            active = active[size >= LAST_STEP]
            if not active.size:
                break
        return coefficients, converged


def _log_likelihood(
    log_odds: NDArray[np.float64], outcomes: NDArray[np.float64]
) -> NDArray[np.float64]:
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return (outcomes * log_odds - softplus).sum(axis=-1)
