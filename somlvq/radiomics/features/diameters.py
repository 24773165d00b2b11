"""The longest distances between the vertices of a marching-cubes mesh."""

import math

import numpy as np
from numpy.typing import NDArray

from somlvq.radiomics.kernel import at, loose_kernel


def mesh_diameters(
    corners: NDArray[np.intp],
    cases: NDArray[np.uint8],
    shape: tuple[int, ...],
    spacing: tuple[float, ...],
) -> list[float]:
    """The longest within a plane of equal z, of equal y, of equal x, and the longest of all."""
    # A vertex halves each edge that leaves the region. In half voxels its place is whole.
    parts = []
    for axis, bit in enumerate((4, 2, 1)):
        part = 2 * corners.compress((cases ^ cases >> bit) & 1, axis=1)
        part[axis] += 1
        parts.append(part)
    vertices = np.concatenate(parts, axis=1)

    # The farthest pair lies on the convex hull, so neither is between two others in a line.
    side = 2 * max(shape)
    at_end = [_ends_its_line(vertices, axis, shape) for axis in range(3)]
    steps = np.multiply(spacing, 0.5)[:, None]
    diameters = []
    for axis in range(3):
        outline = vertices.compress(at_end[axis - 1] & at_end[axis - 2], axis=1)
        outline = outline.take(
            outline[axis].astype(np.min_scalar_type(side)).argsort(kind="stable"), axis=1
        )
        plane_ends = outline[axis].searchsorted(outline[axis], "right")
        diameters.append(_farthest(outline * steps, plane_ends))
    hull = vertices.compress(at_end[0] & at_end[1] & at_end[2], axis=1)
    return [*diameters, _farthest(hull * steps, np.full(hull.shape[1], hull.shape[1], np.intp))]


def _ends_its_line(
    vertices: NDArray[np.intp], axis: int, shape: tuple[int, ...]
) -> NDArray[np.bool_]:
    """Whether each vertex is the first or the last of those in line with it along `axis`."""
    lines = vertices[axis - 1] * (2 * shape[axis - 2]) + vertices[axis - 2]
    along = vertices[axis]
    extremes = np.empty(4 * shape[axis - 1] * shape[axis - 2], np.intp)
    extremes[lines] = along
    np.minimum.at(extremes, lines, along)
    is_first = extremes.take(lines) == along
    np.maximum.at(extremes, lines, along)
    return is_first | (extremes.take(lines) == along)


@loose_kernel
def _farthest(points: NDArray[np.float64], ends: NDArray[np.intp]) -> float:
    """The longest distance from any point i to those between it and `ends[i]`."""
    longest = 0.0
    for i in range(len(ends)):
        z, y, x = points[0, i], points[1, i], points[2, i]
        # Counting vectorises where a running maximum does not, and records are rare.
        n_longer = 0
        for j in range(i + 1, ends[i]):
            dz, dy, dx = points[0, at(j)] - z, points[1, at(j)] - y, points[2, at(j)] - x
            n_longer += dz * dz + dy * dy + dx * dx > longest
        if n_longer:
            for j in range(i + 1, ends[i]):
                dz, dy, dx = points[0, at(j)] - z, points[1, at(j)] - y, points[2, at(j)] - x
                square = dz * dz + dy * dy + dx * dx
                longest = square if square > longest else longest
    return math.sqrt(longest)
