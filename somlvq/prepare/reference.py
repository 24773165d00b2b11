"""Reading each channel's mean in the reference tissue, through fits made where that tissue is."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from somlvq.errors import Problem
from somlvq.io.grid import Matrix, moved
from somlvq.prepare.calibrate import channels_read, wand_channel
from somlvq.prepare.fits import Fitter, fit_finding, fit_notes
from somlvq.prepare.grids import IDENTITY, Box
from somlvq.prepare.wand import FEWEST_VOXELS, grow
from somlvq.prepared import MARGIN_MM, ChannelFit, Crop
from somlvq.settings.preparation import CalibrationSettings

PLACE = "the reference tissue"
SEED_CUBE_MM = 30.0  # the region fitted to carry a seed to another channel
LEAST_COVERED = 0.5
WELL_COVERED = 0.9


@dataclass
class Reference:
    """A subject's reference region. Every channel read has either a mean or a fault."""

    means: dict[str, float] = field(default_factory=dict)
    faults: dict[str, Problem] = field(default_factory=dict)
    fits: dict[str, ChannelFit] = field(default_factory=dict)
    notes: list[Problem] = field(default_factory=list)
    crop: Crop | None = None
    volume_ml: float | None = None


def read_reference(
    fitter: Fitter,
    calibration: CalibrationSettings,
    tumour: sitk.Image,
    at_tumour: Mapping[str, Matrix],
) -> Reference:
    """Measure the reference tissue on the grid where it was drawn or grown.

    `tumour` is in the fixed image's frame, from which `at_tumour` leads to each channel's.
    """
    scans, found = fitter.scans, Reference()
    subject, home = scans.subject, scans.reference_drawn_on

    def fit(base: str, channel: str, near: sitk.Image) -> ChannelFit:
        fallback = at_tumour[channel] @ np.linalg.inv(at_tumour[base])
        return fitter.round_reference(base, channel, near, fallback)

    def tumour_in(channel: str, box: Box) -> NDArray[np.bool_]:
        return box.sample_mask(tumour, np.linalg.inv(at_tumour[channel]))

    region, fault = scans.reference_mask(), None
    if region is None:
        placed_on, home, seed = home, wand_channel(subject, calibration), np.array(scans.seed())
        if home != placed_on:
            found.fits[home] = fit(placed_on, home, _cube(seed))
            seed = moved(found.fits[home].matrix, seed)
        grown = grow(
            scans.image(home),
            seed,
            tissue=subject.reference_tissue,
            arterial=home == calibration.seed_channel,
            barred=lambda box: tumour_in(home, box),
        )
        region = grown.region
        if home in found.fits and found.fits[home].stops:
            fault = fit_finding(scans, home, found.fits[home], "the reference seed")
        elif grown.fault:
            fault = Problem(subject.id, "reference_seed", f"on {home}, {grown.fault}")

    channels = channels_read(subject, scans.channels, calibration)
    if region is None:
        found.faults = dict.fromkeys(channels, fault) if fault else {}
        return found
    box = Box.round_mask(region, MARGIN_MM)
    mask = box.sample_mask(region)
    contour = box.image(mask)
    matrices = {home: IDENTITY}
    for channel in dict.fromkeys((scans.fixed_channel, *channels)):
        if channel != home:
            found.fits[channel] = fit(home, channel, contour)
            matrices[channel] = found.fits[channel].matrix

    values = np.empty((len(channels), *box.shape), np.float32)
    for row, channel in enumerate(channels):
        values[row] = box.sample(scans.image(channel), matrices[channel])
        inside = values[row][mask]
        if channel != home and found.fits[channel].stops:
            # Only channels other than the fixed one have a transform column to put things right.
            blamed = home if channel == scans.fixed_channel else channel
            found.faults[channel] = fault or fit_finding(scans, blamed, found.fits[channel], PLACE)
        elif fault:
            found.faults[channel] = fault
        elif cause := _unusable(inside):
            message = (
                f"{subject.images[channel]} {cause}. Choose a reference region that every channel "
                f"shows, or give reference_{channel}."
            )
            found.faults[channel] = Problem(subject.id, f"image_{channel}", message)
        else:
            found.means[channel] = region_mean(inside)
            if (covered := np.isfinite(inside).mean()) < WELL_COVERED:
                message = f"the reference mean rests on the {covered:.0%} of the region it covers."
                found.notes.append(Problem(subject.id, f"image_{channel}", message))

    in_fixed = matrices[scans.fixed_channel] @ box.affine
    found.crop = Crop(values[: len(scans.channels)], mask, in_fixed)
    found.volume_ml = int(np.count_nonzero(mask)) * box.voxel_ml
    found.notes += fit_notes(scans, found.fits, PLACE)
    if not fault:
        remarks = _remarks(mask, tumour_in(home, box))
        found.notes += [Problem(subject.id, "reference", remark) for remark in remarks]
    return found


def region_mean(inside: NDArray[np.float32]) -> float:
    """The mean of the voxels that hold data."""
    return float(inside[np.isfinite(inside)].mean(dtype=np.float64))


def _cube(centre: NDArray[np.float64]) -> sitk.Image:
    side = 11
    matrix = np.diag([*[SEED_CUBE_MM / side] * 3, 1])
    matrix[:3, 3] = centre - moved(matrix, [side // 2] * 3)
    return Box((side,) * 3, matrix).image(np.ones((side,) * 3, np.uint8))


def _unusable(inside: NDArray[np.float32]) -> str | None:
    """Why a channel's values in the region cannot divide it, if so."""
    if (covered := np.isfinite(inside).mean()) < LEAST_COVERED:
        return f"has data in only {covered:.0%} of the reference region"
    if (mean := region_mean(inside)) <= 0:
        return f"has a reference mean of {mean:.3g}, and a divisor must be above zero"
    if (blank := (inside == 0).mean()) > 1 - WELL_COVERED:
        return f"is exactly zero, as padding is, in {blank:.0%} of the reference region"
    return None


def _remarks(mask: NDArray[np.bool_], tumour: NDArray[np.bool_]) -> list[str]:
    remarks = []
    if (count := np.count_nonzero(mask)) < FEWEST_VOXELS:
        remarks.append(f"the region holds only {count} voxels, so its mean is noisy.")
    if (shared := tumour[mask].mean()) > 1 - WELL_COVERED:
        remarks.append(f"{shared:.0%} of the region lies inside the tumour.")
    return remarks
