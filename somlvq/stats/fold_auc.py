"""The mean of within-fold AUCs, with intervals that count patients and never repeats.

With more than two classes the AUC is the mean over classes of each against the rest.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import stdtr, stdtrit

from somlvq.stats.roc import Z_95, placements

# A fold's rows, and their (rows, classes) scores. A class that the model never saw scores NaN.
ScoredFold = tuple[NDArray[np.intp], NDArray[np.float64]]


@dataclass(frozen=True, eq=False)
class MeanAuc:
    """An AUC and each patient's pull on it, whose squares sum to DeLong's variance."""

    by_class: NDArray[np.float64]  # NaN for a class that no fold could score
    influence: NDArray[np.float64]  # (patients,)
    sizes: NDArray[np.intp]  # (scored classes, 2): patients inside and outside each

    @property
    def value(self) -> float:
        return float(np.nanmean(self.by_class))

    def interval(self, inflation: float = 1.0) -> list[float]:
        """Every true AUC from which this one is no surprise, at `inflation` times the variance.

        DeLong's own interval shrinks to nothing as a small cohort's AUC nears 1. So the variance
        at each true AUC is Newcombe's, scaled up wherever DeLong's exceeds it at the estimate.
        """
        area = float(np.clip(self.value, 1e-9, 1 - 1e-9))
        delong = float(self.influence @ self.influence)
        scale = inflation * max(1, delong / self._model_variance(area))

        def surprise(true: float) -> float:
            return (area - true) ** 2 - Z_95**2 * scale * self._model_variance(true)

        low = brentq(surprise, 0, area) if self.value > area - 1e-10 else 0.0
        high = brentq(surprise, area, 1) if self.value < area + 1e-10 else 1.0
        return [low, high]

    def minus(self, other: "MeanAuc", inflation: float = 1.0) -> dict[str, Any]:
        """The paired difference, with Student's interval and two-sided p on the smallest class."""
        difference = self.value - other.value
        freedom = self.sizes.min() - 1
        if freedom < 1:
            return {"difference": difference, "interval": [-1.0, 1.0], "p": 1.0}
        error = np.sqrt(inflation * ((self.influence - other.influence) ** 2).sum())
        # Two models that both rank a few patients perfectly are not thereby known to be equal.
        error = max(error, 0.5 / self.sizes.min())
        margin = stdtrit(freedom, 0.975) * error
        return {
            "difference": difference,
            "interval": np.clip([difference - margin, difference + margin], -1, 1).tolist(),
            "p": float(2 * stdtr(freedom, -abs(difference) / error)),
        }

    def _model_variance(self, area: float) -> float:
        """Hanley and McNeil's variance, made symmetric in the two classes as Newcombe advises."""
        shape = (1 - area) / (2 - area) + area / (1 + area)
        each = (1 + (self.sizes.mean(axis=1) - 1) * shape) / self.sizes.prod(axis=1)
        # K one-against-rest AUCs hold the information of K - 1 independent ones.
        return float(area * (1 - area) * each.mean() / max(len(each) - 1, 1))


def mean_auc(
    codes: NDArray[np.intp],
    patients: NDArray[np.intp],
    folds: Iterable[ScoredFold],
    *,
    by_size: bool = False,
) -> MeanAuc | None:
    """Average each class's AUC over the folds that can score it. None if no fold can score any.

    `codes` and `patients` number every row's class and patient from 0. Folds count alike or,
    `by_size`, in proportion to the information in each, as in van Elteren's test.
    """
    folds = list(folds)
    by_class = np.full(folds[0][1].shape[1], np.nan)
    influence, sizes = np.zeros(len(codes)), []
    for code in range(len(by_class)):
        member = codes == code
        weight, placed, scored = np.zeros(len(codes)), np.zeros(len(codes)), 0.0
        for rows, scores in folds:
            inside = member[rows].sum()
            if 0 < inside < len(rows) and not np.isnan(scores[:, code]).any():
                counts_for = inside * (len(rows) - inside) / (len(rows) + 1) if by_size else 1
                share = counts_for / np.where(member[rows], inside, len(rows) - inside)
                weight[rows] += share
                placed[rows] += share * placements(member[rows], scores[:, code])
                scored += counts_for
        if scored:
            by_class[code] = np.clip(placed[member].sum() / scored, 0, 1)
            size = np.array([len(set(patients[side & (weight > 0)])) for side in (member, ~member)])
            unbiased = np.sqrt(size / np.maximum(size - 1, 1))
            # Centred on the overall AUC: a fold's own would hide the pull of its only positive.
            influence += np.where(member, *unbiased) * (placed - weight * by_class[code]) / scored
            sizes.append(size)
    if not sizes:
        return None
    return MeanAuc(by_class, np.bincount(patients, influence) / len(sizes), np.array(sizes))
