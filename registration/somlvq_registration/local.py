"""The local stage: find the region in the moving image, then fit an affine transform round it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from somlvq_registration.evidence import above_chance, uncertainty
from somlvq_registration.optimise import AFFINE, RIGID, Peak, climb
from somlvq_registration.patches import Patches
from somlvq_registration.region import COARSE, DENSE, FINE, MIDDLE, Level, Region
from somlvq_registration.search import best_shifts
from somlvq_registration.transforms import (
    IDENTITY,
    Array,
    apply,
    separation,
    translation,
    turn_and_stretch,
)
from somlvq_registration.verdict import AMPLE_MATCH, LEAST_EVIDENCE, Figures
from somlvq_registration.volume import Volume

REACH_MM = 28.0  # searched to either side of the global fit
SAME_PEAK_MM = 3.0
NUDGES_MM = 2.0 * np.vstack([np.eye(3), -np.eye(3)])


@dataclass(frozen=True, eq=False)
class LocalFit:
    region: Region
    moving: Volume
    peak: Peak
    rival: float  # the merit of the best other peak, as a share of this one's

    @property
    def matrix(self) -> Array:
        return self.peak.matrix

    @cached_property
    def figures(self) -> Figures:
        match, evidence = above_chance(self.peak)
        error = uncertainty(self.peak, self.region.points)
        return Figures(match, evidence, error, self.rival, **self._geometry(self.matrix))

    def figures_at(self, matrix: Array) -> Figures:
        """This fit's evidence, with the geometry of the transform that is used in its place."""
        return (
            self.figures
            if matrix is self.matrix
            else replace(self.figures, **self._geometry(matrix))
        )

    def _geometry(self, matrix: Array) -> dict[str, float]:
        points = self.region.points
        degrees, stretch = turn_and_stretch(matrix)
        return {
            "coverage": float(self.moving.contains(apply(matrix, points)).mean()),
            "shift_mm": separation(matrix, IDENTITY, points),
            "turn_degrees": degrees,
            "stretch": stretch,
        }


def quick_fit(region: Region, moving: Volume, start: Array) -> LocalFit:
    peaks = distinct(region, _coarse_peaks(region, moving, start, 3))
    best = peaks[0].matrix
    peak = climb(*prepared(region, moving, FINE, best, 4), best, AFFINE, 12, 0.03)
    return LocalFit(region, moving, peak, rival_among(peaks))


def thorough_fit(
    region: Region, moving: Volume, starts: Sequence[Array], stated: Array
) -> LocalFit:
    """More peaks, followed further before one is chosen, and three times the patches.

    The transform `stated` by the headers or the user is always followed to the end.
    """
    coarse = (peak for start in starts for peak in _coarse_peaks(region, moving, start, 8))
    middle = (
        climb(*prepared(region, moving, MIDDLE, peak.matrix, 6), peak.matrix, AFFINE, 25, 0.05)
        for peak in distinct(region, coarse)[:4]
    )
    peaks = distinct(region, middle)
    finalists = [peaks[0].matrix]
    if separation(stated, peaks[0].matrix, region.points) > SAME_PEAK_MM:
        finalists.append(stated)
    finals = distinct(
        region,
        (climb(*prepared(region, moving, DENSE, m, 4), m, AFFINE, 30, 0.01) for m in finalists),
    )
    found = LocalFit(region, moving, finals[0], max(rival_among(peaks), rival_among(finals)))
    is_weak = found.figures.match < AMPLE_MATCH and found.figures.evidence > LEAST_EVIDENCE
    return replace(found, peak=_highest_bump(found.peak)) if is_weak else found


def _highest_bump(peak: Peak) -> Peak:
    """A weak peak has bumps on it; which one a fit ends on must not depend on where it began."""
    images = peak.patches, peak.moving
    nudged = [climb(*images, peak.matrix @ translation(n), AFFINE, 15, 0.05) for n in NUDGES_MM]
    return climb(*images, max(peak, *nudged, key=lambda each: each.merit).matrix, AFFINE, 30, 0.01)


def _coarse_peaks(region: Region, moving: Volume, start: Array, count: int) -> list[Peak]:
    patches, blurred = prepared(region, moving, COARSE, start, REACH_MM)
    starts = best_shifts(region.template, blurred, start, REACH_MM, count)
    if all(separation(start, other, region.points) > 5 for other in starts):
        starts.append(start)
    return [climb(patches, blurred, matrix, RIGID, 8, 0.3) for matrix in starts]


def prepared(
    region: Region, moving: Volume, level: Level, matrix: Array, reach: float
) -> tuple[Patches, Volume]:
    """A level's patches, and the moving image round them, blurred to match."""
    patches = region.patches(level, moving)
    resolution = np.maximum(0.6 * patches.steps, 0.85 * patches.steps.min())
    return patches, moving.smoothed(apply(matrix, region.template.box(reach)), resolution)


def distinct(region: Region, peaks: Iterable[Peak]) -> list[Peak]:
    """Best first, without those that are a better one over again."""
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: -peak.merit):
        if all(separation(peak.matrix, k.matrix, region.points) > SAME_PEAK_MM for k in kept):
            kept.append(peak)
    return kept


def rival_among(peaks: Sequence[Peak]) -> float:
    return peaks[1].merit / (peaks[0].merit + 1e-9) if len(peaks) > 1 else 0.0
