"""`somlvq check` lists every problem at once, and measures the subjects that have none."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

from somlvq.cli import main
from tests.io.files import array, image_of, save_series, scan, slices, tumour, write, write_manifest


@pytest.fixture
def check(tmp_path, capsys):
    def run(rows, *options):
        manifest = write_manifest(tmp_path, rows)
        before = sorted(tmp_path.rglob("*"))
        code = main(["check", str(manifest), "--json", "--jobs", "1", *options])
        report = json.loads(capsys.readouterr().out)
        assert code == (2 if report["problems"] else 0)
        assert sorted(tmp_path.rglob("*")) == before
        return report

    return run


@pytest.fixture
def row(tmp_path):
    def make(name, **cells):
        cells = {"label": "a", "mask": tumour(), "image_t2w": scan(ord(name)), **cells}
        return {"subject": name} | {
            column: write(cell, tmp_path / name / f"{column}.nii")
            if isinstance(cell, sitk.Image)
            else cell
            for column, cell in cells.items()
        }

    return make


def told(findings):
    return "\n".join(f"{f['subject']} {f['column']}: {f['message']}" for f in findings)


def test_measures_equal_simpleitks(check, row):
    turn = (10, 20, 30)
    report = check([row("A", mask=tumour(turn), image_t2w=scan(1, turn), cohort="")])
    shape = sitk.LabelShapeStatisticsImageFilter()
    shape.Execute(tumour(turn))
    assert report["subjects"] == [
        {
            "subject": "A",
            "label": "a",
            "cohort": None,
            "site": None,
            "drawn_on": "t2w",
            "voxels": shape.GetNumberOfPixels(1),
            "volume_ml": pytest.approx(shape.GetPhysicalSize(1) / 1000),
            "centroid_mm": pytest.approx(shape.GetCentroid(1), abs=1e-4),
            "means": {"t2w": pytest.approx(array(scan(1))[array(tumour()) > 0].mean())},
        }
    ]
    assert "only one class" in told(report["notes"])
    assert "No reference tissue" in told(report["notes"])


def test_every_fault_is_listed_and_sound_subjects_remain(check, row):
    with_nan = np.where(array(tumour()), np.nan, 1).astype(np.float32)
    rows = [
        row("A", image_t2w="absent.nii", mask="gone.nii"),
        row("B", mask=tumour() * 0),
        row("C", image_t2w=image_of(with_nan)),
        row("D", image_t2w=scan()[:5]),
        row("E", image_t2w=scan() * sitk.Cast(tumour(), sitk.sitkInt16), reference=1 - tumour()),
        row("F", image_t2w=""),
        row("G", image_t2w="absent too.nii", exclude="motion"),
        row("H"),
    ]
    report = check(rows)
    assert [subject["subject"] for subject in report["subjects"]] == ["H"]
    assert report["excluded"] == {"G": "motion"}
    found = {(p["subject"], p["column"]): p["message"] for p in report["problems"]}
    expected = {
        ("A", "image_t2w"): "does not exist",
        ("A", "mask"): "does not exist",
        ("B", "mask"): "empty",
        ("C", "image_t2w"): "NaN",
        ("D", "mask"): "outside",
        ("E", "reference"): "is zero",
        ("F", "image_t2w"): "cell is empty",
    }
    assert found.keys() == expected.keys()
    assert all(words in found[place] for place, words in expected.items())


def test_a_test_scan_that_repeats_a_training_scan_in_another_format(check, row, tmp_path):
    copy = write(sitk.Cast(sitk.DICOMOrient(scan(7), "PIR"), sitk.sitkFloat32), tmp_path / "c.nrrd")
    report = check([row("A", image_t2w=scan(7)), row("B", image_t2w=copy, cohort="test")])
    assert "same scan stands under subjects A (train), B (test)" in told(report["problems"])


def test_one_patients_tumours_may_share_a_scan_but_not_a_mask(check, row):
    first = row("A", image_t2w=scan(), patient="P")
    second = row("B", image_t2w=scan(), patient="P")
    assert "count twice" in told(check([first, second])["problems"])
    assert not check([first, row("B", image_t2w=scan(), patient="P", mask=tumour()[:8])])[
        "problems"
    ]


@pytest.mark.parametrize(
    ("tags", "where", "message"),
    [
        ({"ImageType": ["DERIVED", "PRIMARY", "DIXON", "FAT"]}, "problems", "art is fat"),
        ({"SeriesDescription": "vibe_SUB"}, "problems", "art is subtraction"),
        ({"AcquisitionTime": "235800"}, "problems", "out of time order"),
        ({"FlipAngle": 15}, "notes", "flip angle (t1w 10, art 15)"),
    ],
)
def test_phases_that_do_not_belong_together(check, row, tmp_path, tags, where, message):
    usual = {"ImageType": ["DERIVED", "PRIMARY", "DIXON", "WATER"], "FlipAngle": 10}
    before = slices(scan(1), 1, **usual, AcquisitionTime="235930")
    after = slices(scan(2), 2, **usual | {"AcquisitionTime": "000010"} | tags)
    folder = save_series(before + after, tmp_path / "dicom")
    report = check([row("A", image_t1w=f"{folder}::series=1", image_art=f"{folder}::series=2")])
    assert message in told(report[where])
    assert [s["site"] for s in report["subjects"]] == ["Siemens 1.5T"] * (where == "notes")


@pytest.mark.parametrize(
    "reference", [{"reference_t1w": 90, "reference_t2w": 80}, {"reference_seed": "LPS -10 22 10"}]
)
def test_swapped_channels_get_a_note(check, row, reference):
    def enhancing(seed, factor):
        return image_of(array(scan(seed)) * (1 + (factor - 1) * array(tumour())))

    rows = [
        row(
            name,
            image_t1w=enhancing(n, 3 if name == "F" else 1),
            image_art=enhancing(n + 9, 1 if name == "F" else 3),
            **reference,
        )
        for n, name in enumerate("ABCDEF")
    ]
    notes = [note for note in check(rows)["notes"] if "swapped" in note["message"]]
    assert {note["subject"] for note in notes} == {"F"}


def test_only_the_chosen_channels_are_read(check, row):
    rows = [row("A", image_adc="absent.nii")]
    assert check(rows)["problems"]
    assert not check(rows, "--channels", "t2w")["problems"]


def test_an_unreadable_manifest_still_gives_json(tmp_path, capsys):
    assert main(["check", str(tmp_path / "absent.csv"), "--json"]) == 2
    assert "does not exist" in json.loads(capsys.readouterr().out)["problems"][0]["message"]


def test_text_goes_to_stdout_and_problems_to_stderr(tmp_path, row, capsys):
    manifest = write_manifest(tmp_path, [row("A"), row("B", mask="absent.nii")])
    assert main(["check", str(manifest)]) == 2
    printed = capsys.readouterr()
    assert "Sound subjects: 1 (1 a). Problems: 1." in printed.out
    assert "Subject B, mask" in printed.err
