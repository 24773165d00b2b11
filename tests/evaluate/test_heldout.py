import json

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from somlvq.errors import InputError
from somlvq.evaluate.baselines import LogisticBaseline
from somlvq.evaluate.heldout import evaluate_held_out
from somlvq.evaluate.inputs import Truth
from tests.evaluate.cohorts import make_truth

# Calls b above 0.
MODEL = LogisticBaseline().fit([[-1], [1]], ["a", "b"])
# The paper's test: three of five positives and four of five negatives.
SCORES = np.array([-5, -4, -3, -2, 1.5, -2.5, -1, 1, 2, 3])
LABELS = "aaaaabbbbb"


def judge(truth, **scores):
    inputs = {name: np.reshape(values, (-1, 1)) for name, values in scores.items()}
    results = evaluate_held_out(dict.fromkeys(inputs, MODEL), inputs, truth)
    json.dumps(results, allow_nan=False)
    return results


def test_seven_of_ten_is_reported_as_it_should_be():
    results = judge(make_truth(LABELS), somlvq=SCORES, volume=SCORES + 100)
    record = results["test"]["somlvq"]
    assert (record["n"], record["correct"], record["confusion"]) == (10, 7, [[4, 1], [2, 3]])
    assert (record["sensitivity"], record["specificity"]) == (0.6, 0.8)
    assert record["accuracy_interval"] == pytest.approx([0.3475471499, 0.9332604888])
    assert record["auc"] == pytest.approx(21 / 25)
    exact = mannwhitneyu(SCORES[5:], SCORES[:5], alternative="greater").pvalue
    assert record["permutation_p"] == pytest.approx(exact, abs=0.015)
    # The same ranking, but the cut-off stays where training put it.
    assert results["test"]["volume"]["specificity"] == 0
    comparison = results["test_evaluation"]["comparisons"]["volume"]
    assert comparison["mcnemar"] == {"ahead": 4, "behind": 2, "p": pytest.approx(0.6875)}
    assert comparison["auc"]["difference"] == 0


def test_the_first_class_can_be_the_positive_one():
    truth = make_truth(LABELS)
    turned = Truth(truth.subjects, truth.labels, truth.groups, truth.sites, ["a", "b"], "a")
    results = judge(turned, m=SCORES)
    record = results["test"]["m"]
    assert (record["sensitivity"], record["specificity"]) == (0.8, 0.6)
    assert record["auc"] == record["delong"]["auc"] == pytest.approx(21 / 25)
    assert results["test_evaluation"]["subjects"]["s0000"]["m"]["score"] > 0


def test_row_order_changes_nothing():
    truth, rows = make_truth(LABELS, sites="XY" * 5), np.random.default_rng(0).permutation(10)
    assert judge(truth.take(rows), m=SCORES[rows]) == judge(truth, m=SCORES)


def test_copies_of_a_patients_tumour_add_no_evidence():
    once = judge(make_truth(LABELS, range(10)), m=SCORES)["test"]["m"]
    thrice = judge(make_truth(LABELS * 3, [*range(10)] * 3), m=np.tile(SCORES, 3))["test"]["m"]
    for key in ("accuracy_interval", "auc_interval", "permutation_p"):
        assert thrice[key] == pytest.approx(once[key])
    for key in ("observed", "slope"):
        expected = once["calibration"][key]["interval"]
        assert thrice["calibration"][key]["interval"] == pytest.approx(expected)


def test_a_cohort_of_one_class_has_accuracy_but_no_auc():
    record = judge(make_truth("aaa", classes="ab"), m=[-1, -1, 1], other=[1, 1, 1])["test"]["m"]
    assert (record["correct"], record["auc"], record["sensitivity"]) == (2, None, None)


def test_a_label_that_the_model_never_saw_is_refused():
    with pytest.raises(InputError, match=r"\['c'\] are not among"):
        make_truth("abc", classes="ab")
