import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from somlvq import RadScore
from somlvq.archive import read_archive, write_archive
from somlvq.errors import InputError
from somlvq.radiomics.recipes import RECIPES

each_recipe = pytest.mark.parametrize("recipe", RECIPES)


def table(n=60, p=40, classes=2, effect=2.0, seed=0):
    y = np.arange(n) % classes
    x = np.random.default_rng(seed).normal(size=(n, p))
    x[np.arange(n), y] += effect
    return x, y


@pytest.mark.filterwarnings("ignore")
def test_it_is_a_scikit_learn_classifier():
    results = check_estimator(RadScore(), on_fail=None)
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []


@each_recipe
@pytest.mark.parametrize("classes", [2, 3])
def test_it_finds_a_planted_signal(recipe, classes):
    model = RadScore(recipe).fit(*table(classes=classes, effect=3))
    assert "x0" in model.selected_features_
    assert model.score(*table(classes=classes, effect=3, seed=1)) > 0.8


@each_recipe
def test_noise_scores_as_chance(recipe):
    """Oversampling before the split, as the urothelial study did, would give over 0.9 here."""
    y = np.arange(48) < 12
    tables = (np.random.default_rng(seed).normal(size=(48, 300)) for seed in range(12))
    areas = [cross_val_score(RadScore(recipe), x, y, cv=3, scoring="roc_auc") for x in tables]
    assert np.mean(areas) == pytest.approx(0.5, abs=0.08)


@each_recipe
def test_with_no_feature_it_predicts_the_base_rate(recipe):
    x, y = np.ones((20, 3)), np.array(["common"] * 15 + ["rare"] * 5)
    model = RadScore(recipe).fit(x, y)

    assert model.selected_features_ == []
    assert_allclose(model.predict_proba(x[:1]), [[0.75, 0.25]])
    assert set(model.predict(x)) == {"common"}


@each_recipe
@pytest.mark.parametrize("label", [0, 1])
def test_the_printed_formula_gives_the_models_probabilities(recipe, label):
    x, y = table()
    x = x * np.geomspace(1e-4, 1e6, 40) + 1
    model = RadScore(recipe).fit(x, y)
    first, *terms = (line.split() for line in model.formula(label).splitlines())

    total = float(first[-1]) + sum(
        float(sign + slope) * x[:, int(name[1:])] for sign, slope, _, name in terms
    )

    assert_allclose(total, logit(model.predict_proba(x)[:, label]), atol=1e-4)


@each_recipe
def test_a_stored_model_answers_alike(recipe, tmp_path):
    x, y = table()
    model = RadScore(recipe).fit(x, y)
    write_archive(tmp_path / "model", model)
    assert_array_equal(read_archive(tmp_path / "model").predict_proba(x), model.predict_proba(x))


@each_recipe
def test_the_shortcut_for_shuffles_ranks_as_a_full_fit_does(recipe):
    x, y = table(effect=1.5)
    screen, supervised = RadScore(recipe).stages()
    train, test = screen.fit_transform(x[:45]), screen.transform(x[45:])
    labels = np.array([y[:45], *(np.random.default_rng(s).permutation(y[:45]) for s in range(3))])

    for row, quick in zip(labels, supervised.permuted_decisions(train, labels, test), strict=True):
        slow = clone(supervised).fit(train, row).decision_function(test)
        assert_array_equal(quick.argsort(kind="stable"), slow.argsort(kind="stable"))


@each_recipe
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 9), st.integers(1, 6))
def test_tiny_and_dirty_tables_give_finite_answers(recipe, seed, cases, controls, p):
    rng = np.random.default_rng(seed)
    y = np.arange(cases + controls) < cases
    x = rng.choice([0, 1, 2.5, np.nan, np.inf, 1e300], (len(y), p), p=[0.3, 0.3, 0.25, *[0.05] * 3])
    x[:, 0] += 9 * y * rng.integers(2)
    groups = rng.integers(rng.integers(1, 20), size=len(y))

    assert np.isfinite(RadScore(recipe).fit(x, y, groups).predict_proba(x)).all()


def test_a_gap_at_prediction_takes_the_median_and_says_so():
    x, y = table()
    model, gappy, filled = RadScore().fit(x, y), x[:1].copy(), x[:1].copy()
    gappy[0, 0], filled[0, 0] = np.nan, np.median(x[:, 0])

    assert_allclose(model.decision_function(gappy), model.decision_function(filled))
    assert model.remarks(gappy[0]) == ["The Rad-Score takes the training median for x0."]
    assert model.remarks(filled[0]) == []


def test_a_column_absent_at_prediction_is_named():
    x, y = table(p=3)
    frame = pd.DataFrame(x, columns=["mean", "entropy", "volume"])
    with pytest.raises(ValueError, match="entropy"):
        RadScore().fit(frame, y).predict(frame.drop(columns="entropy"))


def test_a_channels_score_reads_only_that_channel():
    names = [f"{channel}_original_glcm_{name}" for name in "ABC" for channel in ("t1", "t1_post")]
    model = RadScore(feature_names=names, channel="t1").fit(*table(p=6))
    assert names[0] in model.selected_features_
    assert set(model.selected_features_) <= set(names[::2])


def test_a_feature_that_readers_disagree_on_is_never_chosen():
    x, y = table()
    second = x.copy()
    second[:, 0] = x[::-1, 0]
    chosen = RadScore().fit(np.stack([x, second], axis=1), y).selected_features_
    assert "x1" in chosen and "x0" not in chosen


def test_an_unknown_recipe_lists_the_known_ones():
    with pytest.raises(InputError, match="kidney-grade"):
        RadScore("kidney").fit(*table())
