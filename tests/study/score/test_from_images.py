import pytest

from somlvq.phantom import write_cohort
from tests.study.flow.project import Project

SETTINGS = """
channels = ["t2w", "art"]
baselines = ["radscore", "clinical"]
calibration.method = "none"
registration.method = "header"
som.n_steps = 5000
evaluation = { folds = 2, repeats = 1, permutations = 4 }
radscore = { recipe = "testis-seminoma", features = "ct", per_channel = true }
clinical.columns = ["age", "sex"]
"""
SCORERS = {"radscore", "radscore:art", "clinical", "clinical+radscore", "clinical+somlvq"}


def test_an_uncalibrated_study_carries_its_scorers_from_train_to_predict(tmp_path, monkeypatch):
    monkeypatch.setattr("somlvq.report.page.render", lambda figure: {"svg": b"<svg/>"})
    write_cohort(tmp_path, tiny=True, cohorts=(8, 0, 2))
    project = Project(tmp_path)
    project.settings.write_text(SETTINGS)

    assert (project.train(), project.test()) == (0, 0)
    last = project.rows()[-1] | {"age": "NA"}
    code, predicted = project.predict([last])

    results, row = project.results(), predicted[last["subject"]]
    assert set(results["cross_validation"]) == set(results["test"]) >= SCORERS
    assert [each["perturbed"] for each in results["scorers"]["radscore"]["contours"]] == [True] * 2
    assert code == 0 and "age is missing" in row["remarks"]
    tested = results["test_evaluation"]["subjects"][last["subject"]]["radscore"]
    assert float(row["radscore_score"]) == pytest.approx(tested["score"])
