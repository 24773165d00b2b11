"""Whether a model has learned the tumours or the hospitals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.evaluate.baselines import LogisticBaseline
from somlvq.evaluate.inputs import Truth
from somlvq.evaluate.measures import Answers
from somlvq.evaluate.refit import Fold

# Past this many, the smallest sites count as one, so that the work stays linear in the cohort.
MAX_SITES = 20


def site_codes(truth: Truth) -> NDArray[np.intp]:
    """Each tumour's site, numbered from the largest."""
    codes = np.zeros(len(truth), dtype=np.intp)
    for code, rows in enumerate(truth.site_rows.values()):
        codes[rows] = code
    return codes


def site_model(truth: Truth) -> tuple[LogisticBaseline, NDArray[np.float64]]:
    """A model that knows nothing of a tumour but its site, and its input."""
    codes = _pooled_codes(truth)
    return LogisticBaseline(), np.eye(codes.max() + 1)[codes]


def leave_site_out_folds(model: Any, inputs: Any, truth: Truth) -> list[Fold]:
    """A fold for each site, trained on the patients who were never scanned there."""
    codes, folds = _pooled_codes(truth), []
    for code in np.unique(codes):
        test = np.flatnonzero(codes == code)
        train = np.flatnonzero(~np.isin(truth.patients, truth.patients[test]))
        folds.append(Fold(model, inputs, truth, train, test))
    return folds if all(len(fold.train) for fold in folds) else []


def describe_sites(
    by_model: Mapping[str, Answers], left_out: Mapping[str, Answers | None]
) -> dict[str, Any]:
    """Each site's accuracy in the ordinary folds, and when none of its tumours was trained on."""
    truth = next(iter(by_model.values())).truth
    unseen = {name: answers for name, answers in left_out.items() if answers}
    return {
        "by_site": {
            site: {
                "class_counts": {
                    label: int((truth.codes[rows] == code).sum())
                    for code, label in enumerate(truth.classes)
                },
                "accuracy": {name: each.accuracy(rows) for name, each in by_model.items()},
                "accuracy_left_out": {name: each.accuracy(rows) for name, each in unseen.items()},
            }
            for site, rows in truth.site_rows.items()
        },
        "leave_one_site_out": {
            name: {"accuracy": each.accuracy(np.arange(len(truth))), **each.describe_auc()}
            for name, each in unseen.items()
        },
    }


def _pooled_codes(truth: Truth) -> NDArray[np.intp]:
    return np.minimum(site_codes(truth), MAX_SITES - 1)
