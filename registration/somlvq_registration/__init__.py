"""Rigid and local affine registration of 3-D scans, with a verdict on each fit."""

from somlvq_registration.fixed import FixedImage
from somlvq_registration.pair import Fit, Pair, register
from somlvq_registration.region import Region
from somlvq_registration.transforms import index_to_lps, matrix_of, transform_of

__all__ = [
    "Fit",
    "FixedImage",
    "Pair",
    "Region",
    "index_to_lps",
    "matrix_of",
    "register",
    "transform_of",
]
