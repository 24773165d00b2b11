import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from minisom import MiniSom
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import parametrize_with_checks

from somlvq import InputError, SelfOrganizingMap


def blobs(count=3000, channels=3, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(rng.normal(0, 2, (4, channels))[rng.integers(4, size=count)], 0.5)


def with_weights(weights):
    minisom = MiniSom(*weights.shape)
    minisom.get_weights()[:] = weights
    return SelfOrganizingMap.from_minisom(minisom)


@pytest.mark.parametrize(
    ("shape", "neighbourhood", "sigma", "steps"),
    [
        ((9, 9), "bubble", 1.0, 1500),
        ((9, 9), "bubble", 3.0, 1500),
        ((4, 7), "gaussian", 2.0, 1500),
        ((1, 5), "gaussian", 1.0, 500),
        ((3, 2), "bubble", 2.0, 33_000),  # More than one chunk, and more steps than rows.
    ],
)
def test_training_equals_minisoms_bit_for_bit(shape, neighbourhood, sigma, steps):
    samples = blobs()
    peer = MiniSom(*shape, 3, sigma, 0.2, neighborhood_function=neighbourhood, random_seed=7)
    peer.train_random(samples, steps)
    ours = SelfOrganizingMap(
        shape, steps, recipe="minisom", neighbourhood=neighbourhood, sigma=sigma, random_state=7
    )
    assert_array_equal(ours.fit(samples).weights_, peer.get_weights())


def test_a_given_start_and_order_equal_minisoms():
    samples, peer = blobs(200), MiniSom(5, 5, 3, 2, 0.2, random_seed=1)
    peer.random_weights_init(samples)
    ours = SelfOrganizingMap((5, 5), 900, recipe="minisom", sigma=2)
    ours.fit(samples, start=peer.get_weights(), order=np.arange(900) % 200)
    peer.train(samples, 900)
    assert_array_equal(ours.weights_, peer.get_weights())


def test_the_ordered_recipe_equals_a_plain_loop():
    samples = blobs(320)
    weights, places = samples[:12].copy(), np.argwhere(np.ones((3, 4)))
    som = SelfOrganizingMap((3, 4), 320, sigma=2)
    som.fit(samples, start=weights.reshape(3, 4, 3), order=np.arange(320))
    for step, sample in enumerate(samples):
        progress = step // 20 / 15
        sigma, rate = 2 * (0.67 / 2) ** progress, 0.2 * (0.003 / 0.2) ** progress
        apart = ((places - places[cdist([sample], weights).argmin()]) ** 2).sum(axis=1)
        weights += rate * np.exp(-apart / (2 * sigma**2))[:, None] * (sample - weights)
    assert_allclose(som.weights_.reshape(12, 3), weights, atol=1e-4)


def test_errors_equal_minisoms():
    samples = blobs(2500)
    som = SelfOrganizingMap((9, 7), 300, recipe="minisom", sigma=2).fit(samples)
    peer = som.to_minisom()
    assert som.quantization_error(samples) == pytest.approx(peer.quantization_error(samples), 1e-5)
    assert som.topographic_error(samples) == pytest.approx(peer.topographic_error(samples))
    assert som.topographic_error(samples) > 0.05


@pytest.mark.parametrize("decorrelate", [False, True])
def test_an_exported_map_has_the_same_winners(decorrelate):
    samples = blobs(300)
    som = SelfOrganizingMap((4, 6), 2000, decorrelate=decorrelate).fit(samples)
    peer = som.to_minisom()
    assert_array_equal(
        np.divmod(som.predict(samples), 6), np.transpose([*map(peer.winner, samples)])
    )


@pytest.mark.parametrize("option", [{"topology": "hexagonal"}, {"activation_distance": "cosine"}])
def test_a_minisom_with_other_geometry_is_refused(option):
    with pytest.raises(InputError, match="rectangular MiniSom with Euclidean"):
        SelfOrganizingMap.from_minisom(MiniSom(3, 3, 2, **option))


def test_the_ordered_recipe_keeps_neighbours_alike_and_the_papers_does_not():
    samples = blobs(channels=2)
    ordered = SelfOrganizingMap(n_steps=50_000).fit(samples)
    paper = SelfOrganizingMap(n_steps=50_000, recipe="minisom", neighbourhood="bubble").fit(samples)
    assert ordered.topographic_error(samples) < 0.1 < 0.7 < paper.topographic_error(samples)


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_the_fit_does_not_depend_on_units(scale, offset):
    samples = blobs()
    errors = [
        SelfOrganizingMap(n_steps=20_000).fit(each).quantization_error(each)
        for each in (samples, samples * scale + offset)
    ]
    assert errors[1] / scale == pytest.approx(errors[0], rel=0.02)


@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 2, 4, 12]),
    st.sampled_from([(1, 1), (3, 5), (30, 30)]),
    st.sampled_from([0, 1000, 1e9]),
    st.sampled_from([np.float32, np.float64]),
    st.booleans(),
)
def test_winners_equal_float64_brute_force(seed, channels, shape, offset, kind, ties):
    rng = np.random.default_rng(seed)
    draw = (lambda size: rng.integers(5, size=size)) if ties else rng.standard_normal
    samples = (draw((rng.integers(1, 200), channels)) + offset).astype(kind)
    weights = draw((*shape, channels)) + float(offset)
    expected = cdist(samples, weights.reshape(-1, channels), "sqeuclidean").argmin(axis=1)
    assert_array_equal(with_weights(weights).predict(samples), expected)


def test_samples_too_near_a_border_for_float32_are_still_right():
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(2, 4))
    steps = rng.normal(0, 1e-10, (500, 1))
    samples = weights.mean(axis=0) + steps * (weights[1] - weights[0])
    assert_array_equal(with_weights(weights[None]).predict(samples), steps[:, 0] > 0)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("query", ["predict", "quantization_error", "topographic_error"])
def test_a_value_that_is_not_finite_is_refused(bad, query):
    samples = blobs(200)
    som = SelfOrganizingMap((3, 3), 100).fit(samples)
    samples[137, 1] = bad
    with pytest.raises(InputError, match="NaN or infinity"):
        getattr(som, query)(samples)


@pytest.mark.parametrize(
    "fault", [{"shape": (0, 3)}, {"shape": (101, 3)}, {"n_steps": 0}, {"neighbourhood": "hat"}]
)
def test_a_bad_parameter_is_named(fault):
    with pytest.raises(InputError, match=next(iter(fault))):
        SelfOrganizingMap(**fault).fit(blobs(10))


@parametrize_with_checks([SelfOrganizingMap((3, 3), 200, decorrelate=True)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
