import numpy as np
import pytest
import SimpleITK as sitk

from somlvq_registration import FixedImage, Pair, register
from tests.registration.scenes import (
    FIXED,
    GRID,
    MASK,
    MOVING,
    OBLIQUE,
    TRUTH,
    ball,
    error,
    grid,
    like,
    motion,
    moving_scan,
    points_of,
)

SHAPE = OBLIQUE.GetSize()[::-1]
HOPELESS = {
    "flat": lambda: like(OBLIQUE, np.full(SHAPE, 7.3)),
    "noise": lambda: like(OBLIQUE, np.random.default_rng(0).normal(size=SHAPE)),
    "no data": lambda: like(OBLIQUE, np.full(SHAPE, np.nan)),
    "one voxel": lambda: MOVING[:1, :1, :1],
    "one slice": lambda: MOVING[:, :, 20:21],
    "other anatomy": lambda: moving_scan(OBLIQUE, seed=3),
    "misses the tumour": lambda: moving_scan(grid((60, 60, 7), centre=(0, 0, 36))),
}


@pytest.mark.parametrize("kind", HOPELESS)
def test_hopeless_images_fail_with_a_reason(kind):
    fit = register(FIXED, HOPELESS[kind](), MASK)
    assert fit.verdict == "failed"
    assert fit.reasons[0].endswith(".")
    assert np.isfinite([*fit.matrix.ravel(), *fit.figures.values()]).all()


def test_a_flat_fixed_image_fails():
    assert register(FIXED * 0, MOVING, MASK).verdict == "failed"


def test_anatomy_that_fixes_only_two_directions_is_not_called_good():
    flatten = np.array([1, 1, 0])
    fixed = moving_scan(GRID, at=points_of(GRID) * flatten)
    moving = moving_scan(OBLIQUE, at=(points_of(OBLIQUE) - (4, 3, 8)) * flatten)
    assert register(fixed, moving, MASK).verdict == "doubtful"


@pytest.mark.parametrize("noise", [30, 100, 200, 400])
def test_no_wrong_fit_is_called_good_as_noise_grows(noise):
    fit = register(FIXED, moving_scan(OBLIQUE, TRUTH, noise=noise), MASK)
    assert error(fit, TRUTH) < 2 or fit.verdict != "good"


@pytest.mark.parametrize(("off", "verdict"), [(0.5, "good"), (5, "doubtful"), (20, "failed")])
def test_a_supplied_transform_is_judged_and_returned_unchanged(off, verdict):
    fixed, supplied = FixedImage(FIXED), motion((off, 0, 0)) @ TRUTH
    fit = Pair(fixed, MOVING).judge(fixed.region(MASK), supplied)
    assert fit.verdict == verdict
    assert np.array_equal(fit.matrix, supplied)
    assert fit.figures["from_fit_mm"] == pytest.approx(off, abs=0.3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mask": MASK * 0}, "mask is empty"),
        ({"mask": like(grid(centre=(900, 0, 0)), sitk.GetArrayFromImage(ball(GRID)))}, "outside"),
        ({"moving": MOVING[:, :, 0]}, "moving must be a 3-D image"),
        ({"moving": sitk.Compose(MOVING, MOVING)}, "one real number a voxel"),
        ({"fixed": np.zeros((9, 9, 9))}, "fixed must be a SimpleITK image"),
        ({"method": "affine"}, "method must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        register(**({"fixed": FIXED, "moving": MOVING, "mask": MASK} | arguments))


@pytest.mark.parametrize(
    "transform", [np.zeros((4, 4)), np.eye(3), sitk.BSplineTransform(3), sitk.Euler2DTransform()]
)
def test_only_invertible_linear_transforms_are_judged(transform):
    fixed = FixedImage(FIXED)
    with pytest.raises(ValueError, match="Expected"):
        Pair(fixed, MOVING).judge(fixed.region(MASK), transform)
