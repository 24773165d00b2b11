"""How fitted models do on a cohort that took no part in fitting them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from somlvq.evaluate.folds import shuffle_labels
from somlvq.evaluate.inputs import Truth
from somlvq.evaluate.measures import (
    Answers,
    average_aucs,
    describe_added_value,
    describe_answers,
    describe_cohort,
    describe_subjects,
    permutation_p,
)
from somlvq.evaluate.predictions import predict_with
from somlvq.evaluate.refit import class_aucs
from somlvq.output import plain
from somlvq.stats.proportions import mcnemar
from somlvq.stats.roc import delong, paired_delong, roc_points

PERMUTATIONS = 1999


def evaluate_held_out(
    fitted: Mapping[str, Any], inputs: Mapping[str, Any], truth: Truth
) -> dict[str, Any]:
    """The `test` and `test_evaluation` blocks of the results.

    Each model calls by the cut-off fixed in its training. The first is compared with the others.
    """
    rows = np.argsort(truth.subjects)  # So that no figure depends on the order of the manifest.
    truth = truth.take(rows)
    answers = {
        name: Answers(truth, [rows.argsort()], [predict_with(model, inputs[name], truth.classes)])
        for name, model in fitted.items()
    }
    one_stratum = np.zeros(len(truth), dtype=np.intp)
    shuffles = shuffle_labels(truth, one_stratum, PERMUTATIONS, np.random.default_rng(0))
    headline, *others = answers
    return {
        "test": {name: _describe(each, shuffles) for name, each in answers.items()},
        "test_evaluation": {
            "model": headline,
            "cohort": describe_cohort(truth),
            "comparisons": {name: _compare(answers[headline], answers[name]) for name in others},
            "added_value": describe_added_value(answers),
            "accuracy_by_site": {
                site: {name: each.accuracy(members) for name, each in answers.items()}
                for site, members in truth.site_rows.items()
            },
            "subjects": describe_subjects(answers),
        },
    }


def _describe(answers: Answers, shuffles: np.ndarray) -> dict[str, Any]:
    record = describe_answers(answers)
    record |= {"permutation_p": None, "permutations": 0, "roc": None, "delong": None}
    if answers.auc:
        shuffled = average_aucs(class_aucs(shuffles, answers.scores[0])[None])
        record["permutation_p"] = permutation_p(answers.auc.value, shuffled)
        record["permutations"] = len(shuffled)
    positive, scores = _positive_against_rest(answers)
    if 0 < positive.sum() < len(positive):
        record |= {"roc": roc_points(positive, scores), "delong": plain(delong(positive, scores))}
    return record


def _compare(first: Answers, second: Answers) -> dict[str, Any]:
    # Counted by patient, which is McNemar's test when each has one tumour.
    lead = np.bincount(first.truth.patients, first.correct - second.correct)
    ahead, behind = int((lead > 0).sum()), int((lead < 0).sum())
    positive, scores = _positive_against_rest(first)
    paired = None
    if 1 < positive.sum() < len(positive) - 1:
        paired = plain(paired_delong(positive, scores, _positive_against_rest(second)[1]))
    return {
        "auc": first.auc_over(second),
        "delong": paired,
        "mcnemar": {"ahead": ahead, "behind": behind, "p": mcnemar(ahead, behind)},
    }


def _positive_against_rest(answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    code = answers.truth.positive_code
    return answers.truth.codes == code, answers.scores[0, :, code]
