"""A target in the fixed image, and the patches by which the tissue round it is compared."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from somlvq_registration.kernels import Indices
from somlvq_registration.patches import Patches, lay_patches
from somlvq_registration.search import Template, make_template
from somlvq_registration.transforms import Array, apply
from somlvq_registration.volume import CORNERS, Volume


@dataclass(frozen=True)
class Level:
    """How closely a region is looked at."""

    resolution_mm: float
    patches: int
    stiffness: float = 0.0


COARSE = Level(4.0, 160)
FINE = Level(1.2, 900, 0.7)
# For images that say little, whose fits are therefore held closer to rigid.
MIDDLE = Level(2.4, 1000, 2.0)
DENSE = Level(1.2, 3000, 2.0)


@dataclass(frozen=True)
class Surroundings:
    """How much of the tissue round a target is compared. Lengths are in millimetres."""

    fade: float  # this far beyond the target, a patch's weight has fallen to 1/e
    margin: float  # and this far, to nothing
    least_radius: float
    coarse_resolution: float = COARSE.resolution_mm


WIDE = Surroundings(28.0, 26.0, 36.0)  # the most exact where tissue moves as one
NEAR = Surroundings(20.0, 18.0, 36.0)  # the steadier where it does not
NONE = Surroundings(3.0, 7.0, 14.0, coarse_resolution=2.5)


class Region:
    """A target, such as a tumour, with the tissue round it. Made by `FixedImage.region`."""

    def __init__(self, fixed: Volume, target: Array, round_it: Surroundings = WIDE) -> None:
        self._fixed, self._target, self._fade_mm = fixed, target, round_it.fade
        self._patches: dict[tuple[object, ...], Patches] = {}
        self.points = target[spread(len(target), 100)]  # at which errors are measured
        self._centre = target.mean(axis=0)
        offsets = target - self._centre
        variances, self._axes = np.linalg.eigh(offsets.T @ offsets / len(target))
        # A solid ellipsoid's variance along an axis is a fifth of that semi-axis squared.
        self._radii = np.maximum(np.sqrt(5 * np.abs(variances)), self._fade_mm / 2)
        self._outer_radii = np.maximum(self._radii + round_it.margin, round_it.least_radius)
        half = np.linalg.norm(fixed.to_index[:3, :3] @ self._axes * self._outer_radii, axis=1)
        corners = apply(fixed.to_index, self._centre) + CORNERS * half
        corners = np.clip(corners, -0.5, fixed.size - 0.5)
        self._box = apply(fixed.to_lps, corners)
        # A large region is looked at more coarsely, which bounds the work.
        volume = float(np.prod((corners[-1] - corners[0]) * fixed.spacing))
        self._coarsening = max(1.0, volume ** (1 / 3) / 100)
        self._coarse_mm = round_it.coarse_resolution * self._coarsening

    @cached_property
    def near(self) -> "Region":
        """The same target with less of its surroundings."""
        return Region(self._fixed, self._target, NEAR)

    @cached_property
    def tight(self) -> "Region":
        """The same target with next to no surroundings."""
        return Region(self._fixed, self._target, NONE)

    def weight(self, points: Array) -> Array:
        """1 on the target, fading beyond it, and 0 outside the ellipsoid that is compared."""
        squares = ((points - self._centre) @ self._axes) ** 2
        radius = np.sqrt(np.maximum(squares @ self._radii**-2, 1))
        beyond_squared = squares @ np.ones(3) * (1 - 1 / radius) ** 2
        within = np.clip((1 - squares @ self._outer_radii**-2) / 0.15, 0, 1)
        return np.exp(-beyond_squared / self._fade_mm**2) * within

    @cached_property
    def template(self) -> Template:
        return make_template(self._blurred, self._box, self._coarse_mm, self.weight)

    def patches(self, level: Level, moving: Volume) -> Patches:
        """Patches no sharper, along any axis, than the moving image can answer."""
        wanted = self._coarse_mm if level is COARSE else level.resolution_mm * self._coarsening
        resolution = np.maximum(wanted, 0.8 * moving.spacing)
        # Interpolation smooths noise, which would reward leaving a lattice that both images share.
        off_lattice = np.abs(moving.spacing / self._fixed.spacing - 1) < 0.02
        key = (level, *resolution, *off_lattice)
        if key not in self._patches:
            volume = (
                self._blurred if level is COARSE else self._fixed.smoothed(self._box, resolution)
            )
            laid = lay_patches(
                volume, self._box, resolution, level.patches, self.weight, off_lattice
            )
            self._patches[key] = replace(laid, stiffness=level.stiffness)
        return self._patches[key]

    @cached_property
    def _blurred(self) -> Volume:
        return self._fixed.smoothed(self._box, self._coarse_mm)


def spread(length: int, count: int) -> Indices:
    """At most `count` positions in a sequence, in no rhythm that rows of voxels could share."""
    if length <= count:
        return np.arange(length)
    jitter = np.random.default_rng(0).random(count)
    return ((np.arange(count) + jitter) * length / count).astype(np.int64)
