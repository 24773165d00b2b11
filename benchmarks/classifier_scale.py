"""The classifier's time and memory on inputs of unusual size. One thread, warm.

python benchmarks/classifier_scale.py fit search
"""

import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from classifier_data import best_seconds, tumours
from threadpoolctl import threadpool_limits

from somlvq import ActivationMapper, SomLvqClassifier, leave_out_search
from somlvq.voxels import VoxelFiles

DISTINCT_FILES = 100  # Larger cohorts open the same files again, to spare the disk.
SHUFFLES = 250  # One fold's share of the default 999 permutations.
USUAL = {"count": 24, "voxels": 20_000}
FITS: dict[str, tuple[dict, dict]] = {
    "24 tumours of 20,000 voxels": ({}, {}),
    "100 tumours": ({"count": 100}, {}),
    "1,000 tumours": ({"count": 1000}, {}),
    "50 voxels each": ({"voxels": 50}, {}),
    "4 tumours of 5 M voxels": ({"count": 4, "voxels": 5_000_000}, {}),
    "1 channel": ({"channels": 1}, {}),
    "12 channels": ({"channels": 12}, {}),
    "30×30 map": ({}, {"shape": (30, 30)}),
    "100 tumours, 30×30 map": ({"count": 100}, {"shape": (30, 30)}),
    "100 tumours, 5 classes": ({"count": 100, "classes": 5}, {}),
    "100 tumours, LVQ1": ({"count": 100}, {"method": "lvq1"}),
    "24 tumours, GMLVQ": ({}, {"method": "gmlvq"}),
    "100 tumours, GMLVQ": ({"count": 100}, {"method": "gmlvq"}),
}


def on_disk(folder: Path, count: int, voxels: int, **options: int) -> tuple[VoxelFiles, np.ndarray]:
    cohort, labels = tumours(min(count, DISTINCT_FILES), min(voxels, 50_000), **options)
    for row, each in enumerate(cohort):
        np.save(folder / f"{row}.npy", np.resize(each, (voxels, each.shape[1])))
    rows = np.arange(count) % DISTINCT_FILES
    return VoxelFiles(folder / f"{row}.npy" for row in rows), labels[rows]


def fit() -> None:
    print(f"| cohort | fit, CPU s | peak MB | {SHUFFLES} permutations, CPU s |")
    for name, (cohort, parameters) in FITS.items():
        with tempfile.TemporaryDirectory() as folder:
            voxels, labels = on_disk(Path(folder), **USUAL | cohort)
            model = SomLvqClassifier(**parameters)
            (seconds,) = best_seconds(2, partial(model.fit, voxels, labels))
            tracemalloc.start()
            model.fit(voxels, labels)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            maps = model.mapper_.transform(voxels)
        shuffled = np.random.default_rng(0).permuted(np.tile(labels, (SHUFFLES, 1)), axis=1)
        refit = partial(model.classifier_.permuted_decisions, maps, shuffled, maps[::5])
        print(f"| {name} | {seconds:.2f} | {peak:.0f} | {best_seconds(1, refit)[0]:.2f} |")


def search() -> None:
    methods = "lvq1", "lvq2.1", "glvq", "gmlvq"
    print("| cohort with no signal |", " | ".join(methods), "|")
    for count, pattern in (
        (24, [0, 0, 0, 1]),
        (24, [0, 1, 2]),
        (100, [0, 0, 0, 1]),
        (1000, range(5)),
    ):
        maps = ActivationMapper().fit_transform(tumours(count, 500, effect=0)[0])
        labels, cells = np.resize(pattern, count), []
        for method in methods:
            run = partial(leave_out_search, maps, labels, method=method, balanced=True)
            run(max_splits=1, epochs=1)  # Loads the kernel.
            found: list = []
            (seconds,) = best_seconds(1, lambda run=run, found=found: found.append(run()))
            cells.append(f"{len(found[0].held_out):,} in {seconds:.1f} s")
        print(f"| {':'.join(map(str, np.bincount(labels)))} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        for work in sys.argv[1:]:
            {"fit": fit, "search": search}[work]()
