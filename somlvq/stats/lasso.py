"""The logistic LASSO path and its cross-validation, on glmnet's conventions.

The objective is the mean negative log-likelihood plus lambda × Σ |coefficient| × SD, where SD has
divisor n and is taken anew in each fold.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from somlvq.stats.lasso_solver import PADDING, Floats, Indices, trace_path

Rule = Literal["min", "1se"]


@dataclass(frozen=True, eq=False)
class LassoPath:
    """Solutions from the largest lambda down, on the features' own scale."""

    lambdas: Floats
    intercepts: Floats
    features: Indices  # The columns that are non-zero somewhere on the path.
    coefficients: Floats  # (lambdas, features)
    deviance: Floats  # Mean held-out deviance for each lambda, and its standard error.
    deviance_error: Floats

    def index(self, rule: Rule) -> int:
        """The lambda of least deviance, or the largest within one standard error of that."""
        best = int(self.deviance.argmin())
        if rule == "min":
            return best
        return int(np.argmax(self.deviance <= self.deviance[best] + self.deviance_error[best]))


class Lasso:
    """One feature matrix, prepared once for any number of label vectors."""

    def __init__(self, features: ArrayLike) -> None:
        matrix = np.asarray(features, dtype=np.float64)
        if matrix.ndim != 2 or not np.isfinite(matrix).all():
            raise ValueError(f"features must be a finite matrix; got shape {matrix.shape}.")
        self.n, self.p = n, p = matrix.shape
        self.centre = np.append(matrix.mean(axis=0), 0)
        self.scale = np.append(np.where(np.ptp(matrix, axis=0) > 0, matrix.std(axis=0), np.inf), 1)
        padded = np.zeros((n + -n % PADDING, p + 1))
        padded[:n, :p], padded[:n, p] = (matrix - self.centre[:p]) / self.scale[:p], 1
        self.by_feature = np.ascontiguousarray(padded.T)
        self.by_subject = np.ascontiguousarray(padded[:, :p], dtype=np.float32)

    def path(
        self,
        truth: ArrayLike,
        folds: ArrayLike | None = None,
        *,
        n_lambdas: int = 100,
        smallest: float | None = None,
        patience: int | None = None,
        tolerance: float = 1e-8,
    ) -> LassoPath:
        """Fit the path on all rows, and cross-validate it if `folds` numbers each row's fold.

        Parameters
        ----------
        truth : booleans, one for each row
        folds : integers, one for each row. A fold whose complement has one class is left out.
        n_lambdas, smallest : the path runs geometrically from the lambda at which the first
            feature enters to `smallest` times that: by default 0.01 if n < p, else 0.0001.
        patience : stop this many steps after the lowest held-out deviance.
        tolerance : on the gradient of the objective, in standardised units.
        """
        n, p, padded = self.n, self.p, self.by_feature.shape[1]
        y = np.zeros(padded)
        y[:n] = truth
        positives = y.sum()
        if not 0 < positives < n:
            raise ValueError("truth must hold both classes.")
        training = np.zeros((1, padded), dtype=bool)
        training[0, :n] = True
        if folds is not None:
            training = np.repeat(training, np.max(folds) + 2, axis=0)
            training[np.asarray(folds) + 1, np.arange(n)] = False
        counts, cases = training.sum(axis=1), training @ y
        usable = (cases > 0) & (cases < counts) & (counts < n)
        usable[0] = True
        weights, held_out = (training / np.maximum(counts, 1)[:, None])[usable], n - counts[usable]

        largest = np.abs(self.by_feature[:p] @ (y - positives / n)).max(initial=1e-6) / n
        smallest = smallest or (0.01 if n < p else 1e-4)
        lambdas = largest * smallest ** (np.arange(n_lambdas) / max(n_lambdas - 1, 1))
        k, room = len(weights), min(n, p) + 2
        deviance = np.empty((n_lambdas, k))
        columns, values = np.empty((n_lambdas, room), np.int64), np.empty((n_lambdas, room))
        steps = trace_path(
            self.by_feature, self.by_subject, y, weights, lambdas, tolerance,
            patience or n_lambdas, np.empty((k, room), np.int64), np.empty((k, room, room)),
            np.empty((k, 4, room)), np.empty((k, 5, padded)), np.empty((k, p)),
            np.empty(k, np.int64), np.empty(p, np.float32), deviance, columns, values,
        )  # fmt: skip
        return LassoPath(
            lambdas[:steps],
            *self._unstandardise(columns[:steps], values[:steps]),
            *_mean_and_error(deviance[:steps, 1:], held_out[1:]),
        )

    def _unstandardise(self, columns: Indices, values: Floats) -> tuple[Floats, Indices, Floats]:
        step, slot = np.nonzero(columns >= 0)
        column = columns[step, slot]
        used = np.flatnonzero(np.bincount(column))  # The intercept's column comes last.
        dense = np.zeros((len(columns), len(used)))
        dense[step, used.searchsorted(column)] = values[step, slot] / self.scale[column]
        return dense[:, -1] - dense @ self.centre[used], used[:-1], dense[:, :-1]


def _mean_and_error(summed: Floats, sizes: NDArray[np.integer]) -> tuple[Floats, Floats]:
    share = sizes / sizes.sum()
    by_fold = summed / sizes
    mean = by_fold @ share
    return mean, np.sqrt((by_fold - mean[:, None]) ** 2 @ share / max(len(sizes) - 1, 1))
