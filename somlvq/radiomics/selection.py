"""Feature selection steps that use the labels or the features' correlations.

Each is a scikit-learn transformer. With more than two classes, a step keeps what it would keep for
any one class against the rest.
"""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit
from scipy.stats import false_discovery_control
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from somlvq.radiomics.linear import Floats, Indices, Truth, deal, group_codes, one_against_rest
from somlvq.stats.groups import average_ranks, looks_normal, mann_whitney, unit_columns, welch
from somlvq.stats.lasso import Lasso, LassoPath, Rule, Validation, validate
from somlvq.stats.logistic import fit_logistic
from somlvq.stats.odds import regress, score_test_p, wald_p

BLOCK = 256


class Selector(SelectorMixin, BaseEstimator):
    """A selection step. `selected_` lists the kept columns, best first where the step ranks."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        matrix, labels = validate_data(self, X, y, dtype=np.float64)
        patients = group_codes(groups, len(labels))
        chosen = [self.choose(matrix, truth, patients) for truth in one_against_rest(labels)[1]]
        self.selected_ = np.array([*dict.fromkeys(np.concatenate(chosen))], dtype=np.intp)
        return self

    def choose(self, values: Floats, truth: Truth, groups: Indices) -> Indices:
        """The columns to keep for one two-class problem."""
        raise NotImplementedError

    def _get_support_mask(self) -> Truth:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class SignificantFeatures(Selector):
    """Keep features that differ between the classes.

    Parameters
    ----------
    test : "mann-whitney"; "auto", which takes Welch's t for a feature that passes Shapiro-Wilk in
        both classes; or "logistic", the score test of a univariate logistic regression.
    alpha : the p below which a feature is kept.
    adjust : whether p is adjusted by Benjamini and Hochberg's method.
    """

    def __init__(
        self,
        test: Literal["mann-whitney", "auto", "logistic"] = "mann-whitney",
        alpha: float = 0.05,
        adjust: bool = True,
    ) -> None:
        self.test = test
        self.alpha = alpha
        self.adjust = adjust

    def choose(self, values: Floats, truth: Truth, groups: Indices) -> Indices:
        if self.test not in ("mann-whitney", "auto", "logistic"):
            raise ValueError(f'test must be "mann-whitney", "auto" or "logistic": {self.test!r}.')
        if self.test == "logistic":
            p = score_test_p(values, truth, values[:, :0], [logit(truth.mean())])
        else:
            p = mann_whitney(values, truth)[1]
        if self.test == "auto" and (normal := looks_normal(values, truth)).any():
            p[normal] = welch(values[:, normal], truth)[1]
        order = p.argsort(kind="stable")
        return order[(false_discovery_control(p) if self.adjust else p)[order] < self.alpha]


class NonRedundantFeatures(Selector):
    """Of features whose |Spearman| reaches `threshold`, keep the one of least Mann-Whitney p.

    Features are visited from the least p up, and each is compared with those kept so far.
    """

    def __init__(self, threshold: float = 0.9) -> None:
        self.threshold = threshold

    def choose(self, values: Floats, truth: Truth, groups: Indices) -> Indices:
        order = mann_whitney(values, truth)[1].argsort(kind="stable")
        ranks = unit_columns(average_ranks(values)).T
        kept: list[int] = []
        for block in np.split(order, range(BLOCK, len(order), BLOCK)):  # Never p × p in memory.
            block = block[(np.abs(ranks[block] @ ranks[kept].T) < self.threshold).all(axis=1)]
            redundant = np.abs(ranks[block] @ ranks[block].T) >= self.threshold
            is_free = np.ones(len(block), dtype=bool)
            for position, column in enumerate(block):
                if is_free[position]:
                    kept.append(column)
                    is_free &= ~redundant[position]
        return np.array(kept, dtype=np.intp)


class MrmrFeatures(Selector):
    """Minimum redundancy, maximum relevance.

    Each next feature has the most mutual information with the label, less its mean with the
    features already chosen. Information is estimated from Pearson's r as -ln(1 - r²) / 2.
    """

    def __init__(self, n_features: int = 10) -> None:
        self.n_features = n_features

    def choose(self, values: Floats, truth: Truth, groups: Indices) -> Indices:
        units = unit_columns(values)

        def information(unit: Floats) -> Floats:
            return -np.log1p(-np.minimum((unit @ units) ** 2, 1 - 1e-12)) / 2

        relevance = information(unit_columns(truth[:, None])[:, 0])
        relevance[~units.any(axis=0)] = -np.inf
        redundancy, chosen = np.zeros_like(relevance), []
        for count in range(min(self.n_features, np.isfinite(relevance).sum())):
            chosen.append(np.argmax(relevance - redundancy / max(count, 1)))
            relevance[chosen[-1]] = -np.inf
            redundancy += information(units[:, chosen[-1]])
        return np.array(chosen, dtype=np.intp)


class StepwiseFeatures(Selector):
    """Multivariable logistic regression: forward by the score test, then backward by Wald's.

    The forward pass stops before a feature that would separate the classes, unless it is the first,
    and at `max_features`.
    """

    def __init__(self, alpha: float = 0.05, max_features: int = 20) -> None:
        self.alpha = alpha
        self.max_features = max_features

    def choose(self, values: Floats, truth: Truth, groups: Indices) -> Indices:
        chosen: list[int] = []
        coefficients = logit([truth.mean()])
        while len(chosen) < self.max_features:
            p = score_test_p(values, truth, values[:, chosen], coefficients)
            best = int(p.argmin())
            if p[best] >= self.alpha:
                break
            larger = fit_logistic(values[:, [*chosen, best]], truth)
            if not larger.converged:
                chosen = chosen or [best]
                break
            chosen, coefficients = [*chosen, best], larger.coefficients
        while len(chosen) > 1:
            fit = regress(values[:, chosen], truth)
            p = wald_p(fit.coefficients, fit.errors)[1:]
            if p.max() < self.alpha:
                break
            del chosen[p.argmax()]
        return np.array(chosen, dtype=np.intp)


class LassoFeatures(Selector):
    """Keep the features with non-zero coefficients in a cross-validated logistic LASSO.

    Parameters
    ----------
    rule : "min" takes the lambda of least held-out deviance, and "1se" the largest within one
        standard error of it.
    folds : their number. They are stratified, and never split a group.
    """

    def __init__(self, rule: Rule = "min", folds: int = 10, random_state: int | None = 0) -> None:
        self.rule = rule
        self.folds = folds
        self.random_state = random_state

    def choose(self, values: Floats, truth: Truth, groups: Indices) -> Indices:
        path, validation = self.trace(values, truth, groups)
        return path.features[path.coefficients[validation.index(self.rule)] != 0]

    def trace(self, values: Floats, truth: Truth, groups: Indices) -> tuple[LassoPath, Validation]:
        """The path over 100 lambdas, down to a hundredth of the largest, and its validation."""
        lasso, folds = Lasso(values), deal(groups, self.folds, self.random_state, truth)
        lambdas = lasso.lambdas(truth)
        held_out = lasso.held_out_scores(truth, lambdas, folds)
        return lasso.path(truth, lambdas), validate(truth, held_out, folds)
