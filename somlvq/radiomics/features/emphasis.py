"""Features of the matrices that count by grey level and size: runs, zones and dependences."""

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import keep_loops_rolled
from somlvq.radiomics.features.entropy import count_bits
from somlvq.radiomics.kernel import at, loose_kernel

N_FEATURES = 16


def emphasis_features(
    matrices: NDArray[np.float64], sizes: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """The features of each (levels, sizes) matrix, a row each. Sizes default to 1, 2, 3..."""
    n_matrices, n_levels, n_sizes = matrices.shape
    features = np.empty((n_matrices, N_FEATURES))
    sizes = np.arange(1.0, n_sizes + 1) if sizes is None else sizes
    _describe(matrices, sizes, np.empty(n_levels), np.empty((2, n_sizes)), features)
    return features


@loose_kernel
def _describe(
    matrices: NDArray[np.float64],
    sizes: NDArray[np.float64],
    by_level: NDArray[np.float64],
    scratch: NDArray[np.float64],
    features: NDArray[np.float64],
) -> None:
    keep_loops_rolled()
    by_size, smallness = scratch[0], scratch[1]
    for j in range(len(sizes)):
        smallness[j] = 1 / (sizes[j] * sizes[j])
    for index in range(len(matrices)):
        for j in range(len(sizes)):
            by_size[j] = 0.0
        total = level_sum = bits = small = large = low = high = 0.0
        small_low = small_high = large_low = large_high = 0.0
        for i in range(len(by_level)):
            row_total = row_small = row_large = row_bits = 0.0
            for j in range(len(sizes)):
                count = matrices[index, i, at(j)]
                by_size[at(j)] += count
                row_total += count
                row_small += count * smallness[at(j)]
                row_large += count * sizes[at(j)] * sizes[at(j)]
                row_bits += count_bits(count)
            highness = (i + 1.0) * (i + 1.0)
            lowness = 1 / highness
            by_level[i] = row_total
            total += row_total
            level_sum += row_total * (i + 1)
            bits += row_bits
            small += row_small
            large += row_large
            low += row_total * lowness
            high += row_total * highness
            small_low += row_small * lowness
            small_high += row_small * highness
            large_low += row_large * lowness
            large_high += row_large * highness

        level_squares = level_spread = size_squares = size_spread = n_voxels = 0.0
        for i in range(len(by_level)):
            deviation = i + 1 - level_sum / total
            level_squares += by_level[i] * by_level[i]
            level_spread += by_level[i] * deviation * deviation
        for j in range(len(sizes)):
            n_voxels += by_size[j] * sizes[j]
        for j in range(len(sizes)):
            deviation = sizes[j] - n_voxels / total
            size_squares += by_size[j] * by_size[j]
            size_spread += by_size[j] * deviation * deviation
        sums = (
            small,
            large,
            low,
            high,
            small_low,
            small_high,
            large_low,
            large_high,
            level_squares,
            size_squares,
            size_squares / total,
            level_spread,
            size_spread,
            count_bits(total) - bits,
            level_squares / total,
            total * total / n_voxels,
        )
        for column in range(N_FEATURES):
            features[index, column] = sums[column] / total
