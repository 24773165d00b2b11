"""Kohonen's online rule, in MiniSom's order of operations, so that the two agree bit for bit."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from somlvq.maps.lanes import WIDTH, aligned_zeros, full, lane_min, load, padded, store, where


def train_steps(
    weights: NDArray[np.float64],
    samples: NDArray[np.float64],
    rates: NDArray[np.float64],
    falloffs: NDArray[np.float64],
    stages: NDArray[np.intp],
) -> NDArray[np.float64]:
    """Present `samples` in order to `weights` (rows, columns, channels); return the new weights.

    At step `t`, a neuron `i` rows and `j` columns from the winner moves the fraction
    `falloffs[stages[t], i] * falloffs[stages[t], j] * rates[t]` of the way to the sample.
    """
    rows, columns, channels = weights.shape
    count = rows * columns
    planes = aligned_zeros(channels, padded(count))
    planes[:, :count] = weights.reshape(count, channels).T
    planes[:, count:] = 1e150  # Padding never wins, and its pull stays zero.
    places = np.array(np.divmod(np.arange(count), columns))
    pulls = aligned_zeros(2, max(rows, columns), padded(count))
    tabulated = np.full(pulls.shape[:2], -1)
    numbers = np.arange(padded(count), dtype=np.float64)
    _train(planes, samples, rates, falloffs, stages, places, pulls, tabulated, numbers)
    return planes[:, :count].T.reshape(weights.shape).copy()


@njit(cache=True, nogil=True)
def _train(
    planes: NDArray[np.float64],
    samples: NDArray[np.float64],
    rates: NDArray[np.float64],
    falloffs: NDArray[np.float64],
    stages: NDArray[np.intp],
    places: NDArray[np.intp],
    pulls: NDArray[np.float64],
    tabulated: NDArray[np.intp],
    numbers: NDArray[np.float64],
) -> None:
    """One pass over the neurons moves them towards a sample and finds the next sample's winner."""
    row = column = 0
    rate = 0.0  # The first pass only searches.
    for step in range(len(samples) + 1):
        taught, sought = max(step - 1, 0), min(step, len(samples) - 1)
        best, winners = full(np.inf, WIDTH), full(0.0, WIDTH)
        for first in range(0, planes.shape[1], WIDTH):
            pull = load(pulls, (0, row, first), WIDTH) * load(pulls, (1, column, first), WIDTH)
            pull *= rate
            square = full(0.0, WIDTH)
            for channel in range(len(planes)):
                weight = load(planes, (channel, first), WIDTH)
                weight += pull * (samples[taught, channel] - weight)
                store(planes, (channel, first), weight)
                gap = samples[sought, channel] - weight
                square += gap * gap
            winners = where(square < best, load(numbers, (first,), WIDTH), winners)
            best = where(square < best, square, best)
        winner = int(lane_min(where(best == lane_min(best), winners, np.inf)))
        row, column, rate = places[0, winner], places[1, winner], rates[sought]
        stage = stages[sought]
        for axis in range(2):
            place = places[axis, winner]
            if tabulated[axis, place] != stage:
                tabulated[axis, place] = stage
                for neuron in range(places.shape[1]):
                    pulls[axis, place, neuron] = falloffs[stage, abs(places[axis, neuron] - place)]
