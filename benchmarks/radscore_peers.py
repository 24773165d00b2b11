"""The Rad-Score recipes as one would write them with scipy and scikit-learn."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy import stats
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

L1 = {"penalty": "l1", "solver": "liblinear", "random_state": 0}


def nested_l1(scoring: str) -> Any:
    """L1 logistic regression, with C chosen from scikit-learn's default grid by five folds."""
    return make_pipeline(StandardScaler(), LogisticRegressionCV(cv=5, scoring=scoring, **L1))


class Peer:
    """Scales, lets `build` choose columns and fit a model, and scores by that."""

    def __init__(self, build: Any) -> None:
        self.build = build

    def fit(self, x: Any, y: Any) -> Self:
        self.scaler = StandardScaler().fit(x)
        self.columns, self.model = self.build(self.scaler.transform(x), y)
        return self

    def decision_function(self, x: Any) -> Any:
        if not len(self.columns):
            return np.zeros(len(x))
        return self.model.decision_function(self.scaler.transform(x)[:, self.columns])


def lasso(x: Any, y: Any, folds: int, shares: Any, rule: str = "min") -> Any:
    """Cross-validate along `shares` of the largest lambda, then fit at the chosen one."""
    if not x.size:
        return None
    cs = 1 / (np.abs((y - y.mean()) @ x).max() * shares)
    search = LogisticRegressionCV(Cs=cs, cv=folds, scoring="neg_log_loss", refit=False, **L1)
    loss = -search.fit(x, y).scores_[1]
    best = loss.mean(axis=0).argmin()
    bound = loss.mean(axis=0)[best] + (rule == "1se") * stats.sem(loss[:, best])
    return LogisticRegression(C=cs[np.argmax(loss.mean(axis=0) <= bound)], **L1).fit(x, y)


def significant(p: Any) -> Any:
    order = p.argsort()
    return order[stats.false_discovery_control(p)[order] < 0.05]


def non_redundant(x: Any, columns: Any, threshold: float) -> Any:
    if len(columns) < 3:
        return columns
    rho, kept = np.abs(stats.spearmanr(x[:, columns]).statistic), []
    for place in range(len(columns)):
        if (rho[place, kept] < threshold).all():
            kept.append(place)
    return columns[kept]


def default(x: Any, y: Any) -> Any:
    return np.arange(x.shape[1]), lasso(x, y, 5, 0.25 ** (np.arange(12) / 6))


def kidney_grade(x: Any, y: Any) -> Any:
    columns = non_redundant(x, significant(stats.mannwhitneyu(x[y == 1], x[y == 0]).pvalue), 0.9)
    return columns, lasso(x[:, columns], y, 10, np.geomspace(1, 0.01, 100))


def testis_seminoma(x: Any, y: Any) -> Any:
    a, b = x[y == 1], x[y == 0]
    normal = np.minimum(stats.shapiro(a, axis=0).pvalue, stats.shapiro(b, axis=0).pvalue) > 0.05
    tests = stats.ttest_ind(a, b, equal_var=False).pvalue, stats.mannwhitneyu(a, b).pvalue
    columns = non_redundant(x, significant(np.where(normal, *tests)), 0.8)
    if not len(columns):
        return columns, None
    r = np.corrcoef(np.column_stack([x[:, columns], y]).T)
    information, chosen = -np.log1p(-np.minimum(r**2, 1 - 1e-12)) / 2, []
    while len(chosen) < min(10, len(columns)):
        gain = information[-1, :-1] - information[chosen, :-1].sum(axis=0) / max(len(chosen), 1)
        gain[chosen] = -np.inf
        chosen.append(gain.argmax())
    return columns[chosen], lasso(x[:, columns[chosen]], y, 5, np.geomspace(1, 0.01, 100), "1se")


def univariate_p(x: Any, y: Any) -> Any:
    """The likelihood-ratio test of a logistic regression on each feature."""
    fits = ((LogisticRegression(C=1e12, solver="liblinear").fit(f, y), f) for f in x.T[:, :, None])
    gains = [np.log(2 * fit.predict_proba(f)[np.arange(len(y)), y]).sum() for fit, f in fits]
    return stats.chi2.sf(2 * np.array(gains), 1)  # The classes are even, so the null gives 1/2.


def univariate_score_p(x: Any, y: Any) -> Any:
    return stats.chi2.sf(len(y) * stats.pearsonr(x, y[:, None], axis=0).statistic ** 2, 1)


def urothelial_pdl1(x: Any, y: Any, univariate: Any = univariate_p) -> Any:
    """Forward steps take score tests in closed form, as ours do."""
    rarer = np.flatnonzero(y == (y.mean() < 0.5))
    rows = np.r_[: len(y), np.random.default_rng(0).choice(rarer, len(y) - 2 * len(rarer))]
    x, y = x[rows], y[rows]
    offered, chosen = np.flatnonzero(univariate(x, y) < 0.05), []

    def fit() -> tuple[Any, Any, Any, Any]:
        design = np.column_stack([np.ones(len(y)), x[:, chosen]])
        model = LogisticRegression(C=1e12, solver="newton-cholesky", fit_intercept=False)
        chance = model.fit(design, y).predict_proba(design)[:, 1]
        weighted = design.T * (chance * (1 - chance))
        return model.coef_[0], chance, weighted, np.linalg.pinv(weighted @ design)

    while len(chosen) < 20:
        _, chance, weighted, covariance = fit()
        if chosen[1:] and np.abs(y - chance).max() < 0.01:  # Separated.
            chosen.pop()
            break
        rest = np.setdiff1d(offered, chosen)
        cross = weighted @ x[:, rest]
        variance = weighted[0] @ x[:, rest] ** 2 - (cross * (covariance @ cross)).sum(axis=0)
        p = stats.chi2.sf(((y - chance) @ x[:, rest]) ** 2 / variance, 1)
        if not p.size or p.min() >= 0.05:
            break
        chosen.append(rest[p.argmin()])
    while len(chosen) > 1:
        weights, _, _, covariance = fit()
        p = stats.chi2.sf(weights**2 / covariance.diagonal(), 1)[1:]
        if p.max() < 0.05:
            break
        del chosen[p.argmax()]
    return chosen, LogisticRegression(C=1e12).fit(x[:, chosen], y) if chosen else None


PEERS = (
    ("default", default),
    ("kidney-grade", kidney_grade),
    ("testis-seminoma", testis_seminoma),
    ("urothelial-pdl1", urothelial_pdl1),
    ("urothelial-pdl1", partial(urothelial_pdl1, univariate=univariate_score_p)),
)
