"""Growing reference tissue from a seed, and noticing when the result cannot be trusted.

The region is every voxel connected to the seed within a window of intensities. The window is
re-centred on the region until it settles, so the result hardly depends on where the seed lies.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from somlvq.io.grid import bounding_box
from somlvq.prepare.cohort import MAD_TO_DEVIATION
from somlvq.prepare.grids import Box

FEWEST_VOXELS = 30
KIDNEY_LIMITS_MM = np.array([150.0, 85.0, 70.0])  # longest axis first; generous for an adult
KIDNEY_LIMIT_ML = 300.0
LEAST_CORTEX_ML = 5.0
THICKEST_CORTEX_MM = 12.0
SAMPLE_RADIUS_MM = 25.0  # muscle and liver have no size to keep to, so a ball of them is taken
LEAST_SAMPLE_ML = 1.0

COARSEST_BIN_MM = 2.5
SEED_RADIUS_MM = 4.0
CONTEXT_RADIUS_MM = 30.0
WINDOW_DEVIATIONS = 2.5
WINDOW_SHARES = (0.06, 0.15)  # least and most half-width, of the contrast round the seed
# How many of the 27 voxels round one must lie in the window too. More cuts thicker bridges.
SUPPORTS = (6, 11, 16, 21, 25)
# A region held by real edges gains little from a wider window; one held by chance runs away.
HEADROOM = 1.4
MOST_GAIN = 1.4
MOST_STEPS = 8

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Grown:
    """A region, and why it must not calibrate a subject if so. A leaked region is still given."""

    region: sitk.Image | None
    fault: str | None
    remark: str | None = None


def grow(
    image: sitk.Image,
    seed: ArrayLike,
    *,
    cortex: bool = True,
    arterial: bool = False,
    barred: Callable[[Box], Mask] | None = None,
) -> Grown:
    """Grow the tissue at `seed` (LPS mm) in three dimensions.

    Parameters
    ----------
    cortex
        Renal cortex is grown whole and must keep to a kidney's size. Any other
        tissue is sampled within 25 mm of the seed.
    arterial
        The cortex is the brightest part of the kidney on this image.
    barred
        Gives the voxels of a box that the region must keep clear of, such as the tumour's.
    """
    grid = Box.of(image)
    index = np.rint(grid.index_of(seed)).astype(int)
    if (index < 0).any() or (index >= image.GetSize()).any():
        return Grown(None, "the seed lies outside the image. Check whether it is LPS or RAS.")
    reach = KIDNEY_LIMITS_MM[0] if cortex else CONTEXT_RADIUS_MM
    field = _Field(image, grid.widened(index, index + 1, reach), seed, barred)
    if np.isnan(field.values[field.seed]):
        return Grown(None, "the seed lies in the tumour, or where the image has no data. Move it.")
    mask, fault = _cortex(field, arterial) if cortex else _sample(field)
    remark = None
    if cortex and not fault and (mm := field.thickness_mm(mask)) > THICKEST_CORTEX_MM:
        remark = (
            f"the region grown from the seed is about {mm:.0f} mm thick, which cortex is not. It "
            "may take in the medulla, or be the spleen. Check its picture; [calibration] "
            "seed_channel should name the arterial phase."
        )
    return Grown(field.box.image(mask) if mask.any() else None, fault, remark)


class _Field:
    """The image round a seed, averaged into voxels of about 2 mm; NaN where growth may not go."""

    def __init__(
        self, image: sitk.Image, box: Box, seed: ArrayLike, barred: Callable[[Box], Mask] | None
    ) -> None:
        bins = np.clip(COARSEST_BIN_MM // box.spacing, 1, box.size).astype(int)
        binned = sitk.BinShrink(box.image(box.sample(image)), bins.tolist())
        self.box, self.values = Box.of(binned), sitk.GetArrayFromImage(binned)
        self.values[~np.isfinite(self.values)] = np.nan
        if barred is not None:
            self.values[ndimage.maximum_filter(barred(self.box), 3)] = np.nan
        index = np.rint(self.box.index_of(seed))[::-1]
        self.seed = tuple(np.clip(index, 0, np.subtract(self.box.shape, 1)).astype(int))
        self.contrast = self._contrast()

    def _contrast(self) -> float:
        """The range of values round the seed, by which the window is sized."""
        near = self.ball(CONTEXT_RADIUS_MM)
        pairs = near[..., 1:] & near[..., :-1]
        if not pairs.any():
            return 0.0
        steps = np.abs(self.values[..., 1:][pairs] - self.values[..., :-1][pairs])
        noise = MAD_TO_DEVIATION * np.median(steps) / 2**0.5
        # Deep in one tissue the only contrast is noise, and the window must still hold that.
        least = WINDOW_DEVIATIONS * noise / WINDOW_SHARES[1]
        return float(max(np.ptp(np.percentile(self.values[near], (2, 98))), least))

    def ball(self, radius_mm: float) -> Mask:
        """The voxels with data near the seed; never fewer than its own and its neighbours."""
        z, y, x = (
            ((np.arange(n) - centre) / max(radius_mm / step, 1)).astype(np.float32) ** 2
            for n, centre, step in zip(
                self.box.shape, self.seed, self.box.spacing[::-1], strict=True
            )
        )
        return (z[:, None, None] + (y[:, None] + x) <= 1) & ~np.isnan(self.values)

    def flood(self, start: Mask, centre: float, half_width: float, support: int) -> Mask:
        """The piece of the window, connected face to face, that holds most of `start`."""
        inside = np.abs(self.values - np.float32(centre)) <= half_width
        labels, count = ndimage.label(inside & (_neighbours(inside) >= support))
        touched = np.bincount(labels[start], minlength=count + 1)
        touched[0] = 0
        return labels == touched.argmax() if touched.any() else np.zeros_like(start)

    def settle(self, start: Mask, centre: float, support: int) -> tuple[Mask, float, float]:
        """Re-centre the window on its region until it stays: the region, centre and half-width."""
        least, most = np.multiply(WINDOW_SHARES, self.contrast)
        half_width = most
        for _ in range(MOST_STEPS):
            region = self.flood(start, centre, half_width, support)
            inside = self.values[region]
            if not inside.size:
                break
            median = float(np.median(inside))
            deviation = MAD_TO_DEVIATION * np.median(np.abs(inside - median))
            wanted = np.clip(WINDOW_DEVIATIONS * deviation, least, most)
            if abs(median - centre) + abs(wanted - half_width) <= 0.05 * half_width:
                break
            centre, half_width = median, wanted
        return region, centre, half_width

    def volume_ml(self, region: Mask) -> float:
        return int(np.count_nonzero(region)) * self.box.voxel_ml

    def extents_mm(self, region: Mask) -> NDArray[np.float64]:
        """The region's length along each of its principal axes, longest first."""
        points = np.argwhere(region) * self.box.spacing[::-1]
        if len(points) < 2:
            return np.zeros(3)
        _, axes = np.linalg.eigh(np.cov(points.T))
        return np.sort(np.ptp(np.percentile(points @ axes, (0.1, 99.9), axis=0), axis=0))[::-1]

    def thickness_mm(self, region: Mask) -> float:
        """The thickness of a slab whose voxels lie as deep, on average, as the region's."""
        padded = np.pad(region[bounding_box(region)], 1)
        depths = ndimage.distance_transform_edt(padded, self.box.spacing[::-1])[padded]
        return 4 * float(depths.mean()) - 2 * float(self.box.spacing.min())

    def outgrows_a_kidney(self, region: Mask) -> bool:
        too_large = self.volume_ml(region) > KIDNEY_LIMIT_ML
        return too_large or bool((self.extents_mm(region) > KIDNEY_LIMITS_MM).any())

    def too_small(self, region: Mask, least_ml: float) -> str | None:
        count, volume = np.count_nonzero(region), self.volume_ml(region)
        if count >= FEWEST_VOXELS and volume >= least_ml:
            return None
        return (
            f"the region grown from the seed is too small to trust: {volume:.1f} ml in {count} "
            f"voxels, where {least_ml:g} ml and {FEWEST_VOXELS} voxels are needed. Move the seed "
            "to the middle of the tissue, or give a reference mask."
        )


def _cortex(field: _Field, arterial: bool) -> tuple[Mask, str | None]:
    start = field.ball(SEED_RADIUS_MM)
    level = float(np.percentile(field.values[start], 85 if arterial else 50))
    region, fault = _kidney_from(field, start, level)
    if arterial and not fault and _has_brighter_rim(field, region):
        fault = (
            "the seed lies in tissue darker than the rim round it, as the medulla is. Move it "
            "into the bright cortex."
        )
    return region, fault


def _kidney_from(field: _Field, start: Mask, level: float) -> tuple[Mask, str | None]:
    leaked = None
    for support in SUPPORTS:
        region, centre, half_width = field.settle(start, level, support)
        if fault := field.too_small(region, LEAST_CORTEX_ML):
            break
        wider = field.flood(region, centre, half_width * HEADROOM, support)
        if not field.outgrows_a_kidney(wider) and wider.sum() <= MOST_GAIN * region.sum():
            return region, None
        leaked = wider if leaked is None else leaked
    if leaked is None:
        return region, fault
    extents = " × ".join(f"{length:.0f}" for length in field.extents_mm(leaked))
    return leaked, (
        f"the region grown from the seed leaked: no edge holds it to a kidney, and it spreads over "
        f"{extents} mm ({field.volume_ml(leaked):.0f} ml). Move the seed, or give a reference "
        "mask. If the seed is meant to lie in another tissue, name it in reference_tissue."
    )


def _has_brighter_rim(field: _Field, region: Mask) -> bool:
    """Whether the region is mostly bordered by brighter tissue that is itself a kidney's cortex."""
    border = (_neighbours(region) > 0) & ~region
    border = (_neighbours(border) > 0) & ~region & ~np.isnan(field.values)
    floor = np.median(field.values[region]) + WINDOW_SHARES[1] * field.contrast
    brighter = border & (field.values > floor)
    if 2 * np.count_nonzero(brighter) <= np.count_nonzero(border):
        return False
    return (
        _kidney_from(field, brighter, float(np.percentile(field.values[brighter], 75)))[1] is None
    )


def _sample(field: _Field) -> tuple[Mask, str | None]:
    start = field.ball(SEED_RADIUS_MM)
    field.values[~field.ball(SAMPLE_RADIUS_MM)] = np.nan
    region, _, _ = field.settle(start, float(np.median(field.values[start])), SUPPORTS[0])
    # Its outermost voxels are part fat on other channels.
    region &= _neighbours(region) >= 22
    return region, field.too_small(region, LEAST_SAMPLE_ML)


def _neighbours(mask: Mask) -> NDArray[np.uint8]:
    """How many of the 27 voxels round each are set. An image's edge repeats its last voxel."""
    counts = np.pad(mask, 1, mode="edge").view(np.uint8)
    counts = counts[:-2] + counts[1:-1] + counts[2:]
    counts = counts[:, :-2] + counts[:, 1:-1] + counts[:, 2:]
    return counts[..., :-2] + counts[..., 1:-1] + counts[..., 2:]
