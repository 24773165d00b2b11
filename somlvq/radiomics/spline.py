"""Cubic B-spline interpolation with mirrored edges, reading only the part of an image in use."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.radiomics.intensities import Slices
from somlvq.radiomics.kernel import at, kernel

Reader = Callable[[Slices], NDArray[Any]]

POLE = math.sqrt(3) - 2
# A voxel's influence falls by the pole at each step: to 5e-11 after 18, where ITK also stops.
REACH = 18
LINES = 64  # filtered side by side, so that the recursion vectorises
# The weights of the four nearest coefficients, as polynomials in the fractional place.
BASIS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


def sample_on_axes(
    read: Reader, shape: tuple[int, ...], places: list[NDArray[np.float64]]
) -> NDArray[np.float64]:
    """Interpolate at every combination of z, y and x `places`."""
    crop = _support([(axis[0], axis[-1]) for axis in places], shape)
    values = np.ascontiguousarray(read(crop), np.float64)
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
    coefficients = np.ascontiguousarray(read(crop), np.float64)
    for _ in crop:
        # One mirrored coefficient before each axis and two after spare the kernel any edge case.
        rows = _mirrored(np.arange(-1, len(coefficients) + 2), len(coefficients))
        weights = np.tile([1.0, 0.0, 0.0, 0.0], (len(rows), 1))
        coefficients = _filter_and_turn(coefficients, rows[:, None].repeat(4, axis=1), weights)
    local = index_map.copy()
    local[:, 3] -= [side.start for side in crop]
    values = np.empty(size)
    _evaluate(coefficients, local, np.empty((3, 4)), np.empty(3, np.intp), values)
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


def _filter_and_turn(
    values: NDArray[np.float64], rows: NDArray[np.intp], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Weigh the first axis's spline coefficients, and make that axis the last."""
    n = len(values)
    # The forward recursion starts from the mirrored signal's whole past.
    period = max(2 * n - 2, 1)
    lags = np.arange(REACH if n > REACH else period)
    history = POLE**lags / (1 if n > REACH else 1 - POLE**period)
    start = np.bincount(_mirrored(lags, n), history)
    turned = np.empty((*values.shape[1:], len(rows)))
    _filter_lines(
        values.reshape(n, -1),
        start,
        rows,
        weights,
        np.zeros((n + len(rows)) * LINES),
        turned.reshape(-1, len(rows)),
    )
    return turned


@kernel
def _filter_lines(
    lines: NDArray[np.float64],
    start: NDArray[np.float64],
    rows: NDArray[np.intp],
    weights: NDArray[np.float64],
    work: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    n, n_lines = lines.shape
    last = (n - 1) * LINES
    before_last = last - LINES if n > 1 else last
    for first in range(0, n_lines, LINES):
        width = LINES if first + LINES < n_lines else n_lines - first
        for k in range(n):
            for line in range(width):
                work[at(k * LINES + line)] = 6 * lines[k, at(first + line)]
        for line in range(LINES):
            work[at(line)] *= start[0]
        for k in range(1, len(start)):
            weight = start[k]
            for line in range(LINES):
                work[at(line)] += weight * work[at(k * LINES + line)]
        for cell in range(last):
            work[at(cell + LINES)] += POLE * work[at(cell)]
        for line in range(LINES):
            end = POLE * work[at(before_last + line)] + work[at(last + line)]
            work[at(last + line)] = end * (POLE / (POLE * POLE - 1))
        for k in range(n - 2, -1, -1):
            for line in range(LINES):
                cell = k * LINES + line
                work[at(cell)] = POLE * (work[at(cell + LINES)] - work[at(cell)])
        for k in range(len(rows)):
            a, b, c, d = rows[k, 0], rows[k, 1], rows[k, 2], rows[k, 3]
            wa, wb, wc, wd = weights[k, 0], weights[k, 1], weights[k, 2], weights[k, 3]
            for line in range(LINES):
                work[at((n + k) * LINES + line)] = (
                    wa * work[at(a * LINES + line)]
                    + wb * work[at(b * LINES + line)]
                    + wc * work[at(c * LINES + line)]
                    + wd * work[at(d * LINES + line)]
                )
        for line in range(width):
            for k in range(len(rows)):
                out[at(first + line), at(k)] = work[at((n + k) * LINES + line)]


@kernel
def _evaluate(
    coefficients: NDArray[np.float64],
    index_map: NDArray[np.float64],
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
                    t = place - np.intp(place)
                    for k in range(4):
                        cubic = (BASIS[3, k] * t + BASIS[2, k]) * t + BASIS[1, k]
                        weights[axis, k] = cubic * t + BASIS[0, k]
                value = 0.0
                for i in range(4):
                    plane = 0.0
                    for j in range(4):
                        row = 0.0
                        for k in range(4):
                            cell = at(corner[0] + i), at(corner[1] + j), at(corner[2] + k)
                            row += weights[2, k] * coefficients[cell]
                        plane += weights[1, j] * row
                    value += weights[0, i] * plane
                out[z, y, x] = value
