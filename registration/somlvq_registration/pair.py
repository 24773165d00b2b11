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
BLUR = 0.6
TAU = 0.45
DBG = []
RIGID2 = RIGID.copy()
from somlvq_registration.evidence import *
from somlvq_registration.transforms import separation
from somlvq_registration.optimise import strain
from somlvq_registration import region as region_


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
        return self.moving.smoothed(
            apply(matrix, region.template.box(reach)), np.maximum(across * BLUR, patches.resolution)
        )

    def fit(self, region: Region, method: Method = "local") -> Fit:
        start = matrix = self._whole.matrix
        F = {}
        if method == "local":
            pts = region.points
            moving = self._near(region, region.coarse, start, REACH)
            found = best_shifts(region.template, moving, start, REACH, 3)
            starts = [start] + [m for _, m in found]
            peaks = [climb(region.coarse, moving, m, RIGID, 8, 0.3) for m in starts]
            peaks.sort(key=lambda p: -p.score * p.coverage**0.3)
            matrix = peaks[0].matrix
            rivals = [
                p.score * p.coverage**0.3 for p in peaks if separation(p.matrix, matrix, pts) > 5
            ]
            F["rival"] = (
                rivals[0] / (peaks[0].score * peaks[0].coverage ** 0.3 + 1e-9) if rivals else 0
            )
            moving = self._near(region, region.middle, matrix, 4)
            matrix = mid = climb(region.middle, moving, matrix, AFFINE, 12, 0.1).matrix
            moving = self._near(region, region.fine, matrix, 4)
            fine = region.fine
            near = climb(
                fine.reweighted(region.near(fine.centres) + 1e-9), moving, matrix, AFFINE, 12, 0.03
            )
            wide = climb(
                fine.reweighted(region.weight(fine.centres)), moving, near.matrix, AFFINE, 8, 0.03
            )
            core = climb(
                fine.reweighted(region.focus(fine.centres, region_.CORE) + 1e-9),
                moving,
                near.matrix,
                RIGID2,
                8,
                0.03,
            )
            measured = curvatures(near, moving)
            F["exc"], F["z"] = above_chance(near, moving)
            F["se"] = standard_error(near, measured, pts)
            F["sec"] = standard_error(core, curvatures(core, moving), pts, RIGID2)
            F["dw"] = separation(near.matrix, wide.matrix, pts)
            F["dc"] = separation(near.matrix, core.matrix, pts)
            F["dm"] = separation(near.matrix, mid, pts)
            F["dh"] = separation(near.matrix, np.eye(4), pts)
            h = near.patches.compare(moving, np.eye(4))
            w = near.patches.weights * h.covered * near.comparison.covered
            F["gain"] = (
                w @ (near.comparison.scores - h.scores) / (w.sum() + 1e-9) / max(F["exc"], 1e-3)
            )
            F["cov"] = near.coverage
            F["str"] = np.abs(np.linalg.eigvalsh(strain(near.matrix))).max()
            self.dbg = DBG[:] = [wide.matrix, near.matrix, core.matrix]
            a = max(0, 1 - (TAU / (F["dw"] + 1e-9)) ** 2)
            matrix = wide.matrix + a * (near.matrix - wide.matrix)
        return Fit(matrix, start, "good", (), F)

    def judge(self, region: Region, transform: sitk.Transform | ArrayLike) -> Fit:
        return Fit(matrix_of(transform), self._whole.matrix, "good", (), {})


def register(
    fixed: sitk.Image, moving: sitk.Image, mask: sitk.Image, *, method: Method = "local"
) -> Fit:
    prepared = FixedImage(fixed)
    return Pair(prepared, moving).fit(prepared.region(mask), method)
