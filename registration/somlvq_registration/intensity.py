"""Make a crop's intensities fit for comparison: free of gain, blurred and of unit spread."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq_registration.kernels import Floats, Indices, blur
from somlvq_registration.transforms import Array

ROUNDING = 1e-5  # differences below this share of a value are not structure
FEWEST_LEVELS, MOST_LEVELS = 32, 2**17


def grey_step(voxels: NDArray[Any]) -> float:
    """The number of which all values are whole multiples, as a scanner's are; 1 if there is none.

    A climb on a weak peak magnifies rounding errors. Dividing by this step gives the scanner's own
    integers back, so that a gain changes no bit of a fit.
    """
    every = max(1, round((voxels.size / 8000) ** (1 / 3)))
    probe = np.abs(voxels[::every, ::every, ::every].astype(np.float64))
    levels = np.unique(np.append(probe[np.isfinite(probe)], 0))
    gaps = np.diff(levels)
    if len(gaps) < FEWEST_LEVELS or levels[-1] > MOST_LEVELS * gaps.min():
        return 1.0
    step = levels[-1] / np.rint(gaps / gaps[gaps < 1.5 * gaps.min()].mean()).sum()
    return float(step) if np.abs(levels / step - np.rint(levels / step)).max() < 0.05 else 1.0


def without_gain(voxels: NDArray[Any], step: float) -> Floats:
    """A float32 copy in units of `grey_step`."""
    values = voxels.astype(np.float32, order="C")
    if step != 1:
        values /= np.float32(step)
        np.rint(values, out=values)
    return values


def blurred(values: Floats, sigma: Array, first: Indices, stride: Indices) -> Floats:
    """Gaussian blur that keeps every `stride`-th voxel from `first`; arguments are (x, y, z).

    Stray voxels without data are filled from their neighbours; wide gaps stay, as NaN.
    """
    result = _gaussian(values, sigma, first, stride)
    if np.isfinite(result).all():
        return result
    present = np.isfinite(values)
    filled = np.where(present, values, np.float32(0))
    result.fill(np.nan)
    for width in (np.maximum(sigma, 0.8), sigma):
        support = _gaussian(present.astype(np.float32), width, first, stride)
        np.divide(
            _gaussian(filled, width, first, stride), support, out=result, where=support > 0.47
        )
    return result


def standardised(values: Floats) -> Floats:
    """Divided, in place, by their spread, which a few extreme voxels must not set."""
    probe = np.sort(values.ravel()[:: values.size // 2000 * 2 + 1])
    probe = probe[np.isfinite(probe)]
    low, high = probe[[len(probe) // 50, -1 - len(probe) // 50]] if len(probe) else (0.0, 0.0)
    if not high - low > ROUNDING * abs(high):  # nearly all background
        low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    values -= low
    values *= 1 / (high - low) if high - low > ROUNDING * abs(high) else 0
    return values


def _gaussian(values: Floats, sigma: Array, first: Indices, stride: Indices) -> Floats:
    reach = np.where(sigma < 0.3, 0, 2.2 * sigma + 0.6).astype(np.int64)
    distance = np.arange(2 * reach.max() + 1) - reach[:, None]
    taps = np.exp(-0.5 * (distance / np.maximum(sigma, 0.3)[:, None]) ** 2)
    taps *= distance <= reach[:, None]
    taps /= taps.sum(axis=1, keepdims=True)
    out = np.zeros(((values.shape[::-1] - first - 1) // stride + 1)[::-1], np.float32)
    blur(values, taps.astype(np.float32), reach, first, stride, out)
    return out
