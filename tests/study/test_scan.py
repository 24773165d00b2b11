"""`somlvq scan` drafts what it is sure of, and says why the rest is empty."""

import csv
import json
import os

import pytest
import SimpleITK as sitk

from somlvq.cli import main
from somlvq.study.check import check_manifest
from somlvq.study.scan_patterns import Pattern
from tests.io.files import array, save, save_series, scan, slices, structure_set, tumour, write

CHANNELS = ["t2w=t2*tra", "t1w=vibe,phase=1/2", "art=vibe,phase=2/2"]


@pytest.fixture
def draft(tmp_path, capsys):
    def run(channels=(), *options):
        out = tmp_path / "draft.csv"
        patterns = [word for channel in channels for word in ("--channel", channel)]
        arguments = ["scan", tmp_path / "export", "--out", out, *patterns, *options]
        assert main([str(word) for word in arguments]) == 0
        printed = capsys.readouterr().out
        everything = (
            printed + out.read_text("utf-8") + out.with_suffix(".series.csv").read_text("utf-8")
        )
        for secret in (
            "Secret",
            "19510203",
            "20200405",
            *["MRN"] * ("--patient-ids" not in options),
        ):
            assert secret not in everything
        with out.open(encoding="utf-8") as file:
            return {row["subject"]: row for row in csv.DictReader(file)}, printed

    return run


def examination(seed, patient, drawn_on=0):
    """A T2W, then a Dixon sequence before and after contrast whose numbers run backwards."""
    series = [slices(scan(seed), 2, patient, SeriesDescription="t2_haste_tra")]
    for number, level, time, kind in [
        (9, 200, "101000", "WATER"),
        (10, 50, "101000", "FAT"),
        (5, 400, "101130", "WATER"),
        (6, 70, "101130", "SUB"),
    ]:
        tags = {"SeriesDescription": "t1_vibe", "ImageType": ["DERIVED", "PRIMARY", "DIXON", kind]}
        series.append(
            slices(scan(seed, level=level), number, patient, AcquisitionTime=time, **tags)
        )
    contours = structure_set(series[drawn_on], {"Tumour": tumour(), "Cortex": tumour()[:6]})
    return [dataset for one in series for dataset in one], contours


def test_a_dicom_export_becomes_a_manifest_that_checks(tmp_path, draft):
    for n, drawn_on in ((1, 0), (2, 3), (3, 0)):
        datasets, contours = examination(n, f"MRN{n}", drawn_on)
        save_series(datasets, tmp_path / "export" / "DICOM" / f"K0{n}" / "ST1")
        save(contours, tmp_path / "contours" / f"rs{9 - n}")
    write(tumour(), tmp_path / "contours" / "K04.nii")
    sheet = tmp_path / "labels.csv"
    sheet.write_text("Histology\nCase ID;Type;Age\nk01;clear;61\nK02;other;47\nK09;clear;50\n")
    rows, printed = draft(
        CHANNELS,
        *("--labels", sheet, "--label-column", "type", "--contours", tmp_path / "contours"),
        *("--mask", "tumo", "--reference", "cortex"),
    )
    assert [(row["label"], row["age"], row["drawn_on"]) for row in rows.values()] == [
        ("clear", "61", ""),
        ("other", "47", "art"),
        ("", "", ""),
    ]
    assert rows["K01"]["image_art"] == "export/DICOM/K01/ST1::series=5"
    assert "no row with this id" in rows["K03"]["scan_notes"]
    for words in ("K09", "K04.nii", "10:11:30", "subtraction", "fat", "3 subjects, 2 complete"):
        assert words in printed
    findings = check_manifest(tmp_path / "draft.csv")
    assert not findings.problems
    for subject in findings.subjects:
        assert (subject["site"], subject["voxels"]) == ("Siemens 1.5T", array(tumour()).sum())
        assert subject["means"] == pytest.approx({"t2w": 100, "t1w": 200, "art": 400}, abs=5)


@pytest.mark.parametrize(
    ("channels", "why"),
    [
        (["art=vibe"], "2 match 'vibe': series 5"),
        (["art=vibe,phase=2/3"], "finds 2 phases"),
        (["art=dwi"], "nothing matches"),
        (["art=t2", "t2w=haste"], "matches another channel too"),
        (["art=vibe,kind=water|fat,phase=1/3"], "times do not put these in order"),
        (["art=t2,kind=water"], "only other kinds"),
    ],
)
def test_a_cell_that_would_be_a_guess_stays_empty(tmp_path, draft, channels, why):
    datasets, contours = examination(0, "MRN1")
    save_series([*datasets, contours], tmp_path / "export" / "K01")
    row = draft(channels)[0]["K01"]
    assert row["image_art"] == row["mask"] == ""
    assert why in row["scan_notes"] and "it has 2 contours" in row["scan_notes"]


def test_a_series_with_a_gap_or_of_another_day_is_not_used(tmp_path, draft):
    gapped = slices(scan(), 1, "MRN1", SeriesDescription="t2")
    save_series(gapped[:2] + gapped[3:], tmp_path / "export" / "K01")
    later = slices(
        scan(),
        2,
        "MRN2",
        SeriesDescription="t1",
        StudyInstanceUID="1.2",
        AcquisitionDate="20210101",
        AcquisitionTime="0900",
    )
    earlier = slices(scan(), 1, "MRN2", SeriesDescription="t2", AcquisitionTime="1000")
    save_series(later + earlier, tmp_path / "export" / "K02")
    rows, _ = draft(["t2w=t2", "t1w=t1"])
    assert not any(row["image_t2w"] or row["image_t1w"] for row in rows.values())
    assert "slices are missing" in rows["K01"]["scan_notes"]
    assert "different examinations" in rows["K02"]["scan_notes"]


@pytest.mark.parametrize(
    ("folders", "patients", "options", "expected"),
    [
        (["", ""], ["MRN1", "MRN2"], [], {"export-001": None, "export-002": None}),
        (["", ""], ["MRN1", "MRN2"], ["--patient-ids"], {"MRN1": None, "MRN2": None}),
        (["a", "b"], ["MRN1", "MRN1"], [], {"a": "a", "b": "a"}),
        (["a", "b"], ["anonymous", "anonymous"], [], {"a": None, "b": None}),
        (["x/a1/s", "y/a2/s"], ["MRN1", "MRN2"], ["--subject", r"a\d"], {"a1": None, "a2": None}),
    ],
)
def test_people_are_neither_mixed_nor_named_from_headers(
    tmp_path, draft, folders, patients, options, expected
):
    for n, (folder, patient) in enumerate(zip(folders, patients, strict=True)):
        uids = {"StudyInstanceUID": f"1.2.{n}", "SeriesInstanceUID": f"1.3.{n}"}
        save_series(
            slices(scan(level=100 + 100 * n), 1, patient, **uids),
            tmp_path / "export" / folder,
            f"I{n}",
        )
        write(tumour(), tmp_path / "export" / f"mask_{list(expected)[n]}.nii")
    rows, _ = draft(["t2w=*"], *options)
    assert {name: row.get("patient") for name, row in rows.items()} == expected
    means = [s["means"]["t2w"] for s in check_manifest(tmp_path / "draft.csv").subjects]
    assert means == pytest.approx([100, 200], abs=5)


@pytest.mark.parametrize(
    ("layout", "ids"),
    [
        ("{id}/{name}.nii.gz", ["P1", "P10"]),
        ("{id}_{name}.nrrd", ["P1", "P10"]),
        ("{name}/{id}.mha", ["case01", "case010"]),
        ("benign/{id}/mr/{name}.nii", ["007", "07"]),
        ("{id}/anat/{id}_{name}.nii", ["sub-a", "sub-ab"]),
    ],
)
def test_usual_layouts_of_files(tmp_path, draft, layout, ids):
    for subject in ids:
        for name in ("t2", "t1", "mask"):
            write(tumour(), tmp_path / "export" / layout.format(id=subject, name=name))
    rows, _ = draft(["t2w=t2", "t1w=t1"])
    assert rows.keys() == set(ids)
    for subject, row in rows.items():
        cells = [f"export/{layout.format(id=subject, name=name)}" for name in ("t2", "t1", "mask")]
        assert [row["image_t2w"], row["image_t1w"], row["mask"]] == cells


def test_bids_with_sidecars_sessions_and_derivatives(tmp_path, draft):
    root = tmp_path / "export"
    for run, time in ((1, "10:02:05.5"), (2, "9:58:00")):
        path = write(scan(), root / f"sub-01/ses-a/anat/sub-01_ses-a_run-{run}_T1w.nii.gz")
        facts = {"AcquisitionTime": time, "Manufacturer": "Philips", "MagneticFieldStrength": 3}
        path.with_name(path.name.replace("nii.gz", "json")).write_text(json.dumps(facts))
    sitk.WriteImage(sitk.JoinSeries([scan()] * 3), root / "sub-01/ses-a/sub-01_ses-a_dce.nii")
    for session in "ab":
        write(tumour(), root / f"derivatives/sub-01/sub-01_ses-{session}_dseg.nii.gz")
    (root / "participants.tsv").write_text("participant_id\tlabel\nsub-01\tclear\n")
    rows, _ = draft(
        ["t1w=T1w,phase=1/2", "ven=dce,phase=3/3"],
        *("--labels", root / "participants.tsv", "--mask", "dseg::label=1"),
    )
    row = rows["sub-01"]
    assert (row["label"], row["site"], row["scan_notes"]) == ("clear", "Philips 3T", "")
    assert row["image_t1w"].endswith("run-2_T1w.nii.gz")
    assert row["image_ven"].endswith("dce.nii::volume=2")
    assert row["mask"].endswith("ses-a_dseg.nii.gz::label=1")


def test_an_edited_draft_is_not_overwritten(tmp_path, draft, capsys):
    write(scan(), tmp_path / "export" / "P01" / "t2.nii")
    draft()
    draft(["t2w=t2"])
    (out := tmp_path / "draft.csv").write_text("my work")
    os.utime(out, (out.stat().st_mtime + 5,) * 2)
    assert main(["scan", str(tmp_path / "export"), "--out", str(out)]) == 2
    assert out.read_text() == "my work"


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("art", "T1 Arterial", True),
        ("art", "smart", False),
        ("t2*tra", "T2_haste_tra", True),
        ("t1,!t1ce", "t1ce", False),
        ("lava|vibe,!cor", "t1_vibe_tra", True),
        ("[tra]", "t2 [tra]", True),
    ],
)
def test_patterns(pattern, text, expected):
    assert Pattern(pattern).matches(text) is expected
