"""Arrays that write straight into a SimpleITK image, which saves copying each scan twice."""

from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from somlvq.io.grid import Grid, reordered


class _Buffer:
    """A new image, and leave to write to it: SimpleITK's own views are read-only."""

    def __init__(self, size: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        pixel = sitk.GetImageFromArray(np.zeros((1, 1, 1), dtype)).GetPixelID()
        self.image, self.is_taken = sitk.Image([int(length) for length in size], pixel), False
        interface = sitk.GetArrayViewFromImage(self.image).__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}


def blank(grid: Grid, dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array for the voxels of `grid`, laid out in memory as `grid.canonical()` is."""
    upright = grid.canonical()
    values = np.asarray(_Buffer(upright.size, dtype.newbyteorder("=")))
    return reordered(values, np.rint(upright.indices_in(grid)))


def image_of(values: NDArray[Any], grid: Grid) -> sitk.Image:
    """An image on `grid`. It takes over the memory of a whole `blank` array, the first time."""
    buffer: Any = values
    while isinstance(buffer, np.ndarray):
        buffer = buffer.base
    if not (
        isinstance(buffer, _Buffer)
        and not buffer.is_taken
        and buffer.__array_interface__ == values.__array_interface__
    ):
        buffer = _Buffer(values.shape[::-1], values.dtype.newbyteorder("="))
        copy_into(np.asarray(buffer), values)
    buffer.is_taken = True
    return grid.placed(buffer.image)


def copy_into(target: NDArray[Any], values: NDArray[Any]) -> None:
    """`target[...] = values`, quick even if their axes lie differently in memory."""
    fastest = {int(np.abs(array.strides).argmin()) for array in (target, values)}
    if len(fastest) == 1:
        target[...] = values
        return
    (across,) = {0, 1, 2} - fastest
    for out, plane in zip(
        np.moveaxis(target, across, 0), np.moveaxis(values, across, 0), strict=True
    ):
        out[...] = plane.copy("K")
