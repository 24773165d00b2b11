"""Clinical predictors together with an imaging model's score, in one logistic regression."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit
from sklearn.base import BaseEstimator, clone

from somlvq.radiomics.clinical import ClinicalModel, linear_scores
from somlvq.radiomics.linear import (
    Floats,
    Indices,
    LogOddsClassifier,
    TwoStages,
    as_decisions,
    deal,
    group_codes,
    one_against_rest,
)
from somlvq.stats.odds import Regression, regress
from somlvq.voxels import take_rows

INNER_FOLDS = 5
PERMUTATIONS = 199


@dataclass(frozen=True, eq=False)
class WithClinical:
    """The input of `Combined`: the imaging model's, and the clinical model's, row for row."""

    imaging: Any
    clinical: Any

    def __len__(self) -> int:
        return len(self.clinical)

    def take(self, rows: ArrayLike, axis: int = 0) -> "WithClinical":
        return WithClinical(take_rows(self.imaging, rows), take_rows(self.clinical, rows))


class Combined(TwoStages):
    """The `clinical` model with one more predictor: the score of `scorer`, per training SD.

    The regression sees each subject's score from inner folds that left the subject out. A score
    on its own training subjects looks far too good, and would crowd out the clinical terms.
    """

    def __init__(self, scorer: Any, clinical: ClinicalModel) -> None:
        self.scorer = scorer
        self.clinical = clinical

    def stages(self) -> tuple["BothInputs", "Stacking"]:
        label_free, supervised = self.scorer.stages()
        return BothInputs(label_free, self.clinical.stages()[0]), Stacking(supervised)


class BothInputs(BaseEstimator):
    """The label-free stages of both models, side by side."""

    def __init__(self, imaging: Any, clinical: Any) -> None:
        self.imaging = imaging
        self.clinical = clinical

    def fit(self, X: WithClinical, y: ArrayLike | None = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: WithClinical, y: ArrayLike | None = None) -> WithClinical:
        self.imaging_ = None if self.imaging is None else clone(self.imaging)
        self.clinical_ = clone(self.clinical)
        imaging = X.imaging if self.imaging_ is None else self.imaging_.fit_transform(X.imaging)
        return WithClinical(imaging, self.clinical_.fit_transform(X.clinical))

    def transform(self, X: WithClinical) -> WithClinical:
        imaging = X.imaging if self.imaging_ is None else self.imaging_.transform(X.imaging)
        return WithClinical(imaging, self.clinical_.transform(X.clinical))


class Stacking(LogOddsClassifier):
    """The supervised stage of `Combined`."""

    def __init__(self, scorer: Any) -> None:
        self.scorer = scorer

    @property
    def permutation_limit(self) -> int:
        """Each permutation costs the scorer a fit for every inner fold."""
        slow = getattr(self.scorer, "permutation_limit", None)
        return PERMUTATIONS // INNER_FOLDS if slow else PERMUTATIONS

    def fit(self, X: WithClinical, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        labels, patients = np.asarray(y), group_codes(groups, len(X))
        self.classes_, truths = one_against_rest(labels)
        self.cutoffs_ = logit(truths.mean(axis=1))
        self.scorer_ = clone(self.scorer).fit(X.imaging, labels, groups=patients)
        self.centres_, self.spreads_ = _centre_and_spread(self._scores(X))
        (fits,) = self._regressions(X, labels[None], patients)
        self.regression_ = Regression(
            *map(np.array, zip(*(vars(f).values() for f in fits), strict=True))
        )
        return self

    def log_odds(self, X: WithClinical) -> Floats:
        scores = (self._scores(X) - self.centres_) / self.spreads_
        return _combine(X.clinical, scores, self.regression_.coefficients)

    def permuted_decisions(
        self, X: WithClinical, y: ArrayLike, X_test: WithClinical, groups: ArrayLike | None = None
    ) -> Floats:
        """For each row of `y`, scores that rank `X_test` as a fit to that row would."""
        labels, patients = np.asarray(y), group_codes(groups, len(X))
        scores = self._standard_scores(X.imaging, labels, X_test.imaging, patients)
        fits = self._regressions(X, labels, patients)
        coefficients = np.array([[fit.coefficients for fit in row] for row in fits])
        return as_decisions(_combine(X_test.clinical, scores, coefficients))

    def _scores(self, X: WithClinical) -> Floats:
        return self.scorer_.decision_function(X.imaging).reshape(len(X), -1).T

    def _regressions(
        self, X: WithClinical, labels: Any, patients: Indices
    ) -> list[list[Regression]]:
        """One for each row of `labels` and each score."""
        classes, truths = one_against_rest(labels)
        held_out = np.zeros(truths.shape)
        folds = deal(patients, INNER_FOLDS, 0)  # Blind to labels, so permutations can share them.
        for out in folds == np.unique(folds)[:, None]:
            # A fold that holds a whole class out keeps scores of zero, which say nothing.
            usable = (labels[:, ~out, None] == classes).any(axis=1).all(axis=1)
            if usable.any():
                held_out[np.ix_(usable, range(truths.shape[1]), out)] = self._standard_scores(
                    X.imaging[~out], labels[usable][:, ~out], X.imaging[out], patients[~out]
                )
        return [
            [regress(np.column_stack([X.clinical, s]), t) for s, t in zip(*row, strict=True)]
            for row in zip(held_out, truths, strict=True)
        ]

    def _standard_scores(self, taught: Floats, labels: Any, new: Floats, groups: Indices) -> Floats:
        """(permutations, scores, new rows), in SDs of each fit's scores on its own subjects."""
        rows = np.concatenate([taught, new])
        decisions = self.scorer.permuted_decisions(taught, labels, rows, groups=groups)
        scores = decisions.reshape(len(labels), len(rows), -1).swapaxes(1, 2)
        centre, spread = _centre_and_spread(scores[..., : len(taught)])
        return (scores[..., len(taught) :] - centre) / spread


def _centre_and_spread(scores: Floats) -> tuple[Floats, Floats]:
    varies = np.ptp(scores, axis=-1, keepdims=True) > 0
    spread = np.where(varies, scores.std(axis=-1, keepdims=True), np.inf)
    return scores.mean(axis=-1, keepdims=True), spread


def _combine(clinical: Floats, scores: Floats, coefficients: Floats) -> Floats:
    return linear_scores(clinical, coefficients[..., :-1]) + coefficients[..., -1:] * scores
