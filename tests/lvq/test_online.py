import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from somlvq import InputError, LVQClassifier
from somlvq.lvq import compare_schedules
from tests.lvq import plain


def from_r(shared, name):
    folder = shared / "reference/statistics"
    expected = json.loads((folder / "expected.json").read_bytes())["lvq"][name]
    table = np.loadtxt(folder / expected["input"], str, delimiter=",", skiprows=1)
    parts = (table[table[:, 0] == role] for role in ("train", "test", "start"))
    return expected, *((part[:, 2:].astype(float), part[:, 1].astype(int)) for part in parts)


@pytest.mark.parametrize("name", ["points", "maps"])
def test_lvq1_equals_r(shared, name):
    expected, training, test, (start, _) = from_r(shared, name)
    (run,) = (run for run in expected["cyclic"] if run["schedule"] == "constant")
    lvq = LVQClassifier("lvq1", run["alpha"], run["epochs"], prototypes_per_class=len(start) // 2)
    lvq.fit(*training, start=start)
    assert_allclose(lvq.prototypes_, run["prototypes"], atol=1e-8)
    assert_array_equal(lvq.predict(training[0]), run["train_predicted"])
    assert_array_equal(lvq.predict(test[0]), run["test_predicted"])


def test_the_plain_lvq21_equals_r(shared):
    """R lowers the rate at each step, so it checks the loop that checks us."""
    expected, (maps, labels), _, (start, owners) = from_r(shared, "points")
    (run,), order = (
        (run for run in expected["sampled"] if run["method"] == "lvq2"),
        expected["order"],
    )
    rates = run["alpha"] * (1 - np.arange(len(order)) / len(order))
    found = plain.online(maps[order], labels[order], start, owners, rates, 1, "lvq2.1")
    assert_allclose(found, run["prototypes"], atol=1e-8)


@given(
    st.integers(0, 10**6),
    st.sampled_from([(6, 6), (9, 3), (4, 4, 4), (3, 3, 2, 2, 2)]),
    st.sampled_from(
        [("lvq1", 0.001, 500), ("lvq1", 0.02, 90), ("lvq1", 0.3, 8), ("lvq2.1", 0.01, 20)]
    ),
    st.integers(1, 2),
    st.booleans(),
)
def test_jumping_over_epochs_equals_stepping_through(seed, sizes, rule, per_class, balanced):
    maps, labels = plain.cohort(sizes, features=1 + seed % 15, seed=seed)
    method, rate, epochs = rule
    lvq = LVQClassifier(method, rate, 0, prototypes_per_class=per_class, balanced=balanced)
    start = lvq.fit(maps, labels).prototypes_
    rates = rate * (min(sizes) / np.array(sizes)[labels] if balanced else 1)
    expected = plain.online(maps, labels, start, lvq.prototype_labels_, rates, epochs, method)
    assert_allclose(
        lvq.set_params(epochs=epochs).fit(maps, labels).prototypes_, expected, atol=1e-8
    )


def test_prototypes_start_at_the_class_means():
    maps, labels = plain.cohort((5, 8, 3))
    assert_allclose(
        LVQClassifier(epochs=0).fit(maps, labels).prototypes_, plain.class_means(maps, labels)
    )


def test_a_tie_goes_to_the_first_class():
    lvq = LVQClassifier(epochs=0).fit([[0.0], [2.0]], ["b", "a"])
    assert lvq.predict([[1.0]]) == ["a"]
    twins = LVQClassifier(learning_rate=0.5, epochs=1).fit(
        [[2.0], [0.0]], ["a", "b"], start=[[1], [1]]
    )
    assert_allclose(twins.prototypes_, [[1.5], [0.5]])


def test_prototypes_that_fly_off_are_an_error():
    maps, labels = plain.cohort((40,) * 5, effect=0)
    with pytest.raises(InputError, match="Lower learning_rate"):
        LVQClassifier(learning_rate=0.5).fit(maps, labels)


def test_each_schedules_loss_is_that_of_a_fresh_fit_and_the_least_wins():
    maps, labels = plain.cohort((20, 20), seed=4)
    found = compare_schedules(LVQClassifier(), maps[:24], labels[:24], maps[24:], labels[24:])
    assert_allclose(found.rates, [0.0001, 0.001, 0.01])
    for row, column in np.ndindex(found.validation_loss.shape):
        lvq = LVQClassifier("lvq1", found.rates[row], found.epochs[column]).fit(
            maps[:24], labels[:24]
        )
        wrong = lvq.predict(maps) != labels
        assert found.training_loss[row, column] == wrong[:24].mean()
        assert found.validation_loss[row, column] == wrong[24:].mean()
    best = LVQClassifier(**found.best).fit(maps[:24], labels[:24])
    assert np.ptp(found.validation_loss) > 0
    assert np.mean(best.predict(maps[24:]) != labels[24:]) == found.validation_loss.min()


def test_equal_losses_keep_the_papers_schedule():
    maps, labels = plain.cohort((8, 8), effect=20)
    found = compare_schedules(LVQClassifier(), maps, labels, maps, labels)
    assert found.best == {"learning_rate": 0.001, "epochs": 1000}
    assert compare_schedules(LVQClassifier("glvq"), maps, labels, maps, labels).best == {}
