import pytest

from somlvq.errors import InputError
from somlvq.radiomics.names import channel_of, feature_names
from somlvq.radiomics.parameters import BUILT_IN, load_parameters

A_USERS_FILE = """\
# Comments, empty blocks, quotes and exponents, as in PyRadiomics' own examples.
imageType:
  Original:
  LoG:
    sigma: [2, 3.5]
    binWidth: 10
featureClass:
  firstorder: []
  glcm:
    - 'Contrast'
setting:
  interpolator: 'sitkBSpline'
  resampledPixelSpacing:
  weightingNorm:
  geometryTolerance: 1e-4
  label: 1
"""


@pytest.mark.parametrize(
    ("name", "count"), [("851", 851), ("1046", 1046), ("1691", 1691), ("mri", 287), ("ct", 287)]
)
def test_the_built_in_settings_name_their_features(name, count):
    assert len(set(feature_names(load_parameters(name)))) == count


@pytest.mark.parametrize("name", BUILT_IN)
def test_loading_twice_changes_nothing(name):
    assert load_parameters(load_parameters(name)) == load_parameters(name)


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_users_file_works_as_it_is(tmp_path, encoding, newline):
    (tmp_path / "params.yaml").write_text(A_USERS_FILE, encoding, newline=newline)

    loaded = load_parameters(tmp_path / "params.yaml")

    assert loaded["setting"]["geometryTolerance"] == 1e-4
    assert loaded["imageType"]["LoG"]["binWidth"] == 10
    names = feature_names(loaded)
    assert len(names) == 3 * 19
    assert {"log-sigma-2-mm-3D_glcm_Contrast", "log-sigma-3-5-mm-3D_glcm_Contrast"} <= set(names)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("setting: {binwidth: 5}", "binwidth is not supported.*binWidth"),
        ("voxelSetting: {kernelRadius: 2}", "voxelSetting"),
        ("imageType: {LBP3D: {}}", "LBP3D"),
        ("imageType: {Wavelet: {wavelet: haar}}", "wavelet is 'haar'.*coif1"),
        ("imageType: {Wavelet: {level: 2}}", "level is 2"),
        ("imageType: {Original: {normalize: true}}", "normalize is not supported"),
        ("imageType: {LoG: {}}", "sigma"),
        ("imageType: {LoG: {sigma: [1.0, 1.0]}}", "twice"),
        ("featureClass: {shape2D: }", "shape2D"),
        ("featureClass: {glcm: [Homogeneity1]}", "Homogeneity1"),
        ("featureClass: {glcm: Contrast}", "list"),
        ("setting: {symmetricalGLCM: false}", "symmetricalGLCM"),
        ("setting: {interpolator: 3}", "interpolator.*sitkBSpline"),
        ("setting: {binWidth: 0}", "binWidth is 0"),
        ("setting: {binWidth: .nan}", "binWidth is nan"),
        ("setting: {binCount: 5000}", "binCount.*4096"),
        ("setting: {distances: [50]}", "distances"),
        ("setting: {resampledPixelSpacing: [1, 1]}", "resampledPixelSpacing"),
        ("setting:\n\tbinWidth: 5", "not valid YAML"),
        ("", "key: value"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, text, named):
    (tmp_path / "params.yaml").write_text(text)

    with pytest.raises(InputError, match=named):
        load_parameters(tmp_path / "params.yaml")


def test_every_fault_is_listed_at_once():
    with pytest.raises(InputError, match=r"(?s)lbp2DRadius.*padDistance.*LBP2D"):
        load_parameters(
            {"setting": {"lbp2DRadius": 1, "padDistance": -1}, "imageType": {"LBP2D": {}}}
        )


def test_an_unknown_name_lists_the_built_in_ones():
    with pytest.raises(InputError, match="mri, ct, 851"):
        load_parameters("852")


def test_a_channel_is_read_from_a_features_name():
    assert channel_of("t1_post_wavelet-HLL_glcm_Idm") == "t1_post"
    assert channel_of("original_glcm_Idm") is None
