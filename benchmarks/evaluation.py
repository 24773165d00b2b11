"""Are the cross-validated p values and intervals honest? Run on synthetic cohorts.

python benchmarks/evaluation.py null       # no signal: how often is p < 0.05?
python benchmarks/evaluation.py coverage   # known signal: is the truth in the interval?

Both run the real routine on the default classifier and the percentile baseline. To make thousands
of cohorts affordable, tumours are tiny and the SOM's training is short.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import joblib
import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from somlvq.evaluate.baselines import LogisticBaseline, channel_percentiles
from somlvq.evaluate.crossval import cross_validate
from somlvq.evaluate.heldout import evaluate_held_out
from somlvq.evaluate.inputs import Truth
from somlvq.model import SomLvqClassifier
from somlvq.parallel import Workers
from somlvq.settings.evaluation import EvaluationSettings
from somlvq.stats.roc import auc

VOXELS = 64
TISSUES = np.array([[0.0, 0.0], [2.0, 0.5], [1.0, 2.0]])  # each one's mean in two channels
MODELS = {"somlvq": SomLvqClassifier(n_steps=2000), "histogram": LogisticBaseline()}
DESIGNS = ((12, 12), (19, 5), (30, 30), (48, 12))
HELD_OUT = (5, 5)
LARGE = (1500, 1500)


class Quiet(Workers):
    """Runs the folds here, with no progress bar."""

    def map(self, function: Callable, items: Sequence, description: str) -> Iterator:
        return map(function, items)


def cohort(sizes: tuple[int, int], signal: float, seed: Sequence[int]) -> tuple[Truth, dict]:
    """Tumours that mix three tissues in their own proportions. Class b leans to the last one."""
    rng = np.random.default_rng([*sizes, round(100 * signal), *seed])
    codes = rng.permutation(np.repeat([0, 1], sizes))
    voxels = []
    for code in codes:
        shares = softmax(rng.normal([0, 0, signal * code], 0.6))
        tissue = TISSUES[rng.choice(len(TISSUES), VOXELS, p=shares)]
        voxels.append(rng.normal(tissue + rng.normal(0, 0.25, 2), 0.5).astype(np.float32))
    ids = [f"{row:04}" for row in range(len(codes))]
    truth = Truth(ids, ["ab"[code] for code in codes], ids, [None] * len(ids), ["a", "b"], "b")
    percentiles = np.array([channel_percentiles(each) for each in voxels])
    return truth, {"somlvq": voxels, "histogram": percentiles}


@cache
def population(signal: float) -> tuple[Truth, dict]:
    return cohort(LARGE, signal, [0])


def null_trial(sizes: tuple[int, int], permutations: int, seed: int) -> dict[str, float]:
    truth, inputs = cohort(sizes, 0, [seed])
    settings = EvaluationSettings(permutations=permutations)
    results = cross_validate(MODELS, inputs, truth, settings, seed, Quiet())
    row = {}
    for name, record in results["cross_validation"].items():
        low, high = record["auc_interval"]
        row[f"{name}: p < 0.05"] = record["permutation_p"] < 0.05
        row[f"{name}: mean AUC"] = record["auc"]
        row[f"{name}: covers 0.5"] = low <= 0.5 <= high
    return row | {"difference covers": covers(results["evaluation"], 0)}


def coverage_trial(
    sizes: tuple[int, int], signal: float, permutations: int, seed: int
) -> dict[str, float]:
    truth, inputs = cohort(sizes, signal, [seed])
    settings = EvaluationSettings(permutations=permutations)
    results = cross_validate(MODELS, inputs, truth, settings, seed, Quiet())
    fitted = {name: clone(model).fit(inputs[name], truth.labels) for name, model in MODELS.items()}
    everyone, their_inputs = population(signal)
    true = {
        name: auc(everyone.codes, model.decision_function(their_inputs[name]))
        for name, model in fitted.items()
    }
    record, baseline = results["cross_validation"].values()
    small, small_inputs = cohort(HELD_OUT, signal, [seed, *sizes])
    test = evaluate_held_out({"somlvq": fitted["somlvq"]}, small_inputs, small)["test"]["somlvq"]
    return {
        "true AUC": true["somlvq"],
        "mean estimate": record["auc"],
        "covers": within(true["somlvq"], record["auc_interval"]),
        "width": np.ptp(record["auc_interval"]),
        "p < 0.05": record["permutation_p"] < 0.05,
        "histogram covers": within(true["histogram"], baseline["auc_interval"]),
        "difference covers": covers(results["evaluation"], true["somlvq"] - true["histogram"]),
        "test of 10 covers": within(true["somlvq"], test["auc_interval"]),
        "DeLong's covers": within(true["somlvq"], test["delong"]["interval"]),
    }


def within(value: float, interval: Sequence[float]) -> bool:
    return interval[0] <= value <= interval[1]


def covers(evaluation: dict[str, Any], difference: float) -> bool:
    return within(difference, evaluation["comparisons"]["histogram"]["auc"]["interval"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("question", choices=["null", "coverage"])
    parser.add_argument("--cohorts", type=int, default=500)
    parser.add_argument("--permutations", type=int, default=99)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    trials = {f"{a} + {b}": partial(null_trial, (a, b)) for a, b in DESIGNS}
    if options.question == "coverage":
        trials = {
            f"{a} + {b}, signal {signal}": partial(coverage_trial, (a, b), signal)
            for signal in (0.8, 1.6)
            for a, b in DESIGNS
        }
    for index, (name, trial) in enumerate(trials.items()):
        rows = joblib.Parallel(options.jobs)(
            joblib.delayed(trial)(options.permutations, seed) for seed in range(options.cohorts)
        )
        if not index:
            print("| tumours |", " | ".join(rows[0]), "|\n" + "|---" * (len(rows[0]) + 1) + "|")
        means = (np.mean([row[column] for row in rows]) for column in rows[0])
        print(f"| {name} |", " | ".join(f"{mean:.3f}" for mean in means), "|", flush=True)


if __name__ == "__main__":
    main()
