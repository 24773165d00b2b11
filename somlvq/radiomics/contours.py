"""The contours on which reproducibility is judged: other readers', or else perturbed ones."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from somlvq.errors import InputError
from somlvq.io.scans import Scans
from somlvq.prepared import Alignment
from somlvq.radiomics.channels import subject_features
from somlvq.radiomics.names import channel_feature_names
from somlvq.radiomics.parameters import Parameters
from somlvq.radiomics.recipes import GROWN, RECIPES, SHRUNK
from somlvq.settings.scorers import RadScoreSettings
from somlvq.subject import Subject


def contour_names(settings: RadScoreSettings, subjects: Sequence[Subject]) -> tuple[str, ...]:
    """The manifest's `mask_<name>` columns or, for a recipe that needs an ICC, perturbations."""
    drawn = sorted({f"mask_{name}" for subject in subjects for name in subject.other_masks})
    return tuple(drawn) or ((GROWN, SHRUNK) if RECIPES[settings.recipe].perturb_contours else ())


def contour_features(
    scans: Scans, alignment: Alignment, parameters: Parameters, contours: Sequence[str] = ()
) -> NDArray[np.float64]:
    """A row of features for the subject's own mask, then one for each contour; NaN if absent."""
    names = channel_feature_names(scans.channels, parameters)
    rows = np.full((1 + len(contours), len(names)), np.nan)
    for row, contour in zip(rows, ("mask", *contours), strict=True):
        if (mask := _contour(scans, contour)) is None:
            continue
        # An outline that we shrank until it cannot be measured is absent, not the user's fault.
        with suppress(InputError) if contour == SHRUNK else nullcontext():
            features = subject_features(scans, alignment, parameters, mask)
            row[:] = [features[name] for name in names]
    return rows


def perturb(mask: sitk.Image, *, grow: bool) -> sitk.Image | None:
    """Move the outline by one voxel, but not across thick slices. None if nothing is left."""
    spacing = np.array(mask.GetSpacing())
    radius = (spacing < 2 * spacing.min()).astype(int).tolist()
    moved = (sitk.BinaryDilate if grow else sitk.BinaryErode)(mask, radius, sitk.sitkCross)
    return moved if sitk.GetArrayViewFromImage(moved).any() else None


def _contour(scans: Scans, name: str) -> sitk.Image | None:
    if name == "mask":
        return scans.mask()
    if name in (GROWN, SHRUNK):
        return perturb(scans.mask(), grow=name == GROWN)
    reader = name.removeprefix("mask_")
    return scans.other_mask(reader) if reader in scans.subject.other_masks else None
