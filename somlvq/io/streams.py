"""Reading the block of voxels that follows a NIfTI, NRRD or MetaImage header."""

import bz2
import io
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from somlvq.io.buffers import blank, copy_into
from somlvq.io.grid import Grid, Matrix
from somlvq.io.limits import damaged, require_size
from somlvq.io.volume import require_geometry

_CHUNK_BYTES = 2**18
_BEST_DEFLATE_RATIO = 1032
_ENDS_EARLY = "it ends before the last of its voxels"
_SLAB_BYTES = 2**23


def read_voxels(
    stream: IO[bytes],
    path: Path,
    shape: Sequence[int],
    dtype: np.dtype[Any],
    affine: Matrix | None = None,
) -> NDArray[Any]:
    """Read an array whose fastest axis is `shape[0]`; its axes come back reversed.

    Given its `affine`, a lone volume goes straight into the memory of its future image.
    """
    require_size(path, shape, dtype.itemsize)
    is_packed = not isinstance(getattr(stream, "raw", None), io.FileIO)
    most = path.stat().st_size * (_BEST_DEFLATE_RATIO if is_packed else 1)
    if math.prod(shape) * dtype.itemsize > most and not isinstance(stream, bz2.BZ2File):
        raise damaged(path, _ENDS_EARLY)
    if affine is not None and len(shape) == 3:
        require_geometry(path, affine)
        voxels = _read_as_image(stream, path, Grid(tuple(shape), affine), dtype)
    else:
        voxels = _filled(stream, path, np.empty(shape[::-1], dtype))
        voxels = voxels.astype(dtype.newbyteorder("="), copy=False)
    # Reading to the end is what verifies a compressed stream's checksum.
    if len(stream.read(_CHUNK_BYTES)) == _CHUNK_BYTES:
        raise damaged(path, "it holds far more bytes than the size in its header")
    return voxels


def _read_as_image(stream: IO[bytes], path: Path, grid: Grid, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Inflate slab by slab, while a second thread claims the image's memory and fills it."""

    def place(start: int, slab: NDArray[Any]) -> None:
        copy_into(target.result()[start : start + len(slab)], slab)

    columns, rows, depth = grid.size
    count = math.ceil(_SLAB_BYTES / (rows * columns * dtype.itemsize))
    with ThreadPoolExecutor(1) as helper:
        target, copies = helper.submit(blank, grid, dtype), []
        for start in range(0, depth, count):
            if target.done() and dtype.isnative and target.result().flags.c_contiguous:
                _filled(stream, path, target.result()[start:])
                break
            slab = np.empty((min(count, depth - start), rows, columns), dtype)
            copies.append(helper.submit(place, start, _filled(stream, path, slab)))
    for copy in copies:
        copy.result()
    return target.result()


def _filled(stream: IO[bytes], path: Path, array: NDArray[Any]) -> NDArray[Any]:
    memory = array.reshape(-1).view(np.uint8).data
    for start in range(0, len(memory), _CHUNK_BYTES):
        chunk = memory[start : start + _CHUNK_BYTES]
        if stream.readinto(chunk) != len(chunk):  # type: ignore[attr-defined]
            raise damaged(path, _ENDS_EARLY)
    return array
