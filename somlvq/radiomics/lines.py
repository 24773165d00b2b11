"""Filtering a block along its first axis, many lines side by side, and making that axis the last.

Three such passes filter all three axes and leave them in their first order. The kernels read and
write whole vectors, so every buffer has some slack at its end.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from somlvq.lanes import kernel_part, load, store
from somlvq.radiomics.kernel import transposed

LINES = 16
DEPTH = 8  # samples of each line that are turned at once
TILE = LINES * DEPTH


def with_slack(size: int, length: int, dtype: DTypeLike) -> NDArray[Any]:
    """A flat buffer for `size` samples in lines of at most `length`."""
    buffer = np.empty(size + LINES * (length + 1), dtype)
    buffer[size:] = 0
    return buffer


def flattened(block: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """A copy of `block` in such a buffer."""
    buffer = with_slack(block.size, 0, dtype)
    buffer[: block.size].reshape(block.shape)[...] = block
    return buffer


@kernel_part
def turn(rows: NDArray[Any], length: int, out: NDArray[Any], first: int) -> None:
    """Write `length` rows of LINES samples as the lines from `first` on. Spoils `rows`."""
    # Last tile first: what it writes beyond a line's end is then overwritten.
    for tile in range((length - 1) // DEPTH, -1, -1):
        store(rows, (tile * TILE,), transposed(load(rows, (tile * TILE,), TILE), DEPTH))
        for line in range(LINES):
            samples = load(rows, (tile * TILE + line * DEPTH,), DEPTH)
            store(out, ((first + line) * length + tile * DEPTH,), samples)
