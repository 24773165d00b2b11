"""Boxes of voxels in space, and reading an image inside one."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from somlvq.io.grid import index_to_lps

Matrix = NDArray[np.float64]
IDENTITY: Matrix = np.eye(4)
SAME_LATTICE_VOXELS = 1e-3  # headers hold their geometry in single precision


def moved(matrix: Matrix, points: ArrayLike) -> NDArray[np.float64]:
    """Apply a 4×4 matrix to one point or to rows of points."""
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def bounds(mask: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first index and one past the last, as (x, y, z), of a mask that is not empty."""
    z = np.flatnonzero(mask.any(axis=(1, 2)))
    plane = mask[z[0] : z[-1] + 1].any(axis=0)
    y, x = np.flatnonzero(plane.any(axis=1)), np.flatnonzero(plane.any(axis=0))
    return np.array([x[0], y[0], z[0]]), np.array([x[-1], y[-1], z[-1]]) + 1


@dataclass(frozen=True, eq=False)
class Box:
    """A block of voxel centres."""

    index_to_lps: Matrix  # from (x, y, z) index to mm
    shape: tuple[int, ...]  # z, y, x

    @classmethod
    def of(cls, image: sitk.Image) -> "Box":
        return cls(index_to_lps(image), image.GetSize()[::-1])

    @classmethod
    def round_mask(cls, mask: sitk.Image, margin_mm: float) -> "Box":
        """The part of a mask's grid that holds its voxels and a margin."""
        grid = cls.of(mask)
        return grid.widened(*bounds(sitk.GetArrayViewFromImage(mask)), margin_mm)

    @property
    def spacing(self) -> NDArray[np.float64]:
        """Millimetres between voxels along x, y and z."""
        return np.linalg.norm(self.index_to_lps[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.index_to_lps))) / 1000

    @property
    def corners(self) -> NDArray[np.float64]:
        """The eight outer corners, in mm."""
        return moved(self.index_to_lps, list(product(*((-0.5, n - 0.5) for n in self.shape[::-1]))))

    def index_of(self, points: ArrayLike) -> NDArray[np.float64]:
        """The continuous (x, y, z) index of points in mm."""
        return moved(np.linalg.inv(self.index_to_lps), points)

    def part(self, low: ArrayLike, high: ArrayLike) -> "Box":
        """The voxels from (x, y, z) index `low` up to `high`, which may lie beyond this box."""
        matrix = self.index_to_lps.copy()
        matrix[:3, 3] = moved(matrix, low)
        return Box(matrix, tuple(int(n) for n in np.subtract(high, low)[::-1]))

    def widened(self, low: NDArray[np.intp], high: NDArray[np.intp], margin_mm: float) -> "Box":
        """That part, with as much of a margin as this box holds."""
        margin = np.ceil(margin_mm / self.spacing - SAME_LATTICE_VOXELS).astype(int)
        return self.part(
            np.minimum(low, np.maximum(low - margin, 0)),
            np.maximum(high, np.minimum(high + margin, self.shape[::-1])),
        )

    def sample(
        self, image: sitk.Image, matrix: Matrix = IDENTITY, *, nearest: bool = False
    ) -> NDArray[np.float32]:
        """Read `image` where `matrix` takes each voxel: trilinear, and NaN beyond its edges."""
        to_index = np.linalg.solve(index_to_lps(image), matrix @ self.index_to_lps)
        # Interpolating on an image's own lattice would spread its NaN voxels to their neighbours.
        drift = np.abs(to_index - np.rint(to_index))[:3] @ [*self.shape[::-1], 1]
        nearest = nearest or drift.max() < SAME_LATTICE_VOXELS
        resampled = sitk.Resample(
            image,
            size=self.shape[::-1],
            transform=sitk.AffineTransform(matrix[:3, :3].ravel(), matrix[:3, 3]),
            interpolator=sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
            outputOrigin=self.index_to_lps[:3, 3],
            outputSpacing=self.spacing,
            outputDirection=self._direction(),
            defaultPixelValue=np.nan,
            outputPixelType=sitk.sitkFloat32,
        )
        return sitk.GetArrayFromImage(resampled)

    def sample_mask(self, mask: sitk.Image, matrix: Matrix = IDENTITY) -> NDArray[np.bool_]:
        return self.sample(mask, matrix, nearest=True) > 0

    def image(self, values: NDArray[Any]) -> sitk.Image:
        """An image of (z, y, x) values with this box's geometry."""
        image = sitk.GetImageFromArray(values.view(np.uint8) if values.dtype == bool else values)
        image.SetOrigin(self.index_to_lps[:3, 3])
        image.SetSpacing(self.spacing)
        image.SetDirection(self._direction())
        return image

    def _direction(self) -> NDArray[np.float64]:
        return (self.index_to_lps[:3, :3] / self.spacing).ravel()
