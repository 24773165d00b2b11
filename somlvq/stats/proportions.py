"""Exact intervals and tests for counts."""

from bisect import bisect_left
from typing import Any

from scipy.special import bdtr, betaincinv


def clopper_pearson(count: float, n: float, level: float = 0.95) -> tuple[float, float]:
    """The exact interval for `count` of `n`: 7 of 10 gives (0.348, 0.933).

    Either number may be fractional.
    """
    if not 0 <= count <= n:
        raise ValueError(f"count must lie between 0 and n = {n}; got {count}.")
    tail = (1 - level) / 2
    low = betaincinv(count, n - count + 1, tail) if count > 0 else 0.0
    high = betaincinv(count + 1, n - count, 1 - tail) if count < n else 1.0
    return float(low), float(high)


def proportion(count: float, n: float, design_effect: float = 1.0) -> dict[str, Any]:
    """A proportion with its counts and 95% interval. Its value is None when `n` is 0.

    Counts may be means over repeats. Where subjects are not independent, the interval is that of
    `design_effect` times fewer.
    """
    return {
        "count": tidy_count(count),
        "n": tidy_count(n),
        "value": float(count / n) if n else None,
        "interval": list(clopper_pearson(count / design_effect, n / design_effect)),
    }


def tidy_count(count: float) -> float:
    """A whole count as an int, and a mean count to two decimals."""
    rounded = round(float(count), 2)
    return int(rounded) if rounded.is_integer() else rounded


def expected_interval(n: int, accuracy: float = 0.8) -> tuple[float, float]:
    """The 95% interval that `n` test subjects give to a model that scores `accuracy` on them."""
    return clopper_pearson(accuracy * n, n)


def subjects_needed(width: float, accuracy: float = 0.8) -> int:
    """The fewest test subjects whose `expected_interval` spans at most `width`, end to end."""
    if not 0.001 <= width <= 1:
        raise ValueError(f"width must lie between 0.001 and 1; got {width}.")

    def narrow_enough(n: int) -> bool:
        low, high = expected_interval(n, accuracy)
        return high - low <= width

    return bisect_left(range(10**7), True, lo=1, key=narrow_enough)


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p, from how many subjects each of two models alone gets right."""
    return min(1.0, 2 * float(bdtr(min(only_first, only_second), only_first + only_second, 0.5)))
