"""The filters and the resampler against SimpleITK and PyWavelets."""

from itertools import product

import numpy as np
import pytest
import pywt
import SimpleITK as sitk
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from somlvq.radiomics.filters.laplacian import laplacian
from somlvq.radiomics.filters.pointwise import gradient
from somlvq.radiomics.filters.wavelet import wavelet
from somlvq.radiomics.intensities import Intensities
from somlvq.radiomics.parameters import load_parameters
from somlvq.radiomics.region import drawn_region, resampled
from somlvq.radiomics.resample import intensities_on
from tests.radiomics.engine.generated import as_images

SEEDS = st.integers(0, 2**32)
TYPES = st.sampled_from(["int16", "float32", "float64"])


def scene(seed, dtype, least_side=4, **chosen):
    """Noise, and a ragged mask that often touches the image's edges."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(least_side, (12, 22, 50))
    values = rng.normal(200, 100, shape).astype(dtype)
    inside = np.zeros(shape, bool)
    starts = rng.integers(shape) * rng.integers(2, size=3)
    box = tuple(map(slice, starts, starts + rng.integers(1, 30, 3)))
    inside[box] = rng.random(inside[box].shape) < 0.7
    inside[tuple(starts)] = True
    image, mask = as_images(values, inside, rng.uniform(0.5, 3, 3).tolist())
    setting = load_parameters({"setting": {"minimumROIDimensions": 0, **chosen}})["setting"]
    return image, inside, (Intensities(values), drawn_region(mask, setting), setting)


@given(SEEDS, TYPES, st.sampled_from([None, None, 0, 1, 2]))
def test_wavelet_bands_equal_pywavelets(seed, dtype, still_axis):
    flat = {} if still_axis is None else {"force2D": True, "force2Ddimension": still_axis}
    image, inside, job = scene(seed, dtype, **flat)
    values = np.pad(sitk.GetArrayFromImage(image), [(0, n % 2) for n in inside.shape], "wrap")
    axes = [axis for axis in (2, 1, 0) if axis != still_axis]
    (expected,) = pywt.swtn(values, "coif1", 1, axes=axes)

    for key, band in zip(product("ad", repeat=len(axes)), wavelet(*job), strict=True):
        whole = expected["".join(key)][tuple(map(slice, inside.shape))]
        assert band.dtype == whole.dtype
        assert_allclose(band, whole[inside], atol=1e-11 if band.itemsize == 8 else 3e-4)


@given(SEEDS, TYPES, st.sampled_from([0.3, 1.0, 1.5]))
def test_laplacian_equals_simpleitk(seed, dtype, sigma):
    image, inside, job = scene(seed, dtype, sigma=[sigma])
    expected = sitk.GetArrayFromImage(sitk.LaplacianRecursiveGaussian(image, sigma, True))

    (found,) = laplacian(*job)

    assert_allclose(found, expected[inside], atol=1e-4)


@given(SEEDS, TYPES, st.booleans())
def test_gradient_equals_simpleitk(seed, dtype, per_mm):
    image, inside, job = scene(seed, dtype, 1, gradientUseSpacing=per_mm)
    expected = sitk.GetArrayFromImage(sitk.GradientMagnitude(image, per_mm))

    (found,) = gradient(*job)

    assert_allclose(found, expected[inside], rtol=1e-6)


@given(SEEDS, TYPES, st.sampled_from([0.7, 1.0, 2.0]))
def test_resampling_equals_simpleitk(seed, dtype, step):
    image, _, (_, drawn, setting) = scene(seed, dtype, 1)
    assume(2 not in image.GetSize())  # there SimpleITK's spline mirrors to an index of -1
    region = resampled(drawn, (step,) * 3, setting)
    expected = region.grid.resample(image, sitk.sitkBSpline)

    found = intensities_on(region, image, setting).stored

    assert found.dtype == expected.dtype
    assert_allclose(found, expected, atol=1e-4 if dtype == "float32" else 1e-6)
    mask = region.grid.resample(drawn.grid.anchor, sitk.sitkNearestNeighbor)
    if mask.any():
        assert mask.sum() == region.inside.sum()
        assert_array_equal(region.inside, mask[region.box])


def test_integers_on_old_voxel_centres_are_truncated_as_simpleitk_does():
    values = np.random.default_rng(0).integers(-1000, 1000, (70, 90, 90), np.int16)
    inside = np.zeros(values.shape, bool)
    inside[3:9, 8:20, 8:20] = True
    image, mask = as_images(values, inside, (1.0, 1.0, 3.0))
    setting = load_parameters("1691")["setting"]
    region = resampled(drawn_region(mask, setting), (1.0,) * 3, setting)

    found = intensities_on(region, image, setting).stored

    assert_array_equal(found, region.grid.resample(image, sitk.sitkBSpline))


@pytest.mark.parametrize("seed", range(6))
def test_resampling_through_a_transform_equals_simpleitk(seed):
    image, _, (_, drawn, setting) = scene(seed, "float64", 9)
    region = resampled(drawn, (1.0,) * 3, setting)
    matrix = np.eye(4)
    matrix[:3] = np.c_[Rotation.from_rotvec([0.02, -0.03, 0.05]).as_matrix(), [0.4, -1.2, 0.7]]
    transform = sitk.AffineTransform(matrix[:3, :3].ravel(), matrix[:3, 3])
    expected = region.grid.resample(image, sitk.sitkBSpline, transform=transform)
    index_map = region.grid.index_map(image, matrix)
    places = np.moveaxis(np.indices(expected.shape), 0, -1) @ index_map[:, :3].T + index_map[:, 3]
    covered = ((places >= 0) & (places <= np.array(image.GetSize()[::-1]) - 1)).all(axis=-1)

    found = intensities_on(region, image, setting, matrix).stored

    assert covered.any()
    assert_allclose(found[covered], expected[covered], atol=1e-6)
