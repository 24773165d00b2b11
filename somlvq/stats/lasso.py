"""The logistic LASSO path and its cross-validation, on glmnet's conventions.

The objective is the mean negative log-likelihood plus lambda × Σ |coefficient| × SD, where SD has
divisor n and is taken anew in each fold.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from somlvq.stats.lasso_solver import PADDING, Floats, Indices, trace_path

Rule = Literal["min", "1se"]

CLIP = 1e-5  # Held-out probabilities stay this far from 0 and 1.


@dataclass(frozen=True, eq=False)
class LassoPath:
    """Solutions from the largest lambda down, on the features' own scale."""

    lambdas: Floats
    intercepts: Floats
    features: Indices  # The columns that are non-zero somewhere on the path.
    coefficients: Floats  # (lambdas, features)


@dataclass(frozen=True, eq=False)
class Validation:
    """The mean held-out deviance at each lambda, and its standard error between folds."""

    deviance: Floats
    error: Floats

    def index(self, rule: Rule) -> int:
        """The lambda of least deviance, or the largest within one standard error of that."""
        if rule not in ("min", "1se"):
            raise ValueError(f'rule must be "min" or "1se"; got {rule!r}.')
        best = self.deviance.argmin()
        return int(
            np.argmax(self.deviance <= self.deviance[best] + (rule == "1se") * self.error[best])
        )


class Lasso:
    """One feature matrix, prepared once for any number of label vectors.

    `tolerance` bounds the objective's gradient at each solution, in standardised units.
    """

    def __init__(self, features: ArrayLike, tolerance: float = 1e-8) -> None:
        matrix = np.asarray(features, dtype=np.float64)
        if matrix.ndim != 2 or not np.isfinite(matrix).all():
            raise ValueError(f"features must be a finite matrix; got shape {matrix.shape}.")
        self.n, self.p = n, p = matrix.shape
        self.tolerance = tolerance
        self.centre = np.append(matrix.mean(axis=0), 0)
        self.scale = np.append(np.where(np.ptp(matrix, axis=0) > 0, matrix.std(axis=0), np.inf), 1)
        padded = np.zeros((n + -n % PADDING, p + 1))
        padded[:n, :p], padded[:n, p] = (matrix - self.centre[:p]) / self.scale[:p], 1
        self.by_feature = np.ascontiguousarray(padded.T)
        self.by_subject = np.ascontiguousarray(padded[:, :p], dtype=np.float32)

    def largest_lambda(self, truth: ArrayLike) -> Floats:
        """The lambda below which the first feature enters, for truth of shape (..., n)."""
        centred = np.asarray(truth) - np.mean(truth, axis=-1, keepdims=True)
        gradients = centred @ self.by_feature[:-1, : self.n].T
        return np.abs(gradients).max(axis=-1, initial=1e-6) / self.n

    def lambdas(self, truth: ArrayLike, count: int = 100, smallest: float = 0.01) -> Floats:
        """A geometric sequence from `largest_lambda` to `smallest` times that."""
        return self.largest_lambda(truth) * smallest ** np.linspace(0, 1, count)

    def path(self, truth: ArrayLike, lambdas: Floats, enough: int | None = None) -> LassoPath:
        """Solve at each of the falling `lambdas`, or until `enough` features have entered."""
        columns, values, _ = self._trace(truth, np.ones(self.n, dtype=bool), lambdas, enough)
        step, slot = np.nonzero(columns >= 0)
        column = columns[step, slot]
        used = np.flatnonzero(np.bincount(column))  # The intercept's column comes last.
        dense = np.zeros((len(columns), len(used)))
        dense[step, used.searchsorted(column)] = values[step, slot] / self.scale[column]
        intercepts = dense[:, -1] - dense @ self.centre[used]
        return LassoPath(lambdas[: len(dense)], intercepts, used[:-1], dense[:, :-1])

    def held_out_scores(self, truth: ArrayLike, lambdas: Floats, folds: ArrayLike) -> Floats:
        """Each row's log odds, (lambdas, n), from the path fitted without its fold.

        They are NaN for a fold whose complement has only one class.
        """
        scores = np.full((len(lambdas), self.n), np.nan)
        for held_out in np.asarray(folds) == np.unique(folds)[:, None]:
            if len(set(np.asarray(truth)[~held_out].tolist())) == 2:
                scores[:, held_out] = self._trace(truth, ~held_out, lambdas)[2][:, held_out]
        return scores

    def _trace(
        self,
        truth: ArrayLike,
        training: NDArray[np.bool_],
        lambdas: Floats,
        enough: int | None = None,
    ) -> tuple[Indices, Floats, Floats]:
        n, p, padded, room = self.n, self.p, len(self.by_subject), min(self.n, self.p) + 2
        y, weight = np.zeros((2, padded))
        y[:n], weight[:n] = truth, training / np.count_nonzero(training)
        if not 1e-9 < y @ weight < 1 - 1e-9:
            raise ValueError("truth must hold both classes.")
        shape = (len(lambdas), room)
        columns, values = np.full(shape, -1, dtype=np.int64), np.empty(shape)
        scores = np.empty((len(lambdas), padded))
        steps = trace_path(
            self.by_feature, self.by_subject, y, weight, np.array(lambdas, dtype=np.float64),
            self.tolerance, enough or room, np.empty(room, np.int64), np.empty((room, room)),
            np.empty((4, room)), np.empty((5, padded)), np.empty(p), np.empty(p, np.float32),
            columns, values, scores,
        )  # fmt: skip
        return columns[:steps], values[:steps], scores[:steps, :n]


def validate(truth: ArrayLike, scores: Floats, folds: ArrayLike) -> Validation:
    """Summarise `Lasso.held_out_scores`, weighting each fold by its size."""
    scored = ~np.isnan(scores[0])
    members = np.asarray(folds)[scored, None] == np.unique(np.asarray(folds)[scored])
    right = expit(np.where(truth, scores, -scores)[:, scored])
    by_fold = -2 * np.log(right.clip(CLIP, 1 - CLIP)) @ members / members.sum(axis=0)
    share = members.sum(axis=0) / len(members)
    mean = by_fold @ share
    return Validation(
        mean, np.sqrt((by_fold - mean[:, None]) ** 2 @ share / max(len(share) - 1, 1))
    )
