"""ICC, two-group tests, tables of counts and odds ratios, against R and scipy."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logit

from somlvq.stats import groups
from somlvq.stats.contingency import association, chi_square, fisher_p
from somlvq.stats.icc import icc, icc_with_interval
from somlvq.stats.odds import fit_firth, odds_ratio, regress, score_test_p


@pytest.fixture(scope="module")
def from_r(shared):
    return json.loads((shared / "reference/statistics/expected.json").read_bytes())


@pytest.fixture(scope="module")
def read(shared):
    return lambda name: pd.read_csv(shared / "reference/statistics" / name)


@pytest.mark.parametrize("model", [1, 2, 3])
@pytest.mark.parametrize("raters", ["1", "k"])
def test_icc_equals_psych(from_r, read, model, raters):
    for case in from_r["icc"]["cases"]:
        theirs = case[f"ICC({model},{raters})"]
        ours = icc_with_interval(read("icc.csv")[case["columns"]], model, average=raters == "k")
        expected = [theirs["icc"], *theirs["ci"], theirs["p"]]
        assert [ours.value, ours.low, ours.high, ours.p] == pytest.approx(expected, abs=1e-8)


def test_icc_of_many_features_is_that_of_each():
    ratings = np.random.default_rng(0).normal(size=(9, 2, 4))
    assert_allclose(icc(ratings), [icc(ratings[..., feature]) for feature in range(4)])


def test_two_group_tests_equal_r(from_r, read):
    table = read("groups.csv")
    y = table.pop("y").to_numpy(bool)
    ours = [*groups.mann_whitney(table, y), *groups.welch(table, y), groups.shapiro_p(table[y])]

    for name, found in zip(table, np.transpose(ours), strict=True):
        theirs = from_r["groups"]["columns"][name]
        rank, t = theirs["mann_whitney"], theirs["welch"]
        expected = rank["U"], rank["p_normal_corrected"], t["t"], t["p"], theirs["shapiro_p"]["y1"]
        assert_allclose(found, expected, atol=1e-8, rtol=0)
    assert_allclose(groups.spearman(table), from_r["groups"]["spearman"], atol=1e-8)


@given(st.integers(0, 10**6), st.integers(3, 80))
def test_ranks_and_normality_equal_scipy(seed, n):
    values = np.random.default_rng(seed).gamma(2, size=(n, 3))
    assert_allclose(groups.average_ranks(values.round()), stats.rankdata(values.round(), axis=0))
    assert_allclose(groups.shapiro_p(values), stats.shapiro(values, axis=0).pvalue, atol=1e-5)


def test_tests_of_counts_equal_r(from_r):
    for case in from_r["contingency"]:
        assert chi_square(case["table"]) == pytest.approx((case["chi_square"], case["p"]), abs=1e-8)
        assert fisher_p(case["table"]) == pytest.approx(case["p_fisher"], abs=1e-8)


def test_a_small_expected_count_calls_for_fishers_test():
    assert association([[26, 14], [14, 8]])[0] == "chi-square"
    assert association([[35, 14], [5, 8]])[0] == "Fisher"


def test_a_sampled_fisher_p_is_near_the_exact_one(monkeypatch):
    table = [[8, 3, 1], [2, 6, 4], [3, 3, 5]]
    exact = fisher_p(table)
    monkeypatch.setattr("somlvq.stats.contingency.MAX_CELLS_ENUMERATED", 0)
    assert fisher_p(table) == pytest.approx(exact, abs=0.005)


@pytest.mark.parametrize("case", ["plain", "complete", "quasi", "unseparated"])
def test_odds_ratios_equal_glm_and_brglm2(from_r, read, case):
    theirs = from_r["logistic"] if case == "plain" else from_r["firth"][case]
    table = read(theirs["input"])
    fit = (fit_firth if case == "unseparated" else regress)(table[theirs["terms"][1:]], table.y)
    ours = [odds_ratio(*term) for term in zip(fit.coefficients, fit.errors, strict=True)]

    assert fit.firth == (case != "plain")
    assert_allclose(fit.coefficients, theirs["coefficient"], atol=1e-7, rtol=0)
    assert_allclose(
        np.transpose([[each["odds_ratio"], *each["interval"], each["p"]] for each in ours]),
        [theirs[key] for key in ("odds_ratio", "odds_ratio_low", "odds_ratio_high", "p")],
        rtol=1e-6,
    )


def test_a_constant_or_repeated_column_changes_no_other_estimate():
    x, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2
    fit = regress(np.column_stack([x, np.ones(40), 2 * x[:, 0]]), y)

    assert_allclose(fit.coefficients, [*regress(x, y).coefficients, 0, 0])
    assert np.isinf(fit.errors[3:]).all()


def test_the_score_test_equals_statsmodels():
    import statsmodels.api as sm

    x, y = np.random.default_rng(1).normal(size=(50, 4)), np.arange(50) % 3 == 0
    fit = sm.GLM(y * 1, sm.add_constant(x[:, :2]), sm.families.Binomial()).fit()
    expected = [fit.score_test(exog_extra=x[:, [column]])[1] for column in (2, 3)]

    assert_allclose(score_test_p(x[:, 2:], y, x[:, :2], fit.params), np.ravel(expected), rtol=1e-6)
    assert score_test_p(y[:, None] * 1.0, y, x[:, :0], [logit(y.mean())]) < 1e-10
