import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from somlvq import ActivationMapper, InputError, SelfOrganizingMap
from somlvq.voxels import VoxelFiles


def cohort(count=8, voxels=400, seed=0):
    rng = np.random.default_rng(seed)
    levels = rng.normal([1, 0.8, 2.5], 0.08, (count, 3))
    return [rng.normal(level, 0.2, (voxels, 3)).astype(np.float32) for level in levels]


def mapper(scaling="sqrt", smoothing=0.0, **som):
    som = SelfOrganizingMap(**{"shape": (4, 5), "n_steps": 4000, "decorrelate": True} | som)
    return ActivationMapper(som, scaling, smoothing)


def test_hits_and_distances_equal_brute_force():
    fitted, new = mapper().fit(cohort()), cohort(3, 130, seed=1)
    som = fitted.som_
    for voxels, hits, distance in zip(new, fitted.hits(new), fitted.distances(new), strict=True):
        scores = (voxels - fitted.mean_) / fitted.scale_
        gaps = cdist(scores @ som.metric_, som.weights_.reshape(20, 3) @ som.metric_)
        assert_array_equal(fitted.neurons(voxels), gaps.argmin(axis=1))
        assert_array_equal(hits, np.bincount(gaps.argmin(axis=1), minlength=20))
        assert distance == pytest.approx(gaps.min(axis=1).mean(), rel=1e-4)


def test_a_neurons_values_fall_on_that_neuron():
    fitted = mapper().fit(cohort())
    assert_array_equal(fitted.neurons(fitted.neuron_values().reshape(20, 3)), np.arange(20))


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ("max", [0, 1 / 3, 1]),
        ("fraction", [0, 0.25, 0.75]),
        ("sqrt", [0, 0.5, 0.75**0.5]),
        ("log", np.log([1, 1.75, 3.25]) / np.log(4)),
    ],
)
def test_scalings(scaling, expected):
    assert_allclose(mapper(scaling).maps_from_hits([0, 5, 15]), expected)


def test_smoothing_spreads_a_count_to_its_neighbours_and_loses_none():
    fitted = mapper("fraction", smoothing=0.7).fit(cohort())
    grids = fitted.maps_from_hits(np.eye(20)).reshape(20, 4, 5)
    assert_allclose(grids.sum(axis=(1, 2)), 1)
    assert grids[7, 1, 3] == pytest.approx(grids[7, 1, 2] * np.exp(-0.5 / 0.7**2))
    assert grids[7, 2, 2] == pytest.approx(grids[7, 1, 3])


def test_a_huge_tumour_weighs_no_more_than_a_small_one():
    small, large = cohort(1, 50)[0], cohort(1, 50_000)[0] + 3
    hits = mapper().fit([small, large]).hits([small, large])
    assert (hits[0] > 0).sum() >= 5
    assert not (hits[0] * hits[1]).any()


def test_the_papers_recipe_pools_voxels_and_trains_on_the_first_rows():
    training, validation = cohort(), [cohort(1, 900)[0] + 1]
    options = {"recipe": "minisom", "n_steps": 1000, "decorrelate": False}
    fitted = mapper(**options).fit(training, also_scale_on=validation)
    pooled = np.concatenate(training + validation, dtype=float)
    assert_allclose(fitted.mean_, pooled.mean(axis=0))
    assert_allclose(fitted.scale_, pooled.std(axis=0))
    alone = mapper(**options).som.fit((np.concatenate(training) - fitted.mean_) / fitted.scale_)
    assert_array_equal(fitted.som_.weights_, alone.weights_)


def test_a_constant_channel_does_no_harm():
    tumours = [np.column_stack([each, np.full(len(each), 0.1)]) for each in cohort()]
    fitted = mapper().fit(tumours)
    assert_allclose(fitted.neuron_values()[..., 3], 0.1)
    assert fitted.hits(tumours).sum(axis=0).all()


@pytest.mark.parametrize(
    "slip", [lambda v: v[:, [2, 1, 0]], lambda v: v * 180, lambda v: v * 2, lambda v: v / 180]
)
def test_swapped_or_uncalibrated_channels_are_novel(slip):
    fitted, new = mapper().fit(cohort(20)), cohort(10, seed=1)
    assert fitted.novelty(new).max() < 1 < fitted.novelty([*map(slip, new)]).min()


@pytest.mark.parametrize("recipe", ["ordered", "minisom"])
def test_files_give_the_same_maps_and_are_never_all_in_memory(tmp_path, recipe):
    tumours = cohort(60, 20_000)
    files = VoxelFiles(tmp_path / f"{row}.npy" for row in range(60))
    for path, voxels in zip(files.paths, tumours, strict=True):
        np.save(path, voxels)
    expected = mapper(recipe=recipe).fit(tumours).transform(tumours)
    tracemalloc.start()
    maps = mapper(recipe=recipe).fit_transform(files)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(maps, expected)
    assert peak < sum(each.nbytes for each in tumours) / 3


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.zeros((0, 3)), "non-empty"),
        (np.zeros(3), "shape"),
        (np.zeros((5, 2)), "2 channels, expected 3"),
        (np.full((5, 3), np.nan), "NaN"),
    ],
)
def test_a_bad_tumour_is_refused(bad, message):
    with pytest.raises(InputError, match=message):
        mapper().fit([*cohort(), bad])
    with pytest.raises(InputError, match=f"Tumour 1: .*{message}"):
        mapper().fit(cohort()).transform([cohort()[0], bad])
