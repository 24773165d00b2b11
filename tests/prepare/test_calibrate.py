import tomllib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from somlvq import ActivationMapper, SelfOrganizingMap
from somlvq.errors import InputError
from somlvq.prepare.calibrate import (
    PAPER_DIVISORS,
    is_cortex,
    reference_problems,
    resolve_divisors,
    unused_numbers,
)
from somlvq.settings.preparation import CalibrationSettings
from somlvq.subject import Subject
from tests.prepare.patients import aligned, calibrated

PAPER = ("t2w", "t1w", "art", "ven")


def divisors(channels, numbers=None, **settings):
    subject = Subject("P1", images=dict.fromkeys(channels), reference_values=numbers or {})
    return resolve_divisors(channels, CalibrationSettings(**settings), [subject])


def raw(crops):
    return crops.tumour.values[:, crops.tumour.mask].T


def test_the_t1w_family_is_divided_by_the_unenhanced_cortex(patient, usual):
    means = [patient.true_mean(channel) for channel in ("t2w", "t1w", "t1w", "t1w")]

    assert_allclose(calibrated(patient.subject, *usual), raw(usual[1]) / means, rtol=0.03)


@pytest.mark.parametrize("scaled", [PAPER[:1], PAPER[1:]])
@pytest.mark.parametrize(("gain", "rounding"), [(0.125, 0), (3.7, 0.002)])
def test_scanner_gain_leaves_the_map_unchanged(patient, usual, scaled, gain, rounding):
    """Exactly for a power of two. Other gains round the voxels, and so nudge the fits."""
    subject = patient.row({name: patient.values(name) * gain for name in scaled})
    before, after = calibrated(patient.subject, *usual), calibrated(subject, *aligned(subject))
    mapper = ActivationMapper(SelfOrganizingMap(n_steps=20_000, random_state=0)).fit([before])

    moved = np.abs(np.subtract(*mapper.hits([before, after]))).sum() / 2
    assert moved <= rounding * len(before)
    assert np.abs(after - before).mean() <= rounding / 4


def test_scaling_one_phase_alone_is_enhancement(patient):
    plain, scaled = (
        calibrated(subject, *aligned(subject, method="header"))
        for subject in (patient.subject, patient.row({"art": patient.values("art") * 2}))
    )
    assert_allclose(scaled, plain * [1, 1, 2, 1], rtol=1e-6)


def test_given_numbers_divide_their_channels_and_need_no_region(patient):
    numbers = {"t2w": 2.0, "t1w": 4.0, "art": 8.0, "ven": 16.0}
    subject = patient.row(reference=None, reference_values=numbers)
    alignment, crops = aligned(subject, method="header")

    assert crops.reference is None
    assert_array_equal(calibrated(subject, alignment, crops), raw(crops) / [2, 4, 8, 16])


def test_a_given_number_replaces_a_measured_mean(patient, usual):
    voxels = calibrated(patient.row(reference_values={"t1w": 4.0}), *usual)

    assert_array_equal(voxels[:, 1:], raw(usual[1])[:, 1:] / 4)
    assert_array_equal(voxels[:, 0], calibrated(patient.subject, *usual)[:, 0])


def test_none_leaves_all_channels_or_one_as_they_are(patient, usual):
    one = calibrated(patient.subject, *usual, divisors={"ven": "none"})

    assert_array_equal(calibrated(patient.subject, *usual, method="none"), raw(usual[1]))
    assert_array_equal(one[:, 3], raw(usual[1])[:, 3])
    assert_array_equal(one[:, :3], calibrated(patient.subject, *usual)[:, :3])


def test_a_channel_left_out_of_the_model_still_divides_its_family(patient, usual):
    voxels = calibrated(patient.subject, *aligned(patient.subject, ["art"]))

    assert_array_equal(voxels[:, 0], calibrated(patient.subject, *usual)[:, 2])


@pytest.mark.parametrize("channels", [("t2w", "pre", "früh 1"), ("t2w", "art")])
def test_other_names_get_lines_that_work_when_pasted(channels):
    with pytest.raises(InputError, match=channels[-1]) as refusal:
        divisors(channels)
    pasted = tomllib.loads(str(refusal.value).split("\n\n")[1])["calibration"]

    assert divisors(channels, **pasted) == {channel: channel for channel in channels}


@pytest.mark.parametrize(
    "settings", [{"divisors": {"art": "t1"}}, {"divisors": {"t1": "t1w"}}, {"seed_channel": "t1"}]
)
def test_a_misspelt_channel_in_the_settings_is_refused(settings):
    with pytest.raises(InputError, match="t1, but the channels are art, t1w, t2w, ven"):
        divisors(PAPER, **settings)


def test_two_numbers_are_enough_under_the_paper_names():
    assert divisors(PAPER, {"t2w": 5.0, "t1w": 7.0}) == PAPER_DIVISORS


def test_a_row_without_a_reference_is_told_which_numbers_would_do():
    subject = Subject("P1", images=dict.fromkeys(PAPER), reference_values={"t2w": 5.0})
    (problem,) = reference_problems(subject, PAPER_DIVISORS)

    assert "reference_seed or reference_t1w;" in problem.message
    assert reference_problems(subject, dict.fromkeys(PAPER, "none")) == []


def test_a_number_that_the_model_passes_over_is_remarked_on():
    subject = Subject("P1", reference_values={"t1w": 7.0, "art": 20.0, "ven": 7.0})

    assert [note.column for note in unused_numbers(subject, PAPER_DIVISORS)] == ["reference_art"]


def test_names_of_the_renal_cortex():
    assert all(map(is_cortex, [None, "Renal Cortex", "same-side cortex", "contralateral kidney"]))
    assert not any(map(is_cortex, ["psoas", "kidney medulla", "cerebral cortex", "cortical bone"]))
