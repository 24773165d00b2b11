from dataclasses import replace

import numpy as np
import pytest

from somlvq.errors import ProblemsError
from somlvq.prepare.calibrate import PAPER_DIVISORS
from somlvq.prepare.cohort import (
    common_tissue,
    intensity_notes,
    outlier_notes,
    summarise,
    tissue_problems,
)
from somlvq.subject import Subject


def naming(*tissues):
    return [Subject(f"P{n}", reference_tissue=tissue) for n, tissue in enumerate(tissues)]


def test_one_tissue_however_it_is_typed():
    assert common_tissue(naming("Renal cortex", "renal cortex", None)) == "Renal cortex"
    assert common_tissue(naming(None, None)) is None


@pytest.mark.parametrize(
    "tissues", [("cortex", "cortex", "muscle"), ("psoas", "psoas", None), (None, None, "psoas")]
)
def test_a_cohort_that_mixes_tissues_is_refused_at_the_odd_row(tissues):
    with pytest.raises(ProblemsError) as refusal:
        common_tissue(naming(*tissues))

    assert [problem.subject for problem in refusal.value.problems] == ["P2"]


def test_new_subjects_must_have_the_models_tissue():
    subjects = naming("Muscle", "cortex", None)

    assert [p.subject for p in tissue_problems(subjects, "muscle")] == ["P1", "P2"]
    assert [p.subject for p in tissue_problems(subjects, None)] == ["P0"]


def test_a_misplaced_region_shows_in_a_ratio_whatever_the_gains(usual):
    rng, subjects = np.random.default_rng(0), naming(*[None] * 12)
    alignments = []
    for subject in subjects:
        gain, enhancement = 2.5 ** rng.uniform(-1, 1), 1.3 if subject.id == "P4" else 3
        means = gain * np.array([1, 1, enhancement, 2.7]) * rng.uniform(0.95, 1.05, 4)
        means = dict(zip(PAPER_DIVISORS, means, strict=True))
        alignments.append(replace(usual[0], subject=subject.id, reference_means=means))

    (note,) = outlier_notes(summarise(subjects, alignments, PAPER_DIVISORS))

    assert note.subject == "P4"
    assert "art ÷ t1w is 0.4" in note.message


def test_swapped_phases_are_pointed_out():
    means = {f"P{n}": {"t2w": 1.0, "t1w": 0.8 + n / 100, "art": 2.4} for n in range(8)}
    means["P3"] = {"t2w": 1.0, "t1w": 2.4, "art": 0.8}

    notes = intensity_notes(means)

    assert {note.subject for note in notes} == {"P3"}
    assert "Are t1w and art swapped?" in notes[0].message
