"""A cohort's tumour voxels, kept on disk."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class VoxelFiles(Sequence[NDArray[np.float32]]):
    """One (voxels, channels) array per tumour, memory-mapped only while it is in use.

    Holding a thousand maps open at once would exhaust file handles and count as resident memory.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        self.paths = tuple(paths)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return VoxelFiles(self.paths[row])
        return np.load(self.paths[row], mmap_mode="r")


def take_rows(inputs: Any, rows: ArrayLike) -> Any:
    """Select rows of an array, a data frame or a sequence of tumours without loading any."""
    rows = np.asarray(rows, dtype=np.intp)
    if isinstance(inputs, VoxelFiles):
        return VoxelFiles(inputs.paths[row] for row in rows)
    if hasattr(inputs, "take"):
        return inputs.take(rows, axis=0)
    return [inputs[row] for row in rows]
