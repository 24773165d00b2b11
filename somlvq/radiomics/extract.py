"""Radiomic features of one image and one mask."""

import numpy as np
import SimpleITK as sitk

from somlvq.errors import InputError
from somlvq.radiomics.grid import AnchoredGrid
from somlvq.radiomics.measure import make_plan, measure
from somlvq.radiomics.parameters import ParameterSource, canonical_text
from somlvq.radiomics.region import (
    Region,
    cropped,
    drawn_region,
    resampled,
    same_spacing,
    target_spacing,
)
from somlvq.radiomics.resample import intensities_on


def extract_features(
    image: sitk.Image, mask: sitk.Image, parameters: ParameterSource = "mri"
) -> dict[str, float]:
    """Measure a region as PyRadiomics does, taking the image's axes as they are given.

    Parameters
    ----------
    image : SimpleITK.Image
        Three-dimensional, with one value per voxel.
    mask : SimpleITK.Image
        The region is the voxels equal to the setting ``label``, by default 1.
    parameters : str, path or mapping
        ``"mri"``, ``"ct"``, ``"851"``, ``"1046"``, ``"1691"``, a PyRadiomics YAML file, or
        the content of one.

    Returns
    -------
    dict
        Values by PyRadiomics' names, such as ``original_glcm_Contrast``.

    Raises
    ------
    InputError
        For an unsupported setting, an unusable mask, or a job beyond the limits.

    Warns
    -----
    RadiomicsWarning
        If binning leaves under four grey levels, or the image is too thin for a sigma.
    """
    plan = make_plan(canonical_text(parameters))
    _require_volumes(image, mask)
    setting = plan.setting
    drawn = drawn_region(mask, setting)
    spacing = target_spacing(drawn, setting)
    if spacing is not None and same_spacing(image.GetSpacing()[::-1], spacing):
        spacing, setting = None, {**setting, "preCrop": True, "correctMask": True}
    if drawn.grid.matches(image, setting["geometryTolerance"]):
        _require_numbers(image, drawn)
    else:
        _require_overlap(image, drawn, allowed=spacing is not None or setting["correctMask"])
        if spacing is None:
            moved = sitk.Resample(mask, image, sitk.Transform(), sitk.sitkNearestNeighbor)
            drawn = drawn_region(moved, setting)
            _require_numbers(image, drawn)
    if spacing is not None:
        region = resampled(drawn, spacing, setting)
    else:
        region = cropped(drawn, setting["padDistance"]) if setting["preCrop"] else drawn
    return measure(intensities_on(region, image, setting), region, plan)


def _require_volumes(image: sitk.Image, mask: sitk.Image) -> None:
    for name, given in ("image", image), ("mask", mask):
        if not isinstance(given, sitk.Image):
            raise InputError(
                f"The {name} must be a SimpleITK image; got {type(given).__name__}. "
                "Read files with somlvq.read_image."
            )
        if given.GetDimension() != 3:
            raise InputError(
                f"The {name} has size {given.GetSize()}, not three axes. Give a slice a third "
                "with SimpleITK.JoinSeries, or pick one volume of a series."
            )
    if (
        image.GetNumberOfComponentsPerPixel() != 1
        or sitk.GetArrayViewFromImage(image).dtype.kind == "c"
    ):
        raise InputError(
            f"The image's voxels are {image.GetPixelIDTypeAsString()}. Pick one real component."
        )


def _require_numbers(image: sitk.Image, drawn: Region) -> None:
    values = sitk.GetArrayViewFromImage(image)[drawn.box]
    if values.dtype.kind == "f" and (n_bad := (drawn.inside & ~np.isfinite(values)).sum()):
        raise InputError(
            f"The image is NaN or infinite at {n_bad} voxel(s) inside the mask. "
            "Repair the image, or leave them out of the mask."
        )


def _require_overlap(image: sitk.Image, drawn: Region, *, allowed: bool) -> None:
    if not allowed:
        pairs = zip(_geometry(image), _geometry(drawn.grid.anchor), strict=True)
        facts = [f"{ours} against {theirs}" for ours, theirs in pairs if ours != theirs]
        raise InputError(
            f"The image and the mask lie on different grids: {'; '.join(facts)}. "
            "Set correctMask: true to resample the mask, or raise geometryTolerance."
        )
    index_map = drawn.grid.index_map(image)
    corners = [[side.start - 0.5 for side in drawn.box], [side.stop - 0.5 for side in drawn.box]]
    places = corners @ index_map[:, :3].T + index_map[:, 3]
    if (places < -0.501).any() or (places > np.subtract(AnchoredGrid.of(image).shape, 0.499)).any():
        raise InputError("The mask reaches beyond the image. Check that they belong together.")


def _geometry(image: sitk.Image) -> list[str]:
    return [
        f"size {image.GetSize()}",
        f"spacing {image.GetSpacing()}",
        f"origin {image.GetOrigin()}",
        f"direction {image.GetDirection()}",
    ]
