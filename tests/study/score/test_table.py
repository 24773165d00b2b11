import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from somlvq.errors import InputError
from somlvq.study.score_table import read_feature_table


@pytest.fixture
def read(tmp_path):
    def read(frame, saving=None, **options):
        frame.to_csv(tmp_path / "table.csv", **{"index": False} | (saving or {}))
        return read_feature_table(tmp_path / "table.csv", "label", **options)

    return read


def test_pyradiomics_own_columns_are_no_features(frame, read):
    measured = np.linspace(1.5, 9.5, 40)
    extras = {
        "Image": "scan.nrrd",
        "diagnostics_Versions_PyRadiomics": "v3.0.1",
        "diagnostics_Image-original_Spacing": "(0.78, 0.78, 6.5)",
        "diagnostics_Image-original_Mean": measured,
        "t2_diagnostics_Mask-original_VoxelNum": measured,
        "ADC_general_info_VolumeNum": measured,
    }
    table = read(frame.assign(**extras))

    assert set(table.names) == set(frame.columns[2:])
    assert set(table.left_out) == {"subject", "label", *extras}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("PatientID", np.arange(40) * 7.5),
        ("MRN", np.arange(40) ** 2),
        ("accession_number", np.arange(40)[::-1] * 11),
        ("Nr", np.arange(40)),
        ("Unnamed: 0", np.arange(40)),
        ("x", np.random.default_rng(0).permutation(40)),
        ("akte", 7_000_000 + np.random.default_rng(0).permutation(40) * 913),
        ("scan date", 20200101 + np.arange(40) // 2),
    ],
)
def test_an_id_is_never_a_feature(frame, read, name, values):
    frame.columns = ["subject", "label", *"abcdef"]
    assert read(frame.assign(**{name: values})).names == tuple("abcdef")


def test_a_clinical_column_among_radiomic_ones_needs_naming(frame, read):
    frame = frame.assign(grade=np.arange(40) % 4, adc=np.linspace(0.5, 2, 40))

    assert not {"grade", "adc"} & set(read(frame).names)
    assert {"grade", "adc"} & set(read(frame, include=["ADC"]).names) == {"adc"}
    with pytest.raises(InputError, match="it is the label column"):
        read(frame, include=["label"])


@pytest.mark.parametrize("saving", [{"sep": ";", "decimal": ","}, {"sep": "\t"}, {"index": True}])
def test_the_way_of_saving_and_the_order_change_nothing(frame, read, saving):
    clean, other = read(frame), read(frame.iloc[::-1, ::-1], saving)

    assert (other.subjects, other.names, other.marks) == (clean.subjects, clean.names, clean.marks)
    assert_array_equal(other.values, clean.values)


def test_a_patients_rows_and_copied_rows_stay_together(frame, read):
    frame = frame.assign(patient=[f"P{row // 2}" for row in range(40)])
    frame.iloc[39, 2:-1] = frame.iloc[0, 2:-1]
    groups = [subject.group for subject in read(frame).subjects]

    assert len(set(groups)) == 19
    assert groups[0] == groups[1] == groups[38] == groups[39]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"original_glcm_Id": "1.2x"}, r"line 5, column 'original_glcm_Id': '1.2x' is not a num"),
        ({"label": ""}, "Subject S03, label: there is no label"),
        ({"subject": "S02"}, "this id is on lines 4, 5"),
        ({"cohort": "tset"}, "Did you mean 'test'"),
        ({"cohort": "test", "patient": "P0"}, "Subject S03, cohort: it is sealed for the test"),
    ],
)
def test_a_bad_row_is_named(frame, read, cells, message):
    frame = frame.assign(cohort="train", patient=[f"P{row}" for row in range(40)]).astype(object)
    frame.loc[3, list(cells)] = list(cells.values())
    with pytest.raises(InputError, match=message):
        read(frame)


@pytest.mark.parametrize("spelling", ["({})", "[{}]", "{}%"])
@pytest.mark.parametrize("name", ["f1", "original_glcm_Id"])
def test_numbers_that_cannot_be_read_are_not_passed_over_as_text(frame, read, name, spelling):
    frame[name] = frame.original_glcm_Id.abs().map(spelling.format)
    with pytest.raises(InputError, match=f"line 2, column '{name}'"):
        read(frame)


def test_a_row_without_values_is_refused_until_it_is_excluded(frame, read):
    frame.iloc[3, 2:] = np.nan
    with pytest.raises(InputError, match="S03: it has no feature values"):
        read(frame)
    frame["exclude"] = pd.Series({3: "no mask"})
    assert read(frame).excluded == {"S03": "no mask"}
