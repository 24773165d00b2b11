import gzip
import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk

from somlvq import load_model
from somlvq.io import scans
from tests.study.flow.project import DEVELOPMENT, QUICK, SEALED, run, snapshot, write_rows


def test_the_study_folder_keeps_its_contract(trained_once):
    study, results = trained_once.study, trained_once.results()

    names = {"study.toml", "model.somlvq", "results.json", "ledger.jsonl", "report.html"}
    assert {path.name for path in study.iterdir()} >= names | {"viewer", "tables", "figures"}
    assert (results["classes"], results["positive"]) == (["nsRCC", "sRCC"], "sRCC")
    assert results["leave_out"]["splits"] == 28  # two of eight
    assert list(results["cross_validation"]) == ["somlvq", "volume", "histogram"]
    for record in results["cross_validation"].values():
        assert record["auc_interval"][0] <= record["auc"] <= record["auc_interval"][1]
        assert 0 <= record["accuracy"] <= 1 and 0.05 <= record["permutation_p"] <= 1
    assert "test" not in results
    drawn = {path.stem for path in (study / "figures").glob("*.svg")}
    assert drawn == {path.stem for path in (study / "figures").glob("*.png")} >= {"funnel", "loss"}


def test_the_model_depends_on_neither_row_order_nor_test_files(project):
    write_rows(project.manifest, project.rows()[::-1])
    for subject in SEALED:
        shutil.rmtree(project.root / subject)
    other = project.root / "other"

    assert project.train(out=other) == 0

    assert project.model(other) == project.model()
    for part in ("cross_validation", "leave_out", "subjects"):
        assert project.results(other)[part] == project.results()[part]


def test_two_workers_give_the_model_of_one(drawing):
    other = drawing.root / "other"

    assert drawing.train("--jobs", 2, out=other) == 0

    assert drawing.model(other) == drawing.model()
    assert drawing.results(other) == drawing.results()


def test_the_written_settings_repeat_the_study(project):
    shutil.copyfile(project.study / "study.toml", project.settings)
    before = project.model()

    assert project.train() == 0

    assert project.model() == before


def test_another_lvq_setting_decodes_no_image(project, monkeypatch):
    monkeypatch.setattr(scans, "open_path", lambda path: pytest.fail(f"decoded {path}"))
    project.settings.write_text(QUICK + 'lvq.method = "lvq1"')

    assert project.train() == 0

    assert load_model(project.study).somlvq.lvq_.method == "lvq1"


def test_the_paper_preset_keeps_validation_tumours_out_of_the_lvq(project):
    assert project.train("--preset", "paper", "--positive", "NSRCC") == 0

    results = project.results()
    assert results["schedules"]["applied"] and results["positive"] == "nsRCC"
    assert np.max([record["map"] for record in results["subjects"]], axis=1).tolist() == [1] * 8


def test_one_uncalibrated_channel_and_three_classes_reach_a_prediction(project):
    rows = [row | {"label": "abc"[n % 3]} for n, row in enumerate(project.rows())]
    write_rows(project.manifest, rows)
    project.settings.write_text(QUICK + 'calibration.method = "none"')

    assert project.train("--channels", "ART") == project.test() == 0

    code, predicted = project.predict(rows[:1])
    chances = [float(predicted[DEVELOPMENT[0]][f"probability_{label}"]) for label in "abc"]
    assert code == 0 and sum(chances) == pytest.approx(1)
    assert project.results()["channels"] == ["art"]


def test_without_test_subjects_the_report_says_so(project):
    write_rows(project.manifest, [row | {"cohort": ""} for row in project.rows()])

    assert project.train() == 0

    assert "Nothing was held out" in (project.study / "report.html").read_text("utf-8")
    assert project.test() == 2


def test_a_lacking_channel_is_an_error_until_it_is_excluded(project, capsys):
    project.edit("synthetic-03", image_art="")
    assert project.train() == 2
    assert "Subject synthetic-03, image_art" in capsys.readouterr().err

    project.edit("synthetic-03", exclude="no arterial phase")
    assert project.train() == 0
    assert "no arterial phase" in (project.study / "report.html").read_text("utf-8")


def test_every_problem_is_listed_at_once_and_the_study_is_untouched(project, capsys):
    root, before = project.root, snapshot(project.study)
    (root / "synthetic-01/art.nii.gz").unlink()
    cut = root / "synthetic-02/t2w.nii.gz"
    cut.write_bytes(cut.read_bytes()[:2000])
    (root / "synthetic-03/ven.nii.gz").write_bytes(gzip.compress(b"no image"))
    _rewrite(root / "synthetic-04/tumour.nii.gz", lambda mask: mask * 0)
    _rewrite(root / "synthetic-05/t1w.nii.gz", lambda image: image * 0)
    _rewrite(root / "synthetic-06/t2w.nii.gz", lambda i: sitk.Cast(i, sitk.sitkFloat32) * np.nan)
    project.edit("synthetic-09", image_t2w="synthetic-07/t2w.nii.gz")
    write_rows(project.manifest, [*project.rows(), project.rows()[7]])

    assert project.train() == 2

    said = capsys.readouterr().err
    assert [name for name in DEVELOPMENT if f"Subject {name}" not in said] == []
    assert snapshot(project.study) == before


@pytest.mark.parametrize(
    ("settings", "options", "words"),
    [
        ("som.n_step = 3", [], "Did you mean n_steps?"),
        ("[som", [], "quick.toml"),
        ("", ["--baselines", "volumes"], "baselines"),
        ("", ["--baselines", "clinical"], "columns"),
        ("", ["--channels", "t2"], "image_t2"),
        ("", ["--positive", "cancer"], "none of the labels"),
        ("", ["--preset", "papers"], "no preset"),
        ("", ["--jobs", "0"], "--jobs"),
    ],
)
def test_a_bad_setting_is_named(project, capsys, settings, options, words):
    project.settings.write_text(QUICK + settings)

    assert project.train(*options) == 2

    assert words in capsys.readouterr().err
    assert project.events() == ["train"]


def test_one_class_is_refused(project, capsys):
    write_rows(project.manifest, [row | {"label": "sRCC"} for row in project.rows()])

    assert project.train() == 2

    assert "only one class" in capsys.readouterr().err


def test_the_demo_trains_and_tests_with_every_default(tmp_path, monkeypatch, capsys):
    from somlvq.phantom import write_cohort
    from somlvq.study import demo

    def small(folder, **options):
        return write_cohort(folder, tiny=True, cohorts=(8, 2, 4))

    monkeypatch.setattr(demo, "write_cohort", small)

    assert run("demo", tmp_path, "--jobs", 1) == 0

    results = json.loads((tmp_path / "study/results.json").read_bytes())
    assert list(results["test"]) == ["somlvq", "volume", "histogram", "radscore"]
    assert "no evidence about patients" in capsys.readouterr().out


def _rewrite(path, change):
    sitk.WriteImage(change(sitk.ReadImage(path)), path)
