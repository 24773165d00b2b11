"""What the SOM takes from the samples' covariance: its metric and its starting grid."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_NOISE_FLOOR = 0.2  # Of a channel's variance. Thinner axes are mostly noise: stretch them less.


def decorrelation(covariance: Array) -> Array:
    """Regularised ZCA whitening, which only standardises channels that are already uncorrelated."""
    deviations = np.sqrt(covariance.diagonal())
    deviations[deviations == 0] = 1
    variances, axes = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    stretches = np.sqrt((1 + _NOISE_FLOOR) / (variances + _NOISE_FLOOR))
    return (axes * stretches) @ axes.T / deviations[:, None]


def principal_plane(covariance: Array, shape: tuple[int, int]) -> Array:
    """A grid about zero on the two leading axes, so that all seeds and folds face one way."""
    variances, axes = np.linalg.eigh(covariance)
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    spans = (axes * np.sqrt(np.maximum(variances, 0))).T[::-1]
    grid = np.meshgrid(*((np.arange(side) + 0.5) * 2 / side - 1 for side in shape), indexing="ij")
    longer_first = grid if shape[0] >= shape[1] else grid[::-1]
    terms = [at[..., None] * span for at, span in zip(longer_first, spans, strict=False)]
    return np.sum(terms, axis=0)
