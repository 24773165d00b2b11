"""An image's intensities, normalised only where they are read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.radiomics.kernel import at, loose_kernel

Slices = tuple[slice, ...]


@dataclass(frozen=True)
class Normalisation:
    """A z-score, perhaps clipped, then scaled."""

    mean: float
    deviation: float
    limit: float | None
    scale: float

    @classmethod
    def of(cls, values: NDArray[Any], setting: Mapping[str, Any]) -> "Normalisation":
        """From every finite voxel of the image."""
        flat = values.ravel()
        total, squares = _sums(flat)
        if not math.isfinite(squares):
            flat = flat[np.isfinite(flat)]
            total, squares = _sums(flat)
        variance = (squares - total * total / flat.size) / max(flat.size - 1, 1)
        deviation = math.sqrt(variance) if variance > 0 else 1.0
        return cls(
            total / flat.size, deviation, setting["removeOutliers"], setting["normalizeScale"]
        )

    def apply(self, values: NDArray[Any]) -> NDArray[np.float64]:
        scores = np.subtract(values, self.mean, dtype=np.float64)
        scores *= 1 / self.deviation
        if self.limit is not None:
            scores.clip(-self.limit, self.limit, out=scores)
        scores *= self.scale
        return scores


@dataclass(frozen=True, eq=False)
class Intensities:
    """The image that the filters see. It may be a whole scan, so they read only what they need."""

    stored: NDArray[Any]
    normalisation: Normalisation | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape

    def read(self, index: Any) -> NDArray[Any]:
        """A block of the image, of the stored type unless it is normalised."""
        block = filled(self.stored[index])
        return self.normalisation.apply(block) if self.normalisation else block

    def surround(self, box: Slices, margins: Any) -> tuple[NDArray[Any], Slices]:
        """Read `box` and as much of the margins as there is. Also return where `box` lies in it."""
        outer = widened(box, margins, self.shape)
        inner = (
            slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True)
        )
        return self.read(outer), tuple(inner)

    @cached_property
    def peak(self) -> np.float64:
        """The largest finite magnitude."""
        ends = np.array([self.stored.min(), self.stored.max()], np.float64)
        if not np.isfinite(ends).all():
            finite = self.stored[np.isfinite(self.stored)]
            ends[:] = finite.min(), finite.max()
        return np.abs(self.normalisation.apply(ends) if self.normalisation else ends).max()


def widened(box: Slices, margins: Any, shape: tuple[int, ...]) -> Slices:
    """`box` with a margin on each axis, as far as `shape` allows."""
    return tuple(
        slice(max(side.start - margin, 0), min(side.stop + margin, size))
        for side, margin, size in zip(box, margins, shape, strict=True)
    )


def filled(block: NDArray[Any]) -> NDArray[Any]:
    """Replace NaN and infinity by the nearest number, as a filter would spread them everywhere."""
    if block.dtype.kind != "f" or (finite := np.isfinite(block)).all():
        return block
    from scipy.ndimage import distance_transform_edt

    return block[tuple(distance_transform_edt(~finite, None, False, return_indices=True))]


@loose_kernel
def _sums(values: NDArray[Any]) -> tuple[float, float]:
    total = squares = 0.0
    for voxel in range(len(values)):
        value = np.float64(values[at(voxel)])
        total += value
        squares += value * value
    return total, squares
