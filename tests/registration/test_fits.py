"""Known motions are recovered, in the hard cases too."""

import numpy as np
import pytest
import SimpleITK as sitk

from somlvq_registration import FixedImage, Pair, register
from somlvq_registration.transforms import apply, separation
from tests.registration import scenes
from tests.registration.scenes import (
    FIXED,
    GRID,
    MASK,
    MOVING,
    OBLIQUE,
    STILL,
    TRUTH,
    error,
    grid,
    like,
    motion,
    moving_scan,
)


def assert_recovers(fit, truth, within=0.4):
    assert error(fit, truth) < within
    assert (fit.verdict, fit.reasons) == ("good", ())


@pytest.mark.parametrize(
    ("truth", "on"),
    [
        pytest.param(TRUTH, OBLIQUE, id="oblique"),
        pytest.param(motion((0.8, 0, -0.8)), OBLIQUE, id="less than a voxel"),
        pytest.param(motion((-20, 14, 22), (5, 5, -6)), OBLIQUE, id="33 mm"),
        pytest.param(TRUTH, grid((64, 64, 18), (1.8, 1.8, 6), (80, 0, 0)), id="thick coronal"),
        pytest.param(TRUTH, grid((60, 60, 11), (2, 2, 2.6), (8, 0, 0), (0, 0, 9)), id="thin slab"),
        pytest.param(
            motion((410, -250, 160), (10, -8, 14)),
            grid((70, 70, 46), (2, 2, 2.6), centre=(425, -230, 150)),
            id="no shared frame",
        ),
    ],
)
def test_a_known_motion_is_recovered(truth, on):
    assert_recovers(register(FIXED, moving_scan(on, truth), MASK), truth)


def test_a_tumour_of_one_voxel():
    one = np.zeros(GRID.GetSize()[::-1], np.uint8)
    one[13, 30, 30] = 1
    assert_recovers(register(FIXED, MOVING, like(GRID, one)), TRUTH)


def test_a_tumour_cut_by_the_edge_with_its_mask_on_another_grid():
    assert_recovers(register(FIXED[28:, :, :15], MOVING, scenes.ball(OBLIQUE)), TRUTH, 0.6)


def test_strong_uptake_does_not_pull_the_fit():
    at = apply(np.linalg.inv(TRUTH), scenes.points_of(OBLIQUE))
    uptake = 1 + 3 * scenes.anatomy(at, seed=5) ** 2 * (np.linalg.norm(at, axis=-1) < 15)
    moving = like(OBLIQUE, sitk.GetArrayFromImage(MOVING) * uptake)
    assert_recovers(register(FIXED, moving, MASK), TRUTH)


def test_voxels_without_data_are_passed_over():
    values = sitk.GetArrayFromImage(MOVING)
    values[np.random.default_rng(0).random(values.shape) < 0.05] = np.inf
    values[:, :20] = np.nan
    assert_recovers(register(FIXED, like(OBLIQUE, values), MASK), TRUTH)


def test_each_region_follows_its_own_motion():
    wide = grid((100, 50, 26))
    points = scenes.points_of(wide)
    shifts = np.where(points[..., :1] > 0, (0, 3, 9), (0, -2, -6))
    fixed = FixedImage(scenes.fixed_scan(wide))
    pair = Pair(fixed, moving_scan(wide, at=points - shifts))
    for x, shift in ((45, (0, 3, 9)), (-45, (0, -2, -6))):
        mask = like(wide, np.uint8(np.linalg.norm(points - (x, 0, 0), axis=-1) < 12))
        matrix = pair.fit(fixed.region(mask)).matrix
        assert separation(matrix, motion(shift), scenes.TARGET + np.array([x, 0, 0])) < 0.4


def test_a_tumour_that_slid_against_its_surroundings_is_followed_and_reported():
    points, shift = scenes.points_of(OBLIQUE), np.array([4, 0, 5])
    inside = np.linalg.norm(points - shift, axis=-1, keepdims=True) < 16
    fit = register(FIXED, moving_scan(OBLIQUE, at=points - shift * inside), scenes.ball(GRID, 13))
    assert error(fit, motion(shift)) < 1
    assert fit.verdict == "doubtful"
    assert "slid" in fit.reasons[0]


@pytest.mark.parametrize("on", [GRID, OBLIQUE], ids=["same grid", "other grid"])
@pytest.mark.parametrize("noise", [2, 20])
def test_aligned_series_are_left_exactly_as_they_are(on, noise):
    fit = register(FIXED, moving_scan(on, noise=noise), MASK)
    assert np.array_equal(fit.matrix, STILL)
    assert fit.verdict == "good"


@pytest.mark.parametrize("size", [(24, 24, 12), (60, 60, 3), (60, 60, 1)])
def test_small_aligned_images_do_not_fail(size):
    on = grid(size)
    fit = register(scenes.fixed_scan(on), moving_scan(on), scenes.ball(on))
    assert np.array_equal(fit.matrix, STILL)
    assert fit.verdict != "failed"


def test_the_rigid_method_is_rigid():
    truth = motion((7, -5, 9), (3, -2, 4))
    fit = register(FIXED, moving_scan(OBLIQUE, truth), MASK, method="rigid")
    assert_recovers(fit, truth)
    np.testing.assert_allclose(fit.matrix[:3, :3] @ fit.matrix[:3, :3].T, np.eye(3), atol=1e-12)


@pytest.mark.parametrize("shift", [0, 3])
def test_a_lone_lesion_in_plain_noise_is_enough(shift):
    on, rng = grid((24, 24, 12), (1, 1, 3)), np.random.default_rng(0)

    def lesion(x, contrast):
        inside = np.linalg.norm(scenes.points_of(on) - (x, 0, 0), axis=-1) < 6
        return like(on, 3 + contrast * inside + rng.normal(0, 0.1, inside.shape))

    fit = register(lesion(0, 1), lesion(shift, -1), scenes.ball(on, 6))
    assert fit.verdict != "failed"
    np.testing.assert_allclose(fit.matrix[:3, 3], (shift, 0, 0), atol=0.3)
