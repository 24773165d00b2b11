"""Scanning a synthetic abdomen: a grid, a breath, a gain and noise for each series."""

from dataclasses import dataclass
from functools import cache, cached_property
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from somlvq.phantom.anatomy import CHANNELS, Abdomen, Carrier, Kidney, Organ, Tumour
from somlvq.phantom.shapes import Lattice, Texture, Volume, pose, soft_step

Size = Literal["tiny", "default", "full"]

# Voxels along x, y and z: on T2W, and on the three T1W series.
MATRIX = {
    "tiny": ((80, 66, 32), (76, 62, 42)),
    "default": ((160, 130, 40), (150, 122, 60)),
    "full": ((320, 260, 72), (320, 260, 72)),
}
FIELD_OF_VIEW_MM = ((320, 260, 180), (350, 284, 204))
NOISE = 0.045  # of unenhanced cortex
COIL_SHADING = 0.03


@dataclass(frozen=True, eq=False)
class Series:
    """One acquisition. `poses` take each moving part from the abdomen's frame to LPS."""

    channel: str
    grid: Lattice
    poses: dict[Carrier, NDArray[np.float64]]
    gain: float
    shading: Texture

    @cached_property
    def blur_mm(self) -> float:
        return float(abs(np.linalg.det(self.grid.index_to_frame)) ** (1 / 3))

    def view(self, part: Organ | Kidney | Tumour) -> tuple[tuple[slice, ...], Lattice]:
        """The voxels near a part, in the part's own frame."""
        lattice = self.grid.seen_from(self.poses[part.carrier] @ part.pose)
        lobes = 1.15 if isinstance(part, Tumour) else 1.0
        return lattice.window(part.half_axes * lobes + self.blur_mm)


def plan_series(rng: np.random.Generator, size: Size) -> dict[str, Series]:
    """The four series of one visit. The T1W ones share a grid, a gain and a coil."""
    set_ups = []
    for matrix, field in zip(MATRIX[size], FIELD_OF_VIEW_MM, strict=True):
        spacing = np.divide(field, matrix) * rng.uniform(0.98, 1.02)
        corner = rng.uniform(-3, 3, 3) - spacing * np.subtract(matrix, 1) / 2
        grid = Lattice(pose(corner) @ np.diag([*spacing, 1]), matrix[::-1])
        set_ups.append((grid, 300 * 2.5 ** rng.uniform(-1, 1), Texture.draw(rng, 700, 2)))

    still: dict[Carrier, NDArray[np.float64]]
    still = {"trunk": np.eye(4), "tumour": np.eye(4), "reference": np.eye(4)}
    visit = {}
    for channel in CHANNELS:
        grid, gain, shading = set_ups[channel != "t2w"]
        poses = still if channel == "t2w" else _breath_hold(rng)
        visit[channel] = Series(channel, grid, poses, gain, shading)
    return visit


def _breath_hold(rng: np.random.Generator) -> dict[Carrier, NDArray[np.float64]]:
    """The trunk shifts a little; each kidney slides along it by an amount of its own."""
    trunk = pose(rng.uniform(-2.5, 2.5, 3), rng.uniform(-1, 1, 3))
    depth = rng.choice((-1, 1)) * rng.uniform(7, 12)

    def slide() -> NDArray[np.float64]:
        shift = np.array([0, 0.25, 1]) * depth * rng.uniform(0.7, 1.2) + rng.normal(0, 0.7, 3)
        return trunk @ pose(shift, rng.uniform(-1, 1, 3))

    return {"trunk": trunk, "tumour": slide(), "reference": slide()}


def scan(abdomen: Abdomen, series: Series, rng: np.random.Generator) -> NDArray[np.int16]:
    """The series' magnitude image, (z, y, x)."""
    column = CHANNELS.index(series.channel)
    signal = {tissue: values[column] for tissue, values in abdomen.signal.items()}
    image = _trunk(abdomen, series, signal["fat"], signal["muscle"])
    for part in abdomen.parts:
        place, lattice = series.view(part)
        for share, tissue in part.layers(lattice, series.blur_mm):
            image[place] += share * (signal[tissue] - image[place])
    shading = series.shading.on(series.grid)
    # Slice by slice, which stays in the processor's cache.
    scanned = np.empty(image.shape, np.int16)
    for plane, shade, out in zip(image, shading, scanned, strict=True):
        plane *= 1 + COIL_SHADING * shade
        plane += _noise_levels().take(rng.integers(256, size=plane.shape, dtype=np.uint8))
        out[:] = np.rint(np.abs(plane) * np.float32(series.gain))
    return scanned


@cache
def _noise_levels() -> Volume:
    """256 quantiles of the noise: picking among them is thrice as quick as a normal draw."""
    noise = NormalDist(0, NOISE)
    return np.array([noise.inv_cdf((level + 0.5) / 256) for level in range(256)], np.float32)


def _trunk(abdomen: Abdomen, series: Series, fat: float, muscle: float) -> Volume:
    """Fat with a wall of muscle under the skin."""
    image = series.grid.seen_from(series.poses["trunk"]).radius(abdomen.trunk_mm)
    size, blur = np.float32(abdomen.trunk_mm[:2].mean()), series.blur_mm
    for plane in image:
        depth = (1 - plane) * size
        wall = soft_step(5 - np.abs(depth - 15), blur)
        plane[:] = soft_step(depth, blur) * fat + wall * (muscle - fat)
    return image


def tumour_mask(abdomen: Abdomen, series: Series) -> NDArray[np.uint8]:
    mask = np.zeros(series.grid.shape, np.uint8)
    place, lattice = series.view(abdomen.tumour)
    mask[place] = abdomen.tumour.radius(lattice) < 1
    return mask


def cortex_mask(abdomen: Abdomen, series: Series) -> NDArray[np.uint8]:
    """The voxels of the opposite kidney that hold almost nothing but cortex."""
    mask = np.zeros(series.grid.shape, np.uint8)
    place, lattice = series.view(abdomen.reference)
    mask[place] = abdomen.reference.cortex(lattice, series.blur_mm) > 0.9
    return mask
