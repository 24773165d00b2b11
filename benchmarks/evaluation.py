"""Are the cross-validated p values and intervals honest? Run on synthetic cohorts.

python benchmarks/evaluation.py null       # no signal: how often is p at most 0.05?
python benchmarks/evaluation.py coverage   # known signal: is the truth in the interval?

Both run the real routine on the default classifier. To make thousands of cohorts affordable,
tumours are tiny, the SOM's training is short, and there are 99 shuffles.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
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
SETTINGS = EvaluationSettings(permutations=99)
DESIGNS = ((12, 12), (19, 5), (30, 30), (48, 12))
SIGNALS = (0.5, 1.0, 1.8)
HELD_OUT = (5, 5)
LARGE = (1000, 1000)

Row = dict[str, float]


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


def null_trial(sizes: tuple[int, int], seed: int) -> tuple[list[str], Row]:
    """The table's lines that this cohort counts towards, and its outcomes."""
    truth, inputs = cohort(sizes, 0, [seed])
    results = cross_validate({"somlvq": MODELS["somlvq"]}, inputs, truth, SETTINGS, seed, Quiet())
    record = results["cross_validation"]["somlvq"]
    return [f"{sizes[0]} + {sizes[1]}"], {
        "p ≤ 0.05": record["permutation_p"] <= 0.05,
        "mean AUC": record["auc"],
        "AUC ≥ 0.7": record["auc"] >= 0.7,
        "interval holds 0.5": within(0.5, record["auc_interval"]),
        "balanced accuracy": record["balanced_accuracy"],
    }


def coverage_trial(sizes: tuple[int, int], seed: int) -> tuple[list[str], Row]:
    signal = SIGNALS[seed % len(SIGNALS)]
    truth, inputs = cohort(sizes, signal, [seed])
    results = cross_validate(MODELS, inputs, truth, SETTINGS, seed, Quiet())
    record, baseline = results["cross_validation"].values()
    gap = results["evaluation"]["comparisons"]["histogram"]["auc"]

    fitted = {name: clone(model).fit(inputs[name], truth.labels) for name, model in MODELS.items()}
    everyone, their_inputs = population(signal)
    scores = {name: model.decision_function(their_inputs[name]) for name, model in fitted.items()}
    true = {name: auc(everyone.codes, each) for name, each in scores.items()}
    recalls = [np.mean((scores["somlvq"][everyone.codes == code] > 0) == code) for code in (0, 1)]

    small, small_inputs = cohort(HELD_OUT, signal, [seed, *sizes])
    test = evaluate_held_out({"somlvq": fitted["somlvq"]}, small_inputs, small)["test"]["somlvq"]
    return [f"{sizes[0]} + {sizes[1]}", f"signal {signal}", "all"], {
        "true AUC": true["somlvq"],
        "estimate": record["auc"],
        "covers": within(true["somlvq"], record["auc_interval"]),
        "width": np.ptp(record["auc_interval"]),
        "p ≤ 0.05": record["permutation_p"] <= 0.05,
        "baseline's covers": within(true["histogram"], baseline["auc_interval"]),
        "difference's covers": within(true["somlvq"] - true["histogram"], gap["interval"]),
        "accuracy's covers": within(
            np.average(recalls, weights=sizes), record["accuracy_interval"]
        ),
        "test of 10 covers": within(true["somlvq"], test["auc_interval"]),
        "DeLong's on 10 covers": within(true["somlvq"], test["delong"]["interval"]),
    }


def within(value: Any, interval: Sequence[float]) -> bool:
    return bool(interval[0] <= value <= interval[1])


def main() -> None:
    questions = {"null": (null_trial, 500), "coverage": (coverage_trial, 90)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("question", choices=questions)
    parser.add_argument("--cohorts", type=int, help="of each design")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    trial, cohorts = questions[options.question]
    seeds = range(options.cohorts or cohorts)
    lines = defaultdict(list)
    for names, row in joblib.Parallel(options.jobs, verbose=1)(
        joblib.delayed(trial)(sizes, seed) for sizes in DESIGNS for seed in seeds
    ):
        for name in names:
            lines[name].append(row)
    print("| tumours | cohorts |", " | ".join(row), "|\n" + "|---" * (len(row) + 2) + "|")
    for name, rows in sorted(lines.items()):
        means = (f"{np.mean([each[column] for each in rows]):.3f}" for column in row)
        print(f"| {name} | {len(rows)} |", " | ".join(means), "|")


if __name__ == "__main__":
    main()
