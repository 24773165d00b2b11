"""Each voxel's nearest neuron."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from somlvq.errors import InputError
from somlvq.maps.lanes import add_product, aligned_zeros, any_lane, full, load, store, where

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


def nearest_neurons(
    voxels: ArrayLike, weights: NDArray[np.float64], mean: ArrayLike = 0.0, scale: ArrayLike = 1.0
) -> tuple[NDArray[np.int32], float]:
    """Match `(voxels - mean) / scale` to the rows of `weights`, as float64 brute force would.

    Returns each voxel's row (the lowest, on a tie) and the mean distance to it.
    """
    channels = weights.shape[1]
    voxels = as_voxels(voxels, channels)
    centre = weights.mean(axis=0)  # The dot-product shortcut loses precision far from zero.
    centred = weights - centre
    norms = (centred**2).sum(axis=1)
    frame = np.empty((4, channels))
    frame[0], frame[1] = mean, scale
    frame[2], frame[3] = 1 / frame[1], centre
    winners = np.empty(len(voxels), np.int32)
    with np.errstate(over="ignore"):  # What overflows float32 is settled in float64.
        terms = np.column_stack([-2 * centred, norms]).astype(np.float32, order="C")
    tile = aligned_zeros(channels + 2, _TILE, dtype=np.float32)
    total = _match(voxels, np.array(weights, order="C"), frame, terms, norms.max(), tile, winners)
    if not np.isfinite(total):
        raise InputError("The voxels contain NaN or infinity. Remove those rows.")
    return winners, total / len(voxels)


@njit(cache=True, nogil=True, error_model="numpy")
def _match(
    voxels: NDArray[Any],
    weights: NDArray[np.float64],
    frame: NDArray[np.float64],
    terms: NDArray[np.float32],
    largest_norm: float,
    tile: NDArray[np.float32],
    winners: NDArray[np.int32],
) -> float:
    """Rank |w|² - 2 w·x for a tile of voxels in float32, and redo near ties in float64."""
    channels = voxels.shape[1]
    found, squares = channels, channels + 1  # The tile's last two rows.
    total = 0.0
    for start in range(0, len(voxels), _TILE):
        count = min(_TILE, len(voxels) - start)
        first = np.uint64(start)  # Unsigned, so that numba emits no test for negative indices.
        norm = full(np.float32(0), _TILE)
        for channel in range(channels):
            mean, inverse, centre = frame[0, channel], frame[2, channel], frame[3, channel]
            for lane in range(count):
                value = voxels[first + np.uint64(lane), channel]
                tile[channel, lane] = (value - mean) * inverse - centre
        for channel in range(channels):
            values = load(tile, (channel, 0), _TILE)
            norm = add_product(norm, values, values)

        best = second = full(np.float32(np.inf), _TILE)
        winner = full(np.float32(0), _TILE)
        for neuron in range(len(terms)):
            score = full(terms[neuron, channels], _TILE)
            for channel in range(channels):
                score = add_product(score, terms[neuron, channel], load(tile, (channel, 0), _TILE))
            loser = where(score > best, score, best)
            second = where(loser < second, loser, second)
            winner = where(score < best, neuron, winner)
            best = where(score < best, score, best)

        rounding = (norm + largest_norm) * (4 * (channels + 3) * _EPSILON) + 1e-30
        winner = where(second - best > rounding, winner, -1)
        store(tile, (found, 0), winner)
        store(tile, (squares, 0), where(best + norm > 0, best + norm, 0))
        for lane in range(count):
            winners[first + np.uint64(lane)] = np.int32(tile[found, lane])
            tile[squares, lane] = np.sqrt(tile[squares, lane])
        if any_lane(winner < 0):
            for lane in range(count):
                if tile[found, lane] < 0:
                    least = np.inf
                    for neuron in range(len(weights)):
                        square = 0.0
                        for channel in range(channels):
                            z = (voxels[start + lane, channel] - frame[0, channel]) / frame[
                                1, channel
                            ]
                            gap = z - weights[neuron, channel]
                            square += gap * gap
                        if square < least:
                            least, winners[start + lane] = square, neuron
                    tile[squares, lane] = 0
                    total += np.sqrt(least)
        for lane in range(count):
            total += tile[squares, lane]
    return total
