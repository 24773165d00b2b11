import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from somlvq.archive import read_archive, write_archive
from somlvq.errors import InputError
from somlvq.radiomics.characteristics import cohort_characteristics
from somlvq.radiomics.clinical import ClinicalModel, clinical_cells
from somlvq.radiomics.combined import Combined, WithClinical
from somlvq.radiomics.contours import contour_names, perturb
from somlvq.radiomics.radscore import RadScore
from somlvq.radiomics.recipes import GROWN, SHRUNK, feature_parameters
from somlvq.radiomics.summary import describe_scorers
from somlvq.settings.scorers import ClinicalSettings, RadScoreSettings
from somlvq.subject import Subject


@pytest.fixture
def cohort():
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2
    age, sex = rng.normal(55 + 10 * y, 8).round(), rng.choice(["F", "M"], 80, p=[0.3, 0.7])
    return pd.DataFrame({"age": age, "sex": sex, "pathology": y}), y


def subjects(**columns):
    rows = zip(*columns.values(), strict=True)
    return [
        Subject(f"P{at}", extra={k: cell for k, cell in zip(columns, row, strict=True) if cell})
        for at, row in enumerate(rows)
    ]


def test_it_is_logistic_regression_on_the_named_columns_alone(cohort):
    frame, y = cohort
    design = np.column_stack([frame.age, frame.sex == "F"])
    expected = LogisticRegression(C=1e15, solver="newton-cholesky", tol=1e-12).fit(design, y)

    model = ClinicalModel(["age", "sex"]).fit(frame, y)

    assert_allclose(model.predict_proba(frame), expected.predict_proba(design), atol=1e-7)


def test_gaps_and_new_categories_take_the_training_values_and_say_so(cohort):
    frame, y = cohort
    model = ClinicalModel(["age", "sex"]).fit(frame, y)
    odd, usual = ["", "X"], [str(frame.age.median()), " m"]

    assert model.decision_function([odd]) == model.decision_function([usual])
    assert [remark.split()[0] for remark in model.remarks(odd)] == ["age", "sex"]
    assert model.remarks(usual) == []
    with pytest.raises(InputError, match="'sixty'"):
        model.predict([["sixty", "M"]])


def test_a_separating_column_gets_firths_estimate_and_a_flag(cohort):
    frame, y = cohort
    cells, labels = frame[["age", "pathology"]].to_numpy(str), y.astype(str)
    fitted = {"clinical": ClinicalModel(["age", "pathology"]).fit(cells, labels)}

    record = describe_scorers(fitted, {"clinical": cells}, labels, range(80), "1")["clinical"]

    assert record["telling"] == {"pathology": 1.0}
    assert record["scores"][0]["firth"]
    assert 1 < record["scores"][0]["terms"][1]["interval"][0] < 1e4


def test_a_copy_of_the_label_is_flagged_and_a_lucky_column_is_not():
    y = np.arange(12) % 2
    x = np.random.default_rng(0).normal(size=(12, 300))
    x[:, 0], x[:, 1] = y, x[:, 1] + 9 * y
    study = {"radscore": RadScore().fit(x, y)}, {"radscore": x}, y, range(12), 1

    assert describe_scorers(*study, users_features=True)["radscore"]["telling"] == {"x0": 1.0}
    assert "telling" not in describe_scorers(*study)["radscore"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["61", "6O", "70"], "Subject P1, age: '6O' stands among numbers"),
        (["old", "young", "70"], "Subject P2, age: '70' stands among words"),
        (["", "", ""], "no subject has a value"),
        ([f"note {letter}" for letter in "abcdefghijklm"], "13 categories"),
    ],
)
def test_an_unfit_column_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        clinical_cells(subjects(age=cells), ClinicalSettings(columns=("age",)))


def test_only_named_columns_are_read_whatever_their_case():
    cohort = subjects(Stage=["1", "2a", ""], grade=["3", "1", "2"])
    settings = ClinicalSettings(columns=("stage",), categorical=("stage",))
    assert clinical_cells(cohort, settings).tolist() == [["1"], ["2a"], [""]]


@pytest.mark.parametrize("effect", [0, 2])
def test_the_combined_model_weighs_a_score_by_its_held_out_worth(cohort, effect, tmp_path):
    frame, y = cohort
    x = np.random.default_rng(1).normal(size=(80, 300))
    x[:, 0] += effect * y
    both = WithClinical(x, frame[["age"]].to_numpy(str))
    model = Combined(RadScore(), ClinicalModel(["age"])).fit(both, y)
    fit = model.supervised_.regression_
    _, age, score = (fit.coefficients / fit.errors)[0]
    write_archive(tmp_path / "model", model)

    assert age > 2
    assert (score > 2) == bool(effect)
    assert_array_equal(read_archive(tmp_path / "model").predict(both), model.predict(both))


def test_the_combined_shortcut_for_shuffles_equals_a_full_fit(cohort):
    frame, y = cohort
    both = WithClinical(
        np.random.default_rng(1).normal(size=(80, 30)), frame[["age"]].to_numpy(str)
    )
    first, second = Combined(RadScore(), ClinicalModel(["age"])).stages()
    rows, labels = first.fit_transform(both), np.array([y, np.roll(y, 1), np.sort(y)])

    for row, quick in zip(labels, second.permuted_decisions(rows, labels, rows), strict=True):
        assert np.ptp(quick - clone(second).fit(rows, row).decision_function(rows)) < 1e-3


def test_each_characteristic_gets_the_test_that_suits_it(cohort):
    frame, y = cohort
    columns = {
        "age": frame.age,
        "size": np.exp(frame.age / 4),
        "sex": frame.sex,
        "rare": np.arange(80) < 3,
        "note": [f"seen on day {row}" for row in range(80)],
    }
    cells = {name: list(map(str, values)) for name, values in columns.items()}

    rows = cohort_characteristics(cells, y.astype(str))["rows"]

    assert [row["test"] for row in rows] == ["Welch's t", "Mann-Whitney", "chi-square", "Fisher"]
    assert rows[3]["counts"] == {"False": [38, 39], "True": [2, 1]}


def test_readers_contours_take_the_place_of_perturbed_ones():
    paper, one_reader = RadScoreSettings(recipe="testis-seminoma"), [Subject("a")]
    assert contour_names(paper, one_reader) == (GROWN, SHRUNK)
    assert contour_names(RadScoreSettings(), one_reader) == ()
    assert contour_names(paper, [Subject("b", other_masks={"lee": None})]) == ("mask_lee",)


@pytest.mark.parametrize("recipe", ["default", "urothelial-pdl1"])
@pytest.mark.parametrize("is_mri", [False, True])
def test_mri_is_normalised_and_ct_keeps_its_units(recipe, is_mri):
    parameters = feature_parameters(RadScoreSettings(recipe=recipe), calibrated=is_mri)
    assert parameters["setting"]["normalize"] == is_mri


def test_a_perturbation_stays_within_a_thick_slice():
    voxels = np.zeros((3, 7, 7), np.uint8)
    voxels[1, 2:5, 2:5] = 1
    mask = sitk.GetImageFromArray(voxels)
    mask.SetSpacing((1, 1, 5))
    grown, shrunk = perturb(mask, grow=True), perturb(mask, grow=False)

    assert sitk.GetArrayFromImage(grown).sum(axis=(1, 2)).tolist() == [0, 21, 0]
    assert sitk.GetArrayFromImage(shrunk).sum() == 1
    assert perturb(shrunk, grow=False) is None
