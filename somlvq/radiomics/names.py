"""The names of the features, which are PyRadiomics' own, in the order that they are written."""

import re
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

# Each class's code returns its values in this order.
_LISTINGS = {
    "shape": """Compactness1 Compactness2 Elongation Flatness LeastAxisLength MajorAxisLength
        Maximum2DDiameterColumn Maximum2DDiameterRow Maximum2DDiameterSlice Maximum3DDiameter
        MeshVolume MinorAxisLength SphericalDisproportion Sphericity SurfaceArea
        SurfaceVolumeRatio VoxelVolume""",
    "firstorder": """10Percentile 90Percentile Energy Entropy InterquartileRange Kurtosis Maximum
        MeanAbsoluteDeviation Mean Median Minimum Range RobustMeanAbsoluteDeviation
        RootMeanSquared Skewness StandardDeviation TotalEnergy Uniformity Variance""",
    "glcm": """Autocorrelation ClusterProminence ClusterShade ClusterTendency Contrast Correlation
        DifferenceAverage DifferenceEntropy DifferenceVariance Id Idm Idmn Idn Imc1 Imc2
        InverseVariance JointAverage JointEnergy JointEntropy MaximumProbability SumAverage
        SumEntropy SumSquares MCC""",
    "glrlm": """ShortRunEmphasis LongRunEmphasis LowGrayLevelRunEmphasis HighGrayLevelRunEmphasis
        ShortRunLowGrayLevelEmphasis ShortRunHighGrayLevelEmphasis LongRunLowGrayLevelEmphasis
        LongRunHighGrayLevelEmphasis GrayLevelNonUniformity RunLengthNonUniformity
        RunLengthNonUniformityNormalized GrayLevelVariance RunVariance RunEntropy
        GrayLevelNonUniformityNormalized RunPercentage""",
    "glszm": """SmallAreaEmphasis LargeAreaEmphasis LowGrayLevelZoneEmphasis
        HighGrayLevelZoneEmphasis SmallAreaLowGrayLevelEmphasis SmallAreaHighGrayLevelEmphasis
        LargeAreaLowGrayLevelEmphasis LargeAreaHighGrayLevelEmphasis GrayLevelNonUniformity
        SizeZoneNonUniformity SizeZoneNonUniformityNormalized GrayLevelVariance ZoneVariance
        ZoneEntropy GrayLevelNonUniformityNormalized ZonePercentage""",
    "gldm": """SmallDependenceEmphasis LargeDependenceEmphasis LowGrayLevelEmphasis
        HighGrayLevelEmphasis SmallDependenceLowGrayLevelEmphasis
        SmallDependenceHighGrayLevelEmphasis LargeDependenceLowGrayLevelEmphasis
        LargeDependenceHighGrayLevelEmphasis GrayLevelNonUniformity DependenceNonUniformity
        DependenceNonUniformityNormalized GrayLevelVariance DependenceVariance DependenceEntropy""",
    "ngtdm": "Busyness Coarseness Complexity Contrast Strength",
}
FEATURES = {family: tuple(listing.split()) for family, listing in _LISTINGS.items()}
# Deprecated in PyRadiomics, so computed only when asked for by name.
ON_REQUEST = {"Compactness1", "Compactness2", "SphericalDisproportion", "StandardDeviation"}

IMAGE_TYPES = (
    "Original",
    "LoG",
    "Wavelet",
    "Square",
    "SquareRoot",
    "Logarithm",
    "Exponential",
    "Gradient",
)

_PREFIXED = re.compile(rf"(.+)_[^_]+_(?:{'|'.join(FEATURES)})_[^_]+", re.DOTALL)


def image_names(image_type: str, setting: Mapping[str, Any]) -> list[str]:
    """The names of the images that one filter makes."""
    if image_type == "LoG":
        return [f"log-sigma-{str(sigma).replace('.', '-')}-mm-3D" for sigma in setting["sigma"]]
    if image_type == "Wavelet":
        bands = product("LH", repeat=2 if setting["force2D"] else 3)
        return [f"wavelet-{''.join(band)}" for band in bands]
    return [image_type.lower()]


def feature_names(parameters: Mapping[str, Any]) -> list[str]:
    """Every feature of loaded `parameters`, such as ``original_glcm_Contrast``."""
    chosen = parameters["featureClass"]
    names = [f"original_shape_{feature}" for feature in chosen.get("shape", ())]
    for image_type in IMAGE_TYPES:
        if image_type in parameters["imageType"]:
            setting = parameters["setting"] | parameters["imageType"][image_type]
            names += [
                f"{image}_{family}_{feature}"
                for image in image_names(image_type, setting)
                for family in FEATURES
                if family != "shape"
                for feature in chosen.get(family, ())
            ]
    return names


def channel_feature_names(channels: Iterable[str], parameters: Mapping[str, Any]) -> list[str]:
    """Every feature of every channel, such as ``t2w_original_glcm_Contrast``."""
    names = feature_names(parameters)
    return [f"{channel}_{name}" for channel in channels for name in names]


def channel_of(name: str) -> str | None:
    """The channel that a feature's name starts with, if it has one."""
    match = _PREFIXED.fullmatch(name)
    return match[1] if match else None
