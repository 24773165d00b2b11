"""The paper's leave-six-out search, and what it finds in noise."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_X_y

from somlvq.errors import InputError
from somlvq.lvq.batch import LEFT_OUT, Array, Codes, Rule, class_distances
from somlvq.lvq.classifier import LVQClassifier, encode_labels
from somlvq.lvq.folds import patient_numbers
from somlvq.lvq.splits import Splits

_MOST_EXHAUSTIVE = 200_000
_SAMPLE = 2_000
_SMALLEST_SAMPLE = 16
_BUDGET = 4e10  # Multiplications: a few seconds.


@dataclass(frozen=True)
class Funnel:
    """How many splits pass a threshold: in training, in validation too, and balanced as well."""

    splits: int
    training: float
    both: float
    balanced: float


@dataclass(frozen=True, eq=False)
class _Problem:
    rule: Rule
    maps: Array
    codes: Codes
    patients: NDArray[np.intp]
    seed: int | None


@dataclass(frozen=True, eq=False)
class LeaveOutSearch:
    """One LVQ fit for each split.

    Attributes
    ----------
    held_out : ndarray of shape (splits, n_out)
        Row numbers.
    correct : ndarray of shape (splits, n_out)
        Whether each of those rows was classified correctly.
    training_accuracy : ndarray of shape (splits,)
    balanced : ndarray of shape (splits,)
        Whether the left-out rows hold the classes in the cohort's proportions, to within one row.
    possible_splits : int
    """

    held_out: NDArray[np.intp]
    correct: NDArray[np.bool_]
    training_accuracy: Array
    balanced: NDArray[np.bool_]
    possible_splits: int
    _problem: _Problem = field(repr=False)

    @property
    def validation_accuracy(self) -> Array:
        """Accuracy on the left-out rows, (splits,)."""
        return self.correct.mean(axis=1)

    @property
    def exhaustive(self) -> bool:
        """False if the splits are a sample."""
        return len(self.held_out) == self.possible_splits

    @property
    def subject_accuracy(self) -> Array:
        """How often each row was right when left out; NaN if it never was left out."""
        rows, count = self.held_out.ravel(), len(self._problem.maps)
        with np.errstate(invalid="ignore"):
            return np.bincount(rows, self.correct.ravel(), count) / np.bincount(rows, None, count)

    def funnel(self, threshold: float = 0.83) -> Funnel:
        """Count the splits whose accuracy reaches `threshold`."""
        training = self.training_accuracy >= threshold
        both = training & (self.validation_accuracy >= threshold)
        counts = (int(passed.sum()) for passed in (training, both, both & self.balanced))
        return Funnel(len(self.held_out), *counts)

    def funnel_on_noise(self, threshold: float = 0.83) -> Funnel:
        """The counts to expect of as many splits if the labels were shuffled among the patients.

        It is estimated from random splits, each with a shuffle of its own.
        """
        problem, splits = self._problem, len(self.held_out)
        rng = np.random.default_rng(problem.seed)
        trials = int(np.clip(_affordable(problem) // 4, _SMALLEST_SAMPLE, 10 * _SAMPLE))
        by_patient = problem.codes[np.unique(problem.patients, return_index=True)[1]]
        codes = rng.permuted(np.tile(by_patient[:, None], trials), axis=0)[problem.patients]
        held_out = self.held_out[rng.integers(splits, size=trials)]
        found = _search(problem, codes, held_out, splits).funnel(threshold)
        counts = (count * splits / trials for count in (found.training, found.both, found.balanced))
        return Funnel(splits, *counts)


def leave_out_search(
    maps: ArrayLike,
    labels: ArrayLike,
    n_out: int = 6,
    learning_rate: float = 0.001,
    epochs: int = 1000,
    groups: ArrayLike | None = None,
    *,
    max_splits: int | None = None,
    random_state: int | None = 0,
    **lvq_parameters: Any,
) -> LeaveOutSearch:
    """Fit an `LVQClassifier` without each set of `n_out` rows, and classify those rows.

    Parameters
    ----------
    maps : array-like of shape (tumours, neurons)
    labels : array-like of shape (tumours,)
    groups : array-like of shape (tumours,), optional
        A patient's rows are left out together; see `Splits`.
    max_splits : int, optional
        Past this many splits, run a sample of this many. By default all are run if there are at
        most 200,000 and that takes a few seconds; else 2,000, or as many as fit in that time.
    random_state : int or None
        Seeds the sample.
    **lvq_parameters
        The other parameters of `LVQClassifier`, such as `method`.
    """
    rule = LVQClassifier(learning_rate=learning_rate, epochs=epochs, **lvq_parameters).rule()
    points, labels = check_X_y(maps, labels, dtype=np.float64)
    rows = len(points)
    patients = patient_numbers(groups, rows)
    problem = _Problem(rule, points, encode_labels(labels)[1], patients, random_state)
    if not 1 <= n_out <= rows - 2 or np.bincount(patients).min() > rows - 2:
        raise InputError(
            f"Cannot leave out {n_out} of {rows} tumours from {patients.max() + 1} patients "
            "and keep two to train on. Leave out fewer, and at least one."
        )
    if max_splits is not None and max_splits < 1:
        raise InputError(f"max_splits must be at least 1; got {max_splits}.")
    splits = Splits(patients, n_out)
    if max_splits is None:
        affordable = _affordable(problem)
        all_fit = splits.count <= min(_MOST_EXHAUSTIVE, affordable)
        max_splits = splits.count if all_fit else min(max(affordable, _SMALLEST_SAMPLE), _SAMPLE)
    held_out = splits.choose(max_splits, random_state)
    return _search(problem, problem.codes[:, None], held_out, splits.count)


def _affordable(problem: _Problem) -> int:
    """How many fits the budget allows. It depends on sizes alone, never on a clock."""
    rule, rows = problem.rule, len(problem.maps)
    features = min(problem.maps.shape)
    prototypes = (int(problem.codes.max()) + 1) * rule.prototypes_per_class
    # With over two prototypes, rows keep changing sides: LVQ1 cannot jump, and descent is slow.
    jumping, descent = (min(rows, rule.epochs), 150) if prototypes == 2 else (rule.epochs, 1_000)
    passes = {
        "lvq1": 3 * jumping,
        "lvq2.1": 3 * rule.epochs,
        "glvq": descent,
        "gmlvq": 3 * descent * features,
    }
    return int(_BUDGET / (rows * features * prototypes * max(passes[rule.method], 1)))


def _search(
    problem: _Problem, codes: Codes, held_out: NDArray[np.intp], possible: int
) -> LeaveOutSearch:
    """`codes` is (rows, 1), or (rows, splits) to label each split differently."""
    (splits, size), rows, classes = held_out.shape, len(codes), int(problem.codes.max()) + 1
    codes = codes.astype(np.min_scalar_type(-classes))
    cells = held_out.T * splits + np.arange(splits)  # Flat places in a (rows, splits) array.
    truth = np.broadcast_to(codes, (rows, splits))
    training = truth.copy()
    held_codes = training.take(cells)
    training.put(cells, LEFT_OUT)
    chunks = class_distances(problem.rule, problem.maps, training, classes, problem.maps)
    right = np.concatenate([_nearest(chunk, codes.dtype) for chunk in chunks], axis=1) == truth
    correct = right.take(cells)
    training_accuracy = (right.sum(axis=0) - correct.sum(axis=0)) / (rows - size)
    balanced = np.ones(splits, np.bool_)
    for code in range(classes):
        fair_share = (codes == code).sum(axis=0) * size
        balanced &= np.abs((held_codes == code).sum(axis=0) * rows - fair_share) < rows
    return LeaveOutSearch(held_out, correct.T, training_accuracy, balanced, possible, problem)


def _nearest(distances: Array, kind: np.dtype[Any]) -> Codes:
    """`argmin` over the first axis, which numpy does slowly when that axis is short."""
    least, nearest = distances[0], np.zeros(distances.shape[1:], kind)
    for code in range(1, len(distances)):
        nearest += (distances[code] < least) * (code - nearest)
        least = np.minimum(least, distances[code])
    return nearest
