import json
import re
import shutil
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from tests.study.flow.project import DEVELOPMENT, QUICK, SEALED, run, write_rows

REGISTERED = 'channels = ["t2w", "art"]\ncalibration.method = "none"' + QUICK.replace(
    "header", "local"
)


def spoil(project, subject):
    """Turn the subject's arterial series into noise."""
    path = project.root / subject / "art.nii.gz"
    image = sitk.ReadImage(path)
    noise = np.random.default_rng(int(subject[-2:])).normal(300, 30, image.GetSize()[::-1])
    spoilt = sitk.GetImageFromArray(noise.astype(np.int16))
    spoilt.CopyInformation(image)
    sitk.WriteImage(spoilt, path)


def assert_names_a_picture(message, subject):
    picture = re.search(rf"{subject}, image_art: .*failed.* Look at (.*\.jpg)", message)[1]
    assert Path(picture).read_bytes().startswith(b"\xff\xd8")


def test_a_failed_fit_stops_train_test_and_predict_until_the_user_decides(project, capsys):
    shutil.rmtree(project.study)
    project.settings.write_text(REGISTERED)
    accepted, supplied, excluded, sealed = *DEVELOPMENT[:3], SEALED[0]
    for subject in (accepted, supplied, excluded, sealed):
        spoil(project, subject)

    assert project.train() == 2
    message = capsys.readouterr().err
    for subject in (accepted, supplied, excluded):
        assert_names_a_picture(message, subject)
    assert not (project.study / "model.somlvq").exists()

    sitk.WriteTransform(sitk.TranslationTransform(3, (1, 2, 3)), project.root / "own.tfm")
    project.edit(accepted, transform_art="accept")
    project.edit(supplied, transform_art="own.tfm")
    project.edit(excluded, exclude="moved during the scan")
    assert project.train() == 0
    entry = json.loads((project.study / "ledger.jsonl").read_bytes().splitlines()[-1])
    decisions = {each["subject"]: each["decision"] for each in entry["decisions"]}
    assert decisions == {accepted: "accepted", supplied: "supplied"}
    assert entry["excluded"] == {excluded: "moved during the scan"}
    listed = (project.study / "tables" / "fits_to_check.csv").read_text()
    assert f"{accepted},art,tumour,accepted,failed" in listed

    assert project.test() == 2
    assert_names_a_picture(capsys.readouterr().err, sealed)
    assert project.events() == ["train"]

    first, _, third = project.rows()[:3]
    code, predicted = project.predict([first, third | {"exclude": ""}])
    assert code == 2
    assert predicted[accepted]["prediction"] and "failed" in predicted[accepted]["remarks"]
    assert not predicted[excluded]["prediction"] and "failed" in predicted[excluded]["reason"]


def test_another_reference_tissue_is_refused_in_training_and_prediction(project, capsys):
    project.edit(DEVELOPMENT[0], reference_tissue="psoas muscle")

    assert project.train() == 2
    assert f"{DEVELOPMENT[0]}, reference_tissue" in capsys.readouterr().err
    _, predicted = project.predict(project.rows()[:2])
    assert "psoas muscle" in predicted[DEVELOPMENT[0]]["reason"]
    assert predicted[DEVELOPMENT[1]]["prediction"]


def test_robustness_disturbs_development_subjects_alone_and_repeats_itself(drawing):
    for subject in SEALED:
        shutil.rmtree(drawing.root / subject)

    def disturbed():
        assert run("robustness", drawing.study, "--trials", 2, "--jobs", 1) == 0
        return json.loads((drawing.study / "robustness.json").read_bytes())

    results = disturbed()
    write_rows(drawing.manifest, drawing.rows()[::-1])

    assert disturbed() == results
    assert [subject["subject"] for subject in results["subjects"]] == DEVELOPMENT
    assert list(results["kinds"]) == ["registration", "contour", "reference", "together"]
    for kind in results["kinds"].values():
        assert kind["trials"] == 16 and kind["map_move"]["median"] > 0
    assert DEVELOPMENT[0] in (drawing.study / "robustness_report.html").read_text(encoding="utf-8")


def test_robustness_refuses_scans_that_changed_after_training(project, capsys):
    spoil(project, DEVELOPMENT[0])

    assert run("robustness", project.study, "--jobs", 1) == 2
    assert f"{DEVELOPMENT[0]}: its scans have changed" in capsys.readouterr().err
