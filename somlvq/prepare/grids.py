"""Boxes of voxels in space, and reading an image inside one."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from somlvq.io.grid import Grid, Matrix, bounding_box, index_to_lps, moved
from somlvq.prepared import Crop
from somlvq_registration import transform_of

IDENTITY: Matrix = np.eye(4)
SAME_LATTICE_VOXELS = 1e-3  # headers hold their geometry in single precision


def inverse(matrix: Matrix) -> Matrix:
    return np.linalg.inv(matrix).astype(np.float64)


class Box(Grid):
    """A grid that can be cut down, and filled from an image."""

    @classmethod
    def of(cls, image: sitk.Image) -> "Box":
        return cls(image.GetSize(), index_to_lps(image))

    @classmethod
    def of_crop(cls, crop: Crop) -> "Box":
        return cls(crop.mask.shape[::-1], crop.index_to_lps)

    @classmethod
    def round_mask(cls, mask: sitk.Image, margin_mm: float) -> "Box":
        """The part of a mask's grid that holds its voxels and a margin."""
        spans = bounding_box(sitk.GetArrayViewFromImage(mask))[::-1]
        low, high = np.array([(span.start, span.stop) for span in spans]).T
        return cls.of(mask).widened(low, high, margin_mm)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size as arrays have it: z, y, x."""
        return self.size[::-1]

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine))) / 1000

    def index_of(self, points: ArrayLike) -> NDArray[np.float64]:
        """The continuous (x, y, z) index of points in mm."""
        return moved(inverse(self.affine), points)

    def widened(self, low: NDArray[np.intp], high: NDArray[np.intp], margin_mm: float) -> "Box":
        """From index `low` up to `high`, even beyond this box, with a margin inside it."""
        margin = np.ceil(margin_mm / self.spacing - SAME_LATTICE_VOXELS).astype(int)
        low = np.minimum(low, np.maximum(low - margin, 0))
        high = np.maximum(high, np.minimum(high + margin, self.size))
        affine = self.affine.copy()
        affine[:3, 3] = moved(affine, low)
        return Box(tuple((high - low).tolist()), affine)

    def sample(
        self, image: sitk.Image, matrix: Matrix = IDENTITY, *, nearest: bool = False
    ) -> NDArray[np.float32]:
        """Read `image` where `matrix` takes each voxel: trilinear, and NaN beyond its edges."""
        return self.sample_all([image], [matrix], nearest=nearest)[0]

    def sample_all(
        self, images: Iterable[sitk.Image], matrices: Sequence[Matrix], *, nearest: bool = False
    ) -> NDArray[np.float32]:
        """The same for several images, as (channels, z, y, x)."""
        values = np.empty((len(matrices), *self.shape), np.float32)
        for out, image, matrix in zip(values, images, matrices, strict=True):
            self._sample_into(out, image, matrix, nearest)
        return values

    def _sample_into(
        self, out: NDArray[np.float32], image: sitk.Image, matrix: Matrix, nearest: bool
    ) -> None:
        to_index = np.linalg.solve(index_to_lps(image), matrix @ self.affine)
        whole = np.rint(to_index).astype(int)
        # Interpolating on an image's own lattice would spread its NaN voxels to their neighbours.
        if (np.abs(to_index - whole) @ [*self.size, 1]).max() < SAME_LATTICE_VOXELS:
            low, high = whole[:3, 3], whole[:3, 3] + self.size
            is_inside = (low >= 0).all() and (high <= image.GetSize()).all()
            if is_inside and np.array_equal(whole[:3, :3], np.eye(3)):
                out[:] = sitk.GetArrayViewFromImage(image)[*map(slice, low[::-1], high[::-1])]
                return
            nearest = True
        resampled = sitk.Resample(
            image,
            size=self.size,
            transform=transform_of(matrix),
            interpolator=sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
            outputOrigin=self.affine[:3, 3],
            outputSpacing=self.spacing,
            outputDirection=(self.affine[:3, :3] / self.spacing).ravel(),
            defaultPixelValue=np.nan,
            outputPixelType=sitk.sitkFloat32,
        )
        out[:] = sitk.GetArrayViewFromImage(resampled)

    def sample_mask(self, mask: sitk.Image, matrix: Matrix = IDENTITY) -> NDArray[np.bool_]:
        return self.sample(mask, matrix, nearest=True) > 0

    def image(self, values: NDArray[Any]) -> sitk.Image:
        return super().image(values.view(np.uint8) if values.dtype == bool else values)


def region_mean(values: NDArray[np.float32]) -> float:
    """The mean of the sampled values that hold data."""
    return float(values[np.isfinite(values)].mean(dtype=np.float64))
