from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from somlvq.errors import InputError
from somlvq.io.grid import moved
from somlvq.phantom.anatomy import Kidney, Organ
from somlvq.phantom.shapes import pose
from somlvq.prepare.fits import Fitter
from tests.prepare.patients import aligned, calibrated

PAIR = ["t2w", "t1w"]


def assert_cortex_means(patient, alignment):
    assert alignment.reference_faults == {}
    for channel, mean in alignment.reference_means.items():
        tolerance = 0.07 if channel == "art" else 0.05  # partial volume tells most on arterial
        assert mean == pytest.approx(patient.true_mean(channel), rel=tolerance), channel


def seeded(patient, point, **cells):
    return patient.row(reference=None, reference_seed=tuple(point), **cells)


def test_the_opposite_kidney_is_read_through_fits_of_its_own(patient, usual):
    alignment, _ = usual

    assert_cortex_means(patient, alignment)
    for channel, fit in alignment.reference_fits.items():
        assert patient.error_mm(fit.matrix, channel, "reference") < 1
        assert patient.error_mm(alignment.fits[channel].matrix, channel, "reference") > 2


def test_a_transform_supplied_for_the_tumour_does_not_place_the_reference(patient):
    subject = patient.row(transforms={"t1w": patient.transform_file(patient.motion("t1w"))})
    fit = aligned(subject, PAIR)[0].reference_fits["t1w"]

    assert fit.origin == "fitted"
    assert patient.error_mm(fit.matrix, "t1w", "reference") < 1


def test_a_region_drawn_on_another_channel_follows_it(patient):
    subject = patient.row(reference=patient.saved(patient.cortex("art")), reference_drawn_on="art")

    assert_cortex_means(patient, aligned(subject, PAIR)[0])


@pytest.mark.parametrize("channel", [None, "t1w", "art"])
def test_a_seed_placed_on_any_channel_finds_the_cortex(patient, channel):
    point = patient.abdomen.reference.point_in_cortex(0.3, 1.1)
    point = moved(patient.motion(channel or "t2w", "reference"), point)
    alignment, _ = aligned(seeded(patient, point, reference_drawn_on=channel), PAIR)

    assert_cortex_means(patient, alignment)
    assert 30 < alignment.reference_ml < 120


def tumour_side_cortex(patient):
    kidney = next(
        part
        for part in patient.abdomen.parts
        if isinstance(part, Kidney) and part.carrier == "tumour"
    )
    points = [kidney.point_in_cortex(turn, 0) for turn in (-1.2, 1.2)]
    return max(points, key=lambda point: point[1])  # the tumour lies in front


def test_cortex_on_the_side_of_the_tumour_keeps_clear_of_it(patient):
    behind = tumour_side_cortex(patient)
    alignment, _ = aligned(seeded(patient, behind, reference_tissue="same-side cortex"), PAIR)

    assert_cortex_means(patient, alignment)
    assert not any("inside the tumour" in note.message for note in alignment.notes)


def test_muscle_serves_as_the_reference(patient):
    muscle = next(
        part
        for part in patient.abdomen.parts
        if isinstance(part, Organ) and (part.tissue, part.carrier) == ("muscle", "trunk")
    )
    alignment, _ = aligned(seeded(patient, muscle.pose[:3, 3], reference_tissue="muscle"), PAIR)

    for column, channel in enumerate(PAIR):
        expected = patient.abdomen.signal["muscle"][column] * patient.series[channel].gain
        assert alignment.reference_means[channel] == pytest.approx(expected, rel=0.08)


def test_a_seed_carried_into_another_organ_is_noticed(patient, monkeypatch):
    seed = patient.abdomen.reference.point_in_cortex(0, 0)
    fit, astray = Fitter.round_reference, pose(tumour_side_cortex(patient) - seed)

    def misled(self, base, *others):
        found = fit(self, base, *others)
        return replace(found, matrix=patient.motion("art") @ astray) if base == "t2w" else found

    monkeypatch.setattr(Fitter, "round_reference", misled)
    subject = seeded(patient, seed)

    with pytest.raises(InputError, match="mm away from the seed"):
        calibrated(subject, *aligned(subject, PAIR))


def test_a_seed_in_the_tumour_is_refused(patient):
    subject = seeded(patient, patient.abdomen.tumour.pose[:3, 3])

    with pytest.raises(InputError, match=r"P1, reference_seed: .* lies in the tumour"):
        calibrated(subject, *aligned(subject, PAIR, "header"))


@pytest.mark.parametrize(
    ("fill", "words"),
    [(0, "reference mean of zero"), (-5, "must be positive"), (np.nan, "only 0%")],
)
def test_a_mean_that_cannot_divide_is_refused_unless_a_number_replaces_it(patient, fill, words):
    values = patient.values("t2w")
    values[sitk.GetArrayFromImage(patient.cortex("t2w")) > 0] = fill
    subject = patient.row({"t2w": values})
    prepared = aligned(subject, ["t2w"])

    with pytest.raises(InputError, match=f"P1, image_t2w: .*{words}"):
        calibrated(subject, *prepared)
    assert np.isfinite(calibrated(patient.row(reference_values={"t2w": 9.0}), *prepared)).all()


def without_the_opposite_kidney(patient, channel):
    """The channel with blotches in place of that half of the body."""
    values, grid = patient.values(channel), patient.grid(channel)
    coarse = np.random.default_rng(0).uniform(50, 600, np.add(grid.shape, 4) // 4)
    blotches = np.kron(coarse, np.ones((4, 4, 4)))[tuple(map(slice, grid.shape))]
    middle, is_left = grid.size[0] // 2, patient.abdomen.reference.pose[0, 3] > 0
    side = np.s_[..., middle:] if is_left else np.s_[..., :middle]
    values[side] = blotches[side]
    return {channel: values}


def test_a_failed_fit_round_the_reference_stops_only_a_channel_that_divides(patient):
    broken = patient.row(without_the_opposite_kidney(patient, "t1w"))
    prepared = aligned(broken, PAIR)

    with pytest.raises(InputError, match=r"round the reference tissue failed.*transform_t1w"):
        calibrated(broken, *prepared)
    assert np.isfinite(calibrated(broken, *prepared, divisors={"t1w": "t2w"})).all()


@pytest.mark.parametrize("cell", ["accept", "header", "file"])
def test_each_way_out_that_the_message_names_works_for_the_reference_too(patient, cell):
    subject = patient.row(
        without_the_opposite_kidney(patient, "t1w"),
        reference=patient.saved(patient.cortex("art")),
        reference_drawn_on="art",
        transforms={"t1w": patient.transform_file(pose((0, 0, 1))) if cell == "file" else cell},
    )
    alignment, _ = aligned(subject, ["t1w"])

    assert "t1w" in alignment.reference_means
    assert any("round the reference tissue" in note.message for note in alignment.notes)
