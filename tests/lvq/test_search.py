from collections import Counter
from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from somlvq import InputError, LVQClassifier, leave_out_search
from somlvq.lvq.splits import Splits
from tests.lvq import plain


def assert_same_answers(search, split, right):
    held = search.held_out[split]
    assert_array_equal(search.correct[split], right[held])
    assert search.training_accuracy[split] == pytest.approx(np.delete(right, held).mean())


def test_the_papers_search_runs_every_split_and_equals_a_plain_loop():
    maps, labels = plain.cohort((12, 12), features=81)
    search = leave_out_search(maps, labels)
    assert search.exhaustive
    assert_array_equal(search.held_out, list(combinations(range(24), 6)))
    assert search.balanced.sum() == 48_400
    for split in range(0, 134_596, 27_001):
        rows = [np.delete(each, search.held_out[split], axis=0) for each in (maps, labels)]
        prototypes = plain.online(*rows, plain.class_means(*rows), [0, 1], 0.001, 1000)
        assert_same_answers(search, split, cdist(maps, prototypes).argmin(axis=1) == labels)


@pytest.mark.parametrize("method", ["lvq1", "lvq2.1", "glvq", "gmlvq"])
@pytest.mark.parametrize(("sizes", "per_class"), [((8, 4), 1), ((5, 5), 2), ((5, 4, 1), 1)])
def test_each_split_is_a_fit_of_its_own(method, sizes, per_class):
    maps, labels = plain.cohort(sizes, features=20)
    options = {"method": method, "prototypes_per_class": per_class, "balanced": True}
    options["epochs"] = 1000 if method == "lvq1" else 8
    search = leave_out_search(maps, labels, n_out=2, **options)
    for split, held in enumerate(search.held_out):
        lvq = LVQClassifier(**options).fit(np.delete(maps, held, 0), np.delete(labels, held))
        assert_same_answers(search, split, lvq.predict(maps) == labels)


@given(st.lists(st.integers(1, 3), min_size=3, max_size=7), st.integers(1, 5), st.integers(0, 99))
def test_splits_are_the_sets_of_whole_patients(sizes, n_out, seed):
    patients = np.random.default_rng(seed).permutation(np.repeat(range(len(sizes)), sizes))
    splits = Splits(patients, n_out)
    expected = {
        frozenset(np.flatnonzero(np.isin(patients, chosen)))
        for count in range(1, splits.size + 1)
        for chosen in combinations(range(len(sizes)), count)
        if sum(sizes[patient] for patient in chosen) == splits.size
    }
    assert Counter(map(frozenset, splits.choose(10**6, 0))) == Counter(expected)
    assert splits.size <= max(n_out, min(sizes))


def test_a_patients_rows_are_left_out_together():
    maps, labels = plain.cohort((6, 6))
    groups = np.array(list("aabbccdefghi"))
    for held in leave_out_search(maps, labels, n_out=3, groups=groups).held_out:
        assert not set(groups[held]) & set(np.delete(groups, held))


def test_a_large_cohort_gets_a_seeded_sample():
    maps, labels = plain.cohort((30, 30), features=4, effect=2)
    first, again, other = (leave_out_search(maps, labels, random_state=s) for s in (1, 1, 2))
    assert (first.exhaustive, first.possible_splits) == (False, comb(60, 6))
    assert len(np.unique(first.held_out, axis=0)) == 2000
    assert_allclose(np.bincount(first.held_out.ravel()), 200, rtol=0.3)
    assert_array_equal(first.held_out, again.held_out)
    assert not np.array_equal(first.held_out, other.held_out)


def test_more_splits_than_an_int64_holds_can_be_sampled():
    splits = Splits(np.arange(1000), 12)
    assert splits.count == comb(1000, 12)
    assert (np.diff(splits.choose(50, 0)) > 0).all()


def test_summaries_count_what_they_say():
    maps, labels = plain.cohort((6, 6), effect=1)
    search = leave_out_search(maps, labels, n_out=4)
    both = (search.training_accuracy >= 0.75) & (search.validation_accuracy >= 0.75)
    even = labels[search.held_out].sum(axis=1) == 2
    funnel = search.funnel(0.75)
    assert (funnel.splits, funnel.both, funnel.balanced) == (495, both.sum(), (both & even).sum())
    assert 0 < funnel.balanced < funnel.both < funnel.training
    assert search.subject_accuracy[3] == search.correct[search.held_out == 3].mean()


def test_the_funnel_on_noise_is_the_mean_over_shuffled_labels():
    rng, (maps, labels) = np.random.default_rng(0), plain.cohort((5, 5), effect=3)
    searches = (leave_out_search(maps, rng.permutation(labels), 2, epochs=9) for _ in range(200))
    expected = np.mean([search.funnel(0.7).both for search in searches])
    found = leave_out_search(maps, labels, 2, epochs=9).funnel_on_noise(0.7)
    assert found.both == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("n_out", [0, 5, 9])
def test_too_many_or_too_few_left_out_is_refused(n_out):
    with pytest.raises(InputError, match=f"Cannot leave out {n_out} of 6"):
        leave_out_search(*plain.cohort((3, 3)), n_out=n_out)
