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
