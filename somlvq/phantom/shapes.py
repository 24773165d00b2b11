"""Soft-edged shapes and smooth random textures, evaluated on any grid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Volume = NDArray[np.float32]


def soft_step(distance: Volume, width: float) -> Volume:
    """Rise from 0 to 1 over `width` as `distance` passes zero: an edge with partial volume."""
    share = distance * np.float32(1 / width)
    share += np.float32(0.5)
    return share.clip(0, 1, out=share)


@dataclass(frozen=True, eq=False)
class Lattice:
    """The centres of a box of voxels, as a 4×4 map from (x, y, z) index to some frame."""

    index_to_frame: NDArray[np.float64]
    shape: tuple[int, ...]  # z, y, x

    def along(self, directions: ArrayLike) -> tuple[Volume, Volume]:
        """Positions dotted with n directions, as a part for each slice plus one within a slice.

        The shapes are (n, z) and (n, y·x). Whole volumes then come from one matrix product.
        """
        x, y, z, start = (np.asarray(directions) @ self.index_to_frame[:3]).T[..., None]
        depth, height, width = map(np.arange, self.shape)
        rows, columns = (part.astype(np.float32) for part in (y * height + start, x * width))
        within = (rows[:, :, None] + columns[:, None]).reshape(len(x), -1)
        return (z * depth).astype(np.float32), within

    def radius(self, half_axes: ArrayLike) -> Volume:
        """Below 1 inside the ellipsoid with these half axes at the frame's origin."""
        across, within = self.along(np.diag(1 / np.asarray(half_axes)))
        squared = (2 * across.T) @ within
        squared += (across**2).sum(axis=0)[:, None]
        squared += (within**2).sum(axis=0)
        return np.sqrt(np.abs(squared, out=squared), out=squared).reshape(self.shape)

    def seen_from(self, pose: NDArray[np.float64]) -> "Lattice":
        """The same voxels in the frame that `pose` places in this one."""
        return Lattice(np.linalg.solve(pose, self.index_to_frame).astype(float), self.shape)

    def window(self, half_axes: ArrayLike) -> tuple[tuple[slice, ...], "Lattice"]:
        """The voxels that a box with these half axes, at the frame's origin, can touch."""
        to_index = np.linalg.inv(self.index_to_frame)[:3]
        centre, reach = to_index[:, 3], np.abs(to_index[:, :3]) @ np.asarray(half_axes)
        low = np.clip(np.floor(centre - reach), 0, self.shape[::-1]).astype(int)
        high = np.clip(np.ceil(centre + reach) + 1, low, self.shape[::-1]).astype(int)
        place = tuple(map(slice, low[::-1], high[::-1]))
        return place, Lattice(self.index_to_frame @ pose(low), tuple((high - low)[::-1]))


@dataclass(frozen=True, eq=False)
class Texture:
    """A smooth random field with zero mean and unit variance: a sum of plane waves."""

    waves: NDArray[np.float64]  # (n, 3), radians per mm
    phases: NDArray[np.float64]

    @classmethod
    def draw(cls, rng: np.random.Generator, wavelength_mm: float, n_waves: int = 9) -> "Texture":
        directions = rng.normal(size=(n_waves, 3))
        lengths = wavelength_mm * rng.uniform(0.7, 1.4, (n_waves, 1))
        waves = 2 * np.pi / lengths * directions / np.linalg.norm(directions, axis=1)[:, None]
        return cls(waves, rng.uniform(0, 2 * np.pi, n_waves))

    def on(self, lattice: Lattice) -> Volume:
        across, within = lattice.along(self.waves)
        across += self.phases[:, None].astype(np.float32)
        # sin(a + b) = sin a cos b + cos a sin b
        left = np.vstack([np.sin(across), np.cos(across)]) * (2 / len(self.waves)) ** 0.5
        return (left.T @ np.vstack([np.cos(within), np.sin(within)])).reshape(lattice.shape)


def pose(shift: ArrayLike, degrees: ArrayLike = (0, 0, 0)) -> NDArray[np.float64]:
    """A 4×4 rigid motion: turn about x, y and z, then shift."""
    matrix = np.eye(4)
    for (a, b), angle in zip(((1, 2), (2, 0), (0, 1)), np.radians(degrees), strict=True):
        if angle:
            cos, sin = np.cos(angle), np.sin(angle)
            matrix[[a, b]] = np.array([[cos, -sin], [sin, cos]]) @ matrix[[a, b]]
    matrix[:3, 3] = shift
    return matrix
