"""Entropy from counts: log2(total) − Σ count·log2(count) / total."""

import math

import numpy as np

from somlvq.lanes import kernel_part
from somlvq.radiomics.kernel import at

_TABULATED = 2048
_COUNT_BITS = np.arange(_TABULATED) * np.log2(np.arange(_TABULATED).clip(1))


@kernel_part
def count_bits(count: float) -> float:
    """count·log2(count). Most cells of a texture matrix hold small whole numbers."""
    whole = np.intp(count)
    if whole < _TABULATED and whole == count:
        return _COUNT_BITS[at(whole)]
    return count * math.log2(count)
