from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from somlvq.io.manifest import read_manifest
from somlvq.study.split import deal_cohorts, describe_test_size
from somlvq.subject import Subject
from tests.study.flow.project import SEALED, run


def test_split_drops_nobody_and_rewrites_paths(project, capsys):
    out = project.root / "elsewhere/deeper/split.csv"
    project.edit("synthetic-01", exclude="motion")

    assert run("split", project.manifest, "--out", out, "--test", 4, "--jobs", 1) == 0

    before, after = read_manifest(project.manifest).subjects, read_manifest(out).subjects
    assert [s.mask.path.resolve() for s in after] == [s.mask.path.resolve() for s in before]
    assert Counter(s.label for s in after if s.cohort == "test") == {"sRCC": 2, "nsRCC": 2}
    assert "too wide" in capsys.readouterr().out


def test_spent_subjects_are_never_sealed_again(project):
    assert project.test() == 0
    out = project.root / "again.csv"

    assert run("split", project.manifest, "--out", out, "--jobs", 1) == 0

    assert {s.cohort for s in read_manifest(out).subjects if s.id in SEALED} == {"train"}


def test_a_large_test_cohort_is_not_advised_against():
    assert "too wide" not in describe_test_size(60)


@given(st.integers(0, 2**31), st.integers(40, 120))
def test_cohorts_are_stratified_volume_matched_and_keep_patients_whole(seed, patients):
    rng = np.random.default_rng(seed)
    subjects = [
        Subject(f"{patient}-{tumour}", "ab"[patient % 4 == 0], patient=f"p{patient}")
        for patient in range(patients)
        for tumour in range(1 + (patient % 7 == 0))
    ]
    volumes = {subject.id: rng.lognormal(3, 1) for subject in subjects}

    cohorts = deal_cohorts(subjects, volumes, 0.3, 0.2, seed, set())

    assert len({(subject.group, cohorts[subject.id]) for subject in subjects}) == patients
    sealed = [subject for subject in subjects if cohorts[subject.id] == "test"]
    assert len({subject.group for subject in sealed}) == round(0.3 * patients)
    assert abs(len({s.group for s in sealed if s.label == "b"}) - 0.075 * patients) <= 1.5
    means = [np.mean([np.log(volumes[s.id]) for s in rows]) for rows in (sealed, subjects)]
    assert abs(means[0] - means[1]) < 0.35  # of a standard deviation
