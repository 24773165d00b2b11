"""Cubic B-spline interpolation with mirrored edges, reading only the part of an image in use."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import add_product, full, keep_loops_rolled, kernel, lane_sum, load, store
from somlvq.radiomics.intensities import Slices
from somlvq.radiomics.lines import DEPTH, LINES, flattened, turn, with_slack

Reader = Callable[[Slices], NDArray[Any]]

POLE = math.sqrt(3) - 2
# A voxel's influence falls by the pole at each step: to 5e-11 after 18, where ITK also stops.
REACH = 18
# The weights of the four nearest coefficients, as polynomials in the fractional place.
BASIS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


def sample_on_axes(
    read: Reader, shape: tuple[int, ...], places: list[NDArray[np.float64]]
) -> NDArray[np.float64]:
    """Interpolate at every combination of z, y and x `places`."""
    crop = _support([(axis[0], axis[-1]) for axis in places], shape)
    values = _with_slack(read(crop))
    for along, side in zip(places, crop, strict=True):
        whole = np.floor(along)
        weights = np.vander(along - whole, 4, increasing=True) @ BASIS
        rows = _mirrored(
            whole.astype(np.intp)[:, None] + np.arange(-1, 3) - side.start, len(values)
        )
        values = _filter_and_turn(values, rows, weights)
    return values


def sample_affine(
    read: Reader, shape: tuple[int, ...], index_map: NDArray[np.float64], size: tuple[int, ...]
) -> NDArray[np.float64]:
    """Interpolate where a 3×4 map takes each index of `size`. Beyond an edge, take the edge."""
    spans = index_map[:, :3] * np.subtract(size, 1)
    ends = index_map[:, 3] + np.array([spans.clip(None, 0).sum(axis=1), spans.clip(0).sum(axis=1)])
    crop = _support(ends.T.tolist(), shape)
    coefficients = _with_slack(read(crop))
    for _ in crop:
        # One mirrored coefficient before each axis and two after spare the kernel any edge case.
        rows = _mirrored(np.arange(-1, len(coefficients) + 2), len(coefficients))
        weights = np.tile([1.0, 0.0, 0.0, 0.0], (len(rows), 1))
        coefficients = _filter_and_turn(coefficients, rows[:, None].repeat(4, axis=1), weights)
    local = index_map.copy()
    local[:, 3] -= [side.start for side in crop]
    values = np.empty(size)
    _evaluate(coefficients, local, BASIS, np.empty((3, 4)), np.empty(3, np.intp), values)
    return values


def _support(ends: list[Any], shape: tuple[int, ...]) -> Slices:
    return tuple(
        slice(
            min(max(math.floor(min(pair)) - REACH, 0), side - 1),
            max(min(math.ceil(max(pair)) + REACH + 1, side), 1),
        )
        for pair, side in zip(ends, shape, strict=True)
    )


def _mirrored(indices: NDArray[np.intp], n: int) -> NDArray[np.intp]:
    return (n - 1) - np.abs(indices % max(2 * n - 2, 1) - (n - 1))


def _with_slack(block: NDArray[Any]) -> NDArray[np.float64]:
    return flattened(block, np.float64)[: block.size].reshape(block.shape)


@lru_cache(maxsize=1024)
def _lead_in(n: int) -> NDArray[Any]:
    """Weights on a line's first samples that sum the mirrored signal's whole past."""
    period = max(2 * n - 2, 1)
    lags = np.arange(REACH if n > REACH else period)
    history = POLE**lags / (1 if n > REACH else 1 - POLE**period)
    return np.bincount(_mirrored(lags, n), history)


def _filter_and_turn(
    values: NDArray[np.float64], rows: NDArray[np.intp], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Weigh the first axis's spline coefficients, and make that axis the last."""
    n, length = len(values), len(rows)
    size = values.size // n * length
    turned = with_slack(size, length, np.float64)
    work = np.empty((n, LINES)), np.empty((length + DEPTH) * LINES)
    _filter_lines(values.reshape(n, -1), _lead_in(n), rows, weights, *work, turned)
    return turned[:size].reshape(*values.shape[1:], length)


@kernel
def _filter_lines(
    lines: NDArray[np.float64],
    lead_in: NDArray[np.float64],
    rows: NDArray[np.intp],
    weights: NDArray[np.float64],
    coefficients: NDArray[np.float64],
    samples: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    keep_loops_rolled()
    n, n_lines = lines.shape
    for first in range(0, n_lines, LINES):
        latest = full(0.0, LINES)
        for k in range(len(lead_in)):
            latest = add_product(latest, 6 * lead_in[k], load(lines, (k, first), LINES))
        store(coefficients, (0, 0), latest)
        earlier = latest
        for k in range(1, n):
            earlier, latest = (
                latest,
                add_product(6.0 * load(lines, (k, first), LINES), POLE, latest),
            )
            store(coefficients, (k, 0), latest)
        latest = add_product(latest, POLE, earlier) * (POLE / (POLE * POLE - 1))
        store(coefficients, (n - 1, 0), latest)
        for k in range(n - 2, -1, -1):
            latest = POLE * (latest - load(coefficients, (k, 0), LINES))
            store(coefficients, (k, 0), latest)
        for k in range(len(rows)):
            total = full(0.0, LINES)
            for tap in range(4):
                row = load(coefficients, (rows[k, tap], 0), LINES)
                total = add_product(total, weights[k, tap], row)
            store(samples, (k * LINES,), total)
        turn(samples, len(rows), out, first)


@kernel
def _evaluate(
    coefficients: NDArray[np.float64],
    index_map: NDArray[np.float64],
    basis: NDArray[np.float64],
    weights: NDArray[np.float64],
    corner: NDArray[np.intp],
    out: NDArray[np.float64],
) -> None:
    depth, height, width = out.shape
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                for axis in range(3):
                    place = index_map[axis, 0] * z + index_map[axis, 1] * y + index_map[axis, 3]
                    place += index_map[axis, 2] * x
                    limit = coefficients.shape[axis] - 4.0
                    place = 0.0 if place < 0 else limit if place > limit else place
                    corner[axis] = np.intp(place)
                    cubic = load(basis, (3, 0), 4)
                    for power in range(2, -1, -1):
                        cubic = add_product(load(basis, (power, 0), 4), place - corner[axis], cubic)
                    store(weights, (axis, 0), cubic)
                total = full(0.0, 4)
                for i in range(4):
                    plane = full(0.0, 4)
                    for j in range(4):
                        row = load(coefficients, (corner[0] + i, corner[1] + j, corner[2]), 4)
                        plane = add_product(plane, weights[1, j], row)
                    total = add_product(total, weights[0, i], plane)
                out[z, y, x] = lane_sum(total * load(weights, (2, 0), 4))
