"""GLVQ (Sato and Yamada, 1996) and GMLVQ (Schneider, Biehl and Hammer, 2009), by L-BFGS.

The cost is the weighted mean of `sigmoid(steepness * (own - rival) / (own + rival))`, where `own`
and `rival` are a row's squared distances to the nearest prototype of its class and of any other.
GMLVQ measures distances after a learned linear map, and pays for its departure from identity.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import (
    WIDTH,
    add_product,
    aligned_zeros,
    full,
    keep_loops_rolled,
    kernel,
    kernel_part,
    lane_sum,
    load,
    padded,
    store,
    where,
)

Array = NDArray[np.float64]

_BLOCK = 3 * WIDTH  # Columns of a product held in registers.
_MEMORY = 6
_TOLERANCE = 1e-10  # On the cost, which lies between 0 and 1.
# With over two prototypes the cost has creases, where a row's nearest prototype changes, and L-BFGS
# creeps along them for ever, as it does along GMLVQ's flat valleys. Such a fit ends once
# `_PATIENCE` epochs gain less than `_CREEP`.
_PATIENCE, _CREEP = 10, 3e-4
_SLOPE, _TRIAL, _TRIAL_SLOPE, _DIRECTION, _HISTORY = range(5)


class _Cohort(NamedTuple):
    """One fit's data, padded with zeros, and room for what the cost computes."""

    points: Array  # (rows, features)
    columns: Array  # its transpose
    lessons: Array  # (3, rows): class, weight, squared length
    owners: Array  # (prototypes,)
    pulls: Array  # (prototypes, rows)
    steepness: float


class _Metric(NamedTuple):
    """GMLVQ's additions: the cohort after the linear map, and room for two more matrices."""

    mapped: _Cohort
    prototypes: Array  # (2, prototypes, features): mapped, and the slope there
    product: Array  # (features, features)
    penalty: float


def train_by_gradient(
    maps: Array,
    codes: NDArray[np.integer],
    weights: Array,
    start: Array,
    owners: NDArray[np.intp],
    epochs: int,
    steepness: float,
    penalty: float | None,
) -> tuple[Array, Array | None]:
    """Train `start` (prototypes, features, fits), whose classes are `owners`, on centred `maps`.

    `codes` and `weights` are (rows, fits). A `penalty` chooses GMLVQ, which also returns each fit's
    map (fits, features, features), to be applied as `row @ map`.
    """
    count, features, fits = start.shape
    weights = weights / weights.sum(axis=0)
    lengths = (maps**2).sum(axis=1)
    spreads = np.sqrt(np.maximum(lengths @ weights - ((maps.T @ weights) ** 2).sum(axis=0), 0))
    spreads[spreads == 0] = 1
    cohort = _cohort(maps, owners, steepness)
    width = cohort.points.shape[1]
    solutions = aligned_zeros(fits, count + (0 if penalty is None else width), width)
    solutions[:, :count, :features] = start.transpose(2, 0, 1)
    metric = None
    if penalty is not None:
        # The cost ignores the map's size. In the data's units, one step suits it and prototypes.
        solutions[:, count:] = spreads[:, None, None] * np.eye(width)
        room = aligned_zeros(2, count, width), aligned_zeros(width, width)
        metric = _Metric(_cohort(maps, owners, steepness), *room, float(penalty))
    lessons = np.stack([codes.T, weights.T], axis=1).astype(np.float64, order="C")
    vectors = aligned_zeros(_HISTORY + 2 * _MEMORY, *solutions.shape[1:])
    _train(
        cohort, metric, lessons, spreads, solutions, int(epochs), vectors, np.zeros((2, _MEMORY))
    )
    prototypes = solutions[:, :count, :features].transpose(1, 2, 0)
    if penalty is None:
        return prototypes, None
    return prototypes, solutions[:, count : count + features, :features] / spreads[:, None, None]


def _cohort(maps: Array, owners: NDArray[np.intp], steepness: float) -> _Cohort:
    rows, features = maps.shape
    points = aligned_zeros(padded(rows, _BLOCK), padded(features, _BLOCK))
    columns, lessons = aligned_zeros(*points.shape[::-1]), aligned_zeros(3, len(points))
    points[:rows, :features], columns[:features, :rows] = maps, maps.T
    lessons[2, :rows] = (maps**2).sum(axis=1)
    pulls = aligned_zeros(len(owners), len(points))
    return _Cohort(points, columns, lessons, owners.astype(np.float64), pulls, float(steepness))


@kernel
def _train(
    cohort: _Cohort,
    metric: _Metric | None,
    lessons: Array,
    spreads: Array,
    solutions: Array,
    epochs: int,
    vectors: Array,
    scalars: Array,
) -> None:
    """Minimise each fit's cost by L-BFGS with a backtracking line search.

    A point is the prototypes, then GMLVQ's map. The start is tried like any step, and accepted.
    """
    keep_loops_rolled()
    slope, direction = vectors[_SLOPE], vectors[_DIRECTION]
    trial, trial_slope = vectors[_TRIAL], vectors[_TRIAL_SLOPE]
    for fit in range(len(solutions)):
        for part in range(2):
            for row in range(lessons.shape[2]):
                cohort.lessons[part, row] = lessons[fit, part, row]
        spread, point = spreads[fit], solutions[fit]
        scale, remembered = spread * spread / cohort.steepness, np.int64(0)
        cost, earlier_cost, promised, step, epoch = np.inf, np.inf, 1.0, 0.0, 0
        while True:
            _add(trial, point, -step, direction if epoch else point)
            if metric is None:
                trial_cost = _euclidean_cost(cohort, trial, trial_slope)
            else:
                trial_cost = _metric_cost(cohort, metric, spread, trial, trial_slope)
            if trial_cost <= cost - 1e-4 * step * promised:
                if epoch:
                    _add(direction, trial, -1.0, point)
                    _add(slope, trial_slope, -1.0, slope)
                    curvature = _dot(direction, slope)
                    if curvature > 0:
                        slot = remembered % _MEMORY
                        _add(vectors[_HISTORY + 2 * slot], direction, 0.0, direction)
                        _add(vectors[_HISTORY + 2 * slot + 1], slope, 0.0, slope)
                        scalars[0, slot], scale = 1 / curvature, curvature / _dot(slope, slope)
                        remembered += 1
                    else:
                        scale *= 2  # Still on the shoulder of the valley: take longer steps.
                _add(point, trial, 0.0, trial)
                _add(slope, trial_slope, 0.0, trial_slope)
                if len(point) > 2 and epoch % _PATIENCE == 0:
                    if earlier_cost - trial_cost < _CREEP:
                        break
                    earlier_cost = trial_cost
                _ascent(vectors, scalars, remembered, scale)
                cost, promised, step, epoch = trial_cost, _dot(direction, slope), 1.0, epoch + 1
            else:
                step *= 0.4
            if epoch > epochs or not promised * step > _TOLERANCE:
                break


@kernel_part
def _ascent(vectors: Array, scalars: Array, remembered: int, scale: float) -> None:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    keep_loops_rolled()
    direction, oldest = vectors[_DIRECTION], remembered - _MEMORY if remembered > _MEMORY else 0
    _add(direction, vectors[_SLOPE], 0.0, vectors[_SLOPE])
    for age in range(remembered - 1, oldest - 1, -1):
        slot = age % _MEMORY
        scalars[1, slot] = scalars[0, slot] * _dot(vectors[_HISTORY + 2 * slot], direction)
        _add(direction, direction, -scalars[1, slot], vectors[_HISTORY + 2 * slot + 1])
    _add(direction, direction, scale - 1, direction)
    for age in range(oldest, remembered):
        slot = age % _MEMORY
        seen = scalars[0, slot] * _dot(vectors[_HISTORY + 2 * slot + 1], direction)
        _add(direction, direction, scalars[1, slot] - seen, vectors[_HISTORY + 2 * slot])


@kernel_part
def _euclidean_cost(cohort: _Cohort, prototypes: Array, slope: Array) -> float:
    """Leaves in `cohort.pulls` twice the cost's derivative by each squared distance."""
    keep_loops_rolled()
    lessons, owners, pulls = cohort.lessons, cohort.owners, cohort.pulls
    _multiply(pulls, prototypes, cohort.columns)
    for k in range(len(owners)):
        length = _dot(prototypes[k : k + 1], prototypes[k : k + 1])
        for row in range(0, pulls.shape[1], WIDTH):
            square = load(lessons, (2, row), WIDTH) + length - 2 * load(pulls, (k, row), WIDTH)
            store(pulls, (k, row), where(square > 0, square, 0.0))
    cost = full(0.0, WIDTH)
    for row in range(0, pulls.shape[1], WIDTH):
        code, weight = load(lessons, (0, row), WIDTH), load(lessons, (1, row), WIDTH)
        own = rival = full(np.inf, WIDTH)
        own_index = rival_index = full(0.0, WIDTH)
        for k in range(len(owners)):
            square = load(pulls, (k, row), WIDTH)
            nearer = (code == owners[k]) & (square < own)
            own, own_index = where(nearer, square, own), where(nearer, k, own_index)
            nearer = (code != owners[k]) & (square < rival)
            rival, rival_index = where(nearer, square, rival), where(nearer, k, rival_index)
        own = where(weight > 0, own, rival)  # A row outside the fit has no class.
        inverse = where(own + rival > 0, 1 / (own + rival), 0.0)
        loss = 1 / (1 + _exp((rival - own) * inverse * cohort.steepness))
        cost = add_product(cost, weight, loss)
        pull = weight * loss * (1 - loss) * inverse * (4 * cohort.steepness)
        for k in range(len(owners)):
            share = where(own_index == k, rival, where(rival_index == k, 0 - own, 0.0))
            store(pulls, (k, row), share * inverse * pull)
    _multiply(slope, pulls, cohort.points)
    for k in range(len(owners)):
        pull = full(0.0, WIDTH)
        for row in range(0, pulls.shape[1], WIDTH):
            pull += load(pulls, (k, row), WIDTH)
        total = lane_sum(pull)
        for j in range(0, slope.shape[1], WIDTH):
            store(
                slope, (k, j), total * load(prototypes, (k, j), WIDTH) - load(slope, (k, j), WIDTH)
            )
    return lane_sum(cost)


@kernel_part
def _metric_cost(
    cohort: _Cohort, metric: _Metric, spread: float, point: Array, slope: Array
) -> float:
    keep_loops_rolled()
    count, mapped = len(cohort.owners), metric.mapped
    prototypes, linear_map, map_slope = point[:count], point[count:], slope[count:]
    moved, moved_slope = metric.prototypes[0], metric.prototypes[1]
    _multiply(mapped.points, cohort.points, linear_map)
    _multiply(moved, prototypes, linear_map)
    for row in range(len(mapped.points)):
        mapped.lessons[0, row], mapped.lessons[1, row] = (
            cohort.lessons[0, row],
            cohort.lessons[1, row],
        )
        mapped.lessons[2, row] = _dot(mapped.points[row : row + 1], mapped.points[row : row + 1])
        for j in range(len(linear_map)):
            mapped.columns[j, row] = mapped.points[row, j]
    cost = _euclidean_cost(mapped, moved, moved_slope)

    # The chain rule, back through both products. Each mapped row gives way to its own slope.
    for row in range(len(mapped.points)):
        for j in range(0, len(linear_map), WIDTH):
            value, total = load(mapped.points, (row, j), WIDTH), full(0.0, WIDTH)
            for k in range(count):
                total = add_product(total, mapped.pulls[k, row], value - load(moved, (k, j), WIDTH))
            store(mapped.points, (row, j), total)
    _multiply(map_slope, cohort.columns, mapped.points)
    for k in range(count):
        for j in range(len(linear_map)):
            slope[k, j] = _dot(moved_slope[k : k + 1], linear_map[j : j + 1])
            _add(
                map_slope[j : j + 1], map_slope[j : j + 1], prototypes[k, j], moved_slope[k : k + 1]
            )

    departure, penalty = metric.product, metric.penalty / (spread * spread)
    _add(departure, linear_map, 0.0, linear_map)
    for j in range(len(departure)):
        departure[j, j] -= spread
    _add(map_slope, map_slope, 2 * penalty, departure)
    return cost + penalty * _dot(departure, departure)


@kernel_part
def _exp(x: Any) -> Any:
    """Good to 1e-10 for |x| up to 50, the steepest sigmoid allowed."""
    x = x * (1 / 256)
    value = full(1.0, WIDTH)
    for term in range(9, 0, -1):
        value = add_product(full(1.0, WIDTH), value, x * (1 / term))
    for _ in range(8):
        value *= value
    return value


@kernel_part
def _multiply(out: Array, left: Array, right: Array) -> None:
    """`out = left @ right`. At these sizes BLAS spends longer packing than multiplying."""
    for upper in range(0, len(left), 2):
        lower = upper + (upper + 1 < len(left))
        for column in range(0, right.shape[1], _BLOCK):
            above = below = full(0.0, _BLOCK)
            for inner in range(len(right)):
                values = load(right, (inner, column), _BLOCK)
                above = add_product(above, left[upper, inner], values)
                below = add_product(below, left[lower, inner], values)
            store(out, (upper, column), above)
            store(out, (lower, column), below)


@kernel_part
def _dot(a: Array, b: Array) -> float:
    keep_loops_rolled()
    total = full(0.0, WIDTH)
    for at in range(0, a.size, WIDTH):
        total = add_product(total, load(a, (0, at), WIDTH), load(b, (0, at), WIDTH))
    return lane_sum(total)


@kernel_part
def _add(out: Array, a: Array, factor: float, b: Array) -> None:
    """`out = a + factor * b`."""
    keep_loops_rolled()
    for at in range(0, a.size, WIDTH):
        store(out, (0, at), add_product(load(a, (0, at), WIDTH), factor, load(b, (0, at), WIDTH)))
