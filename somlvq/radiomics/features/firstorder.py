"""Statistics of the intensities, wherever they lie."""

import math

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import keep_loops_rolled
from somlvq.radiomics.kernel import at, loose_kernel


def first_order_features(
    ordered: NDArray[np.float64], histogram: NDArray[np.float64], shift: float, voxel_mm3: float
) -> tuple[float, ...]:
    """The first-order features of ascending intensities and their counts per grey level."""
    n = len(ordered)
    lowest, highest = ordered.item(0), ordered.item(-1)
    p10, p25, median, p75, p90 = [
        _percentile(ordered, part) for part in (0.1, 0.25, 0.5, 0.75, 0.9)
    ]
    mean, deviation, variance, third, fourth = _moments(ordered)
    middle = ordered[ordered.searchsorted(p10) : ordered.searchsorted(p90, "right")]
    robust_deviation = _moments(middle)[1]
    entropy, uniformity = _diversity(histogram, n)
    mean_square = variance + (mean + shift) * (mean + shift)
    is_flat = variance * variance == 0
    return (
        p10,
        p90,
        n * mean_square,
        entropy,
        p75 - p25,
        0.0 if is_flat else fourth / (variance * variance),
        highest,
        deviation,
        mean,
        median,
        lowest,
        highest - lowest,
        robust_deviation,
        math.sqrt(mean_square),
        0.0 if is_flat else third / (variance * math.sqrt(variance)),
        math.sqrt(variance),
        n * mean_square * voxel_mm3,
        uniformity,
        variance,
    )


def _percentile(ordered: NDArray[np.float64], part: float) -> float:
    place = (len(ordered) - 1) * part
    below, above = ordered.item(int(place)), ordered.item(math.ceil(place))
    return below + (above - below) * (place % 1)


@loose_kernel
def _moments(values: NDArray[np.float64]) -> tuple[float, float, float, float, float]:
    """The mean, the mean absolute deviation, and central moments two to four. NaN if empty."""
    n = len(values)
    # Measured from a sample, so that constant intensities deviate by exactly zero.
    origin = values[n // 2] if n else 0.0
    total = 0.0
    for voxel in range(n):
        total += values[at(voxel)] - origin
    mean = origin + total / n
    first = second = third = fourth = 0.0
    for voxel in range(n):
        deviation = values[at(voxel)] - mean
        square = deviation * deviation
        first += math.fabs(deviation)
        second += square
        third += square * deviation
        fourth += square * square
    return mean, first / n, second / n, third / n, fourth / n


@loose_kernel
def _diversity(histogram: NDArray[np.float64], n: int) -> tuple[float, float]:
    keep_loops_rolled()
    entropy = uniformity = 0.0
    for level in range(len(histogram)):
        share = histogram[level] / n
        if share > 0:
            entropy -= share * math.log2(share)
            uniformity += share * share
    return entropy, uniformity
