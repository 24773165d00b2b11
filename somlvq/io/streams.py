"""Reading the block of voxels that follows a NIfTI, NRRD or MetaImage header."""

import io
import math
from collections.abc import Sequence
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
    needed = math.prod(shape) * dtype.itemsize
    ends_early = damaged(path, f"it ends before its {needed:,} bytes of voxels")
    # An image's memory is claimed at once and numpy's only as it fills, which suits a false header.
    ratio = 1 if isinstance(getattr(stream, "raw", None), io.FileIO) else _BEST_DEFLATE_RATIO
    if affine is not None and len(shape) == 3 and needed <= ratio * path.stat().st_size:
        require_geometry(path, affine)
        voxels = planes = blank(Grid(tuple(shape), affine), dtype)
    else:
        voxels = np.empty(shape[::-1], dtype.newbyteorder("="))
        planes = voxels.reshape(-1, *(1, *voxels.shape)[-2:])
    is_turned = abs(planes.strides[0]) == dtype.itemsize
    count = max(_TURNED_PLANES if is_turned else 1, _CHUNK_BYTES // planes[0].nbytes)
    scratch = np.empty(planes[:count].shape, dtype)
    for start in range(0, len(planes), count):
        slab = planes[start : start + count]
        into = slab if slab.flags.c_contiguous and dtype.isnative else scratch[: len(slab)]
        if stream.readinto(into.reshape(-1).view(np.uint8).data) != slab.nbytes:  # type: ignore[attr-defined]
            raise ends_early
        if into is not slab:
            copy_into(slab, into)
    # Reading to the end is what verifies a compressed stream's checksum.
    if len(stream.read(_CHUNK_BYTES)) == _CHUNK_BYTES:
        raise damaged(path, "it holds far more bytes than the size in its header")
    return voxels
