import shutil

import SimpleITK as sitk
from scipy.stats import binomtest

from somlvq.report.viewer import read_cases
from tests.study.flow.project import DEVELOPMENT, SEALED, run, snapshot, write_rows


def test_a_test_is_evaluated_once_and_then_only_redrawn(project):
    assert project.test() == 0
    first = project.results()["test"]
    (project.study / "test_report.html").unlink()
    project.edit(SEALED[0], label="sRCC")

    assert project.test() == 0

    assert project.results()["test"] == first
    assert project.events() == ["train", "test"]
    assert (project.study / "test_report.html").exists()
    interval = binomtest(first["somlvq"]["correct"], 4).proportion_ci()
    assert abs(first["somlvq"]["accuracy_interval"][0] - interval.low) < 1e-9


def test_one_unreadable_subject_leaves_the_test_unspent(project, capsys):
    scan = project.root / SEALED[2] / "ven.nii.gz"
    aside = scan.rename(project.root / "aside")

    assert project.test() == 2
    assert f"Subject {SEALED[2]}" in capsys.readouterr().err
    assert project.events() == ["train"] and "test" not in project.results()

    aside.rename(scan)
    assert project.test() == 0


def test_a_test_scan_that_copies_a_development_scan_is_caught(project, capsys):
    for name in ("t2w", "tumour", "cortex"):
        image = sitk.ReadImage(project.root / DEVELOPMENT[0] / f"{name}.nii.gz")
        sitk.WriteImage(image, project.root / f"{name}.nrrd")
    project.edit(SEALED[0], image_t2w="t2w.nrrd", mask="tumour.nrrd", reference="cortex.nrrd")

    assert project.test() == 2

    assert f"those of {DEVELOPMENT[0]}" in capsys.readouterr().err


def test_a_sealed_row_cannot_vanish_without_a_reason(project, capsys):
    write_rows(project.manifest, project.rows()[:-1])

    assert project.test() == 2

    assert f"Subject {SEALED[-1]}" in capsys.readouterr().err


def test_another_model_is_refused_though_subjects_and_study_are_renamed(project, capsys):
    assert project.test() == 0
    rows = project.rows()
    for row in rows[len(DEVELOPMENT) :]:
        old = row["subject"]
        (project.root / old).rename(project.root / f"new-{old}")
        row |= {column: cell.replace(old, f"new-{old}") for column, cell in row.items()}
    write_rows(project.manifest, rows)
    other = project.root / "other"
    assert project.train("--seed", 1, out=other) == 0

    assert project.test(other) == 2

    assert "somlvq retire" in capsys.readouterr().err
    assert "test" not in project.results(other)


def test_retiring_frees_spent_subjects_and_keeps_the_tested_model(project):
    assert run("retire", project.study) == 2
    assert project.test() == 0
    manifest, tested = project.manifest.read_bytes(), project.model()

    assert run("retire", project.study) == project.train() == 0

    assert project.manifest.read_bytes() == manifest
    assert project.events() == ["train", "test", "retire", "train"]
    assert project.results()["developed_on"] == 12 and "test" not in project.results()
    assert not (project.study / "test_report.html").exists()
    [kept] = (project.study / "tested").iterdir()
    assert project.model(kept) == tested and (kept / "test_report.html").exists()


def test_a_test_that_died_after_its_entry_is_neither_lost_nor_doubled(project):
    before = shutil.copytree(project.study, project.root / "before")
    assert project.test() == 0
    results = project.results()
    shutil.copyfile(before / "results.json", project.study / "results.json")
    (project.root / "somlvq-spent.jsonl").unlink()

    assert project.test() == 0

    assert project.results() == results and project.events() == ["train", "test"]
    assert len((project.root / "somlvq-spent.jsonl").read_bytes().splitlines()) == 1


def test_a_subject_that_is_sealed_later_leaves_the_viewer_and_is_named_in_the_test(project, capsys):
    project.edit(DEVELOPMENT[0], cohort="test")

    assert project.train() == 0

    assert not [name for name in snapshot(project.study) if DEVELOPMENT[0] in name]
    for page in ("report.html", "viewer/cohort.js"):
        text = (project.study / page).read_text("utf-8")
        assert not [name for name in (DEVELOPMENT[0], *SEALED) if name in text]
    assert project.test() == 0
    assert f"flatters this test (1): {DEVELOPMENT[0]}" in capsys.readouterr().out


def test_blanking_its_cohort_does_not_unseal_a_subject(project):
    project.edit(SEALED[0], cohort="")

    code, predicted = project.predict(project.rows()[8:9])

    assert code == 2 and "sealed" in predicted[SEALED[0]]["reason"]


def test_every_test_outlives_what_replaces_it(project):
    rows = project.rows()
    write_rows(project.manifest, rows[:10])
    assert project.train() == project.test() == run("retire", project.study) == 0
    first = project.results()["test_subjects"]
    write_rows(project.manifest, rows)

    assert project.test() == project.train() == 0

    kept = [project.results(path) for path in sorted((project.study / "tested").iterdir())]
    assert kept[0]["test_subjects"] == first
    assert [record["subject"] for record in kept[1]["test_subjects"]] == SEALED[2:]


def test_test_cases_stay_in_the_viewer_while_their_model_does(project):
    assert project.test() == 0
    (project.root / SEALED[0] / "ven.nii.gz").unlink()

    assert project.train() == project.test() == 0

    shown = sorted(case.subject for case in read_cases(project.study / "viewer"))
    assert shown == DEVELOPMENT + SEALED
