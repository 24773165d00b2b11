"""Each texture matrix against a slow, obvious count."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from somlvq.radiomics.features.glcm import IMC1, glcm_features
from somlvq.radiomics.features.lattice import Lattice, directions
from somlvq.radiomics.features.levels import assign_levels, edges_by_count, edges_by_width
from somlvq.radiomics.features.neighbours import neighbour_matrices
from somlvq.radiomics.features.pairs import pair_matrices
from somlvq.radiomics.features.zones import zone_matrix

SEEDS = st.integers(0, 2**32)
STILL_AXES = st.sampled_from([None, None, 0, 1, 2])
DISTANCES = st.sampled_from([(1,), (1,), (2,), (1, 2)])
FORMS = pytest.mark.parametrize("form", ["any", "one slice", "one level", "parts", "full box"])


def random_levels(form, seed):
    """Grey levels from 1 inside a mask that reaches the array's edges, and 0 outside."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, (5, 7, 14))  # rows on either side of the kernels' vector width
    if form == "one slice":
        shape[rng.integers(3)] = 1
    inside = rng.random(shape) < (1 if form == "full box" else rng.uniform(0.2, 0.9))
    if form == "parts":
        inside[:, 1::3] = inside[:, :, 2::5] = False
    inside[0, 0, 0] = True
    return inside * rng.integers(1, 2 if form == "one level" else rng.integers(3, 7), shape)


def laid_out(levels, distances=(1,), still_axis=None):
    lattice = Lattice(levels > 0, distances, still_axis)
    lattice.levels[lattice.where] = levels[levels > 0]
    return lattice


def voxels_of(levels):
    return {tuple(place): levels.item(*place) for place in np.argwhere(levels).tolist()}


def moved(place, move, times=1):
    return tuple(start + times * step for start, step in zip(place, move, strict=True))


def as_counter(matrix):
    return Counter({(i + 1, j + 1): matrix[i, j] for i, j in np.argwhere(matrix).tolist()})


@pytest.mark.parametrize(
    ("distances", "still_axis", "count"), [((1,), None, 13), ((1, 2), None, 62), ((1,), 0, 4)]
)
def test_directions_are_half_of_a_chebyshev_shell(distances, still_axis, count):
    moves = {tuple(move) for move in directions(distances, still_axis)}

    assert len(moves) == count
    assert not moves & {moved((0, 0, 0), move, -1) for move in moves}


@FORMS
@settings(max_examples=12)
@given(SEEDS, DISTANCES, STILL_AXES)
def test_co_occurrences(form, seed, distances, still_axis):
    levels = random_levels(form, seed)
    lattice, voxels = laid_out(levels, distances, still_axis), voxels_of(levels)

    pairs, _ = pair_matrices(lattice, int(levels.max()), lattice.steps)

    for matrix, move in zip(pairs, lattice.moves.tolist(), strict=True):
        ends = [(level, moved(place, move, s)) for place, level in voxels.items() for s in (1, -1)]
        assert as_counter(matrix) == Counter((i, voxels[end]) for i, end in ends if end in voxels)


@FORMS
@given(SEEDS, STILL_AXES)
def test_runs(form, seed, still_axis):
    levels = random_levels(form, seed)
    lattice, voxels = laid_out(levels, (1,), still_axis), voxels_of(levels)

    _, runs = pair_matrices(lattice, int(levels.max()), lattice.unit_steps)

    for matrix, move, has_line in zip(runs, lattice.moves.tolist(), lattice.has_lines, strict=True):
        expected = Counter()
        for place, level in voxels.items():
            if voxels.get(moved(place, move, -1)) != level:
                length = 1
                while voxels.get(moved(place, move, length)) == level:
                    length += 1
                expected[level, length] += 1
        assert as_counter(matrix) == expected
        assert has_line == any(moved(p, move, k) in voxels for k in range(1, 14) for p in voxels)


def zones_by_labelling(levels, still_axis):
    structure = np.ones((3, 3, 3))
    if still_axis is not None:
        structure.swapaxes(0, still_axis)[::2] = 0
    return Counter(
        (level, size)
        for level in range(1, levels.max() + 1)
        for size in np.bincount(ndimage.label(levels == level, structure)[0].ravel())[1:]
    )


def counted_zones(levels, still_axis):
    matrix, sizes = zone_matrix(laid_out(levels, (1,), still_axis), int(levels.max()))
    return Counter({(i, sizes[j - 1]): count for (i, j), count in as_counter(matrix).items()})


@FORMS
@given(SEEDS, STILL_AXES)
def test_zones(form, seed, still_axis):
    levels = random_levels(form, seed)

    assert counted_zones(levels, still_axis) == zones_by_labelling(levels, still_axis)


@pytest.mark.parametrize("n_levels", [3, 9, 14])
def test_tangled_zones(n_levels):
    levels = np.random.default_rng(n_levels).integers(n_levels, size=(20, 30, 40))

    assert counted_zones(levels, None) == zones_by_labelling(levels, None)


@FORMS
@settings(max_examples=12)
@given(SEEDS, DISTANCES, STILL_AXES, st.sampled_from([0, 0, 1, 3, 10**6]))
def test_dependences_and_tone_differences(form, seed, distances, still_axis, tolerance):
    levels = random_levels(form, seed)
    voxels = voxels_of(levels)
    moves = [
        move
        for move in product(range(-2, 3), repeat=3)
        if max(map(abs, move)) in distances and (still_axis is None or move[still_axis] == 0)
    ]
    expected, sums = Counter(), np.zeros(levels.max())
    for place, level in voxels.items():
        around = [voxels[end] for move in moves if (end := moved(place, move)) in voxels]
        expected[level, 1 + sum(abs(other - level) <= tolerance for other in around)] += 1
        sums[level - 1] += abs(level - sum(around) / len(around)) if around else 0

    lattice = laid_out(levels, distances, still_axis)
    dependences, differences = neighbour_matrices(lattice, int(levels.max()), tolerance)

    assert as_counter(dependences) == expected
    assert_allclose(differences, sums, rtol=1e-12)


@settings(max_examples=200)
@given(SEEDS, st.integers(2, 70), st.sampled_from([0.03, 0.2, 1.0]), st.sampled_from([2, 500]))
def test_mcc_is_the_second_eigenvalue(seed, n_levels, density, most):
    rng = np.random.default_rng(seed)
    counts = rng.integers(most, size=(n_levels, n_levels)) * (rng.random((n_levels,) * 2) < density)
    counts[0, -1] += 1
    counts = counts + counts.T
    present = counts[np.ix_(counts.any(axis=0), counts.any(axis=0))]
    roots = np.sqrt(present.sum(axis=0))
    expected = np.sort(np.abs(np.linalg.eigvalsh(present / np.outer(roots, roots))))[-2]

    found = glcm_features(counts[None].astype(float), with_mcc=True)[0, -1]

    assert found == pytest.approx(expected, rel=1e-7, abs=1e-12)


def test_mcc_keeps_pyradiomics_epsilon_for_rare_levels():
    counts = np.array([[4e5, 2e5, 1, 0], [2e5, 3e5, 0, 0], [1, 0, 2, 3], [0, 0, 3, 0]])
    joint = counts / counts.sum()
    margin = joint.sum(axis=0)
    squared = joint / (np.outer(margin, margin) + 2.0**-52) @ joint

    found = glcm_features(counts[None], with_mcc=True)[0, -1]

    assert found**2 == pytest.approx(np.sort(np.linalg.eigvals(squared))[-2], rel=1e-9)


def test_imc1_keeps_pyradiomics_epsilon_for_rare_levels():
    counts = np.array([[1e7, 9, 1], [9, 4, 1], [1, 1, 2]])
    joint = counts / counts.sum()
    margin = joint.sum(axis=0)
    hxy, hxy1, hx = (
        -np.sum(share * np.log2(chance + 2.0**-52))
        for share, chance in [(joint, joint), (joint, np.outer(margin, margin)), (margin, margin)]
    )

    found = glcm_features(counts[None], with_mcc=False)[0, IMC1]

    assert found == pytest.approx((hxy - hxy1) / hx, rel=1e-9)


@given(SEEDS, st.sampled_from([0.1, 1.0, 7.3, 25.0]), st.booleans())
def test_a_sample_on_an_edge_belongs_to_the_bin_above(seed, width, by_count):
    samples = np.random.default_rng(seed).integers(-60, 60, 200) * width / 2
    span = samples.min(), samples.max()
    edges = edges_by_count(*span, 10, samples.dtype) if by_count else edges_by_width(*span, width)
    levels = np.zeros(len(samples), np.uint16)

    assign_levels(samples, edges, np.arange(len(samples), dtype=np.uint32), levels)

    assert_array_equal(levels, np.digitize(samples, edges))
