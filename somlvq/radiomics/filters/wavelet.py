"""One level of the undecimated coif1 wavelet transform, periodic over the image."""

import math
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.radiomics.filters.pointwise import Images
from somlvq.radiomics.intensities import Intensities
from somlvq.radiomics.kernel import at, exact_kernel
from somlvq.radiomics.region import Region, Setting

BEHIND, AHEAD = 2, 3  # out[n] = Σ taps[k] · in[n + 3 − k]


def wavelet(image: Intensities, region: Region, setting: Setting) -> Images:
    """The bands from all low-pass to all high-pass, with x the slowest to change."""
    block = _periodic_block(image, region)
    strides = block.shape[1] * block.shape[2], block.shape[2], 1
    axes = [2, 1, 0]
    if setting["force2D"]:
        axes.remove(setting["force2Ddimension"])
    # Each pass leaves its result where its first input was, so only a still axis keeps a margin.
    voxels = region.offsets(strides) + sum(BEHIND * strides[a] for a in range(3) if a not in axes)
    buffers = np.zeros((len(axes), *block.shape), block.dtype)

    def bands(source: NDArray[Any], depth: int) -> Images:
        if depth == len(axes):
            yield source.take(voxels)
            return
        axis, out = axes[depth], buffers[depth]
        for taps in _taps(block.dtype):
            _convolve(source.ravel(), taps, strides[axis], out.ravel())
            if region.box[axis].stop == image.shape[axis] and image.shape[axis] % 2 == 0:
                _redo_last(source.swapaxes(0, axis), taps, out.swapaxes(0, axis))
            yield from bands(out, depth + 1)

    return bands(block, 0)


def _periodic_block(image: Intensities, region: Region) -> NDArray[Any]:
    """The region's box and the filter's reach. An odd axis repeats its first sample at its end."""
    sides = list(zip(region.box, image.shape, strict=True))
    if all(side.start >= BEHIND and side.stop + AHEAD <= n for side, n in sides):
        block = image.read(
            tuple(slice(side.start - BEHIND, side.stop + AHEAD) for side, _ in sides)
        )
    else:
        spans = [np.arange(a.start - BEHIND, a.stop + AHEAD) % (n + n % 2) % n for a, n in sides]
        block = image.read(np.ix_(*spans))
    return np.array(block, np.float32 if block.dtype == np.float32 else np.float64, order="C")


@cache
def _taps(precision: np.dtype) -> NDArray[Any]:
    """The low-pass and high-pass taps, from their closed form and rounded as PyWavelets does."""
    root = Decimal(7).sqrt()
    exact = root - 3, 1 - root, 14 - 2 * root, 14 + 2 * root, 5 + root, 1 - root
    low = np.array([float(tap / 32) for tap in exact], precision) * precision.type(math.sqrt(2))
    return np.array([low, low[::-1] * np.array([-1, 1] * 3, precision)])


def _redo_last(source: NDArray[Any], taps: NDArray[Any], out: NDArray[Any]) -> None:
    """PyWavelets sums an axis's last sample in another order, which rounds differently."""
    out[-6] = sum(taps[k] * source[-1 - k] for k in (2, 1, 0, 3, 4, 5))


@exact_kernel
def _convolve(source: NDArray[Any], taps: NDArray[Any], stride: int, out: NDArray[Any]) -> None:
    a, b, c, d, e, f = taps[0], taps[1], taps[2], taps[3], taps[4], taps[5]
    for cell in range(len(source) - 5 * stride):
        out[at(cell)] = (
            a * source[at(cell + 5 * stride)]
            + b * source[at(cell + 4 * stride)]
            + c * source[at(cell + 3 * stride)]
            + d * source[at(cell + 2 * stride)]
            + e * source[at(cell + stride)]
            + f * source[at(cell)]
        )
