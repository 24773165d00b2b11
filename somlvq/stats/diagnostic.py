"""What a two-by-two table says about a test."""

import math
from typing import Any

from somlvq.stats.proportions import proportion
from somlvq.stats.roc import Z_95


def diagnostic_measures(tp: int, fn: int, fp: int, tn: int) -> dict[str, dict[str, Any]]:
    """Proportions with Clopper-Pearson intervals, and ratios with log-normal ones."""
    positives, negatives = tp + fn, fp + tn
    return {
        "accuracy": proportion(tp + tn, positives + negatives),
        "sensitivity": proportion(tp, positives),
        "specificity": proportion(tn, negatives),
        "ppv": proportion(tp, tp + fp),
        "npv": proportion(tn, tn + fn),
        "lr_positive": _ratio((tp, positives), (fp, negatives), odds=False),
        "lr_negative": _ratio((fn, positives), (tn, negatives), odds=False),
        "odds_ratio": _ratio((tp, fn), (fp, tn), odds=True),
    }


def _ratio(above: tuple[int, int], below: tuple[int, int], *, odds: bool) -> dict[str, Any]:
    """The ratio of two fractions. An empty cell leaves no interval, and may leave no value."""
    (a, b), (c, d) = above, below
    value = float(a * d / (b * c)) if b * c else None
    if not value:
        return {"value": value, "interval": None}
    variance = 1 / a + 1 / c + (1 if odds else -1) * (1 / b + 1 / d)
    factor = math.exp(Z_95 * math.sqrt(max(variance, 0)))
    return {"value": value, "interval": [value / factor, value * factor]}
