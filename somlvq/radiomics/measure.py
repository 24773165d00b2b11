"""From a region and its intensities to named values."""

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from somlvq.radiomics.features.band import PLACES, Band
from somlvq.radiomics.filters import pointwise
from somlvq.radiomics.filters.laplacian import laplacian
from somlvq.radiomics.filters.wavelet import wavelet
from somlvq.radiomics.intensities import Intensities
from somlvq.radiomics.limits import FEWEST_USEFUL_LEVELS, RadiomicsWarning
from somlvq.radiomics.names import FEATURES, IMAGE_TYPES, image_names
from somlvq.radiomics.region import Region, Setting, require_extent, resegmented

Filter = Callable[[Intensities, Region, Setting], pointwise.Images]

FILTERS: dict[str, Filter] = {
    "Original": pointwise.original,
    "LoG": laplacian,
    "Wavelet": wavelet,
    "Square": pointwise.square,
    "SquareRoot": pointwise.square_root,
    "Logarithm": pointwise.logarithm,
    "Exponential": pointwise.exponential,
    "Gradient": pointwise.gradient,
}


@dataclass(frozen=True)
class Plan:
    """Checked parameters, with all that follows from them alone worked out once."""

    setting: Setting
    chosen: dict[str, list[str]]  # by class, without shape
    shape: list[tuple[str, int]]  # each chosen shape feature's name and position
    positions: NDArray[np.intp]  # where each other one lies among a band's features
    filters: list[tuple[Filter, Setting, dict[str, list[str]]]]  # with feature names by image


@lru_cache(maxsize=32)
def make_plan(canonical_text: str) -> Plan:
    parameters = json.loads(canonical_text)
    listed = parameters["featureClass"]
    chosen = {family: listed[family] for family in FEATURES if family in listed}
    shape = [
        (f"original_shape_{name}", FEATURES["shape"].index(name))
        for name in chosen.pop("shape", ())
    ]
    features = [(family, name) for family, names in chosen.items() for name in names]
    filters = []
    for image_type in IMAGE_TYPES:
        if features and image_type in parameters["imageType"]:
            setting = parameters["setting"] | parameters["imageType"][image_type]
            names = {
                image: [f"{image}_{family}_{name}" for family, name in features]
                for image in image_names(image_type, setting)
            }
            filters.append((FILTERS[image_type], setting, names))
    positions = [PLACES[family].start + FEATURES[family].index(name) for family, name in features]
    return Plan(parameters["setting"], chosen, shape, np.array(positions, np.intp), filters)


def measure(image: Intensities, region: Region, plan: Plan, lead: str = "") -> dict[str, float]:
    """Resegment, then measure the shape and every filtered image. Warnings start with `lead`."""
    require_extent(region, plan.setting)
    outline = region
    if plan.setting["resegmentRange"]:
        region, outline = resegmented(region, image.read(region.box), plan.setting)
        require_extent(region, plan.setting)
    found = {name: outline.shape_features[position] for name, position in plan.shape}
    # A filter that overflows is reported by name when its image is binned.
    with np.errstate(all="ignore"):
        for apply, setting, names in plan.filters:
            for name, samples in zip(names, apply(image, region, setting), strict=True):
                if samples is None:
                    size = " × ".join(map(str, image.shape[::-1]))
                    _warn(
                        f"{lead}{name} is left out: the image ({size} voxels) is too thin for it. "
                        "Lower sigma or raise padDistance."
                    )
                    continue
                band = Band(name, samples, region.lattice(setting), region.grid.spacing, setting)
                if name == "original":
                    _check_levels(band, setting, lead)
                values = band.features(plan.chosen).take(plan.positions)
                found.update(zip(names[name], values.tolist(), strict=True))
    return found


def _check_levels(band: Band, setting: Setting, lead: str) -> None:
    if band.n_levels < FEWEST_USEFUL_LEVELS and band.highest > band.lowest:
        key = "binCount" if setting["binCount"] else "binWidth"
        fix = "Set binCount: 32"
        if key == "binWidth":
            fix += f", or binWidth to about {(band.highest - band.lowest) / 32:.2g}"
        if key == "binWidth" and setting["normalize"]:
            fix += f", or raise normalizeScale from {setting['normalizeScale']:g}"
        _warn(
            f"{lead}{key} {setting[key]:g} leaves {band.n_levels} grey level(s) in the original "
            f"image, which runs from {band.lowest:.4g} to {band.highest:.4g} inside the mask, so "
            f"its texture features mean little. {fix}."
        )


def _warn(message: str) -> None:
    warnings.warn(message, RadiomicsWarning, stacklevel=3)
