"""ROC curves, their areas and DeLong's variance.

`truth` is True for the positive class. A higher score always speaks for it, so a model that ranks
backwards gets an AUC below 0.5.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri

Z_95 = float(ndtri(0.975))


def auc(truth: ArrayLike, scores: ArrayLike) -> Any:
    """The share of positive-negative pairs ranked correctly along the last axis; ties count half.

    Leading axes broadcast. The area is NaN where a class is absent.
    """
    from scipy.stats import rankdata

    positive = np.asarray(truth, dtype=bool)
    positives = positive.sum(axis=-1)
    pairs = positives * (positive.shape[-1] - positives)
    wins = (rankdata(scores, axis=-1) * positive).sum(axis=-1) - positives * (positives + 1) / 2
    return wins / np.where(pairs, pairs, np.nan)


def placements(truth: ArrayLike, scores: ArrayLike) -> NDArray[np.float64]:
    """The share of the other class that each subject is correctly ranked against.

    Their mean over either class is the AUC.
    """
    positive, values = _checked(truth, scores)
    result = np.empty(len(values))
    for side, signed in ((positive, values), (~positive, -values)):
        others = np.sort(signed[~side])
        beaten = others.searchsorted(signed[side]) + others.searchsorted(signed[side], "right")
        result[side] = beaten / (2 * len(others))
    return result


def delong(truth: ArrayLike, scores: ArrayLike) -> dict[str, Any]:
    """The AUC with DeLong's variance and 95% interval, which are NaN for a class of one."""
    area, variance = _mean_and_variance(truth, placements(truth, scores))
    interval = np.clip(area + Z_95 * np.sqrt(variance) * np.array([-1, 1]), 0, 1)
    return {"auc": area, "variance": variance, "interval": interval.tolist()}


def paired_delong(truth: ArrayLike, first: ArrayLike, second: ArrayLike) -> dict[str, Any]:
    """The AUC of `first` less that of `second` on the same subjects, with a two-sided p."""
    difference, variance = _mean_and_variance(
        truth, placements(truth, first) - placements(truth, second)
    )
    error = np.sqrt(variance)
    with np.errstate(divide="ignore"):
        z = float(difference / error) if difference else 0.0
    interval = [float(difference - Z_95 * error), float(difference + Z_95 * error)]
    return {"difference": difference, "interval": interval, "z": z, "p": float(2 * ndtr(-abs(z)))}


def roc_points(truth: ArrayLike, scores: ArrayLike) -> dict[str, list[float]]:
    """The curve from (0, 0) to (1, 1), with a point for each distinct score."""
    _, false, true = _counts_at_or_above(*_checked(truth, scores))
    return {
        "false_positive_rate": [0.0, *(false / false[-1]).tolist()],
        "sensitivity": [0.0, *(true / true[-1]).tolist()],
    }


def youden_cutoff(truth: ArrayLike, scores: ArrayLike) -> float:
    """The midpoint between scores that maximises sensitivity + specificity for `score > cut-off`.

    Of several equal maxima it is the middle one. When no cut-off beats calling everyone alike, it
    is the median score.
    """
    positive, values = _checked(truth, scores)
    levels, false, true = _counts_at_or_above(positive, values)
    index = true * false[-1] - false * true[-1]  # In whole numbers, so that ties are exact.
    if index.max() <= 0:
        return float(np.median(values))
    maxima = np.flatnonzero(index == index.max())
    best = maxima[len(maxima) // 2]
    return float(levels[best] + levels[best + 1]) / 2


def _checked(truth: ArrayLike, scores: ArrayLike) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    positive, values = np.asarray(truth, dtype=bool), np.asarray(scores, dtype=np.float64)
    if positive.ndim != 1 or positive.shape != values.shape:
        raise ValueError(f"Expected one score a subject; got {values.shape} for {positive.shape}.")
    if positive.all() or not positive.any():
        raise ValueError("An ROC curve needs both positive and negative subjects.")
    if np.isnan(values).any():
        raise ValueError("scores contains NaN. Remove those subjects.")
    return positive, values


def _counts_at_or_above(
    positive: NDArray[np.bool_], values: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.intp]]:
    """The distinct scores, falling, and how many negatives and positives reach each."""
    negated, level = np.unique(-values, return_inverse=True)
    false, true = (
        np.bincount(level[side], minlength=len(negated)).cumsum() for side in (~positive, positive)
    )
    return -negated, false, true


def _mean_and_variance(truth: ArrayLike, values: NDArray[np.float64]) -> tuple[float, float]:
    positive = np.asarray(truth, dtype=bool)
    sides = values[positive], values[~positive]
    variance = sum(side.var(ddof=1) / len(side) if len(side) > 1 else np.nan for side in sides)
    return float(sides[0].mean()), float(variance)
