import json

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from somlvq.evaluate.baselines import LogisticBaseline
from somlvq.parallel import Workers
from tests.evaluate.cohorts import make_truth, run, tables


class Selective(LogisticBaseline):
    """A slow model that names the features it keeps."""

    permutation_limit = 19
    selected_features_ = ("always",)


def test_figures_equal_the_obvious_loop_over_the_reported_folds():
    truth = make_truth("aab" * 11)
    inputs = tables(truth, strength=1)
    results = run(truth, inputs)
    deals = np.transpose([results["evaluation"]["subject_folds"][each] for each in truth.subjects])
    for name, table in inputs.items():
        areas, right, codes, scores = [], 0, [], []
        for test in (folds == fold for folds in deals for fold in range(5)):
            model = LogisticBaseline().fit(table[~test], truth.codes[~test])
            codes.append(truth.codes[test])
            scores.append(model.decision_function(table[test]))
            areas.append(roc_auc_score(codes[-1], scores[-1]))
            right += (model.predict(table[test]) == truth.codes[test]).sum()
        record = results["cross_validation"][name]
        assert record["auc"] == pytest.approx(np.mean(areas))
        assert record["accuracy"] == pytest.approx(right / deals.size)
        curve = record["roc"]
        area = np.trapezoid(curve["sensitivity"], curve["false_positive_rate"])
        pooled = roc_auc_score(np.concatenate(codes), np.concatenate(scores))
        assert area == pytest.approx(pooled, abs=0.003)


def test_the_curve_of_tiny_folds_claims_no_sensitivity_at_perfect_specificity():
    truth = make_truth("a" * 5 + "b" * 30)
    table = truth.codes + np.random.default_rng(0).normal(0, 0.1, 35)
    table[0] = 1.5  # One negative outscores every positive, in one fold of five.
    record = run(truth, {"m": table[:, None]})["cross_validation"]["m"]
    assert record["auc"] == pytest.approx(0.8)
    assert record["roc"]["sensitivity"][1] < 0.1


def test_each_of_three_classes_has_its_own_auc_and_interval():
    truth = make_truth("aabc" * 15)
    table = np.random.default_rng(0).normal(4.0 * (truth.codes[:, None] == 2))
    record = run(truth, {"m": table})["cross_validation"]["m"]
    areas = {label: each["auc"] for label, each in record["by_class"].items()}
    assert record["auc"] == pytest.approx(np.mean([*areas.values()]))
    assert record["by_class"]["c"]["auc_interval"][0] > 0.75 > areas["b"]


def test_a_subject_called_both_ways_gets_the_call_of_its_mean_score():
    truth = make_truth("ab" * 20)
    subjects = run(truth, tables(truth, seed=1))["evaluation"]["subjects"]
    torn = [each["volume"] for each in subjects.values() if each["volume"]["correct"] == 0.5]
    assert {each["prediction"] for each in torn} == {"a", "b"}
    assert all((each["score"] > 0) == (each["prediction"] == "b") for each in torn)


def test_signal_beats_chance_and_noise_does_not():
    truth = make_truth("ab" * 20)
    results = run(truth, tables(truth), permutations=99)
    signal, noise = results["cross_validation"].values()
    assert signal["permutation_p"] == 1 / 100
    assert noise["permutation_p"] > 0.05
    assert results["evaluation"]["comparisons"]["volume"]["auc"]["interval"][0] > 0
    sizes = [point["tumours"] for point in results["evaluation"]["learning_curve"]]
    assert sizes == [8, 16, 24, 32]


@pytest.mark.parametrize("copies", [1, 4])
def test_p_is_uniform_without_signal_even_if_a_patients_tumours_are_copies(copies):
    truth = make_truth("aab" * 6 * copies, [*range(18)] * copies)
    records = []
    for seed in range(40):
        table = np.tile(np.random.default_rng(seed).normal(size=(18, 3)), (copies, 1))
        results = run(truth, {"m": table}, seed=seed, repeats=1, folds=3, permutations=19)
        records.append(results["cross_validation"]["m"])
    ps = np.array([record["permutation_p"] for record in records])
    assert 0.4 < ps.mean() < 0.7
    assert (ps <= 0.1).mean() <= 0.2
    assert np.mean([record["auc"] for record in records]) == pytest.approx(0.5, abs=0.07)


def test_a_model_that_ranks_nothing_has_p_of_one():
    record = run(make_truth("aab" * 8), {"m": np.ones((24, 2))})["cross_validation"]["m"]
    assert (record["auc"], record["permutation_p"]) == (pytest.approx(0.5), 1)


def test_neither_row_order_nor_workers_nor_other_models_change_a_figure():
    truth = make_truth("aabc" * 7, [row * 2 // 3 for row in range(28)], "XY" * 14)
    inputs, rows = tables(truth), np.random.default_rng(0).permutation(28)
    expected = run(truth, inputs)
    shuffled = {name: table[rows] for name, table in inputs.items()}
    assert run(truth.take(rows), shuffled, workers=Workers(2)) == expected
    alone = run(truth, {"volume": inputs["volume"]})
    assert alone["cross_validation"]["volume"] == expected["cross_validation"]["volume"]


def test_a_dask_cluster_gives_the_same_figures():
    distributed = pytest.importorskip("distributed")
    truth = make_truth("aab" * 6, sites="XY" * 9)
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, processes=False, **options) as cluster:
        workers = Workers(scheduler=cluster.scheduler_address)
        assert run(truth, tables(truth), workers=workers) == run(truth, tables(truth))


@pytest.mark.parametrize(
    ("labels", "folds"),
    [("a" * 12 + "bbb", 3), ("aabb", 2), ("ab" * 8 + "cc", 5), ("ab" * 8 + "c", 5)],
)
def test_small_and_rare_classes_are_kept(labels, folds):
    truth = make_truth(labels)
    results = run(truth, tables(truth))
    json.dumps(results, allow_nan=False)
    record = results["cross_validation"]["somlvq"]
    assert results["evaluation"]["folds"] == folds
    assert np.sum(record["confusion"]) == len(labels)
    for label, each in record["by_class"].items():
        assert (each["auc"] is None) == (labels.count(label) == 1)


def test_a_class_of_one_patient_says_why_it_is_skipped():
    truth = make_truth("aaaabb", [0, 1, 2, 3, 4, 4])
    results = run(truth, tables(truth))
    assert results["cross_validation"] == {}
    assert "two patients" in results["evaluation"]["skipped"]


def test_a_slow_model_reports_its_fewer_shuffles_and_its_features():
    truth = make_truth("ab" * 10)
    record = run(truth, tables(truth), clone(Selective()))["cross_validation"]["somlvq"]
    assert (record["permutations"], record["permutation_p"]) == (19, 1 / 20)
    assert record["chosen_features"] == {"always": 10}


def test_a_model_that_only_knows_the_site_is_found_out():
    sites = "X" * 40 + "Y" * 40
    truth = make_truth("a" * 34 + "b" * 40 + "a" * 6, sites=sites)
    scanner = np.random.default_rng(0).normal(6 * (np.array(list(sites)) == "Y"))[:, None]
    fooled, sound = (run(truth, {"m": table}) for table in (scanner, tables(truth)["somlvq"]))
    assert fooled["cross_validation"]["m"]["permutation_p"] < 0.05
    fooled, sound = fooled["evaluation"]["sites"], sound["evaluation"]["sites"]
    assert fooled["site_alone"]["permutation_p"] < 0.05
    assert fooled["within_sites_p"] > 0.05 > sound["within_sites_p"]
    assert fooled["leave_one_site_out"]["m"]["auc"] < 0.7 < sound["leave_one_site_out"]["m"]["auc"]


def test_sites_of_one_class_each_cannot_be_left_out_usefully():
    truth = make_truth("a" * 8 + "b" * 8, sites="X" * 8 + "Y" * 8)
    sites = run(truth, tables(truth))["evaluation"]["sites"]
    assert sites["within_sites_p"] > 0.05
    assert sites["leave_one_site_out"]["somlvq"]["auc"] is None
    assert sites["leave_one_site_out"]["somlvq"]["accuracy"]["count"] == 0
