"""The work of one fold: fit a model from nothing, then refit its supervised stage many times."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from somlvq.evaluate.inputs import Truth
from somlvq.evaluate.predictions import Predictions, class_scores, predict_with
from somlvq.stats.roc import auc
from somlvq.voxels import take_rows

SHUFFLES_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Fold:
    """One model on one split. Rows index the whole cohort."""

    model: Any
    inputs: Any
    truth: Truth
    train: NDArray[np.intp]
    test: NDArray[np.intp]
    shuffles: dict[str, NDArray[np.int16]] = field(default_factory=dict)  # each (count, cohort)
    subsets: tuple[NDArray[np.intp], ...] = ()  # places in `train`, for the learning curve


@dataclass(frozen=True, eq=False)
class FoldResult:
    """What a fold's model said of the rows held out from it. AUCs have a column for each class."""

    predictions: Predictions
    chosen_features: tuple[str, ...] | None
    shuffled_aucs: dict[str, NDArray[np.float64]]
    subset_aucs: NDArray[np.float64]


def run_fold(fold: Fold) -> FoldResult:
    """Nothing fitted here sees a held-out row, whose label serves only to score."""
    n_classes = len(fold.truth.classes)
    labels, patients = fold.truth.codes[fold.train], fold.truth.patients[fold.train]
    if len(np.unique(labels)) < 2:
        return _unlearnable(fold)
    train, test = take_rows(fold.inputs, fold.train), take_rows(fold.inputs, fold.test)
    label_free, supervised = fold.model.stages()
    if label_free is not None:
        train, test = label_free.fit_transform(train), label_free.transform(test)

    def refitted_aucs(codes: NDArray, subset: NDArray[np.intp] | None = None) -> NDArray:
        """Fit to each row of `codes` in turn, on a `subset` of the training rows or on all."""
        places = slice(None) if subset is None else subset
        taught = codes[:, fold.train[places]].astype(np.intp)
        rows = train if subset is None else take_rows(train, subset)
        decisions = _decisions(supervised, rows, taught, test, patients[places])
        scores = class_scores(decisions, np.unique(taught[0]), n_classes)
        return class_aucs(codes[:, fold.test], scores)

    shuffled = {name: np.empty((len(rows), n_classes)) for name, rows in fold.shuffles.items()}
    for name, codes in fold.shuffles.items():
        for start in range(0, len(codes), SHUFFLES_AT_ONCE):
            batch = slice(start, start + SHUFFLES_AT_ONCE)
            shuffled[name][batch] = refitted_aucs(codes[batch])
    curve = [refitted_aucs(fold.truth.codes[None], subset)[0] for subset in fold.subsets]
    fitted = clone(supervised).fit(train, labels, groups=patients)
    chosen = getattr(fitted, "selected_features_", None)
    return FoldResult(
        predict_with(fitted, test, range(n_classes)),
        None if chosen is None else tuple(map(str, chosen)),
        shuffled,
        np.reshape(curve, (-1, n_classes)),
    )


def class_aucs(codes: NDArray, scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each class against the rest, from (..., rows) codes and (..., rows, classes) scores."""
    member = codes[..., None, :] == np.arange(scores.shape[-1])[:, None]
    return auc(member, np.swapaxes(scores, -1, -2))


def _decisions(supervised: Any, train: Any, labels: NDArray, test: Any, patients: NDArray) -> Any:
    if hasattr(supervised, "permuted_decisions"):
        return supervised.permuted_decisions(train, labels, test, groups=patients)
    fits = (clone(supervised).fit(train, row, groups=patients) for row in labels)
    return np.array([fitted.decision_function(test) for fitted in fits])


def _unlearnable(fold: Fold) -> FoldResult:
    """With one class left to train on, a model can only name it, and ranks nothing."""
    n_classes = len(fold.truth.classes)
    calls = np.full(len(fold.test), fold.truth.codes[fold.train[0]])

    def unscored(rows: int) -> NDArray[np.float64]:
        return np.full((rows, n_classes), np.nan)

    return FoldResult(
        Predictions(unscored(len(calls)), np.eye(n_classes)[calls], calls),
        None,
        {name: unscored(len(codes)) for name, codes in fold.shuffles.items()},
        unscored(len(fold.subsets)),
    )
