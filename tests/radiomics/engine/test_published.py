"""Values against PyRadiomics' output, its published baselines and the IBSI phantom."""

import ast
import csv
import json
import math
import re
from functools import cache
from pathlib import Path

import pytest
import SimpleITK as sitk

from somlvq import extract_features
from somlvq.radiomics.names import FEATURES
from somlvq.radiomics.parameters import load_parameters
from tests.radiomics.engine.generated import CLASSES, random_case

pytestmark = pytest.mark.filterwarnings("ignore::somlvq.radiomics.limits.RadiomicsWarning")

# PyRadiomics 3.0.1 on `random_case`, sorted by name; from benchmarks/radiomics_values.py.
GENERATED = json.loads(Path(__file__).with_name("pyradiomics_values.json").read_text())
VARIANTS = "binCount distances force2D gradient resegmentRange voxelArrayShift"
MESH = re.compile("Mesh|Surface|Spheric|Compactness")
WHOLE_LUNG = -577.9148241678873, 475.65391276990175  # mean and deviation before it was cropped

EMPHASES = (
    "{s}e {l}e lg{x}e hg{x}e {s}lge {s}hge {l}lge {l}hge glnu {n}nu {n}nu_norm gl_var {n}_var"
)
IBSI_TAGS = {
    "shape": """morph_comp_1 morph_comp_2 morph_pca_elongation morph_pca_flatness
        morph_pca_least_axis morph_pca_maj_axis - - - morph_diam morph_volume morph_pca_min_axis
        morph_sph_dispr morph_sphericity morph_area_mesh morph_av morph_vol_approx""",
    "firstorder": """stat_p10 stat_p90 stat_energy ih_entropy stat_iqr stat_kurt stat_max stat_mad
        stat_mean stat_median stat_min stat_range stat_rmad stat_rms stat_skew - - ih_uniformity
        stat_var""",
    "glcm": """auto_corr clust_prom clust_shade clust_tend contrast corr diff_avg diff_entr diff_var
        inv_diff inv_diff_mom inv_diff_mom_norm inv_diff_norm info_corr1 info_corr2 inv_var
        joint_avg energy joint_entr joint_max sum_avg sum_entr joint_var -""",
    "glrlm": EMPHASES.format(s="sr", l="lr", x="r", n="rl") + " rl_entr glnu_norm r_perc",
    "glszm": EMPHASES.format(s="sz", l="lz", x="z", n="zs") + " zs_entr glnu_norm z_perc",
    "gldm": EMPHASES.format(s="ld", l="hd", x="c", n="dc") + " dc_entr",
    "ngtdm": "busyness coarseness complexity contrast strength",
}


@cache
def read(path):
    return sitk.ReadImage(str(path))


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def unequal(found, expected, mesh_tolerance=1e-6):
    return {
        name: (found[name], value)
        for name, value in expected.items()
        if not math.isclose(
            found[name], value, rel_tol=mesh_tolerance if MESH.search(name) else 1e-6, abs_tol=1e-12
        )
        and not (math.isnan(value) and math.isnan(found[name]))
    }


@pytest.mark.parametrize("seed", GENERATED)
def test_random_settings_give_pyradiomics_values(seed):
    found = extract_features(*random_case(int(seed)))

    assert unequal(found, dict(zip(sorted(found), GENERATED[seed], strict=True))) == {}


@pytest.mark.parametrize(
    "name", ["107", "851", "1046", "1691", *(f"variants/{name}" for name in VARIANTS.split())]
)
def test_the_reference_lesions(shared, name):
    folder = shared / "reference" / "radiomics"
    parameters = folder / f"{name}.yaml"
    rows = rows_of(parameters.with_name(f"values_{parameters.stem}.csv"))
    for case in sorted({row["case"] for row in rows}):
        expected = {row["feature"]: float(row["value"]) for row in rows if row["case"] == case}
        images = [read(folder / "lesions" / f"{case}_{part}.nii.gz") for part in ("image", "mask")]

        found = extract_features(*images, parameters)

        assert found.keys() == expected.keys()
        assert unequal(found, expected) == {}, case


@pytest.mark.parametrize("name", ["851", "1046", "1691"])
def test_the_built_in_settings_are_the_reference_files(shared, name):
    expected = load_parameters(shared / "reference" / "radiomics" / f"{name}.yaml")
    expected["setting"]["additionalInfo"] = True

    assert load_parameters(name) == expected


@pytest.mark.parametrize("family", CLASSES)
def test_the_published_baselines(shared, family):
    folder = shared / "data" / "pyradiomics"
    rows = {
        row.pop("featureName"): row for row in rows_of(folder / f"baseline/baseline_{family}.csv")
    }
    for column, case in rows["diagnostics_Configuration_TestCase"].items():
        setting = ast.literal_eval(rows["diagnostics_Configuration_Settings"][column])
        image, mask = (read(folder / f"{case}_{part}.nrrd") for part in ("image", "label"))
        if column == "lung1_normalization":
            scale, setting["normalize"] = setting["normalizeScale"], False
            image = (sitk.Cast(image, sitk.sitkFloat64) - WHOLE_LUNG[0]) * (scale / WHOLE_LUNG[1])
        expected = {n: float(row[column]) for n, row in rows.items() if n.startswith("original")}
        listed = {family: [name.rpartition("_")[2] for name in expected]}

        found = extract_features(image, mask, {"setting": setting, "featureClass": listed})

        # PyRadiomics 3.0.1 itself is 0.1% from the mesh in its baselines.
        assert unequal(found, expected, mesh_tolerance=5e-3) == {}, column


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize("dimensions", ["3D", "2_5D"])
def test_the_ibsi_digital_phantom(shared, dimensions, merged):
    folder = shared / "data" / "ibsi"
    rows = rows_of(folder / "ibsi1_reference_values.csv")
    published = {row["tag"]: row for row in rows if row["configuration"] == "digital_phantom"}
    setting = {"binWidth": 1, "force2D": dimensions != "3D"}
    setting["weightingNorm"] = "no_weighting" if merged else None
    images = [read(folder / f"digital_phantom/{part}.nii.gz") for part in ("image", "mask")]
    method = f"{dimensions}_{'comb' if merged else 'avg'}"
    forms = {"glcm": f"cm_{{}}_{method}", "glrlm": f"rlm_{{}}_{method}"}
    for family, prefix in ("glszm", "szm"), ("gldm", "ngl"), ("ngtdm", "ngt"):
        forms[family] = f"{prefix}_{{}}_{dimensions}"

    listed = {family: list(names) for family, names in FEATURES.items()}
    found = extract_features(*images, {"setting": setting, "featureClass": listed})
    found["original_firstorder_Kurtosis"] -= 3  # IBSI's is the excess
    for axis in "Least", "Minor", "Major":
        found[f"original_shape_{axis}AxisLength"] *= math.sqrt(74 / 73)  # its covariance has n - 1

    for family, tags in IBSI_TAGS.items():
        for name, tag in zip(FEATURES[family], tags.split(), strict=True):
            if tag != "-":
                row = published[forms.get(family, "{}").format(tag)]
                rounded = float(f"{found[f'original_{family}_{name}']:.3g}")  # as IBSI publishes
                assert abs(rounded - float(row["value"])) <= float(row["tolerance"]), row["tag"]
