import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from somlvq import InputError, LVQClassifier
from somlvq.lvq.calibrated import CalibratedLVQ
from somlvq.lvq.folds import out_of_fold_scores
from somlvq.lvq.tuning import TunedLVQ
from tests.lvq import plain

METHODS = ["lvq1", "lvq2.1", "glvq", "gmlvq"]


def balanced_glvq():
    return CalibratedLVQ(LVQClassifier("glvq", balanced=True))


@parametrize_with_checks([LVQClassifier(method, epochs=30) for method in METHODS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", METHODS)
def test_identical_maps_give_neutral_answers(method):
    maps, labels = np.ones((8, 5)), np.arange(8) % 2
    fitted = CalibratedLVQ(LVQClassifier(method, balanced=True)).fit(maps, labels)
    assert_allclose(fitted.decision_function(maps), 0)
    assert_allclose(fitted.predict_proba(maps), 0.5)


@pytest.mark.parametrize("method", ["glvq", "gmlvq"])
def test_feature_shares_add_up_to_the_score(method):
    maps, labels = plain.cohort((6, 6, 6))
    lvq = LVQClassifier(method, prototypes_per_class=2).fit(maps, labels)
    sums = [[lvq.feature_shares(row, code)[0].sum() for code in range(3)] for row in maps]
    assert_allclose(sums, lvq.decision_function(maps), atol=1e-12)


@pytest.mark.parametrize(
    "fault", [{"method": "lvq3"}, {"learning_rate": 1}, {"epochs": -1}, {"steepness": np.nan}]
)
def test_a_bad_parameter_is_named(fault):
    with pytest.raises(InputError, match=next(iter(fault))):
        LVQClassifier(**fault).fit(*plain.cohort((3, 3)))


def test_a_patients_label_never_reaches_that_patients_out_of_fold_score():
    """Twin rows of noise are easy to tell by their twin, and impossible without."""
    rng, rule = np.random.default_rng(0), LVQClassifier("glvq").rule()
    maps, codes = rng.normal(size=(40, 200)).repeat(2, axis=0), np.arange(80)[:, None] // 2 % 2

    def accuracy(patients):
        return np.mean(out_of_fold_scores(rule, maps, codes, 2, patients).argmax(axis=0) == codes)

    assert accuracy(np.arange(80) // 2) < 0.7 < 0.9 < accuracy(np.arange(80))


def test_a_rare_class_is_called_as_readily_as_a_common_one():
    recalls = []
    for seed in range(15):
        rng, labels = np.random.default_rng(seed), np.r_[[0] * 36, [1] * 4, [0, 1] * 200]
        maps = rng.normal(0.4 * labels[:, None], 1, (440, 20))
        right = balanced_glvq().fit(maps[:40], labels[:40]).predict(maps[40:]) == labels[40:]
        recalls.append(right.reshape(-1, 2).mean(axis=0))
    common, rare = np.mean(recalls, axis=0)
    assert min(common, rare) > 0.55
    assert abs(common - rare) < 0.15


def test_a_class_of_one_can_be_predicted():
    maps, labels = plain.cohort((10, 10, 1), effect=5)
    assert_array_equal(balanced_glvq().fit(maps, labels).predict(maps), labels)


@pytest.mark.parametrize("sizes", [(3000, 1000), (2000, 1000, 1000)])
def test_probabilities_are_near_those_of_the_true_model(sizes):
    """The classes are Gaussians of one covariance, so logistic regression is exact."""
    maps, labels = plain.cohort(sizes, effect=0.8)
    chances, truth = (
        model.fit(maps[:2000], labels[:2000]).predict_proba(maps[2000:])
        for model in (balanced_glvq(), LogisticRegression())
    )
    assert_allclose(chances.sum(axis=1), 1)
    for third in np.array_split(chances[:, 0].argsort(), 3):
        assert_allclose(chances[third].mean(axis=0), truth[third].mean(axis=0), atol=0.04)


def test_fitting_noise_perfectly_earns_no_confidence():
    maps, labels = np.random.default_rng(0).normal(size=(30, 300)), np.arange(30) % 2
    fitted = balanced_glvq().fit(maps, labels)
    assert fitted.lvq_.score(maps, labels) == 1
    assert (
        np.abs(fitted.predict_proba(np.random.default_rng(1).normal(size=(99, 300))) - 0.5).mean()
        < 0.15
    )


def tuned():
    return TunedLVQ([LVQClassifier("glvq", steepness=s, balanced=True) for s in (1, 8)], [20, 10])


@pytest.mark.parametrize("sizes", [(10, 10), (9, 6, 3)])
@pytest.mark.parametrize(
    "stage",
    [*(CalibratedLVQ(LVQClassifier(m, epochs=8, balanced=True)) for m in METHODS), tuned()],
)
def test_permuted_decisions_are_those_of_refits(stage, sizes):
    rng, (maps, labels) = np.random.default_rng(0), plain.cohort(sizes, features=30)
    queries, shuffled = rng.normal(size=(7, 30)), rng.permuted(np.tile(labels, (10, 1)), axis=1)
    for row, found in zip(shuffled, stage.permuted_decisions(maps, shuffled, queries), strict=True):
        expected = clone(stage).fit(maps, row).decision_function(queries)
        slack = 0.02 if isinstance(stage, TunedLVQ) and len(sizes) > 2 else 1e-4
        assert_allclose(found - found[0], expected - expected[0], atol=slack)


def test_tuning_finds_the_map_that_holds_the_signal():
    signal, labels = plain.cohort((20, 20), features=10, effect=2)
    maps = np.hstack([np.random.default_rng(0).normal(size=(40, 20)), signal])
    fitted = tuned().fit(maps, labels)
    assert fitted.block_ == 1
    assert_array_equal(fitted.predict_proba(maps), fitted.best_.predict_proba(signal))
