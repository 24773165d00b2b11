"""Binning intensities into grey levels."""

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import keep_loops_rolled, kernel
from somlvq.radiomics.kernel import at


def count_levels(lowest: float, highest: float, width: float) -> float:
    """How many bins of `width` the range spans; a float, since bad settings can overflow."""
    return highest // width - lowest // width + 1


def edges_by_width(lowest: float, highest: float, width: float) -> NDArray[np.float64]:
    """Edges at multiples of `width`, from the one at or below `lowest` to beyond `highest`."""
    return np.arange(lowest - lowest % width, highest + 2 * width, width)


def edges_by_count(
    lowest: float, highest: float, count: int, precision: np.dtype
) -> NDArray[np.float64]:
    """Edges of `count` equal bins, the last one closed. A float32 image has float32 edges."""
    if lowest == highest:
        lowest, highest = lowest - 0.5, highest + 0.5
    edges = np.arange(count + 1) * ((highest - lowest) / count) + lowest
    edges[-1] = np.inf
    return edges.astype(precision).astype(np.float64)


@kernel
def assign_levels(
    samples: NDArray[np.float64],
    edges: NDArray[np.float64],
    where: NDArray[np.uint32],
    levels: NDArray[np.uint16],
) -> None:
    """Write at `where` the number of edges at or below each sample."""
    keep_loops_rolled()
    first, last = edges[0], len(edges) - 1
    per_unit = (last - 1) / (edges[last - 1] - first) if edges[last - 1] > first else 0.0
    for voxel in range(len(samples)):
        value = samples[voxel]
        level = int((value - first) * per_unit) + 1
        if level > last:
            level = last
        # The estimate can be off by rounding; the edges decide.
        while level > 1 and value < edges[at(level - 1)]:
            level -= 1
        while level < last and value >= edges[at(level)]:
            level += 1
        levels[where[voxel]] = level
