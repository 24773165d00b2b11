"""Linear transforms as 4×4 matrices in LPS millimetres, and their SimpleITK form."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

IDENTITY = np.eye(4)


def index_to_lps(image: sitk.Image) -> Array:
    """The 4×4 matrix from an image's (x, y, z) index to LPS millimetres."""
    matrix = translation(image.GetOrigin())
    matrix[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return matrix


def matrix_of(transform: sitk.Transform | ArrayLike) -> Array:
    """The 4×4 matrix of a linear 3-D SimpleITK transform, or a checked copy of a matrix."""
    if isinstance(transform, sitk.Transform):
        if transform.GetDimension() != 3 or not transform.IsLinear():
            raise ValueError(
                "Expected a linear 3-D transform (rigid or affine); got a "
                f"{transform.GetDimension()}-D {transform.GetName()}."
            )
        matrix = translation(transform.TransformPoint((0.0, 0.0, 0.0)))
        for axis, unit in enumerate(np.eye(3).tolist()):
            matrix[:3, axis] = transform.TransformPoint(unit) - matrix[:3, 3]
    else:
        matrix = np.array(transform, dtype=np.float64)
    if matrix.shape != (4, 4) or not np.allclose(matrix[3], (0, 0, 0, 1)):
        raise ValueError(f"Expected a 4×4 matrix ending in 0 0 0 1; got {matrix.tolist()}.")
    if not np.isfinite(matrix).all() or abs(np.linalg.det(matrix)) < 1e-9:
        raise ValueError(f"The transform must be finite and invertible; got {matrix.tolist()}.")
    return matrix


def transform_of(matrix: Array) -> sitk.AffineTransform:
    """The SimpleITK transform that maps points as a 4×4 matrix does."""
    return sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())


def translation(shift: ArrayLike) -> Array:
    matrix = IDENTITY.copy()
    matrix[:3, 3] = shift
    return matrix


def apply(matrix: Array, points: Array) -> Array:
    """Map one point, or a row for each."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def separation(first: Array, second: Array, points: Array) -> float:
    """Mean distance between the places to which two matrices send the same points."""
    return float(np.linalg.norm(apply(first - second, points), axis=-1).mean())


def strain(matrix: Array) -> Array:
    """Green's strain tensor: zero for a rigid motion."""
    return (matrix[:3, :3].T @ matrix[:3, :3] - IDENTITY[:3, :3]) / 2


def turned(skew: Array) -> Array:
    """The exact rotation for a small skew-symmetric matrix, less the identity (after Cayley)."""
    return (skew + skew @ skew / 2) / (1 + np.vdot(skew, skew) / 8)


def turn_and_stretch(matrix: Array) -> tuple[float, float]:
    """The degrees by which `matrix` rotates, and its greatest relative change of a length."""
    left, scales, right = np.linalg.svd(matrix[:3, :3])
    cosine = np.clip((np.trace(left @ right) - 1) / 2, -1, 1)
    return float(np.degrees(np.arccos(cosine))), float(np.abs(scales - 1).max())
