import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils import estimator_checks

from somlvq import ActivationMapper, InputError, SomLvqClassifier
from somlvq.archive import read_archive, write_archive
from somlvq.settings.classifier import PAPER, LvqSettings, SomSettings

TUNE = {"shape": [(1, 1), (4, 4)], "scaling": ["sqrt", "max"], "steepness": [2.0, 6.0]}


def cohort(sizes=(8, 8), channels=3, voxels=150, seed=0):
    """Each class is brighter than the last."""
    rng, codes = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    levels = rng.normal(codes[:, None], 0.08, (len(codes), channels))
    tumours = [rng.normal(at, 0.6, (voxels + row, channels)) for row, at in enumerate(levels)]
    return tumours, np.array(list("abcde"))[codes]


def quick(**parameters):
    return SomLvqClassifier(n_steps=5000, **parameters)


@pytest.mark.parametrize(
    ("data", "parameters"),
    [
        ({"channels": 1}, {}),
        ({"channels": 12}, {}),
        ({"voxels": 50}, {"shape": (30, 30)}),
        ({"sizes": (5, 5, 5, 5, 5)}, {}),
        ({"sizes": (30, 2)}, {}),
        ({}, {"method": "gmlvq"}),
        ({}, {"method": "lvq2.1", "prototypes_per_class": 2}),
        ({}, {"recipe": "minisom", "neighbourhood": "bubble", "method": "lvq1", "scaling": "max"}),
    ],
)
def test_new_tumours_are_classified(data, parameters):
    model = quick(**parameters).fit(*cohort(**data))
    tumours, labels = cohort(**data, seed=1)
    assert_array_equal(model.predict(tumours), labels)
    assert_allclose(model.predict_proba(tumours).sum(axis=1), 1)


def test_it_works_in_cross_val_score_and_grid_search():
    tumours, labels = cohort()
    assert cross_val_score(quick(), tumours, labels, cv=2, scoring="roc_auc").min() == 1
    search = GridSearchCV(quick(), {"shape": [(1, 1), (3, 3)]}, cv=2).fit(tumours, labels)
    assert search.best_params_ == {"shape": (3, 3)}


@pytest.mark.parametrize("estimator", [SomLvqClassifier(), ActivationMapper()])
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_get_params_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
    ],
)
def test_scikit_learns_checks_that_need_no_table(estimator, check):
    if not hasattr(estimator_checks, check):
        pytest.skip("not in this scikit-learn")
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


@pytest.mark.parametrize("tune", [None, TUNE])
def test_the_stages_chained_are_the_model(tune):
    (tumours, labels), (new, _) = cohort(), cohort(seed=1)
    mapper, supervised = quick(tune=tune).stages()
    supervised.fit(mapper.fit_transform(tumours), labels)
    expected = quick(tune=tune).fit(tumours, labels).decision_function(new)
    assert_array_equal(supervised.decision_function(mapper.transform(new)), expected)


def test_tuning_rejects_a_map_of_one_neuron():
    model = quick(tune=TUNE).fit(*cohort())
    assert model.tuned_ == {"shape": (4, 4), "scaling": "sqrt", "steepness": 2.0}


@pytest.mark.parametrize(
    "tune", [{"sigma": [1]}, {"scaling": []}, {"scaling": ["cube"]}, {"epochs": list(range(33))}]
)
def test_a_bad_grid_is_refused(tune):
    with pytest.raises(InputError, match=r"tune|scaling"):
        quick(tune=tune).fit(*cohort())


@pytest.mark.parametrize("parameters", [{}, {"method": "gmlvq"}, {"tune": TUNE}])
def test_a_stored_model_answers_as_before(tmp_path, parameters):
    model, (new, _) = quick(**parameters).fit(*cohort()), cohort(seed=1)
    write_archive(tmp_path / "model", model)
    loaded = read_archive(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))
    assert_array_equal(loaded.mapper_.novelty(new), model.mapper_.novelty(new))


def test_the_seed_alone_decides_the_model():
    first, again, other = (quick(random_state=seed).fit(*cohort()).lvq_ for seed in (1, 1, 2))
    assert_array_equal(first.prototypes_, again.prototypes_)
    assert not np.allclose(first.prototypes_, other.prototypes_)


def test_an_explanation_adds_up_to_the_decision():
    tumours, labels = cohort((9, 4, 5))
    model = quick().fit(tumours, labels)
    for code, label in enumerate("abc"):
        explanation = model.explain(tumours[10], label)
        assert explanation.score == pytest.approx(model.decision_function(tumours)[10, code])
    assert model.explain(tumours[10]).label == "b"
    assert explanation.novelty == model.mapper_.novelty(tumours)[10]


def test_default_settings_are_the_default_estimator():
    built = SomLvqClassifier.from_settings(SomSettings(), LvqSettings(), seed=0)
    assert built.get_params() == SomLvqClassifier().get_params()


def test_the_papers_preset_is_literal():
    built = SomLvqClassifier.from_settings(
        SomSettings(**PAPER["som"]), LvqSettings(**PAPER["lvq"]), 0
    )
    literal = {
        "shape": (9, 9),
        "n_steps": 1_000_000,
        "neighbourhood": "bubble",
        "som_learning_rate": 0.2,
        "decorrelate": False,
        "scaling": "max",
        "smoothing": 0,
        "method": "lvq1",
        "learning_rate": 0.001,
        "epochs": 1000,
        "balanced": False,
    }
    assert {name: getattr(built, name) for name in literal} == literal


def test_misuse_is_explained():
    tumours, labels = cohort()
    with pytest.raises(NotFittedError):
        quick().predict(tumours)
    with pytest.raises(InputError, match="two classes"):
        quick().fit(tumours[:8], labels[:8])
    with pytest.raises(ValueError, match="inconsistent numbers"):
        quick().fit(tumours, labels[1:])
    with pytest.raises(InputError, match=r"\(voxels, channels\)"):
        quick().fit(tumours[0][:16], labels)
