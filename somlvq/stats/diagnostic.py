"""What a two-by-two table says about a test."""

import math
from typing import Any

from somlvq.stats.proportions import proportion
from somlvq.stats.roc import Z_95


def diagnostic_measures(
    tp: float, fn: float, fp: float, tn: float, design_effect: float = 1.0
) -> dict[str, dict[str, Any]]:
    """Proportions with Clopper-Pearson intervals, and ratios with log-normal ones.

    A ratio with an empty cell has no interval, and an infinite one has no value either.
    """
    positives, negatives = tp + fn, fp + tn

    def ratio(a: float, b: float, c: float, d: float, sign: int) -> dict[str, Any]:
        """(a / b) / (c / d), where `sign` is 1 for two odds and -1 for two risks."""
        value = float(a * d / (b * c)) if b * c else None
        if not value:
            return {"value": value, "interval": None}
        variance = design_effect * (1 / a + sign / b + (1 / c + sign / d))
        factor = math.exp(Z_95 * math.sqrt(variance))
        return {"value": value, "interval": [value / factor, value * factor]}

    return {
        "accuracy": proportion(tp + tn, positives + negatives, design_effect),
        "sensitivity": proportion(tp, positives, design_effect),
        "specificity": proportion(tn, negatives, design_effect),
        "ppv": proportion(tp, tp + fp, design_effect),
        "npv": proportion(tn, tn + fn, design_effect),
        "lr_positive": ratio(tp, positives, fp, negatives, -1),
        "lr_negative": ratio(fn, positives, tn, negatives, -1),
        "odds_ratio": ratio(tp, fn, fp, tn, 1),
    }
