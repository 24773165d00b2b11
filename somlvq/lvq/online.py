"""LVQ1 and LVQ2.1, for many fits at once: one in each lane of a vector, refilled as each ends.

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
    root,
    store,
    where,
)

Array = NDArray[np.float64]

_BOUNDS = 6  # Tried in turn before stepping again; each starts where the last one reached.
_WINDOW = 0.3
_WINDOW_RATIO = (1 - _WINDOW) / (1 + _WINDOW)  # Of squared distances, as in LVQ_PAK and R's class.

# What is known of each prototype and row: the signed rate, and the quadratic's three coefficients.
_MOVE, _SQUARE, _LINEAR, _CURVE = 0, 1, 2, 3
# What is known of each prototype while jumping: a^e, g(e), and the factors of `_haste`'s bounds.
_KEPT, _GROWTH, _BEND, _STRETCH = 0, 1, 2, 3


def train_online(
    maps: Array,
    codes: NDArray[np.integer],
    rates: Array,
    start: Array,
    owners: NDArray[np.intp],
    epochs: int,
    paired: bool,
) -> Array:
    """Train `start` (prototypes, features, fits), whose classes are `owners`, on `maps` in order.

    `codes` and `rates` are (rows, fits); a row with rate zero is not in that fit. `paired` chooses
    LVQ2.1.
    """
    count, features, fits = start.shape
    points = np.zeros((len(maps), padded(features, 2)))
    points[:, :features] = maps
    prototypes = np.zeros((count, points.shape[1], fits))
    prototypes[:, :features] = start
    _train(
        points,
        np.array([codes, rates], np.float64, order="C"),
        prototypes,
        owners.astype(np.float64),
        float(epochs),
        paired,
        np.full(WIDTH, -1),
        aligned_zeros(WIDTH),
        aligned_zeros(2, len(maps), WIDTH),
        aligned_zeros(2, count, points.shape[1], WIDTH),
        aligned_zeros(len(maps), count, 4, WIDTH),
        aligned_zeros(max(int(epochs).bit_length(), 1), count, 2, WIDTH),
        aligned_zeros(count, 4, WIDTH),
    )
    return prototypes[:, :features]


@kernel
def _train(
    points: Array,
    all_lessons: Array,
    prototypes: Array,
    owners: Array,
    epochs: float,
    paired: bool,
    tenants: NDArray[np.intp],
    epochs_left: Array,
    lessons: Array,
    state: Array,
    met: Array,
    powers: Array,
    reach: Array,
) -> None:
    """`tenants` is each lane's fit. `state` holds its prototypes now, and as the epoch began."""
    keep_loops_rolled()
    count, features, fits = prototypes.shape
    begun = finished = 0
    while finished < fits:
        for lane in range(WIDTH):
            if epochs_left[lane] > 0:
                continue
            if tenants[lane] >= 0:
                for k in range(count):
                    for j in range(features):
                        prototypes[k, j, tenants[lane]] = state[0, k, j, lane]
                tenants[lane], finished = -1, finished + 1
            if begun < fits:
                for k in range(count):
                    for j in range(features):
                        state[0, k, j, lane] = prototypes[k, j, begun]
                for part in range(2):
                    for row in range(len(points)):
                        lessons[part, row, lane] = all_lessons[part, row, begun]
                tenants[lane], epochs_left[lane], begun = begun, epochs, begun + 1
        left = load(epochs_left, (0,), WIDTH)
        _epoch(points, lessons, owners, paired, left, state, met)
        left -= 1
        if not paired and any_lane(left > 0):
            _extrapolate(points, state, met, powers)
            left = _jump(lessons, left, state, met, powers, reach)
        store(epochs_left, (0,), left)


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
    """Skip the epochs that provably repeat the last one's winners; return the epochs left.

    With `q = 1 - a`, `g(t)` lies between `t` and `t - q t² / 2`. A prototype that is mostly pushed
    has `q < 0`; while `-q t <= 1/2`, its `g(t)` lies between `t` and `t - q t²`.
    """
    keep_loops_rolled()
    _, count, features, _ = state.shape
    least_haste = full(0.0, WIDTH)
    for k in range(count):
        loss = 1 - load(powers, (0, k, 0, 0), WIDTH)
        store(reach, (k, _KEPT, 0), full(1.0, WIDTH))
        store(reach, (k, _GROWTH, 0), full(0.0, WIDTH))
        store(reach, (k, _BEND, 0), where(loss > 0, loss * 0.5, loss))
        store(reach, (k, _STRETCH, 0), where(loss < 0, 2.25, 1.0))
        least_haste = where(-2 * loss > least_haste, -2 * loss, least_haste)
    for _ in range(_BOUNDS):
        safe = 1 / _haste(lessons, least_haste, met, reach)
        safe = where(safe < left, safe, left)
        if not any_lane(safe >= 1):
            break
        for level in range(len(powers) - 1, -1, -1):
            span = float(1 << level)
            taken = safe >= span
            safe, left = where(taken, safe - span, safe), where(taken, left - span, left)
            for k in range(count):
                kept, growth = (
                    load(reach, (k, _KEPT, 0), WIDTH),
                    load(reach, (k, _GROWTH, 0), WIDTH),
                )
                further = add_product(growth, kept, load(powers, (level, k, 1, 0), WIDTH))
                store(reach, (k, _GROWTH, 0), where(taken, further, growth))
                further = kept * load(powers, (level, k, 0, 0), WIDTH)
                store(reach, (k, _KEPT, 0), where(taken, further, kept))
    for k in range(count):
        growth = load(reach, (k, _GROWTH, 0), WIDTH) * load(powers, (0, k, 0, 0), WIDTH)
        for j in range(features):
            value, drift = load(state, (0, k, j, 0), WIDTH), load(state, (1, k, j, 0), WIDTH)
            store(state, (0, k, j, 0), add_product(value, growth, drift))
    return left


@kernel_part
def _haste(lessons: Array, haste: Any, met: Array, reach: Array) -> Any:
    """One over the epochs past `reach` through which every row keeps its winner; at least `haste`.

    After `t` more epochs a winner still leads by `lead + gain t - sag t²` or more.
    """
    keep_loops_rolled()
    for row in range(len(met)):
        own = own_slope = own_sag = rival_sag = full(0.0, WIDTH)
        rival = rival_slope = full(np.inf, WIDTH)
        for k in range(len(reach)):
            kept, growth = load(reach, (k, _KEPT, 0), WIDTH), load(reach, (k, _GROWTH, 0), WIDTH)
            curve = load(met, (row, k, _CURVE, 0), WIDTH)
            chord = add_product(load(met, (row, k, _LINEAR, 0), WIDTH), growth, curve)
            square = add_product(load(met, (row, k, _SQUARE, 0), WIDTH), growth, chord)
            slope = add_product(chord, growth, curve) * kept
            sag = slope * load(reach, (k, _BEND, 0), WIDTH)
            rise = curve * (kept * kept * load(reach, (k, _STRETCH, 0), WIDTH))
            won = load(met, (row, k, _MOVE, 0), WIDTH) != 0
            own, own_slope = where(won, square, own), where(won, slope, own_slope)
            own_sag = where(won, rise - where(sag < 0, sag, 0.0), own_sag)
            rival = where(won, rival, where(square < rival, square, rival))
            rival_slope = where(won, rival_slope, where(slope < rival_slope, slope, rival_slope))
            rival_sag = where(won, rival_sag, where(sag > rival_sag, sag, rival_sag))
        lead, gain = add_product(rival, own, -1 - 1e-11), rival_slope - own_slope
        spread = root(add_product(gain * gain, 4 * lead, own_sag + rival_sag))
        needed = (spread - gain) / (2 * lead)
        needed = where((lead > 0) & (needed < 2), needed, 2.0)  # An overflow to NaN is unsafe too.
        taught = load(lessons, (1, row, 0), WIDTH) > 0
        haste = where(taught & (needed > haste), needed, haste)
    return haste
