"""Building one linear score from screened features, by each recipe."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_expit, logit

from somlvq.radiomics.linear import Floats, Indices, Truth, deal, weighted_sum
from somlvq.radiomics.recipes import RECIPES
from somlvq.radiomics.selection import (
    LassoFeatures,
    MrmrFeatures,
    NonRedundantFeatures,
    Selector,
    SignificantFeatures,
    StepwiseFeatures,
)
from somlvq.stats.lasso import Lasso, LassoPath, Validation, validate
from somlvq.stats.odds import Regression, regress
from somlvq.stats.roc import youden_cutoff

# The default recipe. In small cohorts a lambda tuned by inner folds is mostly noise, and often
# empties a score that would have ranked. So lambda is set by rule, and the inner folds decide only
# how far the probabilities may leave the base rate.
LAMBDA_SHARE = 0.25  # of the lambda at which the first feature enters
NOISE_ERRORS = 2.0  # at most this many standard errors of a useless feature's gradient
ENOUGH_FEATURES = 30
STEPS = 6
DEFAULT_TOLERANCE = 1e-6
MULTIPLIERS = np.geomspace(0.02, 2, 41)


@dataclass(frozen=True, eq=False)
class Signature:
    """A log odds that is linear in some columns, with the record of how they were chosen."""

    features: Indices
    coefficients: Floats
    intercept: float
    cutoff: float
    funnel: dict[str, Indices] = field(default_factory=dict)  # The columns left after each step.
    path: LassoPath | None = None
    validation: Validation | None = None
    chosen_lambda: float | None = None
    multiplier: float | None = None  # What the default recipe multiplied the LASSO's weights by.
    regression: Regression | None = None

    def __call__(self, values: Floats) -> Floats:
        return weighted_sum(values[:, self.features], self.coefficients) + self.intercept


def build_signature(
    recipe: str, values: Floats, truth: Truth, groups: Indices, seed: int | None
) -> Signature:
    """Select among the columns of `values` that are not all zero, and fit the score."""
    base_rate = float(logit(truth.mean()))
    columns = np.flatnonzero(values.any(axis=0))
    empty = Signature(columns[:0], np.zeros(0), base_rate, base_rate)
    if recipe == "default":
        return _default(values, columns, truth, groups, seed, empty) if columns.size else empty

    rows = _oversample(truth, seed) if RECIPES[recipe].oversample else np.arange(len(truth))
    funnel, signature = {}, empty
    for name, step in _steps(recipe, seed).items():
        offered = values[np.ix_(rows, columns)]
        if columns.size and isinstance(step, LassoFeatures):
            path, validation = step.trace(offered, truth[rows], groups[rows])
            signature = _on_path(empty, path, validation, validation.index(step.rule), columns)
            columns = signature.features
        elif columns.size:
            columns = columns[step.choose(offered, truth[rows], groups[rows])]
        funnel[name] = columns
    if columns.size and signature is empty:
        fit = regress(values[np.ix_(rows, columns)], truth[rows])
        # The intercept goes back from the oversampled share to the true one.
        intercept = fit.coefficients[0] + base_rate - logit(truth[rows].mean())
        signature = Signature(columns, fit.coefficients[1:], intercept, 0, regression=fit)
    cutoff = youden_cutoff(truth, signature(values)) if columns.size else signature.intercept
    return replace(signature, cutoff=cutoff, funnel=funnel)


def default_rankings(values: Floats, truths: Truth, new_values: Floats) -> Floats:
    """For each row of `truths`, the default score of `new_values`, up to scale and shift."""
    columns = np.flatnonzero(values.any(axis=0))
    lasso, new_values = Lasso(values[:, columns], DEFAULT_TOLERANCE), new_values[:, columns]
    lambdas = _default_lambdas(lasso, truths, np.arange(1, STEPS + 1))
    weights = lasso.last_coefficients(truths, lambdas, ENOUGH_FEATURES)
    return csr_array(weights) @ new_values.T


def _steps(recipe: str, seed: int | None) -> dict[str, Selector]:
    return {
        "kidney-grade": {
            "Mann-Whitney": SignificantFeatures("mann-whitney"),
            "Spearman": NonRedundantFeatures(0.9),
            "LASSO": LassoFeatures("min", folds=10, random_state=seed),
        },
        "urothelial-pdl1": {
            "univariate logistic": SignificantFeatures("logistic", adjust=False),
            "stepwise logistic": StepwiseFeatures(),
        },
        "testis-seminoma": {
            "t or Mann-Whitney": SignificantFeatures("auto"),
            "Spearman": NonRedundantFeatures(0.8),
            "mRMR": MrmrFeatures(10),
            "LASSO": LassoFeatures("1se", folds=5, random_state=seed),
        },
    }[recipe]


def _default(
    values: Floats,
    columns: Indices,
    truth: Truth,
    groups: Indices,
    seed: int | None,
    empty: Signature,
) -> Signature:
    lasso = Lasso(values[:, columns], DEFAULT_TOLERANCE)
    # The path runs on past the chosen lambda, so that its figure shows what lies beyond.
    lambdas = _default_lambdas(lasso, truth, np.arange(2 * STEPS))
    path = lasso.path(truth, lambdas, 2 * ENOUGH_FEATURES)
    is_enough = np.count_nonzero(path.coefficients, axis=1) >= ENOUGH_FEATURES
    index = int(min([STEPS, *np.flatnonzero(is_enough)]))
    folds = deal(groups, 5, seed, truth)
    held_out = lasso.held_out_scores(truth, path.lambdas, folds)
    signature = _on_path(empty, path, validate(truth, held_out, folds), index, columns)

    scored = ~np.isnan(held_out[index])
    trials = empty.intercept + MULTIPLIERS[:, None] * (held_out[index] - empty.intercept)
    likelihood = log_expit(np.where(truth, trials, -trials)[:, scored]).sum(axis=1)
    multiplier = float(MULTIPLIERS[likelihood.argmax()])
    return replace(
        signature,
        coefficients=multiplier * signature.coefficients,
        intercept=empty.intercept + multiplier * (signature.intercept - empty.intercept),
        multiplier=multiplier,
        funnel={"LASSO": signature.features},
    )


def _default_lambdas(lasso: Lasso, truth: Truth, steps: Indices) -> Floats:
    """Lambda falls geometrically from the largest, at step 0, to the rule's at `STEPS`."""
    largest = lasso.largest_lambda(truth)[..., None]
    noise = truth.std(axis=-1, keepdims=True) / np.sqrt(lasso.n)
    return largest * np.minimum(LAMBDA_SHARE, NOISE_ERRORS * noise / largest) ** (steps / STEPS)


def _on_path(
    empty: Signature, path: LassoPath, validation: Validation, index: int, columns: Indices
) -> Signature:
    path = replace(path, features=columns[path.features])
    used = path.coefficients[index] != 0
    return replace(
        empty,
        features=path.features[used],
        coefficients=path.coefficients[index, used],
        intercept=float(path.intercepts[index]),
        path=path,
        validation=validation,
        chosen_lambda=float(path.lambdas[index]),
    )


def _oversample(truth: Truth, seed: int | None) -> Indices:
    """Every row, then random copies from the rarer side until the two are equal."""
    rarer = np.flatnonzero(truth == (truth.mean() < 0.5))
    copies = np.random.default_rng(seed).choice(rarer, len(truth) - 2 * len(rarer))
    return np.concatenate([np.arange(len(truth)), copies])
