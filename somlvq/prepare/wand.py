"""Growing reference tissue from a seed, and noticing when the result cannot be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from somlvq.prepare.grids import Box

FEWEST_VOXELS = 30


@dataclass(frozen=True)
class Grown:
    region: sitk.Image | None
    fault: str | None


def grow(
    image: sitk.Image,
    seed: ArrayLike,
    *,
    tissue: str | None = None,
    arterial: bool = False,
    barred: Callable[[Box], NDArray[np.bool_]] | None = None,
) -> Grown:
    return Grown(None, "seeds cannot be grown yet. Give a reference mask.")
