"""Choosing among maps and LVQ settings by inner cross-validation."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from somlvq.lvq.batch import Array, Codes
from somlvq.lvq.calibrated import CalibratedLVQ
from somlvq.lvq.classifier import LVQClassifier, encode_labels
from somlvq.lvq.folds import out_of_fold_scores, patient_numbers
from somlvq.stats.roc import auc


class TunedLVQ(ClassifierMixin, BaseEstimator):
    """The `CalibratedLVQ` whose out-of-fold AUC is best; the first, on a tie.

    Parameters
    ----------
    candidates : sequence of LVQClassifier
    widths : sequence of int
        The input is maps of these lengths side by side, as `MapBank` makes them. Each is tried
        with each candidate.

    Attributes
    ----------
    aucs_ : ndarray of shape (widths, candidates)
        They chose the winner, so they overstate it.
    block_, candidate_ : int
    best_ : CalibratedLVQ
    """

    def __init__(self, candidates: Sequence[LVQClassifier], widths: Sequence[int]) -> None:
        self.candidates = candidates
        self.widths = widths

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose, then train on all rows."""
        maps, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = encode_labels(labels)
        self.aucs_ = self._aucs(maps, codes[:, None], len(self.classes_), groups)[..., 0]
        self.block_, self.candidate_ = divmod(int(self.aucs_.argmax()), len(self.candidates))
        best = CalibratedLVQ(self.candidates[self.candidate_])
        self.best_ = best.fit(self._blocks(maps)[self.block_], labels, groups)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """See `CalibratedLVQ`."""
        return self.best_.decision_function(self._chosen(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """See `CalibratedLVQ`."""
        return self.best_.predict(self._chosen(X))

    def predict_proba(self, X: ArrayLike) -> Array:
        """See `CalibratedLVQ`."""
        return self.best_.predict_proba(self._chosen(X))

    def permuted_decisions(
        self,
        X: ArrayLike,
        y_permuted: ArrayLike,
        X_test: ArrayLike,
        groups: ArrayLike | None = None,
    ) -> Array:
        """As in `CalibratedLVQ`, with the choice made afresh for each permutation."""
        classes, codes = encode_labels(y_permuted)
        aucs = self._aucs(X, codes.T, len(classes), groups)
        choices = aucs.reshape(-1, len(codes)).argmax(axis=0)
        training, test = self._blocks(X), self._blocks(X_test)
        parts = []
        for choice in np.unique(choices):
            block, candidate = divmod(choice, len(self.candidates))
            stage = CalibratedLVQ(self.candidates[candidate])
            parts.append(
                stage.permuted_decisions(training[block], codes[choices == choice], test[block])
            )
        return np.concatenate(parts)[choices.argsort(kind="stable").argsort()]

    def _blocks(self, X: ArrayLike) -> list[Array]:
        return np.split(np.asarray(X, np.float64), np.cumsum(self.widths)[:-1], axis=1)

    def _chosen(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self._blocks(validate_data(self, X, reset=False))[self.block_]

    def _aucs(self, X: ArrayLike, codes: Codes, classes: int, groups: ArrayLike | None) -> Array:
        """Mean one-against-the-rest AUC, (blocks, candidates, labellings)."""
        patients = patient_numbers(groups, len(codes))
        truth = np.arange(classes)[:, None, None] == codes.T
        aucs = np.empty((len(self.widths), len(self.candidates), codes.shape[1]))
        for block, maps in enumerate(self._blocks(X)):
            for candidate, lvq in enumerate(self.candidates):
                scores = out_of_fold_scores(lvq.rule(), maps, codes, classes, patients)
                aucs[block, candidate] = auc(truth, scores.transpose(0, 2, 1)).mean(axis=0)
        return aucs.round(12)  # So that rounding breaks no tie.
