import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from somlvq.stats.diagnostic import diagnostic_measures
from somlvq.stats.proportions import (
    clopper_pearson,
    expected_interval,
    mcnemar,
    proportion,
    subjects_needed,
)

counts = st.integers(0, 60)


@pytest.fixture
def from_r(shared):
    return json.loads((shared / "reference/statistics/expected.json").read_bytes())


def test_intervals_and_mcnemar_equal_r(from_r):
    for case in from_r["clopper_pearson"]:
        assert clopper_pearson(case["k"], case["n"]) == pytest.approx(case["ci95"], abs=1e-8)
        assert clopper_pearson(case["k"], case["n"], 0.9) == pytest.approx(case["ci90"], abs=1e-8)
    for case in from_r["mcnemar_exact"]:
        assert mcnemar(case["b"], case["c"]) == pytest.approx(case["p"], abs=1e-8)


def test_diagnostic_measures_equal_epir(from_r):
    for case in from_r["diagnostic"]["cases"]:
        measures = diagnostic_measures(case["tp"], case["fn"], case["fp"], case["tn"])
        for name, ours in measures.items():
            expected = [case[name]["value"], *case[name]["ci"]]
            assert [ours["value"], *ours["interval"]] == pytest.approx(expected, abs=1e-8)


def test_every_published_proportion_is_reproduced(shared):
    with (shared / "reference/published/proportions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 87
    for row in rows:
        record = proportion(float(row["k"]), float(row["n"]))
        columns = ("recomputed", "recomputed_low", "recomputed_high")
        expected = [float(row[column]) / float(row["scale"]) for column in columns]
        assert [record["value"], *record["interval"]] == pytest.approx(expected, abs=1e-8)


def test_the_published_likelihood_ratios_are_reproduced():
    measures = diagnostic_measures(47, 3, 3, 47)
    assert round(measures["lr_positive"]["value"], 2) == 15.67
    assert round(measures["lr_negative"]["value"], 2) == 0.06


@given(counts, counts.filter(bool))
def test_interval_and_mcnemar_equal_scipy(right, wrong):
    exact = binomtest(right, right + wrong)
    assert clopper_pearson(right, right + wrong) == pytest.approx(exact.proportion_ci(), abs=1e-8)
    assert mcnemar(right, wrong) == pytest.approx(exact.pvalue)


@given(*[st.integers(0, 3)] * 4)
def test_empty_cells_give_json_with_no_invented_figure(tp, fn, fp, tn):
    measures = diagnostic_measures(tp, fn, fp, tn)
    json.dumps(measures, allow_nan=False)
    assert (measures["ppv"]["value"] is None) == (tp + fp == 0)
    assert (measures["odds_ratio"]["interval"] is None) == (0 in (tp, fn, fp, tn))


def test_two_tumours_a_patient_give_the_interval_of_the_patients():
    assert proportion(14, 20, design_effect=2)["interval"] == proportion(7, 10)["interval"]


@given(st.floats(0.05, 0.6), st.floats(0.5, 0.95))
def test_subjects_needed_is_the_first_size_that_suffices(width, accuracy):
    n = subjects_needed(width, accuracy)
    (low, high), (lower, higher) = (expected_interval(size, accuracy) for size in (n, n - 1))
    assert high - low <= width < higher - lower


def test_a_count_above_its_total_is_refused():
    with pytest.raises(ValueError, match="got 11"):
        clopper_pearson(11, 10)
