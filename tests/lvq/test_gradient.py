import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import sqrtm
from scipy.optimize import minimize

from somlvq import LVQClassifier
from tests.lvq import plain


@pytest.mark.parametrize(
    ("sizes", "per_class", "steepness", "slack"),
    [
        ((15, 15), 1, 6, 1e-7),
        ((24, 6), 1, 2, 1e-7),
        ((30, 30), 1, 50, 1e-7),
        ((10, 10, 10), 1, 6, 2e-3),  # These stop on a crease.
        ((15, 15), 2, 6, 2e-3),
    ],
)
def test_scipy_cannot_lower_glvqs_cost(sizes, per_class, steepness, slack):
    maps, labels = plain.cohort(sizes, features=5)
    lvq = LVQClassifier("glvq", prototypes_per_class=per_class, steepness=steepness, balanced=True)
    found, weights = lvq.fit(maps, labels).prototypes_, 1 / np.array(sizes)[labels]

    def cost(flat):
        prototypes = flat.reshape(found.shape)
        return plain.glvq_cost(maps, labels, prototypes, lvq.prototype_labels_, steepness, weights)

    assert cost(found) < minimize(cost, found.ravel(), options={"maxiter": 20}).fun + slack
    assert cost(found) < cost(lvq.set_params(epochs=0).fit(maps, labels).prototypes_) - 0.01


@pytest.mark.parametrize("features", [4, 30])  # Fewer than the rows, and more.
def test_gmlvq_rests_where_its_penalised_cost_is_least(features):
    maps, labels = plain.cohort((10, 10), features)
    lvq = LVQClassifier("gmlvq", relevance_penalty=0.1).fit(maps, labels)
    shape = sqrtm(lvq.relevance_matrix_).real
    linear_map = shape * np.trace(shape) / (shape**2).sum()  # The size nearest to identity.

    def cost(prototypes, linear_map):
        fit = plain.glvq_cost(maps @ linear_map, labels, prototypes @ linear_map, [0, 1], 6)
        return fit + 0.1 * ((linear_map - np.eye(features)) ** 2).sum()

    rng, least = np.random.default_rng(0), cost(lvq.prototypes_, linear_map)
    for _ in range(50):
        moved = rng.normal(lvq.prototypes_, 1e-3), rng.normal(linear_map, 1e-3)
        assert cost(*moved) > least - 1e-7
    assert least < cost(LVQClassifier("glvq").fit(maps, labels).prototypes_, np.eye(features))


def test_gmlvq_finds_the_feature_that_matters():
    rng, labels = np.random.default_rng(0), np.arange(120) % 2
    maps = rng.normal(size=(120, 9))
    maps[:, 4] = rng.normal(labels, 0.3)
    lvq = LVQClassifier("gmlvq").fit(maps, labels)
    assert lvq.relevances_.sum() == pytest.approx(1)
    assert lvq.relevances_.argmax() == 4


def test_two_prototypes_a_class_learn_what_one_cannot():
    rng = np.random.default_rng(0)
    corners = rng.integers(2, size=(80, 2))
    maps, labels = rng.normal(corners, 0.1), corners[:, 0] ^ corners[:, 1]
    one, two = (LVQClassifier("glvq", prototypes_per_class=n).fit(maps, labels) for n in (1, 2))
    assert one.score(maps, labels) < 0.85 < two.score(maps, labels) == 1


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_glvq_does_not_depend_on_units(scale):
    maps, labels = plain.cohort((12, 12))
    plain_units, others = (LVQClassifier("glvq").fit(maps * s, labels) for s in (1, scale))
    assert_allclose(others.prototypes_ / scale, plain_units.prototypes_, atol=1e-3)
