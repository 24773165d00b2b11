"""The SOM and LVQ beside their peers, on one thread, warm.

python benchmarks/classifier_speed.py som nearest search
python benchmarks/classifier_speed.py glvq --sklvq PYTHON

sklvq needs a Python of its own, with numpy 1.23.5, scipy 1.10.1 and scikit-learn 1.3.2.
"""

import argparse
import contextlib
import io
import json
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
from classifier_data import best_seconds, tumours
from minisom import MiniSom
from numba import njit
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from somlvq import ActivationMapper, LVQClassifier, SelfOrganizingMap, leave_out_search

STEPS = 1_000_000
MINISOM_STEPS = 30_000  # Its steps all cost the same, so these stand for the rest.
PLAIN_SPLITS = 2_000


def pooled_voxels() -> NDArray[np.float32]:
    voxels = np.concatenate(tumours(24, 137_500)[0])
    return ((voxels - voxels.mean(axis=0, dtype=float)) / voxels.std(axis=0)).astype(np.float32)


def som() -> None:
    import numbasom

    voxels, ours, peer = pooled_voxels(), SelfOrganizingMap(), SelfOrganizingMap()
    peer.fit(voxels[:100])

    def train_numbasom() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            peer.weights_ = numbasom.SOM((9, 9)).train(voxels, STEPS)

    def train_minisom() -> None:
        minisom = MiniSom(9, 9, 4, learning_rate=0.2, neighborhood_function="bubble")
        minisom.train_random(voxels, MINISOM_STEPS)

    paper = SelfOrganizingMap(recipe="minisom", neighbourhood="bubble")
    seconds = best_seconds(
        5, lambda: ours.fit(voxels), lambda: paper.fit(voxels), train_numbasom, train_minisom
    )
    seconds[3] *= STEPS / MINISOM_STEPS
    short = SelfOrganizingMap(n_steps=200_000)
    seconds += best_seconds(5, lambda: short.fit(voxels))
    maps = {"ours": ours, "paper's": paper, "numbasom": peer, "MiniSom": None, "ours, 0.2 M": short}
    print("| SOM | CPU s | over ours | quantisation error | topographic error |")
    for (name, fitted), spent in zip(maps.items(), seconds, strict=True):
        errors = " | "
        if fitted:
            errors = f"{fitted.quantization_error(voxels):.4f} | "
            errors += f"{fitted.topographic_error(voxels[::10]):.3f}"
        print(f"| {name} | {spent:.3f} | {spent / seconds[0]:.1f} | {errors} |")
    others = (SelfOrganizingMap(random_state=seed).fit(voxels) for seed in range(1, 10))
    spread = [each.topographic_error(voxels[::50]) for each in others]
    print(f"topographic error over nine more seeds: {min(spread):.3f} to {max(spread):.3f}")


def nearest() -> None:
    voxels = pooled_voxels()
    ours = SelfOrganizingMap().fit(voxels)
    weights = ours.weights_.reshape(81, 4)
    peer = KMeans(81, n_init=1, max_iter=1).fit(voxels[:1000])
    peer.cluster_centers_ = weights.astype(np.float32)
    own, other = best_seconds(7, lambda: ours.predict(voxels), lambda: peer.predict(voxels))
    exact = [cdist(part, weights, "sqeuclidean").argmin(1) for part in np.array_split(voxels, 999)]
    wrong = [(np.concatenate(exact) != each.predict(voxels)).sum() for each in (ours, peer)]
    print(f"nearest neuron: {own:.4f} s, KMeans.predict {other:.3f} s, {other / own:.1f} times")
    print(f"answers unlike float64 brute force: ours {wrong[0]}, KMeans {wrong[1]}")


def plain_lvq1(maps: NDArray, labels: NDArray, held_out: NDArray) -> NDArray:
    """Whether each row is classified correctly after training without each set of rows."""
    right = np.empty((len(held_out), len(maps)), np.bool_)
    for split in range(len(held_out)):
        kept = np.ones(len(maps), np.bool_)
        kept[held_out[split]] = False
        prototypes = np.empty((2, maps.shape[1]))
        for label in range(2):
            members = maps[kept & (labels == label)]
            prototypes[label] = members.sum(axis=0) / len(members)
        for epoch in range(1001):  # The last pass only classifies.
            for row in range(len(maps)):
                if kept[row] or epoch == 1000:
                    first = second = 0.0
                    for j in range(maps.shape[1]):
                        first += (maps[row, j] - prototypes[0, j]) ** 2
                        second += (maps[row, j] - prototypes[1, j]) ** 2
                    winner = int(second < first)
                    right[split, row] = winner == labels[row]
                    if epoch < 1000:
                        rate = 0.001 if right[split, row] else -0.001
                        for j in range(maps.shape[1]):
                            prototypes[winner, j] += rate * (maps[row, j] - prototypes[winner, j])
    return right


def search(plain_splits: int) -> None:
    loops = njit(plain_lvq1), njit(plain_lvq1, fastmath=True)
    print("| maps | ours, CPU s | plain loop | with fastmath | splits that differ | GLVQ, CPU s |")
    for name, effect in ("separate", 3.0), ("overlapping", 1.0), ("no signal", 0.0):
        voxels, labels = tumours(24, 5_000, effect=effect)
        maps = ActivationMapper(scaling="max").fit_transform(voxels)
        ours = partial(leave_out_search, maps, labels)
        found = ours()
        chosen = np.random.default_rng(0).permutation(len(found.held_out))[:plain_splits]
        timed = (partial(loop, maps, labels, found.held_out[chosen[:100]]) for loop in loops)
        own, *others = best_seconds(3, ours, *timed)
        (glvq,) = best_seconds(1, partial(ours, method="glvq"))
        plain, fast = np.array(others) * len(found.held_out) / 100
        right = loops[1](maps, labels, found.held_out[chosen])
        correct = np.take_along_axis(right, found.held_out[chosen], axis=1)
        differ = (correct != found.correct[chosen]).any(axis=1)
        differ |= (right.sum(axis=1) - correct.sum(axis=1)) / 18 != found.training_accuracy[chosen]
        print(
            f"| {name}, {found.validation_accuracy.mean():.0%} right | {own:.2f} "
            f"| {plain:.0f} ({plain / own:.0f}×) | {fast:.0f} ({fast / own:.0f}×) "
            f"| {differ.sum()} of {len(chosen)} | {glvq:.2f} |"
        )


def glvq_cost(maps: NDArray, labels: NDArray, prototypes: NDArray, steepness: float) -> float:
    squares = cdist(maps, prototypes, "sqeuclidean")
    member = labels[:, None] == np.arange(len(prototypes))
    own, rival = squares[member], np.where(member, np.inf, squares).min(axis=1)
    return expit(steepness * (own - rival) / (own + rival)).mean()


def glvq(python: str) -> None:
    print("| tumours | classes | solver | CPU ms | over ours | cost |")
    for count, classes in (24, 2), (100, 2), (1000, 2), (100, 3):
        voxels, labels = tumours(count, 2_000, classes=classes)
        maps, ours = ActivationMapper().fit_transform(voxels), LVQClassifier("glvq")
        problem = {"maps": maps.tolist(), "labels": labels.tolist(), "steepness": ours.steepness}
        command = [python, str(Path(__file__).with_name("classifier_sklvq.py"))]
        peers = json.loads(subprocess.check_output(command, input=json.dumps(problem), text=True))
        (own,) = best_seconds(100, partial(ours.fit, maps, labels))
        for name, fit in {
            "ours": {"seconds": own, "prototypes": ours.prototypes_},
            **peers,
        }.items():
            cost = glvq_cost(maps, labels, np.array(fit["prototypes"]), ours.steepness)
            print(
                f"| {count} | {classes} | {name} | {fit['seconds'] * 1e3:.2f} "
                f"| {fit['seconds'] / own:.0f} | {cost:.8f} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description="The SOM and LVQ beside their peers.")
    parser.add_argument("works", nargs="+", choices=["som", "nearest", "search", "glvq"])
    parser.add_argument("--sklvq", default="python", help="a Python that has sklvq")
    parser.add_argument("--plain-splits", type=int, default=PLAIN_SPLITS, help="splits compared")
    options = parser.parse_args()
    works = {
        "som": som,
        "nearest": nearest,
        "search": partial(search, options.plain_splits),
        "glvq": partial(glvq, options.sklvq),
    }
    with threadpool_limits(1):
        for name in options.works:
            works[name]()


if __name__ == "__main__":
    main()
