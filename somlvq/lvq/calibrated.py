"""An LVQ with a cut-off and probabilities, both learned from out-of-fold scores."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from somlvq.lvq.batch import Array, as_decisions, class_scores
from somlvq.lvq.classifier import LVQClassifier, encode_labels
from somlvq.lvq.folds import FOLDS, out_of_fold_scores, patient_numbers, scores_of_fits


class CalibratedLVQ(ClassifierMixin, BaseEstimator):
    """The supervised stage of `SomLvqClassifier`.

    A rare class's prototype is the noisiest, so new tumours lie farther from it and it is called
    too seldom. If `lvq` is balanced, the cut-off moves towards midway between the classes' mean
    out-of-fold scores. Otherwise the nearest prototype decides.

    Attributes
    ----------
    lvq_ : LVQClassifier
    cutoffs_ : ndarray of shape (classes,)
        Already subtracted in `decision_function`.
    slope_, intercepts_ : float, ndarray of shape (classes,)
        Probabilities are `softmax(slope_ * scores + intercepts_)`, at the training prevalence.
    """

    def __init__(self, lvq: LVQClassifier | None = None) -> None:
        self.lvq = lvq

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train on maps (tumours, neurons). Rows with the same `groups` entry share a fold."""
        maps, labels = validate_data(self, X, y, dtype=np.float64)
        self.lvq_ = self._unfitted().fit(maps, labels)
        self.classes_, codes = encode_labels(labels)
        count, patients = len(self.classes_), patient_numbers(groups, len(maps))
        scores = out_of_fold_scores(self.lvq_.rule(), maps, codes[:, None], count, patients)[..., 0]
        self.cutoffs_ = np.zeros(count)
        if self.lvq_.balanced:
            midway = scores @ (1 / np.bincount(codes)[codes]) / count
            # The bias goes as one over the class's size, and the folds' fits lacked some of it.
            rarest = min(len(np.unique(patients[codes == code])) for code in range(count))
            self.cutoffs_ = midway * (1 - 1 / min(rarest, FOLDS))
        self.slope_, self.intercepts_ = _platt(scores - self.cutoffs_[:, None], codes)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Scores less the cut-off: per class, or for the second of two."""
        return as_decisions(self._scores(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class with the highest score."""
        best = self._scores(X).argmax(axis=0)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's probability, (tumours, classes)."""
        return softmax(self._scores(X).T * self.slope_ + self.intercepts_, axis=1)

    def permuted_decisions(
        self,
        X: ArrayLike,
        y_permuted: ArrayLike,
        X_test: ArrayLike,
        groups: ArrayLike | None = None,
    ) -> Array:
        """`decision_function(X_test)` after a refit to each row of `y_permuted`, less no cut-off.

        The cut-off is one constant for each refit and class, so rankings are those of the refits.
        """
        classes, codes = encode_labels(y_permuted)
        maps, queries = np.asarray(X, np.float64), np.asarray(X_test, np.float64)
        scores = scores_of_fits(self._unfitted().rule(), maps, codes.T, len(classes), queries)
        return as_decisions(scores.transpose(0, 2, 1))

    def _unfitted(self) -> LVQClassifier:
        return LVQClassifier() if self.lvq is None else clone(self.lvq)

    def _scores(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        maps = validate_data(self, X, dtype=np.float64, reset=False)
        return class_scores(self.lvq_.class_distances(maps)) - self.cutoffs_[:, None]


def _platt(scores: Array, codes: NDArray[np.intp]) -> tuple[float, Array]:
    """Platt scaling for any number of classes, with one slope, which cannot be negative.

    His softened targets keep a small, separable cohort from claiming certainty.
    """
    count, sizes = len(scores), np.bincount(codes)[codes]
    doubt = 1 / (sizes + 2)
    targets = np.where(codes == np.arange(count)[:, None], 1 - doubt, doubt / (count - 1))
    spread = max(scores.std(), 1e-9)

    def loss(parameters: Array) -> tuple[float, Array]:
        logs = log_softmax(parameters[0] * scores / spread + parameters[1:, None], axis=0)
        excess = np.exp(logs) - targets
        return -(targets * logs).sum(), np.r_[(excess * scores).sum() / spread, excess.sum(axis=1)]

    bounds = [(0, None)] + [(None, None)] * count
    best = minimize(loss, np.zeros(count + 1), jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(best[0] / spread), best[1:]
