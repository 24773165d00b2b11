"""Dealing patients into folds, and shuffling labels in a way that those folds cannot notice."""

import numpy as np
from numpy.typing import NDArray

from somlvq.evaluate.inputs import Truth


def possible_folds(truth: Truth, wanted: int) -> int:
    """The most folds, up to `wanted`, that can each hold patients of the two commonest classes."""
    return min(wanted, int(np.sort((truth.tumour_counts > 0).sum(axis=0))[-2]))


def deal_folds(truth: Truth, n_folds: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Each tumour's fold, stratified by class, with a patient's tumours together.

    The deal sees only which classes a patient has. That is what makes `shuffle_labels` exact.
    """
    has = truth.tumour_counts > 0
    rarest_first = np.argsort(has.sum(axis=0), kind="stable")
    has = has[:, rarest_first]
    # Patients of several classes go first, as they are the hardest to place evenly.
    order = np.lexsort([rng.permutation(len(has)), *~has.T[::-1], -has.sum(axis=1)])
    held = np.zeros((n_folds, has.shape[1]), dtype=np.intp)
    fold_of = np.empty(len(has), dtype=np.intp)
    for patient in order:
        alike = held[:, has[patient]]
        fold_of[patient] = np.lexsort([held.sum(axis=1), *alike.T[::-1]])[0]
        held[fold_of[patient]] += has[patient]
    return fold_of[truth.patients]


def shuffle_labels(
    truth: Truth, strata: NDArray[np.intp], count: int, rng: np.random.Generator
) -> NDArray[np.int16]:
    """`count` rows of class codes, exchanged between patients of the same stratum.

    Folds were dealt to balance the true labels, so a free shuffle would be a different experiment,
    with lopsided folds. Pass the folds as `strata`. Patients of one class swap that class. Those of
    several swap with others who have as many tumours, and shuffle among their own.
    """
    counts, patients = truth.tumour_counts, truth.patients
    sizes = counts.sum(axis=1)
    pure = (counts > 0).sum(axis=1) == 1
    by_patient = np.argsort(patients, kind="stable")
    starts = sizes.cumsum() - sizes
    kinds = np.column_stack([strata[by_patient[starts]], np.where(pure, 0, sizes)])
    shuffled = np.empty((count, len(truth)), dtype=np.int16)
    for kind in np.unique(kinds, axis=0):
        members = np.flatnonzero((kinds == kind).all(axis=1))
        donors = rng.permuted(np.tile(members, (count, 1)), axis=1)
        if size := kind[1]:
            slots = rng.permuted(np.tile(np.arange(size), (*donors.shape, 1)), axis=2)
            rows = by_patient[starts[members, None] + np.arange(size)]
            shuffled[:, rows] = truth.codes[by_patient[starts[donors, None] + slots]]
        else:
            rows = np.flatnonzero(np.isin(patients, members))
            shuffled[:, rows] = counts.argmax(axis=1)[donors][
                :, members.searchsorted(patients[rows])
            ]
    return shuffled


def joining_order(truth: Truth, rows: NDArray[np.intp], rng: np.random.Generator) -> NDArray:
    """For each of `rows`, the share of a learning curve above which it joins the training set.

    Patients join whole and classes evenly. Two patients of each class are there from the start.
    """
    patients = truth.patients[rows]
    joins = np.ones(len(truth.tumour_counts))
    for code in np.unique(truth.codes[rows]):
        members = rng.permutation(np.unique(patients[truth.codes[rows] == code]))
        place = np.arange(len(members))
        joins[members] = np.minimum(joins[members], np.where(place < 2, 0, place / len(members)))
    return joins[patients]
