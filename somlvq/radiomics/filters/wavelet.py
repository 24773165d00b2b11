"""One level of the undecimated coif1 wavelet transform, periodic over the image."""

import math
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import kernel
from somlvq.radiomics.filters.pointwise import Images
from somlvq.radiomics.intensities import Intensities
from somlvq.radiomics.kernel import at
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
    buffers = np.zeros((len(axes) - 1, *block.shape), block.dtype)
    meets_end = [
        side.stop == n and n % 2 == 0 for side, n in zip(region.box, image.shape, strict=True)
    ]
    return _bands(block, axes, meets_end, buffers, voxels)


def _bands(
    source: NDArray[Any],
    axes: list[int],
    meets_end: list[bool],
    buffers: NDArray[Any],
    voxels: NDArray[np.intp],
) -> Images:
    """Split `source` along the first of `axes`, then each half along the others."""
    axis, flat, both_taps = axes[0], source.ravel(), _taps(source.dtype)
    stride = math.prod(source.shape[axis + 1 :])
    if len(axes) > 1:
        out = buffers[0]
        for taps in both_taps:
            _convolve(flat, taps, stride, out.ravel())
            if meets_end[axis]:
                out.swapaxes(0, axis)[-6] = _last(source.swapaxes(0, axis)[-6:], taps)
            yield from _bands(out, axes[1:], meets_end, buffers[1:], voxels)
        return
    pair = np.empty((2, len(voxels)), source.dtype)
    _convolve_at(flat, both_taps, stride, voxels, pair)
    if meets_end[axis]:
        is_last = voxels // stride % source.shape[axis] == source.shape[axis] - 6
        window = flat[voxels[is_last] + stride * np.arange(6)[:, None]]
        pair[:, is_last] = [_last(window, taps) for taps in both_taps]
    yield from pair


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


def _last(window: NDArray[Any], taps: NDArray[Any]) -> Any:
    """PyWavelets sums an axis's last sample in another order, which rounds differently."""
    return sum(taps[k] * window[5 - k] for k in (2, 1, 0, 3, 4, 5))


@kernel
def _convolve(source: NDArray[Any], taps: NDArray[Any], stride: int, out: NDArray[Any]) -> None:
    weights = taps[0], taps[1], taps[2], taps[3], taps[4], taps[5]
    for cell in range(len(source) - 5 * stride):
        total = weights[0] * source[at(cell + 5 * stride)]
        for k in range(1, 6):
            total += weights[k] * source[at(cell + (5 - k) * stride)]
        out[at(cell)] = total


@kernel
def _convolve_at(
    source: NDArray[Any],
    taps: NDArray[Any],
    stride: int,
    voxels: NDArray[np.intp],
    out: NDArray[Any],
) -> None:
    """Both filters, at the region's voxels alone, which are a third of its box."""
    for voxel in range(len(voxels)):
        cell = voxels[voxel]
        value = source[at(cell + 5 * stride)]
        low, high = taps[0, 0] * value, taps[1, 0] * value
        for k in range(1, 6):
            value = source[at(cell + (5 - k) * stride)]
            low += taps[0, k] * value
            high += taps[1, k] * value
        out[0, voxel], out[1, voxel] = low, high
