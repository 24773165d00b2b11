import errno
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import SimpleITK as sitk

from somlvq.evaluate import crossval
from somlvq.study.folder import Study
from tests.study.flow.project import DEVELOPMENT, Project, snapshot


def test_damaged_cache_entries_are_worked_out_again(project):
    before, rng = project.results(), random.Random(0)
    for path in sorted(path for path in (project.study / "cache").rglob("*.*") if path.is_file()):
        content = bytearray(path.read_bytes())
        place = rng.randrange(len(content))
        content[place] ^= 0x10
        path.write_bytes(rng.choice([content, content[:place], b""]))

    assert project.train() == 0

    assert project.results() == before


def test_an_input_edited_in_place_is_read_again(project):
    mask = project.root / DEVELOPMENT[0] / "tumour.nii.gz"
    before, stamps = project.results()["subjects"][0]["voxels"], mask.stat()
    sitk.WriteImage(sitk.BinaryErode(sitk.ReadImage(mask), (1, 1, 0)), mask)
    os.utime(mask, ns=(stamps.st_atime_ns, stamps.st_mtime_ns))

    assert project.train() == 0

    assert project.results()["subjects"][0]["voxels"] < before


def test_a_second_run_on_the_same_study_is_turned_away(project, capsys):
    with Study(project.study).locked():
        assert project.train() == project.test() == 2

    assert "Another somlvq command" in capsys.readouterr().err


@pytest.mark.parametrize("victim", ["model.somlvq", "results.json", "study.toml", "ledger.jsonl"])
def test_a_full_disk_leaves_the_last_good_model(project, monkeypatch, capsys, victim):
    before, real_open = snapshot(project.study), Path.open

    def open_on_full_disk(path, mode="r", *arguments, **options):
        if "w" in mode and path.name.endswith(victim):
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_on_full_disk)

    assert project.train("--seed", 1) == 2

    assert "No space left" in capsys.readouterr().err
    assert snapshot(project.study) == before


def test_a_folder_that_cannot_be_made_is_named(project, capsys):
    assert project.train(out=project.manifest / "study") == 2

    assert "Cannot write in" in capsys.readouterr().err


def test_a_study_moved_away_from_its_manifest_is_tested(project, tmp_path):
    assert project.train() == 0
    moved = shutil.move(project.study, tmp_path / "moved")

    assert project.test(moved) == 0

    assert (project.root / "somlvq-spent.jsonl").exists()


def test_a_study_moved_next_to_another_cohorts_manifest_keeps_its_own(project, tmp_path):
    assert project.train() == 0
    moved = shutil.move(project.study, tmp_path / "moved")
    (tmp_path / project.manifest.name).write_text("subject,image_t2w,mask\nother,a.nii,b.nii\n")

    assert Study(moved).manifest_path == project.manifest


def test_after_ctrl_c_only_unfinished_folds_are_redone(project, monkeypatch):
    real_fold, calls = crossval.run_fold, []

    def interrupted_once(fold):
        calls.append(fold)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return real_fold(fold)

    monkeypatch.setattr(crossval, "run_fold", interrupted_once)
    before = project.model()

    assert project.train("--seed", 1) == 130
    assert project.model() == before
    assert project.train("--seed", 1) == 0

    assert len(calls) == 3 * 2 + 1  # three models, two folds, and the one that was cut short


@pytest.mark.parametrize("stage", ["cache/*/crops/*.zip", "model.somlvq"])
def test_a_killed_train_finishes_with_the_same_results(project, stage):
    other = Project(project.root)
    other.study = project.root / "other"
    with subprocess.Popen([sys.executable, "-m", "somlvq", *other.training()]) as process:
        while process.poll() is None and not any(other.study.glob(stage)):
            time.sleep(0.01)
        process.kill()

    assert other.train() == 0

    assert other.results() == project.results() and other.model() == project.model()
    assert not list(other.study.rglob(".partial-*"))
