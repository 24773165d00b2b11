import shutil

import pytest

from tests.study.flow.project import DEVELOPMENT, SEALED, run, write_rows


def test_sealed_rows_are_refused_and_training_rows_are_marked(project):
    code, predicted = project.predict(project.rows())

    assert code == 2 and list(predicted) == DEVELOPMENT + SEALED
    assert all(predicted[name]["in_training"] == "yes" for name in DEVELOPMENT)
    for name in SEALED:
        assert predicted[name]["score"] == "" and "sealed" in predicted[name]["reason"]


def test_a_renamed_copy_of_a_sealed_subject_is_refused(project):
    shutil.copytree(project.root / SEALED[0], project.root / "copy")
    row = {key: cell.replace(SEALED[0], "copy") for key, cell in project.rows()[8].items()}

    code, predicted = project.predict([row | {"cohort": ""}])

    assert code == 2 and "sealed" in predicted["copy"]["reason"]


def test_predictions_equal_the_tests_and_a_bad_row_costs_no_other(project):
    assert project.test() == 0
    rows = [row | {"label": ""} for row in project.rows()[8:]]
    rows[0]["image_ven"] = ""

    code, predicted = project.predict(rows)

    assert code == 2 and "image_ven" in predicted[SEALED[0]]["reason"]
    for record in project.results()["test_subjects"][1:]:
        row = predicted[record["subject"]]
        assert (row["prediction"], row["in_training"]) == (record["prediction"], "no")
        assert float(row["score"]) == pytest.approx(record["score"])
    assert (project.root / "predictions_viewer/index.html").exists()


def test_predict_never_overwrites_its_manifest(project):
    before = project.manifest.read_bytes()

    assert run("predict", project.study, project.manifest, "--out", project.manifest) == 2

    assert project.manifest.read_bytes() == before


def test_validate_refuses_training_and_sealed_subjects_and_reports_the_rest(project, capsys):
    outside, out = project.root / "outside.csv", project.root / "outside"
    validate = "validate", project.study / "model.somlvq", outside, "--out", out, "--jobs", 1
    write_rows(outside, [project.rows()[0] | {"subject": "renamed"}, *project.rows()[8:]])
    assert run(*validate) == 2
    said = capsys.readouterr().err
    assert f"those of {DEVELOPMENT[0]}" in said and "sealed" in said

    assert project.test() == 0
    write_rows(outside, [row | {"label": row["label"].upper()} for row in project.rows()[8:]])
    assert run(*validate) == 0

    assert project.results(out)["test"] == project.results()["test"]
    assert "Distance from the training" in (out / "test_report.html").read_text("utf-8")


def test_validate_is_no_way_round_the_seal(project, capsys):
    assert project.test() == project.train("--seed", 1) == 0
    assert "Other models trained in this study: 1" in capsys.readouterr().out
    outside, out = project.root / "outside.csv", project.root / "outside"
    validate = "validate", project.study, outside, "--out", out, "--jobs", 1

    write_rows(outside, project.rows()[8:])
    assert run(*validate) == 2
    assert "somlvq retire" in capsys.readouterr().err

    renamed = [row | {"subject": f"x{row['subject']}"} for row in project.rows()[8:]]
    write_rows(outside, renamed)
    assert run(*validate) == 2


def test_validate_refuses_another_tumour_of_a_training_patient(project, capsys):
    rows = [row | {"patient": f"p{number % 11}"} for number, row in enumerate(project.rows())]
    write_rows(project.manifest, rows[:8])
    assert project.train() == 0
    outside = write_rows(project.root / "outside.csv", rows[8:])

    assert run("validate", project.study, outside, "--out", project.root / "v", "--jobs", 1) == 2

    assert f"Subject {SEALED[-1]}, patient" in capsys.readouterr().err
