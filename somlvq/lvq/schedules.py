"""The paper's comparison of learning rates and epochs on a validation cohort."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from somlvq.lvq.batch import ONLINE_METHODS, Array
from somlvq.lvq.classifier import LVQClassifier

_POINTS = 20


@dataclass(frozen=True, eq=False)
class Schedules:
    """The share of tumours misclassified, (rates, epochs), and the parameters to use."""

    method: str
    rates: Array
    epochs: NDArray[np.intp]
    training_loss: Array
    validation_loss: Array
    best: dict[str, Any]


def compare_schedules(
    lvq: LVQClassifier,
    maps: ArrayLike,
    labels: ArrayLike,
    validation_maps: ArrayLike,
    validation_labels: ArrayLike,
) -> Schedules:
    """Train at `lvq`'s rate, a tenth of it and ten times it, for up to `lvq`'s epochs.

    The lowest validation loss wins. Ties are the rule with few tumours, and go to the schedule
    nearest `lvq`'s own. GLVQ and GMLVQ have no rate to choose: for them the losses are those of
    LVQ1 on the same maps, and `best` is empty.
    """
    online = lvq.rule().method in ONLINE_METHODS
    learner = clone(lvq).set_params(method=lvq.method if online else "lvq1")
    rates = np.array([lvq.learning_rate / 10, lvq.learning_rate, lvq.learning_rate * 10])
    rates = rates[rates < 1]
    epochs = np.unique(np.linspace(0, lvq.epochs, _POINTS + 1).round().astype(np.intp))
    losses = np.empty((2, len(rates), len(epochs)))
    for row, rate in enumerate(rates):
        start = None
        for column, more in enumerate(np.diff(epochs, prepend=0)):
            learner.set_params(learning_rate=rate, epochs=more).fit(maps, labels, start=start)
            start = learner.prototypes_
            losses[0, row, column] = np.mean(learner.predict(maps) != np.asarray(labels))
            calls = learner.predict(validation_maps)
            losses[1, row, column] = np.mean(calls != np.asarray(validation_labels))
    row, column = min(
        np.ndindex(losses[1].shape), key=lambda at: (losses[1][at], at[0] != 1, -at[1])
    )
    best = {"learning_rate": float(rates[row]), "epochs": int(epochs[column])} if online else {}
    return Schedules(learner.method, rates, epochs, losses[0], losses[1], best)
