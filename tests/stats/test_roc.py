import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score, roc_curve

from somlvq.stats.fold_auc import mean_auc
from somlvq.stats.roc import auc, delong, paired_delong, roc_points, youden_cutoff

seeds = st.integers(0, 10**6)


def tied_sample(seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation([True] * rng.integers(2, 12) + [False] * rng.integers(2, 12))
    return truth, np.round(rng.normal(truth * rng.normal()) * 2) / 2


def one_fold(truth, scores, patients=None):
    rows = np.arange(len(truth))
    columns = np.column_stack([-scores, scores])
    return mean_auc(truth * 1, rows if patients is None else patients, [(rows, columns)])


def test_areas_intervals_cutoffs_and_paired_tests_equal_proc(shared):
    folder = shared / "reference/statistics"
    expected = json.loads((folder / "expected.json").read_bytes())["roc"]
    table = np.genfromtxt(folder / "roc.csv", delimiter=",", names=True)
    for name, case in expected["scores"].items():
        ours = delong(table["y"], table[name])
        assert [ours["auc"], ours["variance"], *ours["interval"]] == pytest.approx(
            [case["auc"], case["delong_variance"], *case["delong_ci"]], abs=1e-8
        )
        if name != "reversed":
            cutoff = youden_cutoff(table["y"], table[name])
            assert [cutoff] == pytest.approx(case["youden"]["threshold"])
    for case in expected["paired_delong"]:
        ours = paired_delong(table["y"], table[case["a"]], table[case["b"]])
        assert [ours["z"], ours["p"], *ours["interval"]] == pytest.approx(
            [case["z"], case["p"], *case["difference_ci"]], abs=1e-8
        )


def test_the_middle_of_equal_cutoffs_is_taken_and_direction_is_never_flipped():
    assert youden_cutoff([0, 0, 1, 0, 1, 0, 1, 1], range(1, 9)) == 4.5
    assert auc([1, 1, 0, 0], [1, 2, 3, 4]) == 0
    assert youden_cutoff([1, 1, 0, 0], [1, 2, 3, 4]) == 2.5


@given(seeds)
def test_area_and_curve_equal_scikit_learn(seed):
    truth, scores = tied_sample(seed)
    expected = roc_auc_score(truth, scores)
    assert_allclose(auc(truth, [scores, -scores]), [expected, 1 - expected], atol=1e-12)
    curve = roc_curve(truth, scores, drop_intermediate=False)[:2]
    assert_allclose(list(roc_points(truth, scores).values()), curve)


@given(seeds)
def test_variance_equals_the_table_of_pairs(seed):
    truth, scores = tied_sample(seed)
    wins = np.heaviside(scores[truth, None] - scores[~truth], 0.5)
    expected = sum(means.var(ddof=1) / len(means) for means in (wins.mean(0), wins.mean(1)))
    assert delong(truth, scores)["variance"] == pytest.approx(expected)
    assert (one_fold(truth, scores).influence ** 2).sum() == pytest.approx(expected)


@given(seeds)
def test_copies_of_a_patients_tumour_narrow_nothing(seed):
    truth, scores = tied_sample(seed)
    copied = one_fold(np.tile(truth, 3), np.tile(scores, 3), np.tile(np.arange(len(truth)), 3))
    assert copied.interval() == pytest.approx(one_fold(truth, scores).interval())


@given(seeds)
def test_repeats_narrow_nothing(seed):
    truth, scores = tied_sample(seed)
    rows = np.arange(len(truth))
    repeated = mean_auc(truth * 1, rows, [(rows, np.column_stack([-scores, scores]))] * 7)
    low, high = repeated.interval()
    assert 0 <= low <= repeated.value <= high <= 1
    assert [low, high] == pytest.approx(one_fold(truth, scores).interval())


@pytest.mark.parametrize("direction", [1, -1])
def test_a_perfect_ranking_of_ten_is_not_certain(direction):
    truth = np.arange(10) >= 5
    low, high = one_fold(truth, direction * np.arange(10.0)).interval()
    assert 0.3 < high - low < 0.4
    assert (high == 1) if direction == 1 else (low == 0)


def test_two_perfect_rankings_of_twenty_may_still_differ():
    perfect = one_fold(np.arange(20) >= 10, np.arange(20.0))
    assert perfect.minus(perfect)["interval"][1] > 0.1


def test_a_large_cohort_gets_delongs_intervals():
    rng = np.random.default_rng(0)
    truth = np.arange(3000) % 3 == 0
    first, second = rng.normal(truth), rng.normal(truth / 2)
    ours = one_fold(truth, first)
    assert ours.interval() == pytest.approx(delong(truth, first)["interval"], abs=2e-3)
    assert ours.minus(one_fold(truth, second))["interval"] == pytest.approx(
        paired_delong(truth, first, second)["interval"], abs=1e-4
    )


def test_by_size_a_site_of_two_cannot_lift_the_mean():
    codes, rows = np.arange(42) % 2, np.arange(42)
    scores = np.eye(2)[codes] * (rows >= 40)[:, None]  # Only the last two are told apart.
    folds = [(part, scores[part]) for part in (rows[:40], rows[40:])]
    assert mean_auc(codes, rows, folds).value == pytest.approx(0.75)
    expected = np.average([0.5, 1], weights=[20 * 20 / 41, 1 / 3])
    assert mean_auc(codes, rows, folds, by_size=True).value == pytest.approx(expected)


def test_several_classes_average_each_against_the_rest():
    rng = np.random.default_rng(0)
    codes, scores, rows = np.arange(40) % 3, rng.dirichlet(np.ones(3), 40), np.arange(40)
    halves = rows[:17], rows[17:]
    expected = np.mean([roc_auc_score(codes[h], scores[h], multi_class="ovr") for h in halves])
    assert mean_auc(codes, rows, [(h, scores[h]) for h in halves]).value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("truth", "scores", "message"),
    [([1, 1], [0, 1], "both"), ([0, 1], [0, np.nan], "NaN"), ([0, 1], [0], "one score")],
)
def test_unusable_scores_are_refused(truth, scores, message):
    with pytest.raises(ValueError, match=message):
        delong(truth, scores)
