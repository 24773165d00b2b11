"""Repeated stratified cross-validation of models on the same folds, tested against chance."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.evaluate import sites
from somlvq.evaluate.advice import LEARNING_SHARES, cohort_sizes, learning_curve
from somlvq.evaluate.folds import deal_folds, joining_order, possible_folds, shuffle_labels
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
from somlvq.evaluate.refit import Fold, FoldResult, run_fold
from somlvq.parallel import Workers
from somlvq.settings.evaluation import EvaluationSettings
from somlvq.stats.roc import roc_points
from somlvq.voxels import take_rows

ROC_GRID = np.linspace(0, 1, 201)


@dataclass(frozen=True, eq=False)
class Repeat:
    """One deal of the cohort, and the label shuffles that respect it."""

    folds: NDArray[np.intp]
    shuffles: NDArray[np.int16]
    within_sites: NDArray[np.int16]


def cross_validate(
    models: Mapping[str, Any],
    inputs: Mapping[str, Any],
    truth: Truth,
    settings: EvaluationSettings,
    seed: int,
    workers: Workers,
) -> dict[str, Any]:
    """The `cross_validation` and `evaluation` blocks of the results.

    `models` are unfitted, and `inputs` holds each one's X. The first is the headline model: it is
    compared with the others, and gets the learning curve and the test within sites.
    """
    if reason := _reason_to_skip(truth, settings):
        return {"cross_validation": {}, "evaluation": {"skipped": reason}}
    order = np.argsort(truth.subjects)  # So that no figure depends on the order of the manifest.
    truth = truth.take(order)
    rng = np.random.default_rng(seed)
    repeats = _deal_repeats(truth, settings, rng)
    headline, *others = models
    plans: dict[tuple[str, str], list[Fold]] = {}
    for name, model in models.items():
        rows = take_rows(inputs[name], order)
        curve_rng = rng if name == headline else None
        plans["folds", name] = list(_folds(model, rows, truth, repeats, curve_rng))
        plans["sites", name] = sites.leave_site_out_folds(model, rows, truth)
    if truth.site_rows:
        plans["site alone", ""] = list(_folds(*sites.site_model(truth), truth, repeats, None))

    work = [fold for plan in plans.values() for fold in plan]
    finished = iter(list(workers.map(run_fold, work, "Cross-validating")))
    results = {key: [next(finished) for _ in plan] for key, plan in plans.items()}
    answers = {
        key: Answers(
            truth,
            [fold.test for fold in plan],
            [result.predictions for result in results[key]],
            uneven=key[0] == "sites",
        )
        for key, plan in plans.items()
        if plan
    }
    by_model = {name: answers["folds", name] for name in models}
    area = by_model[headline].auc
    if area is None:
        return {"cross_validation": {}, "evaluation": {"skipped": "No fold held two classes."}}

    records = {
        name: _describe(by_model[name], results["folds", name], len(repeats)) for name in models
    }
    evaluation = {
        "model": headline,
        "cohort": describe_cohort(truth),
        "folds": possible_folds(truth, settings.folds),
        "folds_wanted": settings.folds,
        "repeats": settings.repeats,
        "comparisons": {
            name: {"auc": by_model[headline].auc_over(by_model[name])} for name in others
        },
        "added_value": describe_added_value(by_model),
        "learning_curve": learning_curve(
            plans["folds", headline], results["folds", headline], area
        ),
        "test_sizes": cohort_sizes(records[headline], truth),
        "sites": None,
        "subjects": describe_subjects(by_model),
        "subject_folds": {
            subject: [int(repeat.folds[row]) for repeat in repeats]
            for row, subject in enumerate(truth.subjects)
        },
    }
    if truth.site_rows:
        within = _shuffled_aucs(results["folds", headline], len(repeats), "within sites")
        alone = _describe(answers["site alone", ""], results["site alone", ""], len(repeats))
        evaluation["sites"] = {
            **sites.describe_sites(by_model, {n: answers.get(("sites", n)) for n in models}),
            "within_sites_p": permutation_p(area.value, within),
            "site_alone": {key: alone[key] for key in ("auc", "auc_interval", "permutation_p")},
        }
    return {"cross_validation": records, "evaluation": evaluation}


def _reason_to_skip(truth: Truth, settings: EvaluationSettings) -> str | None:
    if not settings.enabled:
        return "It is turned off by [evaluation] enabled = false."
    if possible_folds(truth, settings.folds) < 2:
        return "It needs two classes with at least two patients each."
    return None


def _deal_repeats(
    truth: Truth, settings: EvaluationSettings, rng: np.random.Generator
) -> list[Repeat]:
    """No shuffle can respect the folds of every repeat, so the repeats share out the shuffles."""
    n_folds = possible_folds(truth, settings.folds)
    deals = [deal_folds(truth, n_folds, rng) for _ in range(settings.repeats)]
    site_codes = sites.site_codes(truth)
    return [
        Repeat(
            folds,
            shuffle_labels(truth, folds, count, rng),
            shuffle_labels(truth, folds + n_folds * site_codes, count * bool(truth.site_rows), rng),
        )
        for folds, count in zip(deals, _share_out(settings.permutations, len(deals)), strict=True)
    ]


def _share_out(total: int, parts: int) -> list[int]:
    return [len(range(part, total, parts)) for part in range(parts)]


def _folds(
    model: Any,
    inputs: Any,
    truth: Truth,
    repeats: Sequence[Repeat],
    headline_rng: np.random.Generator | None,
) -> Iterator[Fold]:
    total = sum(len(repeat.shuffles) for repeat in repeats)
    limit = getattr(model.stages()[1], "permutation_limit", None) or total
    for repeat, count in zip(repeats, _share_out(limit, len(repeats)), strict=True):
        shuffles = {"free": repeat.shuffles[:count]}
        if headline_rng:
            shuffles["within sites"] = repeat.within_sites[:count]
        for fold in np.unique(repeat.folds):
            train, test = np.flatnonzero(repeat.folds != fold), np.flatnonzero(repeat.folds == fold)
            subsets: tuple[NDArray[np.intp], ...] = ()
            if headline_rng:
                joins = joining_order(truth, train, headline_rng)
                subsets = tuple(np.flatnonzero(joins < share) for share in LEARNING_SHARES)
            yield Fold(model, inputs, truth, train, test, shuffles, subsets)


def _shuffled_aucs(results: Sequence[FoldResult], repeats: int, kind: str) -> NDArray[np.float64]:
    """The mean within-fold AUC under each shuffle, over the folds of that shuffle's repeat."""
    by_repeat = np.arange(len(results)).reshape(repeats, -1)
    stacks = (np.array([results[i].shuffled_aucs[kind] for i in folds]) for folds in by_repeat)
    return np.concatenate([average_aucs(stack) for stack in stacks])


def _describe(answers: Answers, results: Sequence[FoldResult], repeats: int) -> dict[str, Any]:
    record = describe_answers(answers)
    shuffled = _shuffled_aucs(results, repeats, "free")
    record |= {
        "permutation_p": permutation_p(record["auc"], shuffled) if answers.auc else None,
        "permutations": len(shuffled),
        "roc": _pooled_roc(answers),
    }
    chosen = [each.chosen_features for each in results if each.chosen_features is not None]
    if chosen:
        record["chosen_features"] = dict(Counter(sorted(sum(chosen, ()))).most_common())
    return record


def _pooled_roc(answers: Answers) -> dict[str, list[float]] | None:
    """What moving every fold's cut-off by the same amount would give.

    The mean of the folds' own curves would match the AUC, but it flatters: to rank above a fold's
    two negatives would be drawn as a specificity of 100%.
    """
    code = answers.truth.positive_code
    scores = answers.scores[..., code]
    scored = ~np.isnan(scores)
    positive = np.broadcast_to(answers.truth.codes == code, scores.shape)[scored]
    if positive.all() or not positive.any():
        return None
    points = roc_points(positive, scores[scored])
    curve = np.interp(ROC_GRID, points["false_positive_rate"], points["sensitivity"])
    return {
        "false_positive_rate": [0.0, *ROC_GRID.round(3).tolist()],
        "sensitivity": [0.0, *curve.round(4).tolist()],
    }
