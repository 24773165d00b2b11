"""Filling outlines, in pixel coordinates whose whole numbers are pixel centres."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError
from somlvq.io.grid import Matrix, affine_of, moved
from somlvq.io.limits import require_size
from somlvq.io.placing import lies_outside
from somlvq.io.volume import Volume
from somlvq.subject import Source

_FARTHEST_PIXEL = 20_000
_MOST_CROSSINGS = 10_000_000
_ROUNDING = 1e-7

Shape = tuple[int, Sequence[Matrix]]  # a slice, and polygons of (x, y) rows that cut one another


def filled(source: Source, shapes: Iterable[Shape], affine: Matrix) -> Volume:
    """The union of the shapes, on just as much of the lattice of `affine` as they need."""
    shapes = [(z, kept) for z, polygons in shapes if (kept := [p for p in polygons if len(p) > 2])]
    if not shapes:
        raise InputError(f"The mask {source} is empty: no contour encloses an area. Draw it again.")
    points = np.concatenate([polygon for _, polygons in shapes for polygon in polygons])
    slices = [z for z, _ in shapes]
    if not (np.abs(points) < _FARTHEST_PIXEL).all() or max(map(abs, slices)) > _FARTHEST_PIXEL:
        raise lies_outside(source, "points far")
    low = np.append(np.floor(points.min(axis=0)), min(slices)).astype(int)
    size = np.append(np.ceil(points.max(axis=0)), max(slices)).astype(int) - low + 1
    require_size(source.path, size.tolist(), 1)
    values = np.zeros(size[::-1], bool)
    for z, polygons in shapes:
        if sum(np.abs(np.diff(polygon[:, 1])).sum() for polygon in polygons) > _MOST_CROSSINGS:
            raise InputError(f"The mask {source} has a contour too long to be one. Draw it again.")
        values[z - low[2]] |= even_odd(
            [polygon - low[:2] for polygon in polygons], values.shape[1:]
        )
    return Volume(values, affine_of(affine[:3, :3], moved(affine, low)))


def even_odd(polygons: Sequence[Matrix], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The pixels whose centres lie within an odd number of polygons, which must fit in `shape`.

    As in ImageJ, a centre on the outline is inside on its right and lower sides only.
    """
    starts = np.concatenate(polygons)
    ends = np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons])
    levels = np.floor(np.stack([starts[:, 1], ends[:, 1]]) + _ROUNDING).astype(int)
    counts = np.abs(levels[1] - levels[0])
    edge = np.repeat(np.arange(len(starts)), counts)
    rows = np.arange(len(edge)) + (levels.min(axis=0) + 1 - np.cumsum(counts) + counts)[edge]
    (x, y), (across, down) = starts[edge].T, (ends - starts)[edge].T
    columns = np.floor(x + across * np.clip((rows - y) / down, 0, 1) + _ROUNDING).astype(int) + 1
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]
