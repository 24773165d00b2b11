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
_TURNED_PLANES = 32  # Where planes become columns, so many fill a cache line.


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
        voxels = _read_as_image(stream, path, Grid(tuple(shape), affine), dtype, is_packed)
    else:
        voxels = _filled(stream, path, np.empty(shape[::-1], dtype))
        voxels = voxels.astype(dtype.newbyteorder("="), copy=False)
    # Reading to the end is what verifies a compressed stream's checksum.
    if len(stream.read(_CHUNK_BYTES)) == _CHUNK_BYTES:
        raise damaged(path, "it holds far more bytes than the size in its header")
    return voxels


def _read_as_image(
    stream: IO[bytes], path: Path, grid: Grid, dtype: np.dtype[Any], is_packed: bool
) -> NDArray[Any]:
    # Claiming an image's memory takes as long as inflating a third of it, so do both at once.
    columns, rows, depth = grid.size
    head = np.empty((depth // 3 if is_packed else 0, rows, columns), dtype)
    with ThreadPoolExecutor(1) as helper:
        claim = helper.submit(blank, grid, dtype)
        _filled(stream, path, head)
    voxels = claim.result()
    copy_into(voxels[: len(head)], head)
    rest = voxels[len(head) :]
    if rest.flags.c_contiguous and dtype.isnative:
        _filled(stream, path, rest)
        return voxels
    is_turned = abs(rest.strides[0]) == dtype.itemsize
    count = max(_TURNED_PLANES if is_turned else 1, _CHUNK_BYTES // rest[0].nbytes)
    scratch = np.empty(rest[:count].shape, dtype)
    for start in range(0, len(rest), count):
        slab = rest[start : start + count]
        copy_into(slab, _filled(stream, path, scratch[: len(slab)]))
    return voxels


def _filled(stream: IO[bytes], path: Path, array: NDArray[Any]) -> NDArray[Any]:
    memory = array.reshape(-1).view(np.uint8).data
    for start in range(0, len(memory), _CHUNK_BYTES):
        chunk = memory[start : start + _CHUNK_BYTES]
        if stream.readinto(chunk) != len(chunk):  # type: ignore[attr-defined]
            raise damaged(path, _ENDS_EARLY)
    return array
