import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from somlvq.radiomics import selection
from somlvq.radiomics.linear import deal
from somlvq.radiomics.screening import FeatureScreen, ReproducibleFeatures
from somlvq.radiomics.selection import (
    LassoFeatures,
    MrmrFeatures,
    NonRedundantFeatures,
    SignificantFeatures,
    StepwiseFeatures,
)
from somlvq.stats.odds import regress, wald_p

STEPS = [
    SignificantFeatures(),
    NonRedundantFeatures(),
    MrmrFeatures(),
    StepwiseFeatures(),
    LassoFeatures(folds=3),
    ReproducibleFeatures(),
    FeatureScreen(),
]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    x = rng.normal(size=(60, 20)).repeat(3, axis=1) + 0.4 * rng.normal(size=(60, 60))
    x[:, :15] += 1.1 * y[:, None]
    x[:, ::4] = np.exp(x[:, ::4])
    return x, y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("step", STEPS, ids=lambda step: type(step).__name__)
def test_each_step_is_a_scikit_learn_transformer(step):
    results = check_estimator(step, on_fail=None)
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []


def test_benjamini_hochberg_equals_r(shared):
    expected = json.loads((shared / "reference/statistics/expected.json").read_bytes())
    case = expected["benjamini_hochberg"]
    assert_allclose(selection.false_discovery_control(case["p"]), case["adjusted"], atol=1e-12)


@pytest.mark.parametrize("test", ["mann-whitney", "auto"])
def test_significant_features_are_those_of_a_loop_over_scipy(table, test):
    x, y = table
    p = []
    for a, b in zip(x[y == 1].T, x[y == 0].T, strict=True):
        normal = test == "auto" and min(stats.shapiro(a).pvalue, stats.shapiro(b).pvalue) > 0.05
        p.append(
            (stats.ttest_ind(a, b, equal_var=False) if normal else stats.mannwhitneyu(a, b))[1]
        )
    expected = stats.false_discovery_control(p) < 0.05

    assert 0 < expected.sum() < 60
    assert_array_equal(SignificantFeatures(test).fit(x, y).get_support(), expected)


def test_of_correlated_features_the_one_of_least_p_stays(table, monkeypatch):
    x, y = table
    monkeypatch.setattr(selection, "BLOCK", 7)
    rho, kept = np.abs(stats.spearmanr(x).statistic), []
    for column in stats.mannwhitneyu(x[y == 1], x[y == 0]).pvalue.argsort(kind="stable"):
        if all(rho[column, other] < 0.8 for other in kept):
            kept.append(column)

    assert len(kept) < 40
    assert NonRedundantFeatures(0.8).fit(x, y).selected_.tolist() == kept


def test_mrmr_ranks_as_its_definition_does(table):
    x, y = table

    def information(a, b):
        return -np.log(1 - np.corrcoef(a, b)[0, 1] ** 2) / 2

    def gain(column):
        overlaps = [information(x[:, column], x[:, other]) for other in chosen]
        return information(x[:, column], y) - np.mean(overlaps or 0)

    chosen = []
    for _ in range(5):
        chosen.append(max(set(range(60)) - set(chosen), key=gain))

    assert MrmrFeatures(5).fit(x, y).selected_.tolist() == chosen


def test_stepwise_leaves_only_significant_terms(table):
    x, y = table
    chosen = StepwiseFeatures().fit(x, y).selected_
    fit = regress(x[:, chosen], y)

    assert len(chosen) > 1 and chosen[0] < 15
    assert (wald_p(fit.coefficients, fit.errors)[1:] < 0.05).all()


def test_steps_chain_and_one_standard_error_keeps_fewer(table):
    def kept(rule):
        steps = make_pipeline(NonRedundantFeatures(), LassoFeatures(rule))
        return steps.fit_transform(*table).shape[1]

    assert 0 < kept("1se") < kept("min")


def test_a_feature_must_agree_both_within_and_between_readers():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 1, 4)) + 0.05 * rng.normal(size=(30, 4, 4))
    x[:, 1, 1] = rng.normal(size=30)
    x[:, 2, 2] += 3  # A steady offset is disagreement too.
    x[20:, 2] = np.nan
    x[4:, 3], x[:4, 3] = np.nan, 9  # Too few to judge by.
    step = ReproducibleFeatures().fit(x)

    assert step.repeats_ == [30, 20, 4]
    assert_array_equal(step.transform(x), x[:, 0, [0, 3]])


def test_the_screen_states_what_it_does_with_each_bad_column():
    good = np.array([1.0, 2, 4, 8, 16, 32])
    gappy, sparse = [np.inf, 5, 3, np.nan, 1, 9], [1, 2, *[np.nan] * 4]
    x = np.column_stack([good, np.full(6, 0.1), good, gappy, sparse, np.full(6, np.nan)])
    screen = FeatureScreen().fit(x)

    assert {why: found.tolist() for why, found in screen.dropped_.items() if found.size} == {
        "mostly missing": [4, 5],
        "constant": [1],
        "duplicate": [2],
    }
    assert (screen.medians_[3], screen.imputed_[3]) == (4, 2)
    assert_allclose(screen.transform(x)[:, 3], stats.zscore([4, 5, 3, 4, 1, 9]))
    assert not screen.transform(x)[:, [1, 2, 4, 5]].any()


def test_inner_folds_keep_patients_whole_and_share_out_the_cases():
    patients = np.arange(40) // 2
    folds = deal(patients, 5, 0, patients < 5)

    assert_array_equal(folds[::2], folds[1::2])
    assert sorted(folds[:10:2]) == [0, 1, 2, 3, 4]
