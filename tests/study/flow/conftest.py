import shutil

import pytest

from somlvq.phantom import write_cohort
from somlvq.report import page
from tests.study.flow.project import QUICK, Project


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("trained"))
    write_cohort(project.root, tiny=True, cohorts=(6, 2, 4))
    project.settings.write_text(QUICK)
    assert project.train() == 0
    return project


@pytest.fixture
def drawing(trained_once, tmp_path, capsys):
    """A copy of a trained project, whose test is unspent."""
    capsys.readouterr()
    return Project(shutil.copytree(trained_once.root, tmp_path / "project"))


@pytest.fixture
def project(drawing, monkeypatch):
    """The same with blank figures, which would otherwise take most of each test's time."""
    monkeypatch.setattr(page, "render", lambda figure: {"svg": b"<svg/>"})
    return drawing
