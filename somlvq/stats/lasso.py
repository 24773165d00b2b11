"""The logistic LASSO path and its cross-validation, on glmnet's conventions.

The objective is the mean negative log-likelihood plus lambda × Σ |coefficient| × SD, where SD has
divisor n and is taken anew in each fold.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from somlvq.stats.lasso_solver import PADDING, Floats, Indices, trace_path

Rule = Literal["min", "1se"]

NO_ROWS = np.zeros(0, dtype=np.int64)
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
        centred = matrix - matrix[0]  # So that a constant column leaves exact zeros.
        self.centre = np.append(matrix[0] + (offset := centred.mean(axis=0)), 0)
        centred -= offset
        spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / n)
        self.scale = np.append(np.where(spread > 0, spread, np.inf), 1)
        padded = np.zeros((n + -n % PADDING, p + 1))
        padded[:n, :p], padded[:n, p] = centred / self.scale[:p], 1
        self.by_feature = np.ascontiguousarray(padded.T)
        self.by_subject = np.ascontiguousarray(padded[:, :p], dtype=np.float32)

    def largest_lambda(self, truth: ArrayLike) -> Floats:
        """The lambda below which the first feature enters, for truth of shape (..., n)."""
        centred = np.asarray(truth) - np.asarray(truth).mean(axis=-1, keepdims=True)
        gradients = centred @ self.by_feature[:-1, : self.n].T
        return np.abs(gradients).max(axis=-1, initial=1e-6) / self.n

    def lambdas(self, truth: ArrayLike, count: int = 100, smallest: float = 0.01) -> Floats:
        """A geometric sequence from `largest_lambda` to `smallest` times that."""
        return self.largest_lambda(truth) * smallest ** np.linspace(0, 1, count)

    def path(self, truth: ArrayLike, lambdas: Floats, enough: int | None = None) -> LassoPath:
        """Solve at each of the falling `lambdas`, or until `enough` features have entered."""
        ((columns, values, _),) = self._traces([truth], [lambdas], enough)
        step, slot = np.nonzero(columns >= 0)
        column = columns[step, slot]
        used = np.flatnonzero(np.bincount(column))  # The intercept's column comes last.
        dense = np.zeros((len(columns), len(used)))
        dense[step, used.searchsorted(column)] = values[step, slot] / self.scale[column]
        intercepts = dense[:, -1] - dense @ self.centre[used]
        return LassoPath(lambdas[: len(dense)], intercepts, used[:-1], dense[:, :-1])

    def last_coefficients(self, truths: ArrayLike, lambdas: Floats, enough: int) -> Floats:
        """Where `path` would end for each row of `truths` and `lambdas`: (rows, features)."""
        dense = np.zeros((len(lambdas), self.p + 2))  # Unused slots, -1, land in a spare column.
        for row, (columns, values, _) in enumerate(self._traces(truths, lambdas, enough)):
            dense[row, columns[-1]] = values[-1]
        return dense[:, : self.p] / self.scale[: self.p]

    def held_out_scores(self, truth: ArrayLike, lambdas: Floats, folds: ArrayLike) -> Floats:
        """Each row's log odds, (lambdas, n), from the path fitted without its fold.

        They are NaN for a fold whose complement has only one class.
        """
        scores = np.full((len(lambdas), self.n), np.nan)
        for held_out in np.asarray(folds) == np.unique(folds)[:, None]:
            if len(set(np.asarray(truth)[~held_out].tolist())) == 2:
                ((_, _, fitted),) = self._traces([truth], [lambdas], None, np.flatnonzero(held_out))
                scores[:, held_out] = fitted[:, held_out]
        return scores

    def _traces(
        self, truths: Any, lambdas: Any, enough: int | None, held_out: Indices = NO_ROWS
    ) -> Iterator[tuple[Indices, Floats, Floats]]:
        """A path for each row of `truths` and `lambdas`. Each overwrites the one before."""
        n, p, padded, room = self.n, self.p, len(self.by_subject), min(self.n, self.p) + 2
        penalties = np.array(lambdas, dtype=np.float64, order="C")
        weight, ys = np.zeros(padded), np.zeros((len(penalties), padded))
        weight[:n], ys[:, :n] = 1 / (n - len(held_out)), truths
        weight[held_out] = 0
        if (np.abs(ys @ weight - 0.5) > 0.5 - 1e-9).any():
            raise ValueError("truth must hold both classes.")
        spread, steps = self._spread(held_out), penalties.shape[1]
        scratch = (
            np.zeros(room, np.int64), np.empty((room, room)), np.zeros((4, room)),
            np.empty((5, padded)), np.empty(p, np.float32),
        )  # fmt: skip
        columns, values = np.empty((steps, room), np.int64), np.empty((steps, room))
        scores = np.empty((steps, padded))
        for y, falling in zip(ys, penalties, strict=True):
            taken = trace_path(
                self.by_feature, self.by_subject, y, weight, spread, falling, self.tolerance,
                enough or room, scratch, (columns, values, scores),
            )  # fmt: skip
            yield columns[:taken], values[:taken], scores[:taken, :n]

    def _spread(self, held_out: Indices) -> Floats:
        """Each feature's SD without some rows; huge if it is constant, so that it never enters."""
        absent, count = self.by_feature[:-1, held_out], self.n - len(held_out)
        squares = self.n * np.isfinite(self.scale[:-1]) - (absent**2).sum(axis=1)
        variance = squares / count - (absent.sum(axis=1) / count) ** 2
        return np.sqrt(np.where(variance > 1e-12, variance, 1e200))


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
