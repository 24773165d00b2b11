"""The compiled loops against SciPy and plain least squares."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from somlvq_registration import FixedImage
from somlvq_registration.kernels import CAP, FLAT, blur
from somlvq_registration.region import FINE
from somlvq_registration.transforms import apply, translation
from somlvq_registration.volume import Volume
from tests.registration.scenes import FIXED, MASK, MOVING, STILL, TRUTH

shapes = st.tuples(*[st.integers(1, 9)] * 3)


@given(shapes, st.integers(0, 99))
def test_interpolation_equals_scipys_and_ends_half_a_voxel_out(shape, seed):
    rng = np.random.default_rng(seed)
    volume, size = Volume(rng.random(shape, np.float32), STILL), np.array(shape[::-1])
    points = rng.uniform(-0.8, size - 0.2, (700, 3))
    values = volume.sample(points, np.zeros((1, 3)), STILL)[3, :, 0]

    expected = ndimage.map_coordinates(volume.voxels, points.T[::-1], order=1, mode="nearest")
    expected[((points < -0.5) | (points > size - 0.5)).any(axis=1)] = np.nan
    np.testing.assert_allclose(values, expected, atol=1e-5)


@given(shapes, st.integers(0, 99))
def test_blur_equals_scipys(shape, seed):
    rng = np.random.default_rng(seed)
    source, taps = rng.random(shape, np.float32), rng.random((3, 7), np.float32)
    reach, stride, first = rng.integers(0, 4, 3), rng.integers(1, 4, 3), rng.integers(shape[::-1])
    expected = source
    for axis in range(3):
        weights = taps[axis, : 2 * reach[axis] + 1]
        expected = ndimage.correlate1d(expected, weights, 2 - axis, mode="nearest")
    expected = expected[first[2] :: stride[2], first[1] :: stride[1], first[0] :: stride[0]]

    out = np.zeros(expected.shape, np.float32)
    blur(source, taps, reach, first, stride, out)
    np.testing.assert_allclose(out, expected, rtol=1e-5)


@pytest.mark.parametrize("resolution", [1, 3, 5, 9, 14])
def test_smoothing_does_not_move_the_image(resolution):
    z, y, x = np.indices((60, 70, 80))
    spot = np.exp(-((x - 41.3) ** 2 + (y - 33.1) ** 2 + (z - 28.6) ** 2) / 50)
    volume = Volume(spot, STILL)
    smooth = volume.smoothed(volume.corners * 0.9 + 3, resolution)
    centre = ndimage.center_of_mass(smooth.voxels - smooth.voxels.min())[::-1]
    np.testing.assert_allclose(
        apply(smooth.to_lps, np.array(centre)), (41.3, 33.1, 28.6), atol=0.15
    )


@pytest.fixture(scope="module")
def patches_and_moving():
    moving = Volume.of(MOVING, "moving")
    return FixedImage(FIXED).region(MASK).patches(FINE, moving), moving.smoothed(moving.corners, 2)


def test_scores_equal_those_of_a_quadratic_regression(patches_and_moving):
    patches, moving = patches_and_moving
    comparison = patches.compare(moving, TRUTH)
    samples = moving.sample(patches.centres, patches.offsets, TRUTH)[3].astype(float)
    for patch in np.flatnonzero(comparison.covered)[:40]:
        x, y = patches.basis[0, patch].astype(float), samples[patch]
        share = np.polyval(np.polyfit(x, y, 2), x).var() / (y.var() + FLAT)
        assert comparison.scores[patch] == pytest.approx(-np.log(1 - CAP * share), abs=0.02)


def test_slopes_are_the_derivatives_of_the_scores(patches_and_moving):
    patches, moving = patches_and_moving
    start = TRUTH @ translation((0.9, -0.6, 0.7))
    slopes = patches.compare(moving, start).slopes
    for axis, step in enumerate(np.eye(3) * 0.01):
        after, before = (patches.compare(moving, start @ translation(s)) for s in (step, -step))
        assert np.median(np.abs((after.scores - before.scores) / 0.02 - slopes[axis])) < 1e-3
