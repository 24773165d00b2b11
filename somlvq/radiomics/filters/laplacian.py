"""The Laplacian of Gaussian, by the recursive approximation that ITK uses.

Deriche's filter: on each side, the Gaussian and its second derivative are sums of two damped
oscillations, which a fourth-order recursion applies at a cost that does not grow with sigma.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import add_product, keep_loops_rolled, kernel, load, store
from somlvq.radiomics.filters.pointwise import Images
from somlvq.radiomics.intensities import Intensities
from somlvq.radiomics.kernel import at, cast
from somlvq.radiomics.lines import DEPTH, LINES, flattened, turn, with_slack
from somlvq.radiomics.region import Region, Setting

# The fitted response at x sigmas from the centre is Re Σ amplitude · exp(rate · x).
RATES = np.array([-1.3932 + 0.6681j, -1.3732 + 2.0787j])
GAUSSIAN = np.array([1.3530 - 1.8151j, -0.3531 - 0.0902j])
CURVATURE = np.array([-1.3563 - 5.2318j, 0.3446 + 2.2355j])
REACH = 20  # sigmas, after which the response is under 1e-11
# Derivative first, then smoothing. Each pass rounds to float32, so the order shows.
PASSES = (2, 1, 0), (1, 2, 0), (0, 2, 1)


def laplacian(image: Intensities, region: Region, setting: Setting) -> Images:
    """One image per sigma, times sigma squared; None where the image is too thin for it."""
    spacing, sizes = region.grid.spacing, region.inside.shape
    margins = [math.ceil(REACH * max(setting["sigma"]) / step) for step in spacing]
    block, box = image.surround(region.box, margins)
    precision, longest = np.result_type(block.dtype, np.float32), max(block.shape)
    turned = [flattened(block.transpose(axes), precision) for axes in PASSES]
    voxels = [region.offsets(_strides(sizes, axes)) for axes in PASSES]
    buffers = [with_slack(block.size, longest, np.float32) for _ in range(2)]
    ahead, rows = np.empty(longest * LINES), np.empty((longest + DEPTH) * LINES, np.float32)

    for sigma in setting["sigma"]:
        axes_fit = zip(image.shape, spacing, strict=True)
        if any(n < max(math.ceil(sigma / step) + 1, 4) for n, step in axes_fit):
            yield None
            continue
        total = np.zeros(len(voxels[0]), np.float32)
        for axes, values, places in zip(PASSES, turned, voxels, strict=True):
            size = block.size
            for number, axis in enumerate(axes):
                n, out, kept = block.shape[axis], buffers[number % 2], box[axis]
                recursion = _recursion(sigma, spacing[axis], number == 0)
                lines = values[:size].reshape(n, -1)
                _filter_lines(lines, recursion, kept.start, kept.stop, ahead, rows, out)
                values, size = out, size // n * sizes[axis]
            _accumulate(values, places, 1 / spacing[axes[0]] ** 2, total)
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
    return np.array([*forward, *-feedback[1:], forward.sum() / feedback.sum()])


@kernel
def _filter_lines(
    lines: NDArray[Any],
    recursion: NDArray[np.float64],
    start: int,
    stop: int,
    ahead: NDArray[np.float64],
    rows: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None:
    """Filter the first axis, keep `start` to `stop` of it, and write it as the last axis."""
    keep_loops_rolled()
    n, n_lines = lines.shape
    a0, a1, a2, a3 = recursion[0], recursion[1], recursion[2], recursion[3]
    b1, b2, b3, b4, gain = recursion[4], recursion[5], recursion[6], recursion[7], recursion[8]
    for first in range(0, n_lines, LINES):
        for is_back in range(2):
            # The edge value is taken to go on for ever.
            x1 = x2 = x3 = cast(load(lines, (is_back * (n - 1), first), LINES), np.float64)
            y1 = y2 = y3 = y4 = gain * x1
            for step in range(n - start if is_back else stop):
                k = n - 1 - step if is_back else step
                x = cast(load(lines, (k, first), LINES), np.float64)
                y = add_product(add_product(add_product(a3 * x3, a2, x2), a1, x1), a0, x)
                y = add_product(
                    add_product(add_product(add_product(y, b4, y4), b3, y3), b2, y2), b1, y1
                )
                x1, x2, x3, y1, y2, y3, y4 = x, x1, x2, y, y1, y2, y3
                if not is_back:
                    store(
                        ahead, (k * LINES,), add_product(y, -a0, x)
                    )  # both sides count the centre
                elif k < stop:
                    store(rows, ((k - start) * LINES,), y + load(ahead, (k * LINES,), LINES))
        turn(rows, stop - start, out, first)


@kernel
def _accumulate(
    values: NDArray[np.float32], places: NDArray[np.intp], weight: float, total: NDArray[np.float32]
) -> None:
    keep_loops_rolled()
    for voxel in range(len(places)):
        total[voxel] += weight * values[at(places[voxel])]
