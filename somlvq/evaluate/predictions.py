"""A fitted model's answers, in one shape for any number of classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Predictions:
    """A column for each class. One that the model never saw has NaN scores and probability 0."""

    scores: NDArray[np.float64]  # higher speaks for that class; with two classes, (-d, d)
    probabilities: NDArray[np.float64]
    calls: NDArray[np.intp]  # columns, by the cut-off fixed in training


def predict_with(estimator: Any, inputs: Any, classes: Sequence[Any]) -> Predictions:
    """Ask a fitted estimator about `inputs`; `classes` gives the order of the columns."""
    column_of = {label: column for column, label in enumerate(classes)}
    known = [column_of[label] for label in estimator.classes_]
    scores = class_scores(estimator.decision_function(inputs), known, len(classes))
    probabilities = np.zeros(scores.shape)
    probabilities[:, known] = estimator.predict_proba(inputs)
    calls = np.array([column_of[label] for label in estimator.predict(inputs)], dtype=np.intp)
    return Predictions(scores, probabilities, calls)


def class_scores(decisions: NDArray, known: Any, n_classes: int) -> NDArray[np.float64]:
    """Spread decisions among the `known` classes over a last axis of all classes."""
    if not np.isfinite(decisions).all():
        raise ValueError("A model gave a score that is not finite.")
    if len(known) == 2:
        decisions = np.stack([-decisions, decisions], axis=-1)
    scores = np.full((*decisions.shape[:-1], n_classes), np.nan)
    scores[..., known] = decisions
    return scores
