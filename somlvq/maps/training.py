"""Kohonen's online rule, in MiniSom's order of operations, so that the two agree bit for bit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import aligned_zeros, full, kernel, lane_min, load, padded, store, where

_WIDTH = 16


class Stages(NamedTuple):
    """A run of steps, cut into stages that each have one rate and one neighbourhood.

    A neuron `i` rows and `j` columns from the winner moves the fraction
    `falloff[i] * falloff[j] * rate` of the way to the sample.
    """

    ends: NDArray[np.intp]  # the step after each stage's last
    rates: NDArray[np.float64]
    falloff_rows: NDArray[np.intp]  # each stage's row of `falloffs`
    falloffs: NDArray[np.float64]


def train_steps(weights: NDArray[Any], samples: NDArray[Any], stages: Stages) -> NDArray[Any]:
    """Present `samples` in order to `weights` (rows, columns, channels); return the new weights.

    The arithmetic has the precision of `samples`.
    """
    rows, columns, channels = weights.shape
    count, kind = rows * columns, samples.dtype
    planes = aligned_zeros(channels, padded(count, _WIDTH), dtype=kind)
    planes[:, :count] = weights.reshape(count, channels).T
    planes[:, count:] = np.nan  # Padding never wins.
    places = np.array(np.divmod(np.arange(count), columns))
    pulls = aligned_zeros(2, max(rows, columns), planes.shape[1], dtype=kind)
    tabulated = np.full(pulls.shape[:2], -1)
    numbers = np.arange(planes.shape[1], dtype=kind)
    _train(planes, samples, *stages, places, pulls, tabulated, numbers)
    return planes[:, :count].T.reshape(weights.shape).copy()


@kernel
def _train(
    planes: NDArray[Any],
    samples: NDArray[Any],
    ends: NDArray[np.intp],
    rates: NDArray[np.float64],
    falloff_rows: NDArray[np.intp],
    falloffs: NDArray[np.float64],
    places: NDArray[np.intp],
    pulls: NDArray[Any],
    tabulated: NDArray[np.intp],
    numbers: NDArray[Any],
) -> None:
    """One pass over the neurons moves them towards a sample and finds the next sample's winner."""
    row = column = stage = sought = 0
    rate = 0.0  # The first pass only searches.
    zero = full(numbers[0], _WIDTH)
    for step in range(len(samples) + 1):
        taught, sought = sought, step - (step == len(samples))
        best, winners = zero + np.inf, zero
        for first in range(0, planes.shape[1], _WIDTH):
            pull = load(pulls, (0, row, first), _WIDTH) * load(pulls, (1, column, first), _WIDTH)
            pull *= rate
            square = zero
            for channel in range(len(planes)):
                weight = load(planes, (channel, first), _WIDTH)
                weight += pull * (samples[taught, channel] - weight)
                store(planes, (channel, first), weight)
                gap = samples[sought, channel] - weight
                square += gap * gap
            winners = where(square < best, load(numbers, (first,), _WIDTH), winners)
            best = where(square < best, square, best)
        winner = np.intp(lane_min(where(best == lane_min(best), winners, np.inf)))
        while ends[stage] <= sought:
            stage += 1
        row, column, rate = places[0, winner], places[1, winner], rates[stage]
        falloff = falloff_rows[stage]
        for axis in range(2):
            place = places[axis, winner]
            if tabulated[axis, place] != falloff:
                tabulated[axis, place] = falloff
                for neuron in range(places.shape[1]):
                    apart = abs(places[axis, neuron] - place)
                    pulls[axis, place, neuron] = falloffs[falloff, apart]
