"""The kernels behind `somlvq.stats.lasso`: an active-set Newton method along the penalty path.

Coordinate descent crawls when features are correlated, as radiomic ones are. Here each iteration
moves all non-zero coefficients at once, through a Cholesky factor that is updated as features
enter and leave and rebuilt only when the logistic weights have drifted.

`features` is (p + 1, n): standardised features as rows, then a row of ones. A fold is a vector of
row weights that are zero where it is held out. Standardising within the fold then amounts to
scaling each feature's penalty by its spread there, so all folds share one matrix. Rows of
weight zero pad n to a multiple of `PADDING`.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

PADDING = 8
MAX_ITERATIONS = 2000
SMALLEST_PIVOT = 1e-10  # Keeps the factor usable when a feature is a combination of others.
SCREEN_ERROR = 1e-5  # Bounds the rounding of a single-precision gradient.

kernel = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
inner = njit(
    nogil=True,
    fastmath={"reassoc", "contract"},
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)


@inner
def _dot(matrix: Floats, row: int, vector: Floats, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += matrix[row, i] * vector[i]
    return total


@inner
def _append(
    factor: Floats, slot: int, active: Indices, features: Floats, curvature: Floats, work: Floats
) -> float:
    """Write row `slot` of the Hessian's Cholesky factor; return its squared pivot."""
    n, feature, row = len(curvature), active[slot], factor[slot]
    for i in range(n):
        work[i] = curvature[i] * features[feature, i]
    for k in range(slot):
        row[k] = _dot(features, active[k], work, n)
    for k in range(slot):
        row[k] = (row[k] - _dot(factor, k, row, k)) / factor[k, k]
    pivot = _dot(features, feature, work, n) - _dot(factor, slot, row, slot)
    row[slot] = math.sqrt(pivot if pivot > SMALLEST_PIVOT else SMALLEST_PIVOT)
    return pivot


@inner
def _remove(factor: Floats, slot: int, size: int) -> None:
    """Delete a row of the factor and rotate it back to a triangle."""
    for row in range(slot, size - 1):
        for k in range(row + 2):
            factor[row, k] = factor[row + 1, k]
    for k in range(slot, size - 1):
        length = math.sqrt(factor[k, k] * factor[k, k] + factor[k, k + 1] * factor[k, k + 1])
        cos, sin = factor[k, k] / length, factor[k, k + 1] / length
        for row in range(k, size - 1):
            left, right = factor[row, k], factor[row, k + 1]
            factor[row, k] = cos * left + sin * right
            factor[row, k + 1] = cos * right - sin * left


@inner
def _screen(by_subject: NDArray[np.float32], residual: Floats, out: NDArray[np.float32]) -> None:
    """Every feature's gradient, roughly: four subjects a pass, in single precision."""
    for j in range(len(out)):
        out[j] = 0
    for i in range(0, len(residual), 4):
        a, b = np.float32(residual[i]), np.float32(residual[i + 1])
        c, d = np.float32(residual[i + 2]), np.float32(residual[i + 3])
        for j in range(len(out)):
            out[j] += (
                a * by_subject[i, j]
                + b * by_subject[i + 1, j]
                + c * by_subject[i + 2, j]
                + d * by_subject[i + 3, j]
            )


@kernel
def trace_path(
    features: Floats,
    by_subject: NDArray[np.float32],
    y: Floats,
    weight: Floats,
    spread: Floats,
    penalties: Floats,
    tolerance: float,
    enough: int,
    scratch: tuple[Indices, Floats, Floats, Floats, NDArray[np.float32]],
    results: tuple[Indices, Floats, Floats],
) -> int:
    """Follow one fold down the path until it holds `enough` features; return the steps taken.

    `results` gets each step's active features, their coefficients and every row's score. It is one
    long function because numba optimises a callee again in each caller.
    """
    active, factor, slots, rows, rough = scratch
    path_features, path_values, path_scores = results
    beta, pull, gradient, step = slots[0], slots[1], slots[2], slots[3]
    score, residual, curvature, factored, change = rows[0], rows[1], rows[2], rows[3], rows[4]
    n, share = len(y), 0.0
    for i in range(n):
        share += weight[i] * y[i]
    active[0], beta[0], pull[0], size = len(spread), math.log(share / (1 - share)), 0.0, np.int64(1)
    factor[0, 0] = math.sqrt(share * (1 - share))
    for i in range(n):
        score[i], residual[i] = beta[0], weight[i] * (y[i] - share)
        curvature[i] = factored[i] = weight[i] * share * (1 - share)

    for index in range(len(penalties)):
        penalty = penalties[index]
        may_enter, look, last_error, slow = False, True, 1e300, 0
        for _ in range(MAX_ITERATIONS):
            error = 0.0
            for k in range(size):
                gradient[k] = _dot(features, active[k], residual, n) - penalty * pull[k]
                if abs(gradient[k]) > error:
                    error = abs(gradient[k])

            entered = size
            if error < tolerance or (may_enter and look):
                _screen(by_subject, residual, rough)
                # A copy of an active feature exceeds its bound by `error` at most, so it stays out.
                slack = 2 * error + tolerance
                for j in range(len(rough)):
                    if abs(rough[j]) < penalty * spread[j] + slack - SCREEN_ERROR:
                        continue
                    exact = _dot(features, j, residual, n)
                    if abs(exact) < penalty * spread[j] + slack or size == len(active):
                        continue
                    active[size] = j
                    pivot = _append(factor, size, active, features, factored, change)
                    if pivot > SMALLEST_PIVOT or size == entered:
                        beta[size], pull[size] = 0.0, spread[j] if exact > 0 else -spread[j]
                        gradient[size] = exact - penalty * pull[size]
                        size += 1
                look = bool(size > entered)
                if error < tolerance and not look:
                    break

            slow += error > 0.05 * last_error
            last_error = error if size == entered else 1e300
            if slow * 16 > size:
                slow = 0
                for i in range(n):
                    factored[i] = curvature[i]
                for k in range(size):
                    _append(factor, k, active, features, factored, change)

            for k in range(size):
                step[k] = (gradient[k] - _dot(factor, k, step, k)) / factor[k, k]
            for k in range(size - 1, -1, -1):
                solved = step[k] / factor[k, k]
                step[k] = solved
                for m in range(k):
                    step[m] -= solved * factor[k, m]
            for i in range(n):
                change[i] = 0.0
            slope = 0.0
            for k in range(size):
                feature, amount = active[k], step[k]
                slope += amount * gradient[k]
                for i in range(n):
                    change[i] += amount * features[feature, i]

            # The best length under today's curvature, which holds while no score moves by over 1.
            bend, largest = 1e-300, 1e-300
            for i in range(n):
                bend += curvature[i] * change[i] * change[i]
                if weight[i] > 0 and abs(change[i]) > largest:
                    largest = abs(change[i])
            length = slope / bend if slope / bend < 1 / largest else 1 / largest
            leaving = np.int64(0)  # A plain 0 would have `_remove` compiled twice.
            for k in range(1, size):
                if (beta[k] + length * step[k]) * pull[k] < 0:
                    length, leaving = -beta[k] / step[k], np.int64(k)
            for k in range(size):
                beta[k] += length * step[k]
            may_enter = leaving == 0  # Else a feature could enter and leave for ever.
            if leaving:
                _remove(factor, leaving, size)
                size, last_error = size - 1, 1e300
                for k in range(leaving, size):
                    active[k], beta[k], pull[k] = active[k + 1], beta[k + 1], pull[k + 1]
            if length > 0:
                for i in range(n):
                    score[i] += length * change[i]
                    chance = 1 / (1 + math.exp(-score[i]))
                    residual[i] = weight[i] * (y[i] - chance)
                    curvature[i] = weight[i] * chance * (1 - chance)

        for k in range(len(active)):
            path_features[index, k], path_values[index, k] = active[k] if k < size else -1, beta[k]
        for i in range(n):
            path_scores[index, i] = score[i]
        if size > enough:
            return index + 1
    return len(penalties)
