"""Cross-validated AUC of the default, the paper's recipe and the cheap baselines, on real gliomas.

python benchmarks/classifier_accuracy.py ../shared/data/glioma [--seeds 3]

Each seed deals new folds (5 × 4), which all models share, as `somlvq train --seed` does.
"""

import argparse
import csv
from pathlib import Path

import nibabel
import numpy as np
from threadpoolctl import threadpool_limits

from somlvq import SomLvqClassifier
from somlvq.evaluate.baselines import LogisticBaseline, channel_percentiles
from somlvq.evaluate.crossval import cross_validate
from somlvq.evaluate.inputs import Truth
from somlvq.parallel import Workers
from somlvq.settings.evaluation import EvaluationSettings
from somlvq.settings.study import load_settings

CHANNELS = ("flair", "t1", "t1ce")


def tumour_voxels(folder: Path, row: dict[str, str]) -> np.ndarray:
    """The channels already share a grid."""

    def read(column: str) -> np.ndarray:
        return np.asarray(nibabel.load(folder / row[column]).dataobj).T

    inside = read("mask") > 0
    columns = [read(f"image_{name}")[inside] / float(row[f"reference_{name}"]) for name in CHANNELS]
    return np.column_stack(columns).astype(np.float32)


def measure(manifest: Path, seeds: int) -> np.ndarray:
    """Print each seed's row, and return each model's mean AUC."""
    rows = list(csv.DictReader(manifest.read_text().splitlines()))
    voxels = [tumour_voxels(manifest.parent, row) for row in rows]
    ids, labels = [row["subject"] for row in rows], [row["label"] for row in rows]
    classes = sorted(set(labels))
    truth = Truth(ids, labels, ids, [None] * len(ids), classes, min(classes, key=labels.count))
    inputs = {
        "default": voxels,
        "paper": voxels,
        "volume": np.log([[len(each)] for each in voxels]),
        "histogram": np.array([channel_percentiles(each) for each in voxels]),
    }
    areas = []
    for seed in range(seeds):
        models = dict.fromkeys(inputs, LogisticBaseline())
        for name, settings in ("default", load_settings()), ("paper", load_settings(None, "paper")):
            models[name] = SomLvqClassifier.from_settings(settings.som, settings.lvq, seed)
        evaluation = EvaluationSettings(permutations=0)
        results = cross_validate(models, inputs, truth, evaluation, seed, Workers(1))
        areas.append([results["cross_validation"][name]["auc"] for name in models])
        cells = [f"{area:.3f}" for area in areas[-1]]
        for rival in "paper", "histogram":
            low, high = results["evaluation"]["comparisons"][rival]["auc"]["interval"]
            cells.append(f"{low:+.2f} to {high:+.2f}")
        print(f"| {manifest.stem}, seed {seed} |", " | ".join(cells), "|", flush=True)
    return np.mean(areas, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description="Cross-validated AUC on real gliomas.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("| task | default | paper | volume | histogram | less paper | less histogram |")
    with threadpool_limits(1):
        manifests = sorted(options.folder.glob("manifest_*.csv"))
        areas = np.mean([measure(manifest, options.seeds) for manifest in manifests], axis=0)
    print("| mean |", " | ".join(f"{area:.3f}" for area in areas), "|")


if __name__ == "__main__":
    main()
