"""Synthetic tumours for the classifier's benchmarks, and a stopwatch."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

TISSUES = 6


def tumours(
    count: int, voxels: int, channels: int = 4, classes: int = 2, effect: float = 1.0
) -> tuple[list[NDArray[np.float32]], NDArray[np.intp]]:
    """Noisy blends of a few tissues. Each class holds `effect` more of a tissue of its own."""
    rng = np.random.default_rng(0)
    signals, labels = rng.uniform(0.5, 3, (TISSUES, channels)), np.arange(count) % classes
    cohort = []
    for label in labels:
        shares = rng.dirichlet(2 + 3 * effect * (np.arange(TISSUES) == label))
        first, second = signals[rng.choice(TISSUES, (2, voxels), p=shares)]
        blend = first + rng.beta(0.5, 2, (voxels, 1)) * (second - first)
        cohort.append(rng.normal(blend * rng.normal(1, 0.05, channels), 0.15).astype(np.float32))
    return cohort, labels


def best_seconds(rounds: int, *works: Callable[[], Any]) -> list[float]:
    """Each work's least CPU time. They take turns, so that all meet the same load."""
    seconds = np.empty((rounds, len(works)))
    for turn, place in np.ndindex(seconds.shape):
        start = time.process_time()
        works[place]()
        seconds[turn, place] = time.process_time() - start
    return seconds.min(axis=0).tolist()
