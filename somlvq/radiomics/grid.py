"""The grid that features are measured on, laid out as PyRadiomics lays it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from somlvq.errors import InputError
from somlvq.io.grid import Matrix, affine_of, index_to_lps
from somlvq.radiomics.intensities import Slices
from somlvq.radiomics.limits import MAX_BOX_SIDE, MAX_BOX_VOXELS

TIE = 1e-9  # in voxels: a place this near a boundary falls to either side by rounding alone


@dataclass(frozen=True, eq=False)
class AnchoredGrid:
    """A block of voxel centres. Unlike a matrix, an anchor keeps SimpleITK's numbers to the bit."""

    anchor: sitk.Image  # has the block's direction; `part` and `respaced` count in its voxels
    shape: tuple[int, ...]  # z, y, x
    spacing: tuple[float, ...]  # millimetres along z, y and x
    origin: tuple[float, ...]  # LPS

    @classmethod
    def of(cls, image: sitk.Image) -> "AnchoredGrid":
        return cls(image, image.GetSize()[::-1], image.GetSpacing()[::-1], image.GetOrigin())

    @cached_property
    def index_to_lps(self) -> Matrix:
        axes = np.array(self.anchor.GetDirection()).reshape(3, 3) * self.spacing[::-1]
        return affine_of(axes, self.origin)

    def part(self, box: Slices) -> "AnchoredGrid":
        shape = tuple(side.stop - side.start for side in box)
        return self._from([float(side.start) for side in box], self.spacing, shape)

    def respaced(self, box: Slices, spacing: tuple[float, ...], margin: int) -> "AnchoredGrid":
        """The part round `box` of a grid that shares this one's outer corner."""
        first, shape = [], []
        for side, size, old, new in zip(box, self.shape, self.spacing, spacing, strict=True):
            ratio = min(old / new, MAX_BOX_VOXELS)  # finite, for the refusal below
            low = max(math.floor((side.start - 0.5) * ratio - margin), 0)
            high = min(math.ceil((side.stop - 0.5) * ratio + margin), math.ceil(size * ratio) - 1)
            first.append(0.5 * (new - old) / old + low / ratio)
            shape.append(high - low + 1)
        require_size(shape, spacing)
        return self._from(first, spacing, tuple(shape))

    def _from(
        self, first: list[float], spacing: tuple[float, ...], shape: tuple[int, ...]
    ) -> "AnchoredGrid":
        origin = self.anchor.TransformContinuousIndexToPhysicalPoint(first[::-1])
        return AnchoredGrid(self.anchor, shape, spacing, origin)

    def index_map(self, image: sitk.Image, matrix: Matrix | None = None) -> Matrix:
        """The 3×4 map from this grid's (z, y, x, 1) to the continuous (z, y, x) of `image`."""
        placed = self.index_to_lps if matrix is None else matrix @ self.index_to_lps
        solved = np.linalg.solve(index_to_lps(image), placed).astype(np.float64, copy=False)
        return solved[2::-1].take([2, 1, 0, 3], axis=1)

    def places(self, index_map: Matrix) -> list[NDArray[np.float64]] | None:
        """Where each axis's samples fall, or None if the map mixes the axes."""
        rows = index_map.tolist()
        for axis, row in enumerate(rows):
            drift = sum(abs(row[other]) * self.shape[other] for other in range(3) if other != axis)
            if drift > TIE / 100:
                return None
        return [
            np.arange(n) * rows[axis][axis] + rows[axis][3] for axis, n in enumerate(self.shape)
        ]

    def resample(self, image: sitk.Image, interpolator: int, **options: Any) -> NDArray[Any]:
        """`image` on this grid, by SimpleITK."""
        resampled = sitk.Resample(
            image,
            size=self.shape[::-1],
            interpolator=interpolator,
            outputOrigin=self.origin,
            outputSpacing=self.spacing[::-1],
            outputDirection=self.anchor.GetDirection(),
            **options,
        )
        return sitk.GetArrayFromImage(resampled)

    def matches(self, image: sitk.Image, tolerance: float | None) -> bool:
        """Whether `image` lies on this grid, by ITK's rule."""
        tolerance = tolerance or 1e-6
        anchor = self.anchor
        return image.GetSize()[::-1] == self.shape and anchor.IsCongruentImageGeometry(
            image, tolerance * anchor.GetSpacing()[0], tolerance
        )


def require_size(shape: Any, spacing: tuple[float, ...]) -> None:
    if math.prod(shape) > MAX_BOX_VOXELS or max(shape) > MAX_BOX_SIDE:
        raise InputError(
            f"At {' × '.join(f'{step:g}' for step in spacing[::-1])} mm the box round the mask "
            f"is {' × '.join(map(str, shape[::-1]))} voxels; the limits are {MAX_BOX_VOXELS:,} in "
            f"all and {MAX_BOX_SIDE:,} a side. Set a coarser resampledPixelSpacing (in mm) or a "
            "smaller padDistance, or check the mask."
        )
