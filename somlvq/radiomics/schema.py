"""The keys of a PyRadiomics parameter file that are supported, with PyRadiomics' defaults."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from somlvq.radiomics.limits import MAX_DISTANCE, MAX_LEVELS
from somlvq.settings.section import Section

Interpolator = Literal[
    "sitkNearestNeighbor",
    "sitkLinear",
    "sitkBSpline",
    "sitkGaussian",
    "sitkLabelGaussian",
    "sitkHammingWindowedSinc",
    "sitkCosineWindowedSinc",
    "sitkWelchWindowedSinc",
    "sitkLanczosWindowedSinc",
    "sitkBlackmanWindowedSinc",
]
Distance = Annotated[int, Field(ge=1, le=MAX_DISTANCE)]


class FilterSetting(Section):
    """What one image type may set for itself."""

    binWidth: PositiveFloat = 25
    binCount: int | None = Field(default=None, ge=1, le=MAX_LEVELS)
    distances: list[Distance] = Field(default=[1], min_length=1)
    force2D: bool = False
    force2Ddimension: Literal[0, 1, 2] = 0
    voxelArrayShift: float = 0
    weightingNorm: Literal["euclidean", "manhattan", "infinity", "no_weighting"] | None = None
    symmetricalGLCM: Literal[True] = True
    gldm_a: NonNegativeInt = 0
    sigma: list[PositiveInt | PositiveFloat] = Field(default=[])  # 2 and 2.0 are named apart
    wavelet: Literal["coif1"] = "coif1"
    level: Literal[1] = 1
    start_level: Literal[0] = 0
    gradientUseSpacing: bool = True


class Setting(FilterSetting):
    """The `setting` block."""

    label: PositiveInt | None = None
    label_channel: NonNegativeInt = 0
    minimumROIDimensions: Literal[0, 1, 2, 3] = 2  # 0 is ours: accept every region
    minimumROISize: PositiveInt | None = None
    geometryTolerance: PositiveFloat | None = None
    correctMask: bool = False
    erodeMask: NonNegativeFloat = 0  # ours, in millimetres
    normalize: bool = False
    normalizeScale: PositiveFloat = 1
    removeOutliers: PositiveFloat | None = None
    resampledPixelSpacing: list[NonNegativeFloat] | None = Field(
        default=None, min_length=3, max_length=3
    )
    interpolator: Interpolator | None = "sitkBSpline"  # its numbers differ between versions
    padDistance: NonNegativeInt = 5
    preCrop: bool = False
    resegmentRange: list[float] | None = Field(default=None, min_length=1, max_length=2)
    resegmentMode: Literal["absolute", "relative", "sigma"] = "absolute"
    resegmentShape: bool = False
    additionalInfo: bool = True  # either way, provenance goes beside the table, not into it
