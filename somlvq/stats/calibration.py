"""Whether predicted probabilities mean what they say."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from somlvq.stats.logistic import fit_logistic
from somlvq.stats.proportions import proportion
from somlvq.stats.roc import Z_95

SUBJECTS_PER_BIN = 10
MAX_BINS = 10


def brier_score(codes: ArrayLike, probabilities: ArrayLike) -> float:
    """Half the mean summed squared error of (subjects, classes) probabilities, from 0 to 1.

    With two classes this is the usual mean of (probability - outcome)².
    """
    predicted = np.asarray(probabilities, dtype=np.float64)
    observed = np.eye(predicted.shape[1])[np.asarray(codes)]
    return float(((predicted - observed) ** 2).sum(axis=1).mean() / 2)


def calibration(
    truth: ArrayLike, probability: ArrayLike, design_effect: float = 1.0
) -> dict[str, Any]:
    """Observed against predicted frequency, overall and in bins of about equal size.

    `slope` is that of the outcome on the predicted log odds: below 1, the probabilities are too
    extreme. It is None where they are constant or separate the classes.
    """
    positive = np.asarray(truth, dtype=bool)
    predicted = np.asarray(probability, dtype=np.float64)
    n_bins = min(max(len(positive) // SUBJECTS_PER_BIN, 2), MAX_BINS)
    bins = np.quantile(predicted, np.arange(1, n_bins) / n_bins).searchsorted(predicted)

    def compare(rows: Any) -> dict[str, Any]:
        observed = proportion(positive[rows].sum(), len(positive[rows]), design_effect)
        return {"predicted": float(predicted[rows].mean()), "observed": observed}

    log_odds = logit(np.clip(predicted, 1e-9, 1 - 1e-9))
    fit = fit_logistic(log_odds[:, None], positive)
    slope = None
    if fit.converged and np.ptp(log_odds) > 1e-9:
        value = float(fit.coefficients[1])
        margin = Z_95 * float(design_effect * fit.covariance[1, 1]) ** 0.5
        slope = {"value": value, "interval": [value - margin, value + margin]}
    return {
        **compare(slice(None)),
        "slope": slope,
        "bins": [compare(bins == index) for index in np.unique(bins)],
    }
