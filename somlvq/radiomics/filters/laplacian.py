"""The Laplacian of Gaussian, by the recursive approximation that ITK uses.

Deriche's filter: on each side, the Gaussian and its second derivative are sums of two damped
oscillations, which a fourth-order recursion applies at a cost that does not grow with sigma.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from somlvq.radiomics.filters.pointwise import Images
from somlvq.radiomics.intensities import Intensities
from somlvq.radiomics.kernel import at, kernel
from somlvq.radiomics.region import Region, Setting

# The fitted response at x sigmas from the centre is Re Σ amplitude · exp(rate · x).
RATES = np.array([-1.3932 + 0.6681j, -1.3732 + 2.0787j])
GAUSSIAN = np.array([1.3530 - 1.8151j, -0.3531 - 0.0902j])
CURVATURE = np.array([-1.3563 - 5.2318j, 0.3446 + 2.2355j])
REACH = 20  # sigmas, after which the response is under 1e-11
# Derivative first, then smoothing. Each pass rounds to float32, so the order shows.
PASSES = (2, 1, 0), (1, 2, 0), (0, 2, 1)
LINES = 32  # filtered side by side, so that the recursion vectorises
ROW = 2 * LINES  # those lines forwards, then the same lines backwards


def laplacian(image: Intensities, region: Region, setting: Setting) -> Images:
    """One image per sigma, times sigma squared; None where the image is too thin for it."""
    spacing, sizes = region.grid.spacing, region.inside.shape
    margins = [math.ceil(REACH * max(setting["sigma"]) / step) for step in spacing]
    block, box = image.surround(region.box, margins)
    turned = [np.array(block.transpose(axes), np.float64, order="C").ravel() for axes in PASSES]
    voxels = [region.offsets(_strides(sizes, axes)) for axes in PASSES]
    buffers = np.empty((2, block.size))
    work = np.zeros((2, (max(block.shape) + 4) * ROW))

    for sigma in setting["sigma"]:
        axes_fit = zip(image.shape, spacing, strict=True)
        if any(n < max(math.ceil(sigma / step) + 1, 4) for n, step in axes_fit):
            yield None
            continue
        total = np.zeros(len(voxels[0]), np.float32)
        for axes, values, places in zip(PASSES, turned, voxels, strict=True):
            size = block.size
            for turn, axis in enumerate(axes):
                n, out = block.shape[axis], buffers[turn % 2]
                recursion = _recursion(sigma, spacing[axis], is_derivative=turn == 0)
                lines = values[:size].reshape(n, -1)
                _filter_lines(
                    lines, recursion, box[axis].start, box[axis].stop, work[0], work[1], out
                )
                values, size = out, size // n * sizes[axis]
            total = (total + values.take(places) * (1 / spacing[axes[0]] ** 2)).astype(np.float32)
        yield total


def _strides(sizes: tuple[int, ...], axes: tuple[int, ...]) -> list[int]:
    """The z, y and x strides of a box that is stored in the order `axes`."""
    return [math.prod(sizes[a] for a in axes[axes.index(axis) + 1 :]) for axis in range(3)]


@lru_cache(maxsize=256)
def _recursion(sigma: float, step: float, is_derivative: bool) -> NDArray[np.float64]:
    """Four weights on the inputs, four on the earlier outputs, and the gain for a constant."""
    poles = np.exp(RATES * step / sigma)
    both_sides = (1 + poles) / (1 - poles)
    amplitudes = GAUSSIAN / (GAUSSIAN @ both_sides).real
    if is_derivative:
        # Make a constant give exactly 0, and k² exactly 2 sigma².
        amplitudes = CURVATURE - amplitudes * (CURVATURE @ both_sides).real
        amplitudes *= sigma**2 / (amplitudes @ (poles * (1 + poles) / (1 - poles) ** 3)).real
    feedback = np.poly([*poles, *poles.conj()]).real
    response = (amplitudes @ np.vander(poles, 4, increasing=True)).real
    forward = np.convolve(response, feedback)[:4]
    return np.array([*forward, *feedback[1:], forward.sum() / feedback.sum()])


@kernel
def _filter_lines(
    lines: NDArray[np.float64],
    recursion: NDArray[np.float64],
    start: int,
    stop: int,
    inputs: NDArray[np.float64],
    outputs: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    """Filter the first axis, keep `start` to `stop` of it, and write it as the last axis."""
    n, n_lines = lines.shape
    a0, a1, a2, a3 = recursion[0], recursion[1], recursion[2], recursion[3]
    b1, b2, b3, b4, gain = recursion[4], recursion[5], recursion[6], recursion[7], recursion[8]
    n_steps, n_kept = stop if stop > n - start else n - start, stop - start
    for first in range(0, n_lines, LINES):
        width = LINES if first + LINES < n_lines else n_lines - first
        # Four rows of lead-in stand for the edge value going on for ever.
        for row in range(n_steps + 4):
            k = row - 4 if row > 4 else 0
            for line in range(width):
                inputs[at(row * ROW + line)] = lines[at(k), at(first + line)]
                inputs[at(row * ROW + LINES + line)] = lines[at(n - 1 - k), at(first + line)]
        for cell in range(4 * ROW):
            outputs[at(cell)] = gain * inputs[at(cell)]
        for cell in range(n_steps * ROW):
            outputs[at(cell + 4 * ROW)] = (
                a0 * inputs[at(cell + 4 * ROW)]
                + a1 * inputs[at(cell + 3 * ROW)]
                + a2 * inputs[at(cell + 2 * ROW)]
                + a3 * inputs[at(cell + ROW)]
                - b4 * outputs[at(cell)]
                - b3 * outputs[at(cell + ROW)]
                - b2 * outputs[at(cell + 2 * ROW)]
                - b1 * outputs[at(cell + 3 * ROW)]
            )
        for k in range(start, stop):
            ahead, back = (k + 4) * ROW, (n + 3 - k) * ROW + LINES
            for line in range(LINES):
                # Both sides counted the centre.
                both = outputs[at(ahead + line)] + outputs[at(back + line)]
                inputs[at(ahead + line)] = np.float32(both - a0 * inputs[at(ahead + line)])
        for line in range(width):
            for k in range(n_kept):
                out[at((first + line) * n_kept + k)] = inputs[at((start + k + 4) * ROW + line)]
