"""Each voxel's nearest neuron."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from somlvq.errors import InputError
from somlvq.lanes import (
    add_product,
    aligned_zeros,
    full,
    kernel,
    lane_sum,
    load,
    root,
    store,
    where,
)

NOT_FINITE = "The voxels contain NaN or infinity. Remove those rows."
_TILE = 64
_EPSILON = float(np.finfo(np.float32).eps)


def as_voxels(voxels: ArrayLike, channels: int | None = None) -> NDArray[Any]:
    """A read-only (voxels, channels) float array, copied only if its type or layout demands it."""
    voxels = np.asarray(voxels)
    if voxels.ndim != 2 or voxels.size == 0:
        raise InputError(
            f"A tumour must be a non-empty array of shape (voxels, channels); got {voxels.shape}."
        )
    if channels is not None and voxels.shape[1] != channels:
        raise InputError(
            f"Got voxels with {voxels.shape[1]} channels, expected {channels}. "
            "Pass the channels used in training."
        )
    kind = np.float32 if voxels.dtype == np.float32 else np.float64
    view = np.ascontiguousarray(voxels, kind).view()
    view.flags.writeable = False  # Memory maps are read-only; one kernel then serves both.
    return view


class Match(NamedTuple):
    """Where one tumour's voxels fall."""

    neurons: NDArray[np.int32]  # (voxels,); the lowest, on a tie
    hits: NDArray[np.int64]  # (neurons,)
    distance: float  # from a voxel to its neuron, on average


class Matcher:
    """Matches `(voxels - mean) @ matrix` to the rows of `weights`, as float64 brute force would."""

    def __init__(
        self, weights: NDArray[np.float64], mean: ArrayLike, matrix: NDArray[np.float64]
    ) -> None:
        channels = weights.shape[1]
        centre = weights.mean(axis=0)  # The dot-product shortcut loses precision far from zero.
        centred = weights - centre
        norms = (centred**2).sum(axis=1)
        self._weights, self._largest_norm = np.array(weights, order="C"), norms.max()
        self._frame = np.empty((channels + 2, channels))
        self._frame[:-2], self._frame[-2], self._frame[-1] = matrix, mean, centre
        with np.errstate(over="ignore"):  # What overflows float32 is settled in float64.
            self._terms = np.column_stack([-2 * centred, norms]).astype(np.float32, order="C")
        self._exact = aligned_zeros(2, channels, _TILE)
        self._rough = aligned_zeros(channels + 2, _TILE, dtype=np.float32)

    def __call__(self, voxels: ArrayLike) -> Match:
        voxels = as_voxels(voxels, self._weights.shape[1])
        winners, hits = np.empty(len(voxels), np.int32), np.zeros(len(self._weights), np.int64)
        codebook = self._weights, self._frame, self._terms, self._largest_norm
        total = _match(voxels, *codebook, self._exact, self._rough, winners, hits)
        if not np.isfinite(total):
            raise InputError(NOT_FINITE)
        return Match(winners, hits, total / len(voxels))


@kernel
def _match(
    voxels: NDArray[Any],
    weights: NDArray[np.float64],
    frame: NDArray[np.float64],
    terms: NDArray[np.float32],
    largest_norm: float,
    exact: NDArray[np.float64],
    rough: NDArray[np.float32],
    winners: NDArray[np.int32],
    hits: NDArray[np.int64],
) -> float:
    """Rank |w|² - 2 w·x for a tile of voxels in float32, and redo near ties in float64.

    `frame` is the matrix, the mean and the weights' centre. `exact` holds the tile before and after
    the matrix, and `rough` its float32 copy, then the winners, then their squared distances.
    """
    channels = voxels.shape[1]
    found, squares = channels, channels + 1
    total = 0.0
    for start in range(0, len(voxels), _TILE):
        tile, answers = voxels[start : start + _TILE], winners[start : start + _TILE]
        for channel in range(channels):
            for lane in range(len(tile)):
                exact[0, channel, lane] = tile[lane, channel]
        norm = full(np.float32(0), _TILE)
        for axis in range(channels):
            mixed = full(0.0, _TILE)
            for channel in range(channels):
                values = load(exact, (0, channel, 0), _TILE) - frame[channels, channel]
                mixed = add_product(mixed, values, frame[channel, axis])
            store(exact, (1, axis, 0), mixed)
            store(rough, (axis, 0), mixed - frame[channels + 1, axis])
            norm = add_product(norm, load(rough, (axis, 0), _TILE), load(rough, (axis, 0), _TILE))

        best = second = full(np.float32(np.inf), _TILE)
        winner = full(np.float32(0), _TILE)
        for neuron in range(len(terms)):
            score = full(terms[neuron, channels], _TILE)
            for axis in range(channels):
                score = add_product(score, terms[neuron, axis], load(rough, (axis, 0), _TILE))
            loser = where(score > best, score, best)
            second = where(loser < second, loser, second)
            winner = where(score < best, neuron, winner)
            best = where(score < best, score, best)

        rounding = (norm + largest_norm) * (4 * (channels + 3) * _EPSILON) + 1e-30
        sure = second - best > rounding
        store(rough, (found, 0), where(sure, winner, -1))
        store(rough, (squares, 0), where(sure & (best + norm > 0), best + norm, 0))
        for lane in range(len(tile), _TILE):
            rough[squares, lane] = 0
        total += lane_sum(root(load(rough, (squares, 0), _TILE)))
        for lane in range(len(tile)):
            answer = int(rough[found, lane])
            if answer < 0:
                least, answer = np.inf, 0
                for neuron in range(len(weights)):
                    square = 0.0
                    for axis in range(channels):
                        gap = exact[1, axis, lane] - weights[neuron, axis]
                        square += gap * gap
                    if square < least:
                        least, answer = square, neuron
                total += np.sqrt(least)
            answers[lane] = answer
            hits[answer] += 1
    return total
