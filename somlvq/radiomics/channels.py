"""Radiomic features of every channel of a subject."""

import math

import numpy as np
import SimpleITK as sitk

from somlvq.errors import InputError, Problem, ProblemsError
from somlvq.io.grid import Matrix
from somlvq.io.scans import Scans
from somlvq.prepared import Alignment
from somlvq.radiomics.grid import AnchoredGrid
from somlvq.radiomics.measure import make_plan, measure
from somlvq.radiomics.names import channel_feature_names
from somlvq.radiomics.parameters import Parameters, canonical_text
from somlvq.radiomics.region import (
    Region,
    Setting,
    cropped,
    drawn_region,
    resampled,
    same_spacing,
    target_spacing,
)
from somlvq.radiomics.resample import intensities_on

HEADER_PRECISION = 1e-4  # files that share a grid can disagree by their headers' rounding


def subject_features(
    scans: Scans, alignment: Alignment, parameters: Parameters, mask: sitk.Image | None = None
) -> dict[str, float]:
    """Measure each channel inside the tumour, interpolating it once, through its registration.

    Parameters
    ----------
    parameters : dict
        From `load_parameters`.
    mask : SimpleITK.Image, optional
        Another contour of zeros and ones, on the grid of ``scans.mask()``.

    Returns
    -------
    dict
        A value for each of `channel_feature_names`; NaN where one is undefined.
    """
    plan = make_plan(canonical_text(parameters))
    setting = plan.setting
    found = dict.fromkeys(channel_feature_names(scans.channels, parameters), math.nan)
    column = "mask"
    try:
        if setting["label"] not in (None, 1) or setting["label_channel"]:
            raise InputError(
                "The radiomics settings choose a label, but here the manifest does. Remove label "
                "and label_channel from them, and end each mask's path with ::label=N."
            )
        drawn = drawn_region(scans.mask() if mask is None else mask, setting)
        in_place, moved = _regions(drawn, setting)
        for channel in scans.channels:
            column, image = f"image_{channel}", scans.image(channel)
            matrix = _matrix(drawn.grid, image, alignment, scans.drawn_on, channel)
            region = in_place if matrix is None else moved
            intensities = intensities_on(region, image, setting, matrix)
            values = measure(intensities, region, plan, f"In {column}, ")
            found.update((f"{channel}_{name}", value) for name, value in values.items())
    except InputError as error:
        raise ProblemsError([Problem(scans.subject.id, column, str(error))]) from None
    return found


def _regions(drawn: Region, setting: Setting) -> tuple[Region, Region]:
    """The regions for channels on the mask's grid, and for those that must be moved onto it.

    A registration holds only near the tumour, so the second is never the whole image.
    """
    spacing = target_spacing(drawn, setting)
    if spacing is not None and not same_spacing(drawn.grid.spacing, spacing):
        region = resampled(drawn, spacing, setting)
        return region, region
    region = cropped(drawn, setting["padDistance"])
    return region if spacing is not None or setting["preCrop"] else drawn, region


def _matrix(
    grid: AnchoredGrid, image: sitk.Image, alignment: Alignment, drawn_on: str, channel: str
) -> Matrix | None:
    """From the mask's millimetres to the channel's; None if the channel lies on the mask's grid."""
    if channel == drawn_on:
        return None
    to_channel, to_drawn = (
        alignment.fits[name].matrix if name in alignment.fits else np.eye(4)
        for name in (channel, drawn_on)
    )
    matrix = to_channel @ np.linalg.inv(to_drawn)
    is_still = np.allclose(matrix, np.eye(4), rtol=0, atol=1e-9)
    return None if is_still and grid.matches(image, HEADER_PRECISION) else matrix
