from collections import Counter

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import chisquare

from somlvq.evaluate.folds import deal_folds, joining_order, possible_folds, shuffle_labels
from tests.evaluate.cohorts import make_truth

# Each patient is the labels of their tumours.
cohorts = st.lists(st.text("abc", min_size=1, max_size=3), min_size=6, max_size=30)


def truth_of(patients):
    owners = [index for index, labels in enumerate(patients) for _ in labels]
    truth = make_truth("".join(patients), owners, classes="abc")
    return truth.take(np.random.default_rng(0).permutation(len(truth)))


def kinds_of_patient(truth, codes, rows):
    """A patient of one class counts as that class; any other as their sorted labels."""
    labels = (sorted(codes[truth.patients == patient]) for patient in set(truth.patients[rows]))
    return Counter(tuple(each) if len(set(each)) > 1 else each[0] for each in labels)


@given(st.lists(st.integers(2, 25), min_size=2, max_size=4), st.integers(0, 99))
def test_folds_are_as_even_as_counts_allow(sizes, seed):
    truth = make_truth("".join(label * size for label, size in zip("abcd", sizes, strict=False)))
    n_folds = possible_folds(truth, 5)
    folds = deal_folds(truth, n_folds, np.random.default_rng(seed))
    assert n_folds == min(5, sorted(sizes)[-2])
    for rows in (slice(None), *(truth.codes == code for code in range(len(sizes)))):
        assert np.ptp(np.bincount(folds[rows], minlength=n_folds)) <= 1


@given(cohorts)
def test_patients_stay_whole_and_shuffles_keep_each_folds_mix(patients):
    truth, rng = truth_of(patients), np.random.default_rng(0)
    assume((n_folds := possible_folds(truth, 5)) > 1)
    folds = deal_folds(truth, n_folds, rng)
    assert len(set(zip(truth.patients, folds, strict=True))) == len(patients)
    assert len(set(folds)) == n_folds
    for codes in shuffle_labels(truth, folds, 3, rng):
        for rows in (folds == fold for fold in range(n_folds)):
            assert kinds_of_patient(truth, codes, rows) == kinds_of_patient(
                truth, truth.codes, rows
            )


def test_every_allowed_labelling_is_equally_likely():
    truth = truth_of(["a", "bb", "a", "ab", "ac"])
    shuffles = shuffle_labels(truth, np.zeros(len(truth), int), 5000, np.random.default_rng(0))
    counts = np.unique(shuffles, axis=0, return_counts=True)[1]
    assert len(counts) == 3 * 2 * 4  # who is b, who is ab, and the order inside two patients
    assert chisquare(counts).pvalue > 0.01


@given(cohorts)
def test_the_learning_curve_starts_with_every_class_and_whole_patients(patients):
    truth = truth_of(patients)
    joins = joining_order(truth, np.arange(len(truth)), np.random.default_rng(0))
    assert set(truth.codes[joins == 0]) == set(truth.codes)
    assert len(set(zip(truth.patients, joins, strict=True))) == len(patients)
