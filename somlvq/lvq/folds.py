"""Inner cross-validation, for many labellings of the same maps at once."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from somlvq.errors import InputError
from somlvq.lvq.batch import LEFT_OUT, Array, Codes, Rule, class_distances, class_scores, score_unit

FOLDS = 5


def patient_numbers(groups: ArrayLike | None, rows: int) -> NDArray[np.intp]:
    """Number the patients from 0 as they first appear, so that their names do not matter."""
    if groups is None:
        return np.arange(rows)
    groups = np.asarray(groups)
    if groups.shape != (rows,):
        raise InputError(f"groups needs one entry for each of {rows} rows; got {groups.shape}.")
    _, first_rows, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return first_rows.argsort().argsort()[numbers]


def scores_of_fits(rule: Rule, maps: Array, codes: Codes, classes: int, queries: Array) -> Array:
    """`class_scores` of `queries` under each fit, (classes, queries, fits)."""
    rows = maps if queries is maps else np.vstack([maps, queries])
    scores = [
        class_scores(chunk[:, -len(queries) :], score_unit(chunk[:, : len(maps)]))
        for chunk in class_distances(rule, maps, codes, classes, rows)
    ]
    return np.concatenate(scores, axis=2)


def out_of_fold_scores(
    rule: Rule, maps: Array, codes: Codes, classes: int, patients: NDArray[np.intp]
) -> Array:
    """Score each row by a fit that saw no row of its patient, (classes, rows, labellings).

    Patients are dealt to the folds class by class. A class that lies within one fold has to stay
    in training, so its rows alone are scored in sample.
    """
    first_rows = np.unique(patients, return_index=True)[1]
    folds = (codes[first_rows].argsort(axis=0, kind="stable").argsort(axis=0) % FOLDS)[patients]
    members = codes == np.arange(classes)[:, None, None]
    held = folds[:, None] == np.arange(FOLDS)[:, None]  # (rows, folds, labellings)
    vanishes = ~(members[:, :, None] & ~held).any(axis=1)
    held &= ~(members[:, :, None] & vanishes[:, None]).any(axis=0)
    training = np.where(held, LEFT_OUT, codes[:, None]).reshape(len(maps), -1)
    scores = scores_of_fits(rule, maps, training, classes, maps).reshape(classes, *held.shape)
    return np.take_along_axis(scores, folds[None, :, None], axis=2)[:, :, 0]
