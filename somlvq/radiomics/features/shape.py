"""Shape features, from the voxel centres and from a marching-cubes mesh round them."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage.measure import marching_cubes

from somlvq.radiomics.features.diameters import mesh_diameters

FLIPPING_CORNER = 6  # a cube that holds this corner is meshed as its complement, turned inside out


def shape_features(inside: NDArray[np.bool_], spacing: tuple[float, ...]) -> list[float]:
    """The shape features of a mask, in the order of `names.FEATURES`."""
    padded = np.zeros([side + 2 for side in inside.shape], np.uint8)
    padded[1:-1, 1:-1, 1:-1] = inside
    corners, cases = _surface_cubes(padded)
    area, volume = _mesh_size(corners, cases, spacing)
    slice_, column, row, longest = mesh_diameters(corners, cases, padded.shape, spacing)
    n_voxels, (least, minor, major) = _principal_variances(padded, spacing)
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    return [
        volume / (math.sqrt(math.pi) * area**1.5),
        sphericity**3,
        math.sqrt(minor / major) if major else math.nan,
        math.sqrt(least / major) if major else math.nan,
        4 * math.sqrt(least),
        4 * math.sqrt(major),
        column,
        row,
        slice_,
        longest,
        volume,
        4 * math.sqrt(minor),
        1 / sphericity,
        sphericity,
        area,
        area / volume,
        n_voxels * math.prod(spacing),
    ]


def _surface_cubes(padded: NDArray[np.uint8]) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
    """The first corners (3, n) and the cases of the 2×2×2 cubes that the surface crosses.

    Bit 4z + 2y + x of a case is set if that corner is inside.
    """
    cases = padded.ravel()
    for stride, weight in zip(padded.strides[::-1], (2, 4, 16), strict=True):
        cases = cases[:-stride] + cases[stride:] * weight
    crossed = (cases + 1 > 1).nonzero()[0]  # 255 wraps to 0
    return np.array(np.unravel_index(crossed, padded.shape)), cases[crossed]


@cache
def _case_triangles() -> tuple[NDArray[Any], ...]:
    """Lorensen and Cline's triangles in a unit cube, as scikit-image draws them.

    Returns each triangle's case and vector area, then each case's vector area and the signed
    volume between its triangles and the first corner.
    """
    owners, triangles = [], []
    for case in range(1, 256):
        if not case >> FLIPPING_CORNER & 1:
            cube = (case >> np.arange(8) & 1).reshape(2, 2, 2)
            # In x, y, z order, polygons are split along the diagonals that PyRadiomics uses.
            points, faces, *_ = marching_cubes(cube.T, 0.5, method="lorensen")
            points = points[:, ::-1].astype(np.float64)
            owners += [case] * len(faces) + [255 - case] * len(faces)
            triangles += [points[faces], points[faces[:, ::-1]]]
    a, b, c = np.concatenate(triangles).transpose(1, 0, 2)
    areas = np.cross(b - a, c - a) / 2
    case_areas = np.array([np.bincount(owners, along, 256) for along in areas.T])
    return (
        np.array(owners),
        areas,
        case_areas,
        np.bincount(owners, (a * areas).sum(axis=1) / 3, 256),
    )


def _mesh_size(
    corners: NDArray[np.intp], cases: NDArray[np.uint8], spacing: tuple[float, ...]
) -> tuple[float, float]:
    owners, areas, case_areas, case_volumes = _case_triangles()
    voxel_mm3 = math.prod(spacing)
    counts = np.bincount(cases, minlength=256)
    triangle_areas = np.sqrt(areas**2 @ np.divide(voxel_mm3, spacing) ** 2)
    # The divergence theorem, with each cube's triangles moved to where the cube lies.
    volume = counts @ case_volumes + (corners * case_areas.take(cases, axis=1)).sum() / 3
    return float(counts[owners] @ triangle_areas), abs(float(volume)) * voxel_mm3


def _principal_variances(
    padded: NDArray[np.uint8], spacing: tuple[float, ...]
) -> tuple[int, list[float]]:
    """The number of voxels and the eigenvalues of their covariance, ascending."""
    zy, zx, yx = (padded.sum(axis, dtype=np.uint32).astype(np.float64) for axis in (2, 1, 0))
    margins = zy.sum(axis=1), zy.sum(axis=0), zx.sum(axis=0)
    n = margins[0].sum()
    z, y, x = offsets = [
        (np.arange(len(margin)) - margin @ np.arange(len(margin)) / n) * step
        for margin, step in zip(margins, spacing, strict=True)
    ]
    scatter = np.diag([margin @ along**2 for margin, along in zip(margins, offsets, strict=True)])
    scatter[1, 0], scatter[2, 0], scatter[2, 1] = z @ zy @ y, z @ zx @ x, y @ yx @ x
    return int(n), np.linalg.eigvalsh(scatter / n).clip(0).tolist()
