"""`extract_features` on degenerate regions, nonsense settings and bad input."""

import gc
import math
import weakref

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from somlvq import extract_features
from somlvq.errors import InputError
from somlvq.radiomics.features import directional
from somlvq.radiomics.limits import RadiomicsWarning
from tests.radiomics.engine.generated import as_images, lesion

pytestmark = pytest.mark.filterwarnings("error::somlvq.radiomics.limits.RadiomicsWarning")

NOISE = np.random.default_rng(0).normal(300, 80, (7, 9, 11))


def marked(*index):
    inside = np.zeros(NOISE.shape, bool)
    inside[index] = True
    return inside


def measured(images, **setting):
    found = extract_features(*images, {"setting": setting})
    return {name.removeprefix("original_"): value for name, value in found.items()}


def test_unit_variance_in_bins_of_25_gets_the_level_count_and_a_fix():
    with pytest.warns(RadiomicsWarning, match="binWidth 25 leaves 2 grey level.*normalizeScale"):
        measured(lesion(), normalize=True)


@pytest.mark.parametrize("width", [1e-3, 1e-320])
def test_a_tiny_bin_width_is_refused(width):
    with pytest.raises(InputError, match=r"into \S+ grey levels; the limit is 4,096. Set"):
        measured(lesion(), binWidth=width)


@pytest.mark.parametrize("spacing", [[0.01] * 3, [0.001, 5, 5], [1e-310, 1, 1]])
def test_a_huge_resampled_box_is_refused(spacing):
    with pytest.raises(InputError, match="coarser resampledPixelSpacing"):
        measured(lesion(), resampledPixelSpacing=spacing)


@pytest.mark.parametrize("preset", ["mri", "ct"])
@pytest.mark.parametrize("gain", [1e-6, 1.0, 1e6])
def test_the_defaults_keep_their_levels_in_any_units(preset, gain):
    image, mask = lesion()

    found, plain = (
        extract_features(image * gain, mask, preset),
        extract_features(image, mask, preset),
    )

    kept = [name for name in plain if preset == "mri" or "firstorder" not in name]
    assert [found[n] for n in kept] == pytest.approx([plain[n] for n in kept], rel=1e-4)
    assert found["original_firstorder_Entropy"] > 4


@pytest.mark.parametrize("preset", ["mri", "ct"])
@pytest.mark.parametrize("index", [np.s_[3, 4, 5], np.s_[3, 4, 2:8], np.s_[3], np.s_[:]])
def test_the_defaults_measure_any_region(preset, index):
    inside = marked(*np.index_exp[index])

    found = extract_features(*as_images(NOISE, inside, (1.0, 1.0, 3.0)), preset)

    assert found["original_shape_VoxelVolume"] > 0
    assert math.isfinite(found["log-sigma-2-0-mm-3D_firstorder_Mean"])


def test_one_intensity_follows_pyradiomics_conventions():
    found = measured(as_images(np.full(NOISE.shape, 0.1), marked(slice(1, 5), slice(2, 6))))

    assert found["glcm_Correlation"] == found["glcm_MCC"] == 1
    assert found["ngtdm_Coarseness"] == 1e6
    assert found["glcm_Imc1"] == found["glcm_Imc2"] == 0
    assert found["ngtdm_Busyness"] == found["ngtdm_Contrast"] == found["ngtdm_Strength"] == 0
    assert found["firstorder_Skewness"] == found["firstorder_Kurtosis"] == 0


def test_isolated_voxels_have_no_co_occurrences():
    found = measured(as_images(NOISE, marked(*[slice(None, None, 2)] * 3)))

    assert {name[:4] for name, value in found.items() if math.isnan(value)} == {"glcm"}
    assert found["glrlm_RunPercentage"] == found["glszm_ZonePercentage"] == 1


@pytest.mark.parametrize("setting", [{}, {"distances": [1, 2]}, {"weightingNorm": "euclidean"}])
def test_taking_directions_a_few_at_a_time_changes_nothing(monkeypatch, setting):
    expected = measured(lesion(), **setting)
    monkeypatch.setattr(directional, "CELLS_AT_ONCE", 500)

    assert measured(lesion(), **setting) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("radius", [0.5, 1.0, 2.5, 3.0])
def test_erosion_is_in_millimetres(radius):
    image, mask = lesion()
    offsets = (np.indices((9, 9, 9)).T - 4) * mask.GetSpacing()[::-1]
    ball = (np.linalg.norm(offsets, axis=-1) <= radius + 1e-9).T
    eroded = ndimage.binary_erosion(sitk.GetArrayFromImage(mask), ball)
    expected = as_images(sitk.GetArrayFromImage(image), eroded, mask.GetSpacing())

    for resampling in None, [1.6, 1.6, 1.6]:
        found = measured((image, mask), erodeMask=radius, resampledPixelSpacing=resampling)
        assert found == measured(expected, resampledPixelSpacing=resampling)


def test_a_label_and_a_layer_pick_the_region():
    image, mask = lesion()
    layers = sitk.Compose(1 - mask, 3 * mask)
    halved = {"resampledPixelSpacing": [1.6, 1.8, 5]}  # every sample is a tie

    assert measured((image, 3 * mask), label=3, **halved) == measured((image, mask), **halved)
    assert measured((image, layers), label=3, label_channel=1) == measured((image, mask))


def test_a_mask_on_another_grid_needs_correct_mask():
    image, mask = lesion()
    cropped = mask[2:-2, 2:-2, 1:-1]

    with pytest.raises(InputError, match=r"different grids: size.*origin.*correctMask"):
        measured((image, cropped))
    assert measured((image, cropped), correctMask=True) == measured((image, mask))
    cropped.SetOrigin((500, 0, 0))
    with pytest.raises(InputError, match="beyond the image"):
        measured((image, cropped), correctMask=True)


@pytest.mark.parametrize("parameters", ["mri", "1691"])
def test_nan_outside_the_mask_does_not_spread(parameters):
    image, mask = lesion()
    image[0, 0, 0], image[33, 15, 7] = math.nan, math.inf

    found = extract_features(image, mask, parameters)

    assert np.isfinite(list(found.values())).all()


def test_an_image_too_thin_for_a_sigma_says_so():
    parameters = {"imageType": {"LoG": {"sigma": [1.0, 30.0]}}}

    with pytest.warns(RadiomicsWarning, match="log-sigma-30-0-mm-3D is left out"):
        found = extract_features(*lesion(), parameters)

    assert {name.partition("_")[0] for name in found} == {"original", "log-sigma-1-0-mm-3D"}


@pytest.mark.parametrize(
    ("values", "inside", "setting", "message"),
    [
        (NOISE, marked(slice(0)), {}, r"no voxels labelled 1 \(found \[0\]\)"),
        (NOISE, marked(slice(None)), {}, "covers the whole image"),
        (NOISE, marked(3, 4, 5), {}, "a single voxel"),
        (NOISE, marked(3, 4), {}, "a line"),
        (NOISE, marked(3), {"minimumROISize": 99}, "has 99 voxels"),
        (NOISE, marked(3), {"erodeMask": 1}, "leaves nothing"),
        (NOISE, marked(3), {"resegmentRange": [5000]}, "keeps 0 of 99"),
        (NOISE, marked(3), {"label_channel": 1}, "1 layer"),
        (np.where(NOISE > 400, np.nan, NOISE), marked(3), {}, "NaN or infinite"),
        (NOISE[0], marked(0)[0], {}, "not three axes"),
        (NOISE.astype(np.complex64), marked(3), {}, "real component"),
    ],
)
def test_bad_input_names_its_cause(values, inside, setting, message):
    with pytest.raises(InputError, match=message):
        measured(as_images(values, inside), **setting)


def test_nothing_keeps_an_image_alive():
    image, mask = lesion()
    extract_features(image, mask, "1691")  # compiling leaves cycles of its own
    image, mask = lesion()
    watched = weakref.ref(image), weakref.ref(mask)
    gc.disable()
    try:
        extract_features(image, mask, "1691")
        del image, mask
        assert [reference() for reference in watched] == [None, None]
    finally:
        gc.enable()


def test_arrays_are_refused():
    with pytest.raises(InputError, match="read_image"):
        extract_features(NOISE, marked(3))
