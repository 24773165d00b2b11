"""The cheap baselines: logistic models on a tumour's volume, or on its channels' percentiles."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from somlvq.stats.logistic import logistic_coefficients

PERCENTILES = (5, 25, 50, 75, 95)


def channel_percentiles(voxels: ArrayLike) -> NDArray[np.float64]:
    """One tumour's `PERCENTILES`, channel after channel, from its (voxels, channels) values."""
    # A full vectorised sort is several times faster than the selection in np.percentile.
    ordered = np.array(np.transpose(voxels), order="C")
    ordered.sort(axis=1)
    whole, part = np.divmod(np.array(PERCENTILES) / 100 * (ordered.shape[1] - 1), 1)
    below, above = ordered[:, whole.astype(int)], ordered[:, (whole + (part > 0)).astype(int)]
    return (below * (1 - part) + above * part).ravel()


class LogisticBaseline(ClassifierMixin, BaseEstimator):
    """Ridge logistic regression on standardised columns; each class against the rest past two.

    It calls the class whose probability most exceeds its share of the training rows, so a rare
    class is not ignored.
    """

    def __init__(self, ridge: float = 1.0) -> None:
        self.ridge = ridge

    def stages(self) -> tuple[None, Self]:
        return None, clone(self)

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        features, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, counts = np.unique(labels, return_counts=True)
        if len(self.classes_) < 2:
            raise ValueError("y holds one class; a classifier needs at least two.")
        self.priors_ = counts / counts.sum()
        self.coefficients_ = self._solve(features, labels, self.classes_)
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Log odds, or log probabilities, less those of the training shares."""
        return _decisions(self._log_odds(X), self.priors_)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        decisions = self.decision_function(X)
        return self.classes_[(decisions > 0) * 1 if decisions.ndim == 1 else decisions.argmax(1)]

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        log_odds = self._log_odds(X)
        if len(self.classes_) == 2:
            return expit(log_odds * [-1, 1])
        return softmax(log_expit(log_odds), axis=1)

    def permuted_decisions(
        self, X: ArrayLike, y: ArrayLike, X_test: ArrayLike, groups: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        """The decisions on `X_test` after fitting to each row of `y`."""
        labels = np.asarray(y)
        classes = np.unique(labels[0])
        coefficients = self._solve(np.asarray(X, dtype=np.float64), labels, classes)
        priors = (labels[..., None] == classes).mean(axis=1, keepdims=True)
        return _decisions(_linear(np.asarray(X_test, dtype=np.float64), coefficients), priors)

    def _solve(self, features: NDArray, labels: NDArray, classes: NDArray) -> NDArray[np.float64]:
        """Coefficients on the columns' own scale: (..., modelled classes, 1 + columns)."""
        modelled = classes[1:] if len(classes) == 2 else classes
        spread = np.where(np.ptp(features, axis=0) > 0, features.std(axis=0), np.inf)
        outcomes = labels[..., None, :] == modelled[:, None]
        return logistic_coefficients(features / spread, outcomes, self.ridge) / [1, *spread]

    def _log_odds(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        return _linear(validate_data(self, X, dtype=np.float64, reset=False), self.coefficients_)


def _linear(features: NDArray, coefficients: NDArray) -> NDArray[np.float64]:
    # Not a BLAS product, whose rounding varies by row and would break ties between equal rows.
    slopes = np.einsum("nj,...kj->...nk", features, coefficients[..., 1:])
    return slopes + coefficients[..., None, :, 0]


def _decisions(log_odds: NDArray, priors: NDArray) -> NDArray[np.float64]:
    if log_odds.shape[-1] == 1:
        return log_odds[..., 0] - np.log(priors[..., 1] / priors[..., 0])
    return log_softmax(log_expit(log_odds), axis=-1) - np.log(priors)
