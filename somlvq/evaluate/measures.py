"""The measures that cross-validation and the held-out test share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.evaluate.inputs import Truth
from somlvq.evaluate.predictions import Predictions
from somlvq.stats.calibration import brier_score, calibration
from somlvq.stats.diagnostic import diagnostic_measures
from somlvq.stats.fold_auc import MeanAuc, mean_auc
from somlvq.stats.proportions import proportion, tidy_count

# In cross-validation each patient also trains the models that score the others, which DeLong's
# variance leaves out. For a linear model with no signal, that doubles it.
SHARED_TRAINING = 2.0


@dataclass(frozen=True, eq=False)
class Answers:
    """One model's answers on rows it had not seen, fold by fold.

    The folds cover the cohort once for each repeat, in order. A held-out cohort is one fold.
    """

    truth: Truth
    rows: Sequence[NDArray[np.intp]]
    predictions: Sequence[Predictions]
    uneven: bool = (
        False  # The folds are sites, and one of two tumours must not count like the rest.
    )

    @cached_property
    def auc(self) -> MeanAuc | None:
        return self._mean_auc([each.scores for each in self.predictions])

    def class_auc(self, code: int) -> MeanAuc | None:
        """That of one class against the rest."""
        wanted = np.arange(len(self.truth.classes)) == code
        return self._mean_auc([np.where(wanted, each.scores, np.nan) for each in self.predictions])

    @cached_property
    def calls(self) -> NDArray[np.intp]:
        """(repeats, tumours)"""
        return self._by_repeat([each.calls for each in self.predictions])

    @cached_property
    def scores(self) -> NDArray[np.float64]:
        """(repeats, tumours, classes)"""
        return self._by_repeat([each.scores for each in self.predictions])

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """(repeats, tumours, classes)"""
        return self._by_repeat([each.probabilities for each in self.predictions])

    @cached_property
    def correct(self) -> NDArray[np.float64]:
        """The share of repeats in which each tumour was called rightly."""
        return (self.calls == self.truth.codes).mean(axis=0)

    @property
    def inflation(self) -> float:
        return SHARED_TRAINING if len(self.rows) > 1 else 1.0

    def describe_auc(self, code: int | None = None) -> dict[str, Any]:
        """The AUC and its interval: of one class against the rest, or the mean over classes."""
        area = self.auc if code is None or len(self.truth.classes) == 2 else self.class_auc(code)
        if area is None:
            return {"auc": None, "auc_interval": None}
        return {"auc": area.value, "auc_interval": area.interval(self.inflation)}

    def auc_over(self, other: "Answers") -> dict[str, Any] | None:
        """By how much this model's AUC exceeds another's on the same folds."""
        return self.auc.minus(other.auc, self.inflation) if self.auc and other.auc else None

    def accuracy(self, rows: NDArray[np.intp]) -> dict[str, Any]:
        return proportion(self.correct[rows].sum(), len(rows), self.truth.take(rows).design_effect)

    def _mean_auc(self, scores: list[NDArray[np.float64]]) -> MeanAuc | None:
        folds = zip(self.rows, scores, strict=True)
        return mean_auc(self.truth.codes, self.truth.patients, folds, by_size=self.uneven)

    def _by_repeat(self, parts: list[NDArray]) -> NDArray:
        order = np.concatenate(self.rows).reshape(-1, len(self.truth)).argsort(axis=1)
        joined = np.concatenate(parts).reshape(*order.shape, *parts[0].shape[1:])
        return np.array([values[places] for values, places in zip(joined, order, strict=True)])


def describe_answers(answers: Answers) -> dict[str, Any]:
    """A model's record in the results. Counts are means over repeats.

    Sensitivity and its kin set the positive class against all the others.
    """
    truth = answers.truth
    n_classes, positive, repeats = len(truth.classes), truth.positive_code, len(answers.calls)
    pairs = (truth.codes * n_classes + answers.calls).ravel()
    counts = np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes)
    outcomes = 2 * (truth.codes == positive) + (answers.calls == positive)
    tn, fp, fn, tp = np.bincount(outcomes.ravel(), minlength=4) / repeats
    measures = diagnostic_measures(tp, fn, fp, tn, truth.design_effect)
    measures["accuracy"] = proportion(counts.trace() / repeats, len(truth), truth.design_effect)
    by_class: dict[str, Any] = {
        name: {
            "recall": proportion(row[code] / repeats, row.sum() / repeats, truth.design_effect),
            **answers.describe_auc(code),
        }
        for code, (name, row) in enumerate(zip(truth.classes, counts, strict=True))
    }
    recalls = [each["recall"]["value"] for each in by_class.values() if each["recall"]["n"]]
    return {
        "n": len(truth),
        "correct": measures["accuracy"]["count"],
        "accuracy": measures["accuracy"]["value"],
        "accuracy_interval": measures["accuracy"]["interval"],
        "balanced_accuracy": float(np.mean(recalls)),
        "sensitivity": measures["sensitivity"]["value"],
        "specificity": measures["specificity"]["value"],
        **answers.describe_auc(),
        "measures": measures,
        "by_class": by_class,
        "confusion": [[tidy_count(count / repeats) for count in row] for row in counts],
        "brier": float(np.mean([brier_score(truth.codes, each) for each in answers.probabilities])),
        # One repeat only: averaging repeats would describe an ensemble that nobody is given.
        "calibration": calibration(
            truth.codes == positive, answers.probabilities[0, :, positive], truth.design_effect
        ),
    }


def describe_cohort(truth: Truth) -> dict[str, Any]:
    """Its size, and what guessing from the class frequencies would score on it."""
    counts = truth.tumour_counts.sum(axis=0)
    frequencies = np.tile(counts / len(truth), (len(truth), 1))
    return {
        "tumours": len(truth),
        "patients": len(truth.tumour_counts),
        "class_counts": dict(zip(truth.classes, counts.tolist(), strict=True)),
        "majority_accuracy": float(counts.max() / len(truth)),
        "base_rate_brier": brier_score(truth.codes, frequencies),
    }


def describe_subjects(answers: Mapping[str, Answers]) -> dict[str, dict[str, dict[str, Any]]]:
    """By subject and model: the score and probability of the positive class, and the call.

    Over repeats these are the mean score, the mean probability and the commonest call, of which
    a tie goes to the class with the higher mean score.
    """
    subjects: dict[str, dict[str, dict[str, Any]]] = {}
    for name, each in answers.items():
        truth = each.truth
        scores = each.scores.mean(axis=0)
        votes = (each.calls[..., None] == np.arange(len(truth.classes))).sum(axis=0)
        calls = np.lexsort([np.nan_to_num(scores, nan=-np.inf), votes])[:, -1]
        probabilities = each.probabilities[..., truth.positive_code].mean(axis=0)
        for row, subject in enumerate(truth.subjects):
            subjects.setdefault(subject, {})[name] = {
                "prediction": truth.classes[calls[row]],
                "score": number(scores[row, truth.positive_code]),
                "probability": float(probabilities[row]),
                "correct": float(each.correct[row]),
            }
    return subjects


def describe_added_value(answers: Mapping[str, Answers]) -> dict[str, Any]:
    """For each model named "base+other", by how much its AUC exceeds that of the base alone."""
    bases = {name: name.partition("+")[0] for name in answers if "+" in name}
    return {
        name: {"over": base, "auc": answers[name].auc_over(answers[base])}
        for name, base in bases.items()
        if base in answers
    }


def average_aucs(aucs: NDArray[np.float64]) -> Any:
    """Average (folds, ..., classes) AUCs over the folds that score a class, then by class."""
    return (
        np.ma.masked_invalid(aucs).mean(axis=0).mean(axis=-1, keepdims=True).filled(np.nan)[..., 0]
    )


def permutation_p(observed: float, shuffled: NDArray[np.float64]) -> float | None:
    """The share of labellings, the true one among them, that do at least as well."""
    if not len(shuffled):
        return None
    # The margin keeps rounding from breaking a tie in the model's favour.
    return float((1 + (~(shuffled < observed - 1e-9)).sum()) / (1 + len(shuffled)))


def number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
