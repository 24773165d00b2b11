"""The Rad-Score: a linear score on a few radiomic features, chosen by a named recipe."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_consistent_length

from somlvq.errors import listing
from somlvq.radiomics.linear import (
    Floats,
    LogOddsClassifier,
    TwoStages,
    as_decisions,
    group_codes,
    one_against_rest,
)
from somlvq.radiomics.recipes import recipe_named
from somlvq.radiomics.screening import LARGEST, FeatureScreen
from somlvq.radiomics.signature import build_signature, default_rankings

PAPER_PERMUTATIONS = 99


class RadScore(TwoStages):
    """Cleaning, scaling, selection, fitting and cut-off, all learned from the rows given to `fit`.

    `X` is a (subjects, features) matrix or data frame, or an array (subjects, contours, features)
    whose first contour is the subject's own and whose others, NaN where absent, feed the ICC step.
    Missing and infinite values take the training median. With more than two classes there is a
    score for each class against the rest. If no feature survives, the model predicts the base rate.

    Parameters
    ----------
    recipe : "default", "kidney-grade", "urothelial-pdl1" or "testis-seminoma"
    feature_names : one for each column; by default a data frame's own, or x0, x1 and so on
    contours : names of the other contours, for the report
    channel : use only the features named `<channel>_<feature>`
    random_state : seeds the inner folds and the oversampling

    Attributes
    ----------
    selected_features_ : the names of the features in use; empty if none survived
    """

    def __init__(
        self,
        recipe: str = "default",
        feature_names: Sequence[str] | None = None,
        contours: Sequence[str] = (),
        channel: str | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.recipe = recipe
        self.feature_names = feature_names
        self.contours = contours
        self.channel = channel
        self.random_state = random_state

    def stages(self) -> tuple[FeatureScreen, "Signatures"]:
        return (
            FeatureScreen(recipe_named(self.recipe).least_icc, self.feature_names, self.channel),
            Signatures(self.recipe, self.feature_names, self.random_state),
        )

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        super().fit(X, y, groups)
        screen = self.label_free_
        self.n_features_in_ = screen.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(screen, "feature_names_in_"):
            self.feature_names_in_ = screen.feature_names_in_
        self.selected_features_ = [screen.names_[column] for column in self.supervised_.selected_]
        return self

    def formula(self, label: Any = None) -> str:
        """The log odds of `label` (by default the last class), in the features' own units."""
        index, sign = self.score_of(self.classes_[-1] if label is None else label)
        screen, signature = self.label_free_, self.supervised_.signatures_[index]
        columns, weights = signature.features, sign * signature.coefficients
        slopes = weights / screen.scales_[columns]
        # Many digits, as a feature that barely varies has a slope that the intercept cancels.
        lines = [f"Rad-Score = {sign * signature.intercept - slopes @ screen.means_[columns]:.10g}"]
        for term in np.argsort(-np.abs(weights), kind="stable"):
            mark, name = "-" if slopes[term] < 0 else "+", screen.names_[columns[term]]
            lines.append(f"  {mark} {abs(slopes[term]):.10g} × {name}")
        return "\n".join(lines)

    def remarks(self, features: ArrayLike) -> list[str]:
        """What the fitted model puts in place of one subject's missing features."""
        screen, used = self.label_free_, self.supervised_.selected_
        gaps = used[~(np.abs(np.atleast_2d(features)[0, used]) < LARGEST)]
        names = listing(screen.names_[column] for column in gaps)
        return [f"The Rad-Score takes the training median for {names}."] if names else []

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


class Signatures(LogOddsClassifier):
    """The supervised stage of `RadScore`, on the output of `FeatureScreen`."""

    def __init__(
        self,
        recipe: str = "default",
        feature_names: Sequence[str] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.recipe = recipe
        self.feature_names = feature_names
        self.random_state = random_state

    @property
    def permutation_limit(self) -> int | None:
        """The papers' recipes are refitted one permutation at a time, so they get fewer."""
        return None if self.recipe == "default" else PAPER_PERMUTATIONS

    def fit(self, X: Floats, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        check_consistent_length(X, y, groups)
        self.classes_, truths = one_against_rest(y)
        patients = group_codes(groups, len(X))
        self.signatures_ = [
            build_signature(self.recipe, X, truth, patients, self.random_state) for truth in truths
        ]
        self.selected_ = np.unique(np.concatenate([each.features for each in self.signatures_]))
        if self.feature_names is not None:
            self.selected_features_ = [self.feature_names[column] for column in self.selected_]
        # With no feature at all, a cut-off at even odds calls the commonest class.
        self.cutoffs_ = np.array([each.cutoff for each in self.signatures_])
        self.cutoffs_ *= bool(self.selected_.size)
        return self

    def log_odds(self, X: Floats) -> Floats:
        return np.array([signature(X) for signature in self.signatures_])

    def permuted_decisions(
        self, X: Floats, y: Any, X_test: Floats, groups: ArrayLike | None = None
    ) -> Floats:
        """For each row of `y`, scores that rank `X_test` as a fit to that row would."""
        if self.recipe != "default":
            model = clone(self).set_params(feature_names=None)
            return np.array([model.fit(X, row, groups).decision_function(X_test) for row in y])
        truths = one_against_rest(y)[1]
        rankings = default_rankings(X, truths.reshape(-1, len(X)), X_test)
        return as_decisions(rankings.reshape(*truths.shape[:2], -1))
