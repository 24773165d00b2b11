"""LVQ1 and LVQ2.1, for eight fits at once: one in each lane of a vector.

LVQ1 also jumps over epochs. While no row changes its winner, every epoch applies the same map
`w <- a w + b` to a prototype. After `e` epochs it has moved `g(e) = 1 + a + ... + a^(e-1)` times
its first epoch's `drift`, and the squared distance that a row meets is a quadratic in `g`. Bounds
on those quadratics show how many epochs may be skipped with no change of winner.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import (
    WIDTH,
    add_product,
    aligned_zeros,
    any_lane,
    full,
    keep_loops_rolled,
    kernel,
    kernel_part,
    load,
    padded,
    store,
    where,
)

Array = NDArray[np.float64]

WINDOW = 0.3
_WINDOW_RATIO = (1 - WINDOW) / (1 + WINDOW)  # Of squared distances, as in LVQ_PAK and R's class.

# What is known of each prototype and row: the signed rate, and the quadratic's three coefficients.
_MOVE, _SQUARE, _LINEAR, _CURVE = 0, 1, 2, 3
# What is known of each prototype while jumping.
_GROWTH, _NEXT_GROWTH, _BEND, _SAG = 0, 1, 2, 3


def train_online(
    maps: Array, codes: Array, rates: Array, start: Array, owners: Array, epochs: int, paired: bool
) -> Array:
    """Train `start` (prototypes, features, fits), whose classes are `owners`, on `maps` in order.

    `codes` and `rates` are (rows, fits); a row with rate zero is not in that fit. `paired` chooses
    LVQ2.1.
    """
    count, features, fits = start.shape
    points = np.zeros((len(maps), padded(features, 2)))
    points[:, :features] = maps
    prototypes = np.zeros((count, points.shape[1], padded(fits)))
    prototypes[:, :features, :fits] = start
    lessons = np.zeros((2, len(maps), padded(fits)))
    lessons[0, :, :fits], lessons[1, :, :fits] = codes, rates
    _train(
        points,
        lessons,
        prototypes,
        owners.astype(np.float64),
        float(epochs),
        paired,
        aligned_zeros(2, len(maps), WIDTH),
        aligned_zeros(2, count, points.shape[1], WIDTH),
        aligned_zeros(len(maps), count, 4, WIDTH),
        aligned_zeros(max(int(epochs).bit_length(), 1), count, 2, WIDTH),
        aligned_zeros(count, 4, WIDTH),
    )
    return prototypes[:, :features, :fits]


@kernel
def _train(
    points: Array,
    all_lessons: Array,
    prototypes: Array,
    owners: Array,
    epochs: float,
    paired: bool,
    lessons: Array,
    state: Array,
    met: Array,
    powers: Array,
    reach: Array,
) -> None:
    """`state` holds the prototypes now and at the start of the epoch."""
    keep_loops_rolled()
    count, features, fits = prototypes.shape
    for first in range(0, fits, WIDTH):
        for row in range(len(points)):
            for part in range(2):
                store(lessons, (part, row, 0), load(all_lessons, (part, row, first), WIDTH))
        for k in range(count):
            for j in range(features):
                store(state, (0, k, j, 0), load(prototypes, (k, j, first), WIDTH))
        left = full(epochs, WIDTH)
        while any_lane(left > 0):
            _epoch(points, lessons, owners, paired, left, state, met)
            left -= 1
            if not paired and any_lane(left > 0):
                _extrapolate(points, state, met, powers)
                left = _jump(lessons, left, state, met, powers, reach)
        for k in range(count):
            for j in range(features):
                store(prototypes, (k, j, first), load(state, (0, k, j, 0), WIDTH))


@kernel_part
def _epoch(
    points: Array, lessons: Array, owners: Array, paired: bool, left: Any, state: Array, met: Array
) -> None:
    """Step through the rows in each lane that has epochs `left`."""
    keep_loops_rolled()
    _, count, features, _ = state.shape
    for k in range(count):
        for j in range(features):
            store(state, (1, k, j, 0), load(state, (0, k, j, 0), WIDTH))
    for row in range(len(points)):
        code = load(lessons, (0, row, 0), WIDTH)
        rate = where(left > 0, load(lessons, (1, row, 0), WIDTH), 0.0)
        if not any_lane(rate > 0):
            for k in range(count):
                store(met, (row, k, _MOVE, 0), rate)
            continue
        least = second_least = full(np.inf, WIDTH)
        winner = second = sign = second_sign = full(0.0, WIDTH)
        for k in range(count):
            even = odd = full(0.0, WIDTH)
            for j in range(0, features, 2):
                gap = points[row, j] - load(state, (0, k, j, 0), WIDTH)
                even = add_product(even, gap, gap)
                gap = points[row, j + 1] - load(state, (0, k, j + 1, 0), WIDTH)
                odd = add_product(odd, gap, gap)
            square, own = even + odd, where(code == owners[k], 1.0, -1.0)
            store(met, (row, k, _SQUARE, 0), square)
            wins, places = square < least, square < second_least
            second = where(wins, winner, where(places, k, second))
            second_sign = where(wins, sign, where(places, own, second_sign))
            second_least = where(wins, least, where(places, square, second_least))
            winner, sign = where(wins, k, winner), where(wins, own, sign)
            least = where(wins, square, least)
        second_rate = full(0.0, WIDTH)
        if paired:
            inside = (sign != second_sign) & (least > second_least * _WINDOW_RATIO)
            rate = second_rate = where(inside, rate, 0.0)
        for k in range(count):
            move = where(winner == k, sign * rate, where(second == k, second_sign * second_rate, 0))
            store(met, (row, k, _MOVE, 0), move)
            if any_lane(move != 0):
                for j in range(features):
                    value = load(state, (0, k, j, 0), WIDTH)
                    store(state, (0, k, j, 0), add_product(value, move, points[row, j] - value))


@kernel_part
def _extrapolate(points: Array, state: Array, met: Array, powers: Array) -> None:
    """Turn the epoch's start into its drift, and find each row's quadratic.

    `powers[level]` gets `a^e` and `g(e)` for `e = 2^level`.
    """
    keep_loops_rolled()
    _, count, features, _ = state.shape
    for k in range(count):
        along = length = full(0.0, WIDTH)  # drift·prototype and drift·drift
        for j in range(features):
            start = load(state, (1, k, j, 0), WIDTH)
            drift = load(state, (0, k, j, 0), WIDTH) - start
            store(state, (1, k, j, 0), drift)
            along, length = add_product(along, drift, start), add_product(length, drift, drift)
        kept = full(1.0, WIDTH)
        for row in range(len(points)):
            even = odd = full(0.0, WIDTH)
            for j in range(0, features, 2):
                even = add_product(even, points[row, j], load(state, (1, k, j, 0), WIDTH))
                odd = add_product(odd, points[row, j + 1], load(state, (1, k, j + 1, 0), WIDTH))
            ahead, move = along - (even + odd), load(met, (row, k, _MOVE, 0), WIDTH)
            store(met, (row, k, _LINEAR, 0), 2 * kept * ahead)
            store(met, (row, k, _CURVE, 0), kept * kept * length)
            along, kept = along - move * ahead, kept - move * kept
        growth = full(1.0, WIDTH)
        for level in range(len(powers)):
            store(powers, (level, k, 0, 0), kept)
            store(powers, (level, k, 1, 0), growth)
            kept, growth = kept * kept, add_product(growth, kept, growth)


@kernel_part
def _jump(lessons: Array, left: Any, state: Array, met: Array, powers: Array, reach: Array) -> Any:
    """Skip the epochs that provably repeat the last one's winners; return the epochs left."""
    keep_loops_rolled()
    _, count, features, _ = state.shape
    for k in range(count):
        store(reach, (k, _GROWTH, 0), full(0.0, WIDTH))
    level = len(powers) - 1
    while level >= 0:
        span = float(1 << level)
        safe = left > span - 1
        if any_lane(safe):
            safe = _winners_hold(lessons, safe, level, met, powers, reach)
        if any_lane(safe):
            left = where(safe, left - span, left)
            for k in range(count):
                growth = load(reach, (k, _GROWTH, 0), WIDTH)
                further = load(reach, (k, _NEXT_GROWTH, 0), WIDTH)
                store(reach, (k, _GROWTH, 0), where(safe, further, growth))
        else:
            level -= 1
    for k in range(count):
        growth = load(reach, (k, _GROWTH, 0), WIDTH) * load(powers, (0, k, 0, 0), WIDTH)
        for j in range(features):
            value, drift = load(state, (0, k, j, 0), WIDTH), load(state, (1, k, j, 0), WIDTH)
            store(state, (0, k, j, 0), add_product(value, growth, drift))
    return left


@kernel_part
def _winners_hold(
    lessons: Array, safe: Any, level: int, met: Array, powers: Array, reach: Array
) -> Any:
    """The `safe` lanes in which every row keeps its winner throughout the next `2^level` epochs.

    A distance strays from the straight line between its two ends because `g` bends (by at most
    |ln a| span / 8 of its rise) and because the quadratic sags. If the winner leads by more than
    that at both ends, it leads in between.
    """
    keep_loops_rolled()
    count = len(reach)
    for k in range(count):
        growth, kept = load(reach, (k, _GROWTH, 0), WIDTH), load(powers, (0, k, 0, 0), WIDTH)
        further = add_product(
            load(powers, (level, k, 1, 0), WIDTH), load(powers, (level, k, 0, 0), WIDTH), growth
        )
        bend = where(kept < 1, 1 / kept - 1, kept - 1) * ((1 << level) / 8)
        store(reach, (k, _NEXT_GROWTH, 0), further)
        store(reach, (k, _BEND, 0), where(bend < 1, bend, 1.0))
        store(reach, (k, _SAG, 0), (further - growth) * (further - growth) * 0.25)
    for row in range(len(met)):
        taught = load(lessons, (1, row, 0), WIDTH) > 0
        if not any_lane(taught & safe):
            continue
        own_near = own_far = full(0.0, WIDTH)
        rival_near = rival_far = full(np.inf, WIDTH)
        for k in range(count):
            square = load(met, (row, k, _SQUARE, 0), WIDTH)
            linear = load(met, (row, k, _LINEAR, 0), WIDTH)
            curve = load(met, (row, k, _CURVE, 0), WIDTH)
            growth = load(reach, (k, _GROWTH, 0), WIDTH)
            near = add_product(square, growth, add_product(linear, growth, curve))
            growth = load(reach, (k, _NEXT_GROWTH, 0), WIDTH)
            far = add_product(square, growth, add_product(linear, growth, curve))
            rise = where(far > near, far - near, near - far)
            slack = add_product(square * 1e-12, rise, load(reach, (k, _BEND, 0), WIDTH))
            slack = add_product(slack, curve, load(reach, (k, _SAG, 0), WIDTH))
            won = load(met, (row, k, _MOVE, 0), WIDTH) != 0
            own_near, own_far = where(won, near + slack, own_near), where(won, far + slack, own_far)
            near, far = where(won, np.inf, near - slack), where(won, np.inf, far - slack)
            # Written so that an overflow to NaN counts as unsafe.
            safe &= where(taught, slack, 0.0) < np.inf
            rival_near = where(near < rival_near, near, rival_near)
            rival_far = where(far < rival_far, far, rival_far)
        safe &= where(taught, rival_near - own_near, 1.0) > 0
        safe &= where(taught, rival_far - own_far, 1.0) > 0
    return safe
