import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

from somlvq import extract_features
from somlvq.cli import main
from somlvq.radiomics.published import published_formula

FINDINGS = """\
Patient ID;Age (years);tumor size mm;vein_thrombosis;perinephric_invasion;stage_2_to_4;\
intratumoral_neovascularity;hemorrhage
=007;60;50,5;no;Yes;1;0;absent
008;;40;0;0;0;0;0
"""
SEMINOMA = published_formula("testis-seminoma")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    return main(["formula", *command.split()])


def filled_form(name):
    assert run(f"{name} --form form.csv") == 0
    pd.read_csv("form.csv").fillna({"mean": 1, "sd": 2}).to_csv("form.csv", index=False)


def seminoma_score(features):
    terms = (float(term.weight) * (features[term.name] - 1) / 2 for term in SEMINOMA.terms)
    return -0.04258474 + sum(terms)


def test_the_list_says_which_formulas_are_complete(capsys):
    assert run("") == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines if "complete" in line] == ["kidney-grade-clinical"]


def test_the_clinical_model_scores_whole_rows_and_names_the_rest(tmp_path, capsys):
    (tmp_path / "in.csv").write_text(FINDINGS)

    assert run("kidney-grade-clinical in.csv --out out.csv") == 2

    scored, gappy = pd.read_csv("out.csv").itertuples()
    assert scored.subject == "'=007"
    assert scored.score == pytest.approx(-5.55 + 0.05 * 60 + 0.006 * 50.5 + 1.60 + 2.09)
    assert scored.score_high - scored.score == pytest.approx(0.005 + 0.6 + 0.0505 + 0.02)
    assert np.isnan(gappy.score) and "Age (years)" in gappy.reason
    assert "Subject 008" in capsys.readouterr().err


def test_a_stage_is_not_taken_for_a_yes(tmp_path, capsys):
    (tmp_path / "in.csv").write_text(FINDINGS.replace("Yes;1", "Yes;3"))
    assert run("kidney-grade-clinical in.csv --out out.csv") == 2
    assert "line 2, column 'stage_2_to_4': '3' is not yes" in capsys.readouterr().err


def test_features_are_scored_only_with_the_withheld_constants(tmp_path, capsys):
    features = {term.name: place + 0.5 for place, term in enumerate(SEMINOMA.terms)}
    as_r_writes = {name.replace("-", "."): value for name, value in features.items()}
    pd.DataFrame([as_r_writes]).to_csv("in.csv", index=False)

    assert run("testis-seminoma in.csv --out out.csv") == 2
    assert "original_shape_Sphericity: mean, sd" in capsys.readouterr().err
    assert not (tmp_path / "out.csv").exists()

    filled_form("testis-seminoma")
    assert run("testis-seminoma --form form.csv") == 2
    assert run("testis-seminoma in.csv --constants form.csv --out in.csv") == 2
    assert run("testis-seminoma in.csv --constants form.csv --out out.csv") == 0
    assert pd.read_csv("out.csv").score[0] == pytest.approx(seminoma_score(features))


def test_a_cut_off_names_the_class_in_the_chosen_phase(capsys):
    names = [term.name for term in published_formula("kidney-grade-excretory").terms]
    columns = {f"{phase}_{name}": [1, 1] for phase in ("plain", "late") for name in names}
    pd.DataFrame(columns | {f"late_{names[0]}": [1, -9]}).to_csv("in.csv", index=False)
    filled_form("kidney-grade-excretory")
    command = "kidney-grade-excretory in.csv --constants form.csv --out out.csv"

    assert run(command) == 2
    assert "channels late, plain. Give --channel" in capsys.readouterr().err
    assert run(f"{command} --channel late") == 0
    assert pd.read_csv("out.csv").prediction.tolist() == ["low grade", "high grade"]


def test_images_are_scored_only_with_extraction_settings(tmp_path, capsys):
    image = sitk.GetImageFromArray(np.random.default_rng(0).normal(300, 60, (12, 12, 12)))
    mask = sitk.GetImageFromArray(np.pad(np.ones((6, 6, 6), np.uint8), 3))
    sitk.WriteImage(image, "image.nrrd")
    sitk.WriteImage(mask, "mask.nrrd")
    (tmp_path / "in.csv").write_text(
        "subject,image_t2,mask\nlost,none.nrrd,mask.nrrd\nA,image.nrrd,mask.nrrd\n"
    )
    (tmp_path / "p.yaml").write_text("imageType: {Original: {}, Wavelet: {}}")
    filled_form("testis-seminoma")
    command = "testis-seminoma in.csv --constants form.csv --out out.csv --jobs 1"

    assert run(command) == 2
    assert "does not give the bin width" in capsys.readouterr().err
    assert run(f"{command} --params p.yaml") == 2
    assert "none.nrrd" in capsys.readouterr().err
    expected = [np.nan, seminoma_score(extract_features(image, mask, "p.yaml"))]
    assert pd.read_csv("out.csv").score.tolist() == pytest.approx(expected, nan_ok=True)
