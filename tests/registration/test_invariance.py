"""A fit depends on the anatomy, not on how it was stored, scaled or asked for."""

from functools import cache
from itertools import permutations, product

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from somlvq_registration import FixedImage, Pair, matrix_of, register
from somlvq_registration.transforms import apply
from tests.registration.scenes import (
    FIXED,
    GRID,
    MASK,
    MOVING,
    OBLIQUE,
    TARGET,
    TRUTH,
    ball,
    error,
    like,
    moving_scan,
)

ORIENTATIONS = [
    "".join(letters) for axes in permutations(("LR", "PA", "SI")) for letters in product(*axes)
]


@cache
def plain_fit():
    return register(FIXED, MOVING, MASK)


@pytest.mark.parametrize("number", range(len(ORIENTATIONS)), ids=ORIENTATIONS)
def test_every_storage_orientation_gives_one_transform_that_simpleitk_reads(number, tmp_path):
    # Each image goes through all 48 orientations, in an order of its own.
    images = [
        sitk.DICOMOrient(image, ORIENTATIONS[number * step % len(ORIENTATIONS)])
        for image, step in ((FIXED, 1), (MOVING, 7), (MASK, 11))
    ]
    fit = register(*images)
    sitk.WriteTransform(fit.transform, tmp_path / "fit.tfm")
    read = sitk.ReadTransform(tmp_path / "fit.tfm")

    mapped = [read.TransformPoint(point) for point in TARGET.tolist()]
    np.testing.assert_allclose(mapped, apply(fit.matrix, TARGET), atol=1e-9)
    np.testing.assert_allclose(mapped, apply(plain_fit().matrix, TARGET), atol=1e-9)


def test_simpleitk_resamples_the_moving_image_into_place():
    resampled = sitk.Resample(MOVING, FIXED, plain_fit().transform)
    inside = sitk.GetArrayFromImage(MASK) > 0
    expected = sitk.GetArrayFromImage(moving_scan(GRID))[inside]
    assert np.corrcoef(sitk.GetArrayFromImage(resampled)[inside], expected)[0, 1] > 0.95


@settings(max_examples=12)
@given(exponents=st.tuples(st.floats(-8, 8), st.floats(-8, 8)))
def test_gain_changes_nothing_but_rounding(exponents):
    fit = register(FIXED * 10 ** exponents[0], MOVING * 10 ** exponents[1], MASK)
    assert error(fit, plain_fit().matrix) < 0.01
    assert fit.figures == pytest.approx(plain_fit().figures, rel=0.02, abs=0.01)


@pytest.mark.parametrize("gain", [3, 3.7, 1e-3, 1234.567])
def test_gain_on_a_scanners_integers_changes_no_bit_even_of_a_weak_fit(gain):
    fixed, moving = (
        sitk.Round(image * 8) for image in (FIXED, moving_scan(OBLIQUE, TRUTH, noise=90))
    )
    plain = register(sitk.Cast(fixed, sitk.sitkInt16), sitk.Cast(moving, sitk.sitkInt16), MASK)
    assert np.array_equal(register(fixed * gain, moving / gain, MASK).matrix, plain.matrix)


@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.uint32, np.float64])
def test_any_pixel_type_and_offset_serves(kind):
    moving = like(MOVING, (sitk.GetArrayFromImage(MOVING) + 50).astype(kind))
    assert error(register(FIXED, moving, MASK), TRUTH) < 0.4


def test_a_fit_is_repeatable_whatever_was_fitted_before_and_leaves_its_inputs_alone():
    before = [sitk.Hash(image) for image in (FIXED, MOVING, MASK)]
    fixed = FixedImage(FIXED)
    region, pair = fixed.region(MASK), Pair(fixed, MOVING)
    Pair(fixed, moving_scan(GRID)).fit(region)
    pair.fit(fixed.region(ball(GRID, 25)))
    assert np.array_equal(pair.fit(region).matrix, plain_fit().matrix)
    assert [sitk.Hash(image) for image in (FIXED, MOVING, MASK)] == before


@given(st.lists(st.floats(-3, 3), min_size=9, max_size=9))
def test_a_matrix_maps_points_as_the_transform_it_came_from(numbers):
    centre, angles, shift = numbers[:3], numbers[3:6], numbers[6:]
    transform = sitk.CompositeTransform([sitk.Euler3DTransform(centre, *angles, shift)] * 2)
    expected = [transform.TransformPoint(point) for point in TARGET.tolist()]
    np.testing.assert_allclose(apply(matrix_of(transform), TARGET), expected, atol=1e-9)
