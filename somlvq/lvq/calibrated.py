"""An LVQ with a cut-off and probabilities, both learned from out-of-fold scores."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from somlvq.lvq.batch import Array, as_decisions
from somlvq.lvq.classifier import LVQClassifier, encode_labels
from somlvq.lvq.folds import FOLDS, out_of_fold_scores, patient_numbers, scores_of_fits

_SLOPE_PENALTY = 10.0  # Classes get slopes of their own only once there are hundreds of tumours.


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
    slopes_, intercepts_ : ndarray of shape (classes,)
        Probabilities are `softmax(slopes_ * scores + intercepts_)`, at the training prevalence.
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
        self.slopes_, self.intercepts_ = _platt(scores - self.cutoffs_[:, None], codes)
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
        return softmax(self._scores(X).T * self.slopes_ + self.intercepts_, axis=1)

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
        return self.lvq_.class_scores(maps) - self.cutoffs_[:, None]


def _platt(scores: Array, codes: NDArray[np.intp]) -> tuple[Array, Array]:
    """Platt scaling for any number of classes. Slopes are held together, and cannot be negative.

    His softened targets keep a small, separable cohort from claiming certainty.
    """
    count, sizes = len(scores), np.bincount(codes)[codes]
    doubt = 1 / (sizes + 2)
    targets = np.where(codes == np.arange(count)[:, None], 1 - doubt, doubt / (count - 1))
    spread = max(scores.std(), 1e-9)

    def loss(parameters: Array) -> tuple[float, Array]:
        slopes, intercepts = parameters.reshape(2, count, 1)
        logs = log_softmax(slopes * scores / spread + intercepts, axis=0)
        excess, apart = np.exp(logs) - targets, (slopes - slopes.mean()).ravel()
        by_slope = (excess * scores).sum(axis=1) / spread + _SLOPE_PENALTY * apart
        penalty = _SLOPE_PENALTY * apart @ apart / 2
        return penalty - (targets * logs).sum(), np.r_[by_slope, excess.sum(axis=1)]

    bounds = [(0, None)] * count + [(None, None)] * count
    best = minimize(loss, np.zeros(2 * count), jac=True, method="L-BFGS-B", bounds=bounds).x
    return best[:count] / spread, best[count:]
