"""Reading each channel's mean in the reference tissue, through fits made where that tissue is."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from somlvq.errors import Problem
from somlvq.io.grid import Matrix, affine_of, moved
from somlvq.prepare.calibrate import channels_read, is_cortex, wand_channel
from somlvq.prepare.fits import Fitter, fit_finding, fit_notes
from somlvq.prepare.grids import IDENTITY, Box, inverse, region_mean
from somlvq.prepare.wand import FEWEST_VOXELS, grow
from somlvq.prepared import MARGIN_MM, ChannelFit, Crop
from somlvq.settings.preparation import CalibrationSettings

PLACE = "the reference tissue"
SEED_CUBE_MM = 50.0  # the region that is fitted to carry a seed to another channel
SEED_SLACK_MM = 8.0  # between a seed and its region, which keeps off a tissue's rim
LEAST_COVERED = 0.5
TRIFLING_SHARE = 0.1  # of a region, that may be uncovered, blank or tumour without remark
MOST_SKEW = 0.15  # between mean and median, in one tissue
UNIFORM_REACH_MM = 8.0
UNIFORM_CHANGE = 0.03


class Reference:
    """One subject's reference tissue, measured on the grid where it was drawn or grown.

    Every channel read ends with either a mean or a fault. `tumour` lies in the fixed image's
    frame, from which `at_tumour` leads to each channel's.
    """

    def __init__(
        self,
        fitter: Fitter,
        calibration: CalibrationSettings,
        tumour: sitk.Image,
        at_tumour: Mapping[str, Matrix],
    ) -> None:
        self._fitter, self._tumour, self._at_tumour = fitter, tumour, at_tumour
        self._scans = scans = fitter.scans
        self.means: dict[str, float] = {}
        self.faults: dict[str, Problem] = {}
        self.fits: dict[str, ChannelFit] = {}
        self.notes: list[Problem] = []
        self.crop: Crop | None = None
        self.volume_ml: float | None = None

        channels = channels_read(scans.subject, scans.channels, calibration)
        self._home, region = scans.reference_drawn_on, scans.reference_mask()
        self._is_grown = region is None
        if region is None:
            region, fault = self._grow(calibration)
            self.faults = dict.fromkeys(channels, fault) if fault else {}
        if region is not None:
            self._measure(region, channels)

    def _grow(self, calibration: CalibrationSettings) -> tuple[sitk.Image | None, Problem | None]:
        scans, subject = self._scans, self._scans.subject
        placed_on, home = self._home, wand_channel(subject, calibration)
        self._home, seed = home, np.array(scans.seed())
        if home != placed_on:
            self.fits[home] = self._fit(placed_on, home, _cube(seed))
            seed = moved(self.fits[home].matrix, seed)
        grown = grow(
            scans.image(home),
            seed,
            cortex=is_cortex(subject.reference_tissue),
            arterial=home == calibration.seed_channel,
            barred=self._tumour_in,
        )
        if home in self.fits and self.fits[home].stops:
            blamed = self._fitter.answerable(placed_on, home)
            fault = fit_finding(scans, blamed, self.fits[home], "the reference seed")
            return grown.region, replace(fault, message=f"{fault.message} Or move the seed.")
        if grown.fault:
            return grown.region, Problem(subject.id, "reference_seed", f"On {home}, {grown.fault}")
        if grown.remark:
            self._remark("reference_seed", f"On {home}, {grown.remark}")
        return grown.region, None

    def _measure(self, region: sitk.Image, channels: tuple[str, ...]) -> None:
        scans, home = self._scans, self._home
        box = Box.round_mask(region, MARGIN_MM)
        mask = box.sample_mask(region)
        contour = box.image(mask)
        matrices = {home: IDENTITY}
        for channel in dict.fromkeys((scans.fixed_channel, *channels)):
            if channel != home:
                self.fits[channel] = self._fit(home, channel, contour)
                matrices[channel] = self.fits[channel].matrix

        if self._is_grown and not self.faults and home in self.fits:
            self._confirm_seed(matrices[scans.reference_drawn_on] @ box.affine, mask, channels)

        values = box.sample_all(map(scans.image, channels), [matrices[name] for name in channels])
        for channel, sampled in zip(channels, values, strict=True):
            if channel not in self.faults:
                self._read(channel, sampled[mask])
        in_fixed = matrices[scans.fixed_channel] @ box.affine
        self.crop = Crop(values[: len(scans.channels)], mask, in_fixed)
        count = int(np.count_nonzero(mask))
        self.volume_ml = count * box.voxel_ml

        self.notes += fit_notes(scans, self.fits, PLACE)
        if count < FEWEST_VOXELS:
            self._remark("reference", f"The region holds only {count} voxels; its mean is noisy.")
        if (shared := self._tumour_in(box)[mask].mean()) > TRIFLING_SHARE:
            self._remark("reference", f"{shared:.0%} of the region lies inside the tumour.")

    def _confirm_seed(
        self, to_placed_on: Matrix, mask: NDArray[np.bool_], channels: tuple[str, ...]
    ) -> None:
        """Carry the region back to the seed by its own fit, which is surer than the seed's."""
        scans, home = self._scans, self._home
        points = moved(to_placed_on, np.argwhere(mask)[:, ::-1])
        distance = np.linalg.norm(points - np.array(scans.seed()), axis=1).min()
        if distance > SEED_SLACK_MM:
            message = (
                f"On {home}, the region grew {distance:.0f} mm away from the seed. Place the seed "
                f"on {home} and say so in reference_drawn_on, or give a reference mask."
            )
            fault = Problem(scans.subject.id, "reference_seed", message)
            self.faults = dict.fromkeys(channels, fault)
        elif self.fits[home].verdict == "doubtful":
            del self.fits[home]  # that doubt is settled

    def _read(self, channel: str, inside: NDArray[np.float32]) -> None:
        scans, subject, column = self._scans, self._scans.subject, f"image_{channel}"
        is_carried = channel != self._home
        if is_carried and self.fits[channel].stops:
            blamed = self._fitter.answerable(self._home, channel)
            self.faults[channel] = fit_finding(scans, blamed, self.fits[channel], PLACE)
            self._remark(column, f"Registration round {PLACE} failed, so it has no reference mean.")
            return
        cause = _unusable(inside)
        mixture = None if cause else _mixture(inside)
        # A drawn region is the user's choice; a grown one has only been seen on one channel.
        if cause := cause or (mixture if self._is_grown and is_carried else None):
            message = (
                f"{subject.images[channel]} {cause}. Choose another reference region, or give "
                f"reference_{channel}."
            )
            self.faults[channel] = Problem(subject.id, column, message)
            return
        self.means[channel] = region_mean(inside)
        if mixture and not self._is_grown:
            self._remark(column, f"It {mixture}.")
        if (covered := np.isfinite(inside).mean()) < 1 - TRIFLING_SHARE:
            self._remark(column, f"Its reference mean is of the {covered:.0%} that it covers.")

    def _fit(self, base: str, channel: str, region: sitk.Image) -> ChannelFit:
        fallback = self._at_tumour[channel] @ inverse(self._at_tumour[base])
        fit = self._fitter.round_reference(base, channel, region, fallback)
        if fit.stops and all(
            _is_uniform(self._scans.image(name), matrix, region)
            for name, matrix in ((base, IDENTITY), (channel, fallback))
        ):
            reason = (
                "There is nothing to fit to, so the tumour's transform was used. The tissue is so "
                f"uniform that {UNIFORM_REACH_MM:g} mm of error would not change its mean."
            )
            return replace(fit, matrix=fallback, verdict="doubtful", reasons=(reason,))
        return fit

    def _tumour_in(self, box: Box) -> NDArray[np.bool_]:
        return box.sample_mask(self._tumour, inverse(self._at_tumour[self._home]))

    def _remark(self, column: str, message: str) -> None:
        self.notes.append(Problem(self._scans.subject.id, column, message))


def _cube(centre: NDArray[np.float64], side: int = 11) -> sitk.Image:
    step = SEED_CUBE_MM / side
    box = Box((side,) * 3, affine_of(step * np.eye(3), centre - step * (side // 2)))
    return box.image(np.ones(box.shape, np.uint8))


def _unusable(inside: NDArray[np.float32]) -> str | None:
    """Why a channel's values in the region cannot divide it, if so."""
    if (covered := np.isfinite(inside).mean()) < LEAST_COVERED:
        return f"has data in only {covered:.0%} of the reference region"
    if (mean := region_mean(inside)) <= 0:
        amount = f"{mean:.3g}" if mean else "zero"
        return f"has a reference mean of {amount}, and a divisor must be positive"
    if (blank := (inside == 0).mean()) > TRIFLING_SHARE:
        return f"is exactly zero, as padding is, in {blank:.0%} of the reference region"
    return None


def _mixture(inside: NDArray[np.float32]) -> str | None:
    """Evidence that the region holds a second tissue, which drags the mean from the median."""
    mean, median = region_mean(inside), float(np.median(inside[np.isfinite(inside)]))
    if abs(mean - median) <= MOST_SKEW * mean:
        return None
    return (
        f"shows more than one tissue in the reference region (mean {mean:.3g}, median {median:.3g})"
    )


def _is_uniform(image: sitk.Image, matrix: Matrix, region: sitk.Image) -> bool:
    """Whether the region's mean stays the same when it is moved a little in any direction."""
    box = Box.round_mask(region, 0)
    mask = box.sample_mask(region)
    means = []
    for shift in UNIFORM_REACH_MM * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]):
        inside = box.sample(image, affine_of(np.eye(3), shift) @ matrix)[mask]
        if np.isfinite(inside).any():
            means.append(region_mean(inside))
    return len(means) > 1 and np.ptp(means) <= 2 * UNIFORM_CHANGE * means[0]
