"""A crop in the form that the page reads: 16-bit levels and labels, as text."""

import base64
from collections.abc import Iterable
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from somlvq.prepared import Crop

NO_DATA = 0xFFFF
LEVELS_IN_WINDOW = 2000  # Finer than a screen shows, and coarse enough to compress.
WINDOW_PERCENTILES = (0.5, 99.8)
WINDOW_SAMPLE = 20_000


def _text(content: Any) -> str:
    return base64.b64encode(content).decode()


def _deflated(array: NDArray[Any], dtype: str) -> str:
    return _text(isal_zlib.compress(array.astype(dtype, order="C", copy=False).data, 1))


def pack_box(crop: Crop, divisors: Iterable[float], labels: NDArray[np.uint16]) -> dict[str, Any]:
    return {
        "size": crop.mask.shape[::-1],
        "index_to_lps": crop.index_to_lps.tolist(),
        "labels": _deflated(labels, "<u2"),
        "channels": [
            _pack_channel(values / np.float32(divisor), crop.mask)
            for values, divisor in zip(crop.values, divisors, strict=True)
        ],
    }


def box_labels(box: dict[str, Any]) -> NDArray[np.uint16]:
    """A packed box's labels, as (z, y, x)."""
    content = isal_zlib.decompress(base64.b64decode(box["labels"]))
    return np.frombuffer(content, "<u2").reshape(box["size"][::-1])


def _pack_channel(values: NDArray[np.float32], mask: NDArray[np.bool_]) -> dict[str, Any]:
    """Store each value as `low + step × (256 × coarse + fine)`. `values` is overwritten.

    The fine bytes are noise: deflating them would save little, and slow both writer and page.
    """
    missing = ~np.isfinite(values)
    values[missing] = np.nan
    low, high = (
        (0.0, 0.0) if missing.all() else (float(np.nanmin(values)), float(np.nanmax(values)))
    )
    window = _window(values, mask) or (low, high)
    step = max((window[1] - window[0]) / LEVELS_IN_WINDOW, (high - low) / (NO_DATA - 1)) or 1.0
    values -= low
    values /= step
    values[missing] = NO_DATA
    levels = np.rint(values, out=values).astype(np.uint16)
    return {
        "low": low,
        "step": step,
        "window": window,
        "coarse": _deflated(levels >> 8, "u1"),
        "fine": _text(levels.astype(np.uint8).tobytes()),
    }


def _window(values: NDArray[np.float32], mask: NDArray[np.bool_]) -> tuple[float, float] | None:
    """The range of greys that shows both the box and what is contoured in it, however small."""
    ends: list[float] = []
    for region in (values.ravel(), values[mask]):
        sample = region[:: len(region) // WINDOW_SAMPLE | 1]
        if (sample := sample[~np.isnan(sample)]).size:
            ends += np.percentile(sample, WINDOW_PERCENTILES).tolist()
    return (min(ends), max(ends)) if len(set(ends)) > 1 else None
