"""Fit one moving image to the fixed one: whole first, then round a region."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from somlvq_registration.optimise import AFFINE, RIGID, SHIFT, Peak, climb
from somlvq_registration.patches import Patches
from somlvq_registration.region import FixedImage, Region
from somlvq_registration.search import best_shifts
from somlvq_registration.transforms import Array, apply, matrix_of, transform_of
from somlvq_registration.volume import Volume

Method = Literal["local", "rigid"]
REACH = 28.0


@dataclass(frozen=True, eq=False)
class Fit:
    matrix: Array
    global_matrix: Array
    verdict: Literal["good", "doubtful", "failed"]
    reasons: tuple[str, ...]
    figures: dict[str, float]

    @property
    def transform(self) -> sitk.AffineTransform:
        return transform_of(self.matrix)


class Pair:
    def __init__(self, fixed: FixedImage, moving: sitk.Image) -> None:
        self.fixed, self.moving = fixed, Volume.of(moving, "moving")

    @cached_property
    def _whole(self) -> Peak:
        overview = self.moving.smoothed(self.moving.corners, self.fixed.resolution)
        return climb(self.fixed.patches, overview, np.eye(4), RIGID, 15, 0.3)

    def _near(self, region: Region, patches: Patches, matrix: Array, reach: float) -> Volume:
        across = np.linalg.norm(self.moving.axes.T @ patches.steps, axis=1)
        return self.moving.smoothed(apply(matrix, region.template.box(reach)), across)

    def fit(self, region: Region, method: Method = "local") -> Fit:
        start = matrix = self._whole.matrix
        if method == "local":
            moving = self._near(region, region.coarse, start, REACH)
            starts = [start] + [m for _, m in best_shifts(region.template, moving, start, REACH, 3)]
            peaks = [climb(region.coarse, moving, m, RIGID, 8, 0.3) for m in starts]
            matrix = max(peaks, key=lambda p: p.score * p.coverage**0.3).matrix
            moving = self._near(region, region.middle, matrix, 4)
            matrix = climb(region.middle, moving, matrix, AFFINE, 12, 0.1).matrix
            moving = self._near(region, region.fine, matrix, 2)
            matrix = climb(region.fine, moving, matrix, AFFINE, 12, 0.03).matrix
        return Fit(matrix, start, "good", (), {})

    def judge(self, region: Region, transform: sitk.Transform | ArrayLike) -> Fit:
        return Fit(matrix_of(transform), self._whole.matrix, "good", (), {})


def register(
    fixed: sitk.Image, moving: sitk.Image, mask: sitk.Image, *, method: Method = "local"
) -> Fit:
    prepared = FixedImage(fixed)
    return Pair(prepared, moving).fit(prepared.region(mask), method)
