"""Whether more patients would help, and how many a test would need."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from somlvq.evaluate.inputs import Truth
from somlvq.evaluate.measures import average_aucs, number
from somlvq.evaluate.refit import Fold, FoldResult
from somlvq.stats.fold_auc import MeanAuc
from somlvq.stats.proportions import subjects_needed

LEARNING_SHARES = (0.25, 0.5, 0.75)
WANTED_WIDTHS = (0.4, 0.3, 0.2, 0.1)
# A rate near 0 or 1 in a small cohort is partly luck, and would promise too narrow an interval.
PLANNING_RANGE = (0.1, 0.9)


def learning_curve(
    folds: Sequence[Fold], results: Sequence[FoldResult], whole: MeanAuc
) -> list[dict[str, Any]]:
    """The mean AUC against the mean number of labelled tumours that a fold's model was given."""
    sizes = np.mean([[*map(len, fold.subsets), len(fold.train)] for fold in folds], axis=0)
    aucs = [*average_aucs(np.array([result.subset_aucs for result in results])), whole.value]
    by_size = dict(zip(sizes.tolist(), aucs, strict=True))
    return [{"tumours": size, "auc": number(area)} for size, area in by_size.items()]


def cohort_sizes(record: Mapping[str, Any], truth: Truth) -> list[dict[str, Any]]:
    """The test patients that each width of 95% interval needs, at this mix of classes."""
    share = record["measures"]["sensitivity"]["n"] / len(truth)
    shares = {"accuracy": 1.0, "sensitivity": share, "specificity": 1 - share}

    def needed(measure: str, width: float) -> int | None:
        if not shares[measure]:
            return None
        rate = float(np.clip(record[measure], *PLANNING_RANGE))
        return math.ceil(subjects_needed(width, rate) / shares[measure])

    return [
        {"width": width, **{measure: needed(measure, width) for measure in shares}}
        for width in WANTED_WIDTHS
    ]
