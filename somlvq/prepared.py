"""What preparation leaves of one subject: aligned crops, fits and reference means."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import Problem

Origin = Literal["fitted", "accepted", "supplied", "header"]
Verdict = Literal["good", "doubtful", "failed", "unchecked"]  # unchecked: registration is off
MARGIN_MM = 15.0  # of context round the tumour and the reference tissue


@dataclass(frozen=True, eq=False)
class Crop:
    """A box of voxels with every channel resampled into it. Values are raw."""

    values: NDArray[np.float32]  # (channels, z, y, x); NaN where a channel has no data
    mask: NDArray[np.bool_]  # (z, y, x)
    index_to_lps: NDArray[np.float64]  # 4×4, from (x, y, z) index to the fixed image's mm

    @property
    def spacing(self) -> NDArray[np.float64]:
        """Millimetres between voxels along the arrays' axes: z, y, x."""
        return np.linalg.norm(self.index_to_lps[:3, :3], axis=0)[::-1]

    def widest_plane(self, axis: int) -> "Crop":
        """The slice across an array axis that holds most of the mask, one voxel thick."""
        others = tuple(other for other in range(3) if other != axis)
        areas = np.count_nonzero(self.mask, axis=others)
        widest = np.flatnonzero(areas == areas.max())
        index = widest[len(widest) // 2]
        matrix = self.index_to_lps.copy()
        matrix[:, 3] += index * matrix[:, 2 - axis]
        return Crop(self.values.take([index], axis + 1), self.mask.take([index], axis), matrix)


@dataclass(frozen=True, eq=False)
class ChannelFit:
    """How one channel was brought onto another, round the tumour or the reference tissue."""

    matrix: NDArray[np.float64]  # 4×4, from the other's LPS mm to this channel's
    origin: Origin
    verdict: Verdict
    reasons: tuple[str, ...]
    figures: dict[str, float]

    @property
    def stops(self) -> bool:
        """Whether the fit failed and the user has not accepted it."""
        return self.verdict == "failed" and self.origin == "fitted"


@dataclass(frozen=True, eq=False)
class Alignment:
    """The small facts about an aligned subject, cheap to hold for a whole cohort."""

    subject: str
    channels: tuple[str, ...]
    n_voxels: int
    volume_ml: float
    fits: dict[str, ChannelFit]  # round the tumour: every channel but the fixed one
    reference_means: dict[str, float]  # measured in the reference region; may be empty
    fingerprints: dict[str, str]  # by manifest column; equal however the content was stored
    site: str | None
    notes: tuple[Problem, ...]  # doubtful fits and other remarks
    problems: tuple[Problem, ...] = ()  # why the tumour's voxels cannot be used
    reference_fits: dict[str, ChannelFit] = field(default_factory=dict)
    reference_faults: dict[str, Problem] = field(default_factory=dict)  # why a channel has no mean
    reference_ml: float | None = None


@dataclass(frozen=True, eq=False)
class Crops:
    """The bulky part of an aligned subject. Tumour voxels are `tumour.values[:, tumour.mask].T`."""

    tumour: Crop  # on the fixed image's grid
    unregistered: tuple[Crop, ...]  # two planes of the tumour's box, by header alignment
    reference: Crop | None  # on the grid of the channel where the region was drawn or grown
