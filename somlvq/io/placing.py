"""Bringing a region onto an image's grid."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError
from somlvq.io.grid import Grid, affine_of, moved, reordered
from somlvq.io.volume import Volume
from somlvq.subject import Source

_MOST_SAMPLES = 5  # along each axis of a voxel
# Keeps a sample off the face between two voxels, where rounding error would choose the side.
_NUDGE = 1e-3


def placed(source: Source, region: Volume, grid: Grid) -> NDArray[np.uint8]:
    """The region as 0 and 1 on `grid`. It must hold something, and all of it must fit."""
    region = region.trimmed()
    if not region.values.size:
        raise InputError(f"The mask {source} is empty: no voxel is marked. Export it again.")
    _require_inside(source, region, grid)
    if region.grid.reordering_to(grid) is None:
        region = _resampled(region, grid.canonical()).trimmed()
        if not region.values.size:
            raise InputError(
                f"The mask {source} is empty on the image's grid: it fills no voxel by half. "
                "Check that it was drawn on this image."
            )
    reordering = np.rint(region.grid.indices_in(grid))
    values = reordered(region.values, reordering)
    x, y, z = np.ceil(moved(reordering, region.grid.corners).min(axis=0)).astype(int)
    depth, height, width = values.shape
    mask = np.zeros(grid.size[::-1], np.uint8)
    mask[z : z + depth, y : y + height, x : x + width] = values
    return mask


def _require_inside(source: Source, region: Volume, grid: Grid) -> None:
    matrix, size = region.grid.indices_in(grid), np.array(grid.size)

    def is_outside(indices: NDArray[np.float64]) -> NDArray[np.bool_]:
        return (np.abs(moved(matrix, indices) - (size - 1) / 2) > size / 2 + _NUDGE).any(axis=1)

    if not is_outside(np.clip(region.grid.corners, 0, np.subtract(region.grid.size, 1))).any():
        return
    outside = sum(
        int(is_outside(np.argwhere(plane.T[..., None]) + np.array([0.0, 0.0, z])).sum())
        for z, plane in enumerate(region.values)
    )
    if outside:
        raise lies_outside(source, f"{outside:,} of its {np.count_nonzero(region.values):,} voxels")


def lies_outside(source: Source, part: str) -> InputError:
    return InputError(
        f"The mask {source} has {part} outside the image, which must cover it. Check that it "
        "belongs to this scan; if it was drawn on another channel, name that one in drawn_on."
    )


def _resampled(region: Volume, grid: Grid) -> Volume:
    """The voxels of `grid` that the region fills by more than half."""
    from scipy import ndimage

    upright = region.grid.canonical()
    values = reordered(region.values, np.rint(region.grid.indices_in(upright))).T
    corners = moved(upright.indices_in(grid), upright.corners)
    low = np.clip(np.floor(corners.min(axis=0)), 0, np.subtract(grid.size, 1))
    high = np.clip(np.ceil(corners.max(axis=0)), 0, np.subtract(grid.size, 1))
    box = Grid(
        tuple(int(length) for length in high - low + 1),
        affine_of(grid.affine[:3, :3], moved(grid.affine, low)),
    )
    matrix = box.indices_in(upright)
    counts = (
        np.ceil(np.linalg.norm(matrix[:3, :3], axis=0) - 0.01).clip(1, _MOST_SAMPLES).astype(int)
    )

    def sampled(shift: NDArray[np.float64]) -> NDArray[np.uint8]:
        return ndimage.affine_transform(
            values.view(np.uint8),
            matrix[:3, :3],
            moved(matrix, shift) + _NUDGE,
            box.size,
            order=0,
            mode="grid-constant",
        )

    votes = np.zeros(box.size, np.uint8)
    for sample in np.ndindex(*counts):
        votes += sampled((np.add(sample, 0.5) / counts) - 0.5)
    half = counts.prod() / 2
    # A voxel that is exactly half filled goes by its centre, which keeps the volume unbiased.
    inside = (votes > half) | ((votes == half) & (sampled(np.zeros(3)) > 0))
    return replace(region, values=inside.T, affine=box.affine)
