"""What the Rad-Score, the clinical model and their combinations share as classifiers."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Truth = NDArray[np.bool_]


def one_against_rest(labels: ArrayLike) -> tuple[NDArray[Any], Truth]:
    """The sorted classes, and each score's target with shape (..., scores, subjects).

    Two classes have one score, for the second. More have one each.
    """
    classes = np.unique(labels)
    if len(classes) < 2:
        raise ValueError(f"y holds one class, {classes[0]!r}; at least two are needed.")
    return classes, np.asarray(labels)[..., None, :] == classes[int(len(classes) == 2) :, None]


def group_codes(groups: ArrayLike | None, n: int) -> Indices:
    return np.arange(n) if groups is None else np.unique(groups, return_inverse=True)[1]


def deal(groups: Indices, folds: int, seed: int | None, truth: Truth | None = None) -> Indices:
    """Each row's fold. A group stays whole, and the groups with a case are spread evenly."""
    has_case = np.bincount(groups, truth) > 0
    shuffle = np.random.default_rng(seed).random(len(has_case))
    return (np.lexsort((shuffle, has_case)).argsort() % folds)[groups]


def weighted_sum(values: Floats, weights: Floats) -> Floats:
    """`values @ weights`, rounded alike in every row so that equal rows tie."""
    return np.einsum("nj,...j->...n", values, weights)


def as_decisions(scores: Floats) -> Floats:
    """From (..., scores, subjects) to scikit-learn's shape."""
    return scores[..., 0, :] if scores.shape[-2] == 1 else np.swapaxes(scores, -1, -2)


class LogOddsClassifier(ClassifierMixin, BaseEstimator):
    """A log odds for each score, and a cut-off for each that was fixed in training."""

    classes_: NDArray[Any]
    cutoffs_: Floats

    def log_odds(self, X: Any) -> Floats:
        """The scores, with shape (scores, subjects)."""
        raise NotImplementedError

    def score_of(self, label: Any) -> tuple[int, int]:
        """Which score speaks of `label`, and the sign that makes higher mean more likely."""
        index = self.classes_.tolist().index(label)
        return (0, 2 * index - 1) if len(self.classes_) == 2 else (index, 1)

    def decision_function(self, X: Any) -> Floats:
        """The score less its cut-off."""
        check_is_fitted(self)
        return as_decisions(self.log_odds(X) - self.cutoffs_[:, None])

    def predict(self, X: Any) -> NDArray[Any]:
        decisions = self.decision_function(X)
        return self.classes_[(decisions > 0) * 1 if decisions.ndim == 1 else decisions.argmax(1)]

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        scores = self.log_odds(X).T
        return expit(scores * [-1, 1]) if scores.shape[1] == 1 else softmax(log_expit(scores), 1)


class TwoStages(LogOddsClassifier):
    """A label-free transformer, `label_free_`, feeding a classifier, `supervised_`."""

    def stages(self) -> tuple[Any, Any]:
        """Both stages, unfitted."""
        raise NotImplementedError

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rows of one of the `groups`, such as a patient, stay together in inner folds."""
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        self.label_free_, self.supervised_ = self.stages()
        self.supervised_.fit(self.label_free_.fit_transform(X), labels, groups=groups)
        self.classes_, self.cutoffs_ = self.supervised_.classes_, self.supervised_.cutoffs_
        return self

    def log_odds(self, X: Any) -> Floats:
        return self.supervised_.log_odds(self.label_free_.transform(X))
