"""Bringing one subject's channels onto the tumour's voxels, and reading its reference tissue."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from somlvq.errors import Problem, ProblemsError, raise_problems
from somlvq.io.coverage import coverage_problem
from somlvq.io.grid import Matrix, moved
from somlvq.io.scans import Scans
from somlvq.prepare.calibrate import channels_read, has_region
from somlvq.prepare.fits import Fitter, fit_finding, fit_notes, inverted
from somlvq.prepare.grids import IDENTITY, Box, inverse
from somlvq.prepare.reference import Reference
from somlvq.prepared import MARGIN_MM, Alignment, ChannelFit, Crop, Crops
from somlvq.settings.preparation import CalibrationSettings, RegistrationSettings


def align_subject(
    scans: Scans,
    registration: RegistrationSettings,
    calibration: CalibrationSettings | None = None,
) -> tuple[Alignment, Crops]:
    """Register and crop one subject; with `calibration`, read its reference tissue too.

    Files that cannot be read raise `ProblemsError`. Failed fits, missing coverage and untrustworthy
    reference regions are returned in the alignment, so that their picture can be drawn.
    """
    subject, fixed = scans.subject, scans.fixed_channel
    calibration = calibration or CalibrationSettings(method="none")
    reads_reference = calibration.method == "reference" and has_region(subject)
    raise_problems(scans.problems(reference=reads_reference, other_masks=False))

    fitter = Fitter(scans, registration)
    fits: dict[str, ChannelFit] = {}
    if scans.drawn_on != fixed:
        fits[scans.drawn_on] = inverted(fitter.round_tumour(scans.drawn_on, fixed, scans.mask()))
    box, mask = _place_tumour(scans, _matrix(fits, scans.drawn_on))
    contour = box.image(mask)
    channels = channels_read(subject, scans.channels, calibration)
    for channel in channels:
        if channel != fixed and channel not in fits:
            fits[channel] = fitter.round_tumour(fixed, channel, contour)
    matrices = {channel: _matrix(fits, channel) for channel in (fixed, *channels)}
    fits = {name: fit for name, fit in fits.items() if name in (*scans.channels, scans.drawn_on)}

    images = {channel: scans.image(channel) for channel in scans.channels}
    crops = crop_tumour(images, matrices, box, mask)
    alignment = Alignment(
        subject=subject.id,
        channels=tuple(scans.channels),
        n_voxels=int(np.count_nonzero(mask)),
        volume_ml=int(np.count_nonzero(mask)) * box.voxel_ml,
        fits=fits,
        reference_means={},
        fingerprints=scans.fingerprints(),
        site=scans.site,
        notes=(*scans.notes(), *fit_notes(scans, fits, "the tumour")),
        problems=tuple(_tumour_problems(scans, fits, crops.tumour)),
    )
    if not reads_reference:
        return alignment, crops
    reference = Reference(fitter, calibration, contour, matrices)
    alignment = replace(
        alignment,
        reference_means=reference.means,
        reference_fits=reference.fits,
        reference_faults=reference.faults,
        reference_ml=reference.volume_ml,
        notes=(*alignment.notes, *reference.notes),
    )
    return alignment, replace(crops, reference=reference.crop)


def crop_tumour(
    images: Mapping[str, sitk.Image],
    matrices: Mapping[str, Matrix],
    box: Box,
    mask: NDArray[np.bool_],
) -> Crops:
    """Resample each image once into the box, and two planes of it by the headers alone."""
    values = box.sample_all(images.values(), [matrices[channel] for channel in images])
    tumour = Crop(values, mask, box.affine)
    planes = []
    for axis in (0, 1):
        plane = tumour.widest_plane(axis)
        by_headers = Box.of_crop(plane).sample_all(images.values(), [IDENTITY] * len(images))
        planes.append(replace(plane, values=by_headers))
    return Crops(tumour, tuple(planes), None)


def _matrix(fits: Mapping[str, ChannelFit], channel: str) -> Matrix:
    return fits[channel].matrix if channel in fits else IDENTITY


def _place_tumour(scans: Scans, to_drawn: Matrix) -> tuple[Box, NDArray[np.bool_]]:
    """The tumour on the fixed image's lattice, even where it lies beyond that image's edge."""
    drawn = scans.mask()
    if scans.drawn_on == scans.fixed_channel:
        box = Box.round_mask(drawn, MARGIN_MM)
        return box, box.sample_mask(drawn)
    grid = Box.of(scans.image(scans.fixed_channel))
    tight = Box.round_mask(drawn, 0)
    corners = grid.index_of(moved(inverse(to_drawn) @ tight.affine, tight.corners))
    low, high = np.floor(corners.min(axis=0)).astype(int), np.ceil(corners.max(axis=0)).astype(int)
    box = grid.widened(low, high + 1, MARGIN_MM)
    mask = box.sample_mask(drawn, to_drawn)
    if not np.isfinite(box.sample(scans.image(scans.fixed_channel))[mask]).any():
        message = (
            f"{scans.subject.mask}, drawn on {scans.drawn_on}, covers no voxel of "
            f"{scans.fixed_channel} once the two are aligned. Check drawn_on, supply "
            f"transform_{scans.drawn_on}, or draw the tumour on {scans.fixed_channel}."
        )
        raise ProblemsError([Problem(scans.subject.id, "mask", message)])
    return box, mask


def _tumour_problems(
    scans: Scans, fits: Mapping[str, ChannelFit], tumour: Crop
) -> Sequence[Problem]:
    failed = {
        channel: fit_finding(scans, channel, fit, "the tumour")
        for channel, fit in fits.items()
        if fit.stops
    }
    uncovered = [
        coverage_problem(scans.subject, channel, values[tumour.mask])
        for channel, values in zip(scans.channels, tumour.values, strict=True)
    ]
    return [*failed.values(), *filter(None, uncovered)]
