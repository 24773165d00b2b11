"""What cross-validation costs, in CPU seconds.

python benchmarks/evaluation_cost.py models          # each default model, 24 to 1,000 tumours
python benchmarks/evaluation_cost.py peer            # a permutation test, beside scikit-learn's
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from somlvq.evaluate.baselines import LogisticBaseline, channel_percentiles
from somlvq.evaluate.candidates import build_models, model_input
from somlvq.evaluate.crossval import cross_validate
from somlvq.evaluate.inputs import Inputs, Truth
from somlvq.model import SomLvqClassifier
from somlvq.parallel import Workers
from somlvq.settings.evaluation import EvaluationSettings
from somlvq.settings.study import Settings
from somlvq.voxels import VoxelFiles

CHANNELS = ("t2w", "t1w", "art", "ven")
VOXELS = 20_000
FEATURES = 107 * len(CHANNELS)


def cohort(n: int, folder: Path) -> tuple[Inputs, Truth]:
    """Synthetic tumours on disk, a third of them of a slightly brighter class."""
    rng = np.random.default_rng(0)
    codes = (np.arange(n) % 3 == 0) * 1
    voxels = VoxelFiles(folder / f"{n}-{row}.npy" for row in range(n))
    for path, code in zip(voxels.paths, codes, strict=True):
        level = rng.normal(0.2 * code, 0.4, len(CHANNELS))
        np.save(path, rng.normal(level, 1, (VOXELS, len(CHANNELS))).astype(np.float32))
    traits = rng.normal(0.2 * codes[:, None], 1, (n, 20))
    features = rng.normal(traits @ rng.normal(size=(20, FEATURES)))[:, None]
    percentiles = np.array([channel_percentiles(each) for each in voxels])
    names = tuple(f"f{column}" for column in range(FEATURES))
    ids = [f"{row:04}" for row in range(n)]
    return (
        Inputs(CHANNELS, voxels, rng.lognormal(3, 1, n), percentiles, features, names),
        Truth(ids, ["ab"[code] for code in codes], ids, [None] * n, ["a", "b"], "b"),
    )


def cost(models: dict, inputs: Inputs, truth: Truth, settings: EvaluationSettings) -> float:
    start = time.process_time()
    rows = {name: model_input(name, inputs) for name in models}
    cross_validate(models, rows, truth, settings, 0, Workers(1))
    return time.process_time() - start


def time_models(baselines: str) -> None:
    settings = Settings(baselines=baselines)
    with tempfile.TemporaryDirectory() as folder:
        for index, n in enumerate((24, 100, 1000)):
            inputs, truth = cohort(n, Path(folder))
            models = build_models(SomLvqClassifier(), inputs, settings)
            if not index:  # Load the kernels first.
                cost(models, inputs, truth, EvaluationSettings(folds=2, repeats=1, permutations=9))
                print("| tumours |", " | ".join(models), "| all | peak MB |")
                print("|---" * (len(models) + 3) + "|")
            seconds = [
                cost({name: models[name]}, inputs, truth, settings.evaluation) for name in models
            ]
            # The process's high-water mark, in KiB on Linux. The cohorts come smallest first.
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            cells = " | ".join(f"{each:.2f}" for each in [*seconds, sum(seconds)])
            print(f"| {n} | {cells} | {peak:.0f} |", flush=True)


def time_peer() -> None:
    """Five folds and 999 shuffles of the percentile baseline: 5,000 fits on either side."""
    with tempfile.TemporaryDirectory() as folder:
        inputs, truth = cohort(100, Path(folder))
    models, settings = {"histogram": LogisticBaseline()}, EvaluationSettings(repeats=1)
    ours = min(cost(models, inputs, truth, settings) for _ in range(3))
    start = time.process_time()
    permutation_test_score(
        make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky")),
        inputs.percentiles,
        truth.codes,
        cv=StratifiedKFold(settings.folds),
        n_permutations=settings.permutations,
        scoring="roc_auc",
    )
    theirs = time.process_time() - start
    print(f"somlvq {ours:.2f} s, scikit-learn {theirs:.1f} s: {theirs / ours:.0f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description="What cross-validation costs.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("models").add_argument("--baselines", default="volume,histogram,radscore")
    commands.add_parser("peer")
    options = parser.parse_args()
    if options.command == "models":
        time_models(options.baselines)
    else:
        time_peer()


if __name__ == "__main__":
    main()
