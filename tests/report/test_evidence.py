import json

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from somlvq.evaluate.baselines import LogisticBaseline
from somlvq.evaluate.heldout import evaluate_held_out
from somlvq.report.evidence import (
    cross_validation_sections,
    held_out_sections,
    held_out_verdict,
    training_verdict,
)
from somlvq.report.page import render
from somlvq.report.parts import Figure, Table
from tests.evaluate.cohorts import make_truth, run, tables

BALANCED = make_truth("ab" * 20)
SIGNAL, NOISE = tables(BALANCED).values()


def held_out(truth, taught):
    fitted = {n: LogisticBaseline().fit(rows, taught.labels) for n, rows in tables(taught).items()}
    results = evaluate_held_out(fitted, tables(truth, seed=1), truth)
    return {"classes": truth.classes, "positive": truth.positive, **results}


@pytest.mark.parametrize(
    ("model", "baseline", "chance", "against"),
    [
        (SIGNAL, NOISE, "beats chance", "It beats tumour volume"),
        (SIGNAL, SIGNAL, "beats chance", "It is not shown to beat tumour volume"),
        (NOISE, SIGNAL, "is not shown to beat chance", "It does worse than tumour volume"),
    ],
)
def test_the_first_lines_answer_both_questions(model, baseline, chance, against):
    lines = training_verdict(run(BALANCED, {"somlvq": model, "volume": baseline}))
    assert lines[0].startswith(f"The SOM-LVQ {chance}.")
    assert lines[1].startswith(against)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"enabled": False}, "does not show that any model beats chance"),
        ({"permutations": 0}, "not tested against chance"),
        ({"permutations": 19}, "With 19 shuffles, p cannot fall below 0.05"),
    ],
)
def test_what_was_not_tested_is_not_claimed(settings, words):
    results = run(make_truth("ab" * 20, sites="XXYY" * 10), tables(BALANCED), **settings)
    assert words in training_verdict(results)[0]
    assert not any(line.startswith("It beats") for line in training_verdict(results))
    assert cross_validation_sections(results)[0].title == "Cross-validation"


def test_a_site_that_gives_the_label_away_is_in_the_verdict():
    truth = make_truth("ab" * 20, sites="XY" * 20)
    assert "may have learned the scanners" in training_verdict(run(truth, tables(truth)))[-1]


def test_a_baseline_that_ranked_backwards_is_beaten_only_from_a_half():
    results = run(BALANCED, {"somlvq": SIGNAL, "volume": NOISE})
    model, volume = results["cross_validation"].values()
    volume["auc"] = 0.2
    assert training_verdict(results)[1] == (
        "It beats tumour volume alone (AUC 0.20, no better than guessing)."
    )
    model["auc_interval"][0] = 0.49
    assert training_verdict(results)[1].startswith("It is not shown to beat tumour volume")


def test_a_class_that_is_never_found_is_in_the_verdict():
    truth = make_truth("a" * 18 + "bb")
    fitted = {"somlvq": LogisticBaseline().fit([[-1], [1]], ["a", "b"])}
    results = evaluate_held_out(fitted, {"somlvq": np.arange(-20.0, 0)[:, None]}, truth)
    assert held_out_verdict(results)[2] == (
        "Its accuracy was 90% (68–99%); always naming the commonest class scores 90%. "
        "It found 100% of a and 0% of b."
    )


def test_a_test_that_outdoes_cross_validation_does_not_stand_alone():
    results = run(BALANCED, {"somlvq": NOISE}) | held_out(BALANCED, BALANCED)
    assert "perhaps by luck: quote both" in held_out_verdict(results)[3]


def test_a_combined_model_is_compared_with_its_base():
    results = run(BALANCED, {"somlvq": SIGNAL, "clinical": NOISE, "clinical+somlvq": SIGNAL})
    gap = results["evaluation"]["comparisons"]["clinical"]["auc"]
    assert results["evaluation"]["added_value"] == {
        "clinical+somlvq": {"over": "clinical", "auc": gap}
    }
    blocks = cross_validation_sections(results)[0].blocks
    table = next(block for block in blocks if getattr(block, "name", "") == "cv_added_value")
    assert table.rows[0][:2] == ["Clinical + SOM-LVQ", "Clinical"]


def test_a_small_test_says_so():
    assert "too small" in held_out_verdict(held_out(make_truth("ab" * 3), BALANCED))[-1]


@pytest.mark.parametrize("labels", ["a", "cc", "ac", "aab", "abc" * 3])
def test_any_held_out_cohort_can_be_reported(labels):
    sites = ("XY" * 5)[: len(labels)]
    results = held_out(make_truth(labels, sites=sites, classes="abc"), make_truth("abc" * 5))
    assert ("one class" in held_out_verdict(results)[0]) == (len(set(labels)) == 1)
    blocks = [block for section in held_out_sections(results) for block in section.blocks]
    for table in (block for block in blocks if isinstance(block, Table)):
        assert {len(row) for row in table.rows} == {len(table.header)}
        assert not any("nan" in cell or "None" in cell for row in table.rows for cell in row)


tumours = st.tuples(st.sampled_from("aabbc"), st.integers(0, 9), st.sampled_from(["X", "Y", None]))


@given(st.lists(tumours, min_size=4, max_size=14))
def test_any_mix_of_labels_patients_and_sites_is_reported_whole(rows):
    truth = make_truth(*zip(*rows, strict=True))
    assume(len(truth.classes) > 1)
    results = run(truth, {"somlvq": tables(truth)["somlvq"]}, folds=3, repeats=1, permutations=3)
    json.dumps(results, allow_nan=False)
    for record in results["cross_validation"].values():
        assert np.sum(record["confusion"]) == len(rows)
    assert "beats chance." not in training_verdict(results)[0]
    assert cross_validation_sections(results)[0].title == "Cross-validation"


def test_figures_draw_with_a_rare_class_and_keep_a_channels_name_as_text():
    truth = make_truth("ab" * 8 + "c", np.arange(17) * 2 // 3, "X" * 9 + "Y" * 8)
    results = run(
        truth, dict(zip(["somlvq", "radscore:$a^$"], tables(truth).values(), strict=True))
    )
    blocks = [block for section in cross_validation_sections(results) for block in section.blocks]
    drawn = [render(block)["svg"] for block in blocks if isinstance(block, Figure)]
    assert b"Rad-Score ($a^$)" in drawn[0]
    assert b"Against the rest: c" in drawn[0]
    assert b"Training tumours" in drawn[2]
    assert "The AUC leaves out c," in training_verdict(results)[2]
