import json

import numpy as np
import pytest

from somlvq.cli import main

QUICK = "[evaluation]\nrepeats = 1\npermutations = 19\n"


@pytest.fixture
def score(tmp_path, capsys, monkeypatch):
    """Run the command; return its results, or its message if it refuses."""

    def score(frame, *options, settings="", out="out", draw=False):
        frame.to_csv(tmp_path / "table.csv", index=False)
        (tmp_path / "settings.toml").write_text(QUICK + settings)
        arguments = [tmp_path / "table.csv", "--label", "label", "--out", tmp_path / out]
        arguments += ["--settings", tmp_path / "settings.toml", "--jobs", 1, *options]
        with monkeypatch.context() as patch:
            if not draw:
                patch.setattr("somlvq.report.page.render", lambda figure: {"svg": b"<svg/>"})
            code = main(["score", *map(str, arguments)])
        if code == 2:
            return capsys.readouterr().err
        return json.loads((tmp_path / out / "results.json").read_bytes())

    return score


@pytest.fixture
def with_test(frame):
    return frame.assign(cohort=np.where(np.arange(40) < 10, "test", "train"))


def test_a_study_reports_every_figure_and_treatment(with_test, score, tmp_path):
    frame = with_test.assign(
        age=np.random.default_rng(1).integers(40, 80, 40),
        original_glcm_Constant=1.5,
        original_glcm_Twin=with_test.original_glcm_Idm,
        remark="<b>seen</b>",
    )
    frame.loc[[2, 20, 21], "original_glcm_Id"] = [np.nan, np.nan, np.inf]
    frame["label"] = frame.label.replace("high", "<i>high")

    results = score(
        frame, "--recipe", "testis-seminoma", settings='[clinical]\ncolumns = ["age"]', draw=True
    )

    assert set(results["cross_validation"]) == {"radscore", "clinical", "clinical+radscore"}
    assert results["cross_validation"]["radscore"]["auc"] > 0.8
    assert results["cross_validation"]["radscore"]["chosen_features"]["original_glcm_Id"] == 5
    assert results["test"]["radscore"]["n"] == 10
    assert (tmp_path / "out/tables/radscore_treated.csv").read_text().splitlines()[1:] == [
        "constant: left out,1,original_glcm_Constant",
        "duplicate: left out,1,original_glcm_Twin",
        "gaps: filled with the median,1,original_glcm_Id",
    ]
    drawn = {path.stem for path in (tmp_path / "out/figures").glob("*.png")}
    assert {"radscore_selection", "radscore_waterfall", "radscore_heat_maps"} <= drawn
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Rad-Score = " in page and "Odds ratio" in page and "<i>high" not in page


def test_test_rows_change_nothing_that_is_fitted(with_test, score):
    first = score(with_test, "--keep-sealed")
    with_test.iloc[:10, 2:8] *= 100
    with_test.loc[:9, "label"] = "low"
    second = score(with_test, "--keep-sealed")

    assert "test" not in first
    assert first["hashes"]["model"] == second["hashes"]["model"]
    assert first["cross_validation"] == second["cross_validation"]


def test_test_rows_are_spent_on_one_model(with_test, score):
    first = score(with_test)
    renamed = with_test.assign(subject="X" + with_test.subject)

    assert score(with_test, out="again")["test"] == first["test"]
    assert "were spent" in score(with_test, "--recipe", "kidney-grade", out="other")
    assert "were spent" in score(with_test.drop(columns="original_glcm_Idn"), out="other")
    assert "were spent" in score(renamed, "--recipe", "kidney-grade", out="other")
    assert score(with_test, "--retire")["table"]["development"] == 40
    assert score(with_test, out="later")["table"]["sealed"] == 0


def test_a_column_that_gives_the_label_away_is_flagged_first(frame, score, capsys):
    frame.columns = ["subject", "label", *"abcdef"]
    score(frame.assign(grade=(frame.label == "high") * 2 + np.arange(40) % 3 / 2))
    assert "grade alone all but determines the label" in capsys.readouterr().out.splitlines()[0]


def test_when_nothing_survives_the_verdict_says_so(frame, score, capsys):
    results = score(frame.drop(columns="original_glcm_Id"), "--recipe", "kidney-grade")
    assert results["scorers"]["radscore"]["scores"][0]["terms"] == []
    assert "predicts the base rate" in capsys.readouterr().out


@pytest.mark.parametrize(("cases", "folds"), [(3, 3), (1, None)])
def test_a_small_class_gets_fewer_folds_or_none(frame, score, cases, folds):
    results = score(frame.assign(label=np.arange(40) < cases))
    assert results["evaluation"].get("folds") == folds


def test_three_classes_and_two_channels(frame, score):
    frame.columns = ["subject", "label", *(f"{c}_original_glcm_{n}" for c in "ab" for n in "XYZ")]
    results = score(frame.assign(label=np.arange(40) % 3), settings="[radscore]\nper_channel=true")

    assert list(results["cross_validation"]) == ["radscore", "radscore:a", "radscore:b"]
    assert len(results["scorers"]["radscore:b"]["scores"]) == 3
    assert results["scorers"]["radscore:b"]["features"] == 3
