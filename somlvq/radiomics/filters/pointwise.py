"""The original image, the four that remap each intensity, and the gradient's magnitude."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.radiomics.intensities import Intensities
from somlvq.radiomics.region import Region, Setting

Images = Iterator[NDArray[Any] | None]


def original(image: Intensities, region: Region, setting: Setting) -> Images:
    samples = image.read(region.box)[region.inside]
    yield samples if samples.dtype.kind == "f" else samples.astype(np.float64)


def square(image: Intensities, region: Region, setting: Setting) -> Images:
    yield (_samples(image, region) * (1 / np.sqrt(image.peak))) ** 2


def square_root(image: Intensities, region: Region, setting: Setting) -> Images:
    samples = _samples(image, region)
    yield np.copysign(np.sqrt(np.abs(samples) * image.peak), samples)


def logarithm(image: Intensities, region: Region, setting: Setting) -> Images:
    samples = _samples(image, region)
    yield np.copysign(np.log(np.abs(samples) + 1), samples) * (image.peak / np.log(image.peak + 1))


def exponential(image: Intensities, region: Region, setting: Setting) -> Images:
    yield np.exp(_samples(image, region) * (np.log(image.peak) / image.peak))


def gradient(image: Intensities, region: Region, setting: Setting) -> Images:
    """Central differences, with the image's edges extended."""
    block, box = image.surround(region.box, (1, 1, 1))
    missing = [
        (1 - side.start, side.stop + 1 - n) for side, n in zip(box, block.shape, strict=True)
    ]
    block = np.pad(block.astype(np.float64, copy=False), missing, "edge")
    strides = block.shape[1] * block.shape[2], block.shape[2], 1
    centres = region.offsets(strides) + sum(strides)
    squares = np.zeros(len(centres))
    for stride, step in zip(strides[::-1], region.grid.spacing[::-1], strict=True):
        weight = 0.5 / step if setting["gradientUseSpacing"] else 0.5
        squares += (
            weight * block.take(centres + stride) - weight * block.take(centres - stride)
        ) ** 2
    yield np.sqrt(squares).astype(np.float32)


def _samples(image: Intensities, region: Region) -> NDArray[np.float64]:
    return image.read(region.box)[region.inside].astype(np.float64, copy=False)
