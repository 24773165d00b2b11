"""Fit one moving image to the fixed one, and say how far the fit can be trusted."""

from dataclasses import asdict, dataclass
from typing import Literal, get_args

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from somlvq_registration.evidence import lead_over
from somlvq_registration.fixed import FixedImage
from somlvq_registration.local import REACH_MM, LocalFit, quick_fit, thorough_fit
from somlvq_registration.region import Region
from somlvq_registration.sliding import find_slide
from somlvq_registration.transforms import IDENTITY, Array, matrix_of, separation, transform_of
from somlvq_registration.verdict import Finding, Verdict, distance_findings, worst
from somlvq_registration.volume import Volume
from somlvq_registration.whole import WholeFit

Method = Literal["local", "rigid"]


@dataclass(frozen=True, eq=False)
class Fit:
    """A transform from fixed to moving points, in LPS millimetres, and the verdict on it."""

    matrix: Array  # 4×4
    verdict: Verdict
    reasons: tuple[str, ...]  # whole sentences; none for a good fit
    figures: dict[str, float]

    @property
    def transform(self) -> sitk.AffineTransform:
        """The same for `SimpleITK.Resample` or `SimpleITK.WriteTransform`."""
        return transform_of(self.matrix)


class Pair:
    """A fixed and a moving image. The global stage is shared by all regions."""

    def __init__(self, fixed: FixedImage, moving: sitk.Image) -> None:
        self._moving = Volume.of(moving, "moving")
        self._whole = WholeFit(fixed, self._moving)

    def fit(self, region: Region, method: Method = "local") -> Fit:
        """Fit round a region; or, for "rigid", fit the whole image and judge that at the region."""
        if method not in get_args(Method):
            raise ValueError(f'method must be "local" or "rigid"; got {method!r}.')
        if method == "rigid":
            return self.judge(region, self._whole.polished)
        found, findings = self._local(region, None)
        matrix = IDENTITY.copy() if _headers_suffice(found, worst(findings)) else found.matrix
        figures = found.figures_at(matrix)
        distance = separation(matrix, found.matrix, region.points)
        findings += distance_findings(distance, worst(findings))
        return _fit(matrix, findings, asdict(figures))

    def judge(self, region: Region, transform: sitk.Transform | ArrayLike) -> Fit:
        """The verdict on a transform from elsewhere, by a local fit that starts from it."""
        matrix = matrix_of(transform)
        found, findings = self._local(region, matrix)
        distance = separation(matrix, found.matrix, region.points)
        findings += distance_findings(distance, worst(findings))
        return _fit(matrix, findings, asdict(found.figures_at(matrix)) | {"from_fit_mm": distance})

    def _local(self, region: Region, given: Array | None) -> tuple[LocalFit, list[Finding]]:
        """Effort follows need: most fits are firm after the quick pass."""
        found = quick_fit(region, self._moving, self._whole.rough if given is None else given)
        if not found.figures.is_firm:
            starts = self._whole.candidates if given is None else [given]
            found = thorough_fit(
                region.near, self._moving, starts, IDENTITY if given is None else given
            )
        findings = found.figures.findings()
        if worst(findings) == "failed" or not (slide := find_slide(found)):
            return found, findings
        used = "the region" if slide.is_clear else "the surroundings"
        reason = f"The region seems to have slid {slide.mm:.1f} mm against its surroundings."
        return slide.fit if slide.is_clear else found, [
            *findings,
            ("doubtful", f"{reason} The fit follows {used}."),
        ]


def register(
    fixed: sitk.Image, moving: sitk.Image, mask: sitk.Image, *, method: Method = "local"
) -> Fit:
    """Bring `moving` onto `fixed` round the non-zero voxels of `mask`.

    Parameters
    ----------
    fixed, moving : SimpleITK.Image
        3-D, on any grids and of any contrasts. NaN marks voxels without data.
    mask : SimpleITK.Image
        In the fixed image's frame, on any grid.
    method : "local" or "rigid"
        Global rigid and then affine round the mask, or global rigid alone.

    Returns
    -------
    Fit
        Images that cannot be matched give the verdict "failed", not an exception.
    """
    prepared = FixedImage(fixed)
    return Pair(prepared, moving).fit(prepared.region(mask), method)


def _headers_suffice(found: LocalFit, verdict: Verdict) -> bool:
    """Whether the fit leads the headers by no more than searching would yield by luck."""
    if verdict == "failed" and found.figures.shift_mm > REACH_MM:
        return True
    lead = lead_over(found.peak, IDENTITY)
    by_luck = np.interp(found.figures.shift_mm, (1.0, 5.0), (2.0, 3.5))
    return lead is not None and bool(lead.strength < by_luck)


def _fit(matrix: Array, findings: list[Finding], figures: dict[str, float]) -> Fit:
    return Fit(matrix, worst(findings), tuple(reason for _, reason in findings), figures)
