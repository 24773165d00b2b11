import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal

from somlvq.phantom.shapes import pose
from tests.prepare.patients import aligned, calibrated

PAIR = ["t2w", "art"]


def uncalibrated(subject, channels=PAIR, **options):
    return aligned(subject, channels, calibration="none", **options)


def test_every_channel_is_fitted_to_the_tumour(patient, usual):
    alignment, _ = usual

    assert alignment.problems == ()
    assert list(alignment.fits) == ["t1w", "art", "ven"]
    for channel, fit in alignment.fits.items():
        assert patient.error_mm(np.eye(4), channel) > 2
        assert patient.error_mm(fit.matrix, channel) < 1


def test_the_fixed_channel_keeps_its_very_values(patient, usual):
    alignment, crops = usual
    inside = sitk.GetArrayFromImage(patient.tumour("t2w")) > 0

    assert_array_equal(crops.tumour.values[0][crops.tumour.mask], patient.values("t2w")[inside])
    assert alignment.volume_ml == pytest.approx(60, rel=0.1)


def test_moving_channels_are_what_simpleitk_resamples_with_the_fit(patient, usual):
    alignment, crops = usual
    transform = sitk.ReadTransform(patient.transform_file(alignment.fits["art"].matrix).path)
    moving = sitk.Cast(patient.images["art"], sitk.sitkFloat32)
    expected = sitk.GetArrayFromImage(sitk.Resample(moving, patient.images["t2w"], transform))
    inside = sitk.GetArrayFromImage(patient.tumour("t2w")) > 0

    assert_allclose(crops.tumour.values[2][crops.tumour.mask], expected[inside], atol=0.01)


# NIfTI rounds its geometry to single precision, which can nudge a fit.
@pytest.mark.parametrize(("suffix", "rounding"), [(".nrrd", 1e-7), (".nii", 3e-3)])
def test_the_same_anatomy_gives_the_same_voxels_however_it_was_stored(
    patient, usual, suffix, rounding
):
    def stored(image, orientation, pixel):
        return patient.saved(sitk.Cast(sitk.DICOMOrient(image, orientation), pixel), suffix)

    ways = ("RAS", sitk.sitkFloat64), ("SLA", sitk.sitkUInt16), ("PIR", sitk.sitkInt32)
    ways += (("LPI", sitk.sitkFloat32),)
    subject = patient.row(
        images={
            n: stored(i, *way) for (n, i), way in zip(patient.images.items(), ways, strict=True)
        },
        mask=stored(patient.tumour("t2w"), "ASL", sitk.sitkFloat32),
        reference=stored(patient.cortex("t2w"), "IRP", sitk.sitkInt16),
    )

    voxels = calibrated(subject, *aligned(subject))

    assert np.abs(voxels - calibrated(patient.subject, *usual)).mean() < rounding


def test_a_contour_drawn_on_another_channel_follows_its_transform(patient, usual):
    subject = patient.row(mask=patient.saved(patient.tumour("art")), drawn_on="art")
    alignment, crops = uncalibrated(subject)

    def centre(crop):
        return crop.index_to_lps @ [*np.argwhere(crop.mask).mean(axis=0)[::-1], 1]

    assert patient.error_mm(alignment.fits["art"].matrix, "art") < 1
    assert np.linalg.norm(centre(crops.tumour) - centre(usual[1].tumour)) < 1
    assert alignment.n_voxels == pytest.approx(usual[0].n_voxels, rel=0.05)


def test_a_failed_fit_is_a_problem_that_names_the_ways_out(patient):
    subject = patient.row({"art": patient.noise("art")})
    alignment, _ = uncalibrated(subject)

    problem = alignment.problems[0]
    assert (problem.subject, problem.column) == ("P1", "image_art")
    for words in (str(subject.images["art"]), "Exclude", '"accept"', "transform_art"):
        assert words in problem.message


@pytest.mark.parametrize(("cell", "origin"), [("accept", "accepted"), ("header", "header")])
def test_an_overruled_failure_goes_on_with_a_note(patient, cell, origin):
    subject = patient.row({"art": patient.noise("art")}, transforms={"art": cell})
    alignment, _ = uncalibrated(subject)

    assert alignment.problems == ()
    assert (alignment.fits["art"].origin, alignment.fits["art"].verdict) == (origin, "failed")
    assert [note.column for note in alignment.notes] == ["image_art"]


@pytest.mark.parametrize("drawn_on", [None, "art"])
def test_a_supplied_transform_is_used_as_it_is(patient, drawn_on):
    subject = patient.row(
        transforms={"art": patient.transform_file(patient.motion("art"))},
        mask=patient.saved(patient.tumour(drawn_on or "t2w")),
        drawn_on=drawn_on,
    )
    fit = uncalibrated(subject)[0].fits["art"]

    assert (fit.origin, fit.verdict) == ("supplied", "good")
    assert_allclose(fit.matrix, patient.motion("art"), atol=1e-9)


def test_a_wrong_supplied_transform_is_remarked_on(patient):
    wrong = patient.transform_file(pose((0, 6, 6)) @ patient.motion("art"))
    alignment, _ = uncalibrated(patient.row(transforms={"art": wrong}))

    assert "The supplied transform round the tumour" in alignment.notes[0].message


def test_a_channel_with_a_hole_in_the_tumour_is_a_problem(patient):
    values = patient.values("art")
    values[tuple(np.argwhere(sitk.GetArrayFromImage(patient.tumour("art"))).mean(0, int))] = np.nan
    (problem,) = uncalibrated(patient.row({"art": values}))[0].problems

    assert problem.column == "image_art"
    assert "does not cover the whole tumour" in problem.message


def test_a_tumour_of_fifty_voxels_is_registered(patient):
    mask = np.zeros(patient.grid("t2w").shape, np.uint8)
    z, y, x = np.argwhere(sitk.GetArrayFromImage(patient.tumour("t2w"))).mean(axis=0).astype(int)
    mask[z : z + 2, y - 2 : y + 3, x - 2 : x + 3] = 1
    alignment, _ = uncalibrated(patient.row(mask=patient.saved(patient.grid("t2w").image(mask))))

    assert (alignment.n_voxels, alignment.problems) == (50, ())
    assert patient.error_mm(alignment.fits["art"].matrix, "art") < 1
