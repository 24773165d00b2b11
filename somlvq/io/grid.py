"""Voxel grids in the patient's space: LPS, mm. Indices are (x, y, z); arrays are [z, y, x]."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
# Headers round their geometry; grids this close, in voxels, are the same grid.
SAME_GRID = 0.1


def index_to_lps(image: sitk.Image) -> Matrix:
    """The 4×4 matrix from an (x, y, z) index to mm."""
    axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return affine_of(axes, image.GetOrigin())


def affine_of(axes: Any, origin: Any) -> Matrix:
    """The 4×4 matrix whose columns are the steps along each index and the first voxel's centre."""
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = axes, origin
    return affine


def moved(matrix: NDArray[np.floating[Any]], points: Any) -> Matrix:
    """Apply a 4×4 matrix to points in rows."""
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


@dataclass(frozen=True, eq=False)
class Grid:
    size: tuple[int, ...]  # (x, y, z)
    affine: Matrix

    @classmethod
    def of(cls, image: sitk.Image) -> "Grid":
        return cls(image.GetSize(), index_to_lps(image))

    @property
    def spacing(self) -> Matrix:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def corners(self) -> Matrix:
        """The indices of the grid's eight outer corners."""
        return np.array(list(itertools.product(*((-0.5, n - 0.5) for n in self.size))))

    def indices_in(self, other: "Grid") -> Matrix:
        """The matrix from our indices to those of `other`."""
        return np.linalg.solve(other.affine, self.affine).astype(float)

    def reordering_to(self, other: "Grid") -> Matrix | None:
        """`indices_in` as whole numbers, if each of our voxels is a voxel of `other`'s lattice."""
        exact = self.indices_in(other)
        whole = np.rint(exact)
        steps = np.abs(whole[:3, :3])
        is_reordering = (steps.sum(axis=0) == 1).all() and (steps.sum(axis=1) == 1).all()
        error = np.abs(moved(exact, self.corners) - moved(whole, self.corners)).max()
        return whole if is_reordering and error < SAME_GRID else None

    def coincides(self, other: "Grid") -> bool:
        """Whether the grids hold the same voxels, in any order."""
        reordering = self.reordering_to(other)
        if reordering is None:
            return False
        corners = moved(reordering, self.corners)
        return bool((corners.min(0) == -0.5).all() and (corners.max(0) + 0.5 == other.size).all())

    def canonical(self) -> "Grid":
        """The same voxels, with the axes in the order and sense closest to LPS."""
        directions = self.affine[:3, :3] / self.spacing

        # Ranking the axes themselves breaks ties at 45° alike for every order of storage.
        def fit(order: tuple[int, ...]) -> tuple[float, ...]:
            chosen = directions[:, order] * _signs(directions[:, order])
            return tuple(np.round([np.trace(chosen), *chosen.ravel()], 4))

        order = max(itertools.permutations(range(3)), key=fit)
        back = np.zeros((4, 4))
        back[3, 3] = 1
        for new, (old, sign) in enumerate(zip(order, _signs(directions[:, order]), strict=True)):
            back[old, new] = sign
            back[old, 3] = 0 if sign > 0 else self.size[old] - 1
        return Grid(tuple(self.size[old] for old in order), self.affine @ back)

    def squared(self) -> "Grid":
        """The nearest grid with perpendicular axes."""
        left, _, right = np.linalg.svd(self.affine[:3, :3] / self.spacing)
        return Grid(self.size, affine_of(left @ right * self.spacing, self.affine[:3, 3]))

    def image(self, values: NDArray[Any]) -> sitk.Image:
        return self.placed(sitk.GetImageFromArray(np.ascontiguousarray(values), isVector=False))

    def placed(self, image: sitk.Image) -> sitk.Image:
        """Give `image` this grid's geometry."""
        image.SetSpacing(self.spacing.tolist())
        image.SetDirection((self.affine[:3, :3] / self.spacing).ravel().tolist())
        image.SetOrigin(self.affine[:3, 3].tolist())
        return image


def _signs(directions: Matrix) -> Matrix:
    return np.where(np.diag(directions) < 0, -1.0, 1.0)


def reordered(values: NDArray[Any], reordering: Matrix) -> NDArray[Any]:
    """A view of `values` with its axes swapped and reversed as `Grid.reordering_to` says."""
    sources = np.abs(reordering[:3, :3]).argmax(axis=1)
    steps = [int(reordering[new, old]) for new, old in enumerate(sources)]
    return values.T.transpose(sources)[:: steps[0], :: steps[1], :: steps[2]].T


def bounding_box(inside: NDArray[Any]) -> tuple[slice, ...]:
    """The slices, as [z, y, x], round the non-zero voxels. Empty slices if there are none."""
    planes = np.flatnonzero(inside.any(axis=(1, 2)))
    if not len(planes):
        return (slice(0, 0),) * 3
    shadow: Any = inside[planes[0] : planes[-1] + 1].any(axis=0)
    rows, columns = np.flatnonzero(shadow.any(axis=1)), np.flatnonzero(shadow.any(axis=0))
    return tuple(slice(int(found[0]), int(found[-1]) + 1) for found in (planes, rows, columns))
