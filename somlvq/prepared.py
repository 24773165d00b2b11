"""What preparation leaves of one subject: aligned crops, fits and reference means."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import Problem

Verdict = Literal["good", "doubtful", "failed"]


@dataclass(frozen=True, eq=False)
class Crop:
    """A box of the fixed image's grid, with every channel resampled into it. Values are raw."""

    values: NDArray[np.float32]  # (channels, z, y, x); NaN where a channel has no data
    mask: NDArray[np.bool_]  # (z, y, x)
    index_to_lps: NDArray[np.float64]  # 4×4, from (x, y, z) index to mm


@dataclass(frozen=True, eq=False)
class ChannelFit:
    """How one channel was brought onto the fixed image round the tumour."""

    matrix: NDArray[np.float64]  # 4×4, fixed LPS mm to this channel's
    origin: Literal["fitted", "accepted", "supplied", "header"]
    verdict: Verdict
    reasons: tuple[str, ...]
    figures: dict[str, float]


@dataclass(frozen=True, eq=False)
class Alignment:
    """The small facts about an aligned subject, cheap to hold for a whole cohort."""

    subject: str
    channels: tuple[str, ...]
    n_voxels: int
    volume_ml: float
    fits: dict[str, ChannelFit]  # every channel but the fixed one
    reference_means: dict[str, float]  # measured in the reference region; may be empty
    fingerprints: dict[str, str]  # by manifest column; equal however the content was stored
    site: str | None
    notes: tuple[Problem, ...]


@dataclass(frozen=True, eq=False)
class Crops:
    """The bulky part of an aligned subject. Tumour voxels are `tumour.values[:, tumour.mask].T`."""

    tumour: Crop
    unregistered: Crop  # the tumour's box by header alignment, for before-and-after pictures
    reference: Crop | None
