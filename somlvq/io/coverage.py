"""Whether a channel has a value for every voxel of a region."""

from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from somlvq.errors import Problem
from somlvq.io.grid import Grid, Matrix, bounding_box, moved
from somlvq.subject import Subject


def coverage_problem(
    subject: Subject, channel: str, values: NDArray[Any], region: str = "tumour"
) -> Problem | None:
    """A problem if any of a region's `values` is NaN, which also stands for outside the image."""
    lacking = int(np.count_nonzero(~np.isfinite(values)))
    if not lacking:
        return None
    return Problem(
        subject.id,
        f"image_{channel}",
        f"{subject.images[channel]} does not cover the whole {region}: {lacking:,} of "
        f"{values.size:,} voxels lie outside its field of view, or are NaN or infinite. Use a "
        "series that covers it, correct the mask, or exclude the subject with a reason.",
    )


def mask_indices(mask: sitk.Image) -> NDArray[np.intp]:
    """The (x, y, z) index of each marked voxel, in rows."""
    values = sitk.GetArrayViewFromImage(mask)
    box = bounding_box(values)
    return (np.argwhere(values[box]) + np.array([part.start for part in box]))[:, ::-1]


def values_at(image: sitk.Image, indices: NDArray[np.intp], grid: Grid, to_image: Matrix) -> Matrix:
    """Interpolate `image` linearly at voxels of `grid` moved by a matrix. NaN outside the image."""
    own = Grid.of(image)
    grid = Grid(grid.size, to_image @ grid.affine)
    reordering = grid.reordering_to(own)
    points = moved(grid.indices_in(own) if reordering is None else reordering, indices)
    last = np.subtract(own.size, 1)
    is_inside = (np.abs(points - last / 2) <= last / 2 + 0.5).all(axis=1)
    points, voxels = points.clip(0, last), sitk.GetArrayViewFromImage(image).T
    if reordering is None:
        from scipy import ndimage

        values = ndimage.map_coordinates(voxels, points.T, np.float64, order=1, mode="nearest")
    else:
        values = voxels[tuple(points.astype(np.intp).T)].astype(np.float64)
    return np.where(is_inside, values, np.nan)
