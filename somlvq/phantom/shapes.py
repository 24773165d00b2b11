"""Soft-edged shapes and smooth random textures, evaluated on any grid."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

Volume = NDArray[np.float32]


def soft_step(distance: Volume, width: float) -> Volume:
    """Rise from 0 to 1 over `width` as `distance` passes zero: an edge with partial volume."""
    return np.clip(distance * np.float32(1 / width) + np.float32(0.5), 0, 1)


@dataclass(frozen=True, eq=False)
class Lattice:
    """The centres of a box of voxels, as a 4×4 map from (x, y, z) index to some frame."""

    index_to_frame: NDArray[np.float64]
    shape: tuple[int, ...]  # z, y, x

    def along(self, direction: ArrayLike, offset: float = 0.0) -> Volume:
        """Each voxel's position dotted with `direction`, plus `offset`."""
        *steps, start = np.asarray(direction) @ self.index_to_frame[:3]
        z, y, x = (np.arange(n) * step for n, step in zip(self.shape, steps[::-1], strict=True))
        plane = (y[:, None] + x + start + offset).astype(np.float32)
        return z.astype(np.float32)[:, None, None] + plane

    def radius(self, half_axes: ArrayLike) -> Volume:
        """Below 1 inside the ellipsoid with these half axes at the frame's origin."""
        x, y, z = (self.along(axis) for axis in np.diag(1 / np.asarray(half_axes)))
        return np.sqrt(x * x + y * y + z * z)

    def seen_from(self, pose: NDArray[np.float64]) -> "Lattice":
        """The same voxels in the frame that `pose` places in this one."""
        return Lattice(np.linalg.solve(pose, self.index_to_frame).astype(float), self.shape)

    def window(self, half_axes: ArrayLike) -> tuple[tuple[slice, ...], "Lattice"]:
        """The voxels that a box with these half axes, at the frame's origin, can touch."""
        corners = np.array(list(product((-1, 1), repeat=3))) * half_axes
        indices = np.linalg.solve(self.index_to_frame, np.c_[corners, np.ones(8)].T)[:3]
        low = np.clip(np.floor(indices.min(axis=1)), 0, self.shape[::-1]).astype(int)
        high = np.clip(np.ceil(indices.max(axis=1)) + 1, low, self.shape[::-1]).astype(int)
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
        total = np.zeros(lattice.shape, np.float32)
        for wave, phase in zip(self.waves, self.phases, strict=True):
            total += np.sin(lattice.along(wave, phase))
        return total * np.float32(np.sqrt(2 / len(self.waves)))


def pose(shift: ArrayLike, degrees: ArrayLike = (0, 0, 0)) -> NDArray[np.float64]:
    """A 4×4 rigid motion: turn about x, y and z, then shift."""
    matrix = np.eye(4)
    for (a, b), angle in zip(((1, 2), (2, 0), (0, 1)), np.radians(degrees), strict=True):
        turn = np.eye(4)
        turn[[a, a, b, b], [a, b, a, b]] = (
            np.cos(angle),
            -np.sin(angle),
            np.sin(angle),
            np.cos(angle),
        )
        matrix = turn @ matrix
    matrix[:3, 3] = shift
    return matrix
