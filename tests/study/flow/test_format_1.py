"""What release 0.1.0 wrote for a synthetic cohort must open for ever. Never write it again.

Only the cache and the drawn pages, which every release makes anew, were taken out.
"""

import shutil
from pathlib import Path

import pytest

from somlvq import load_model
from tests.study.flow.project import Project, read_rows, run

FIXTURE = Path(__file__).parents[2] / "fixtures" / "format-1"


@pytest.fixture
def old(tmp_path):
    return Project(shutil.copytree(FIXTURE, tmp_path / "old"))


def test_the_model_gives_the_predictions_that_it_gave(old):
    code, predicted = old.predict(read_rows(old.root / "manifest.csv"))

    assert code == 0 and len(load_model(old.study).estimators) == 7
    for row in read_rows(FIXTURE / "predictions.csv"):
        now = predicted[row["subject"]]
        for column, cell in row.items():
            if column.endswith(("score", "probability")):
                assert float(now[column]) == pytest.approx(float(cell), abs=1e-4)
            elif column.endswith(("prediction", "in_training")):
                assert now[column] == cell


def test_the_study_redraws_its_test_exports_and_retires(old):
    before = old.results()

    assert old.test() == run("export", old.study, "--jobs", 1) == run("retire", old.study) == 0

    assert old.results() == before and old.events() == ["train", "test", "retire"]
    assert (old.study / "test_report.html").exists()
