import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from somlvq import SomLvqClassifier
from somlvq.errors import InputError
from somlvq.evaluate.robustness import Disturbable, Disturbances, disturb
from somlvq.prepare.calibrate import PAPER_DIVISORS, divisor_values
from tests.prepare.patients import calibrated


@pytest.fixture
def disturbable(patient, usual):
    def make(divisors=PAPER_DIVISORS, given=(), **sizes):
        alignment, crops = usual
        values = divisor_values(patient.subject, alignment, divisors)
        facts = patient.images, alignment.fits, values, divisors, "t2w", frozenset(given)
        return Disturbable(crops, *facts, Disturbances(**sizes))

    return make


def rng(seed=0):
    return np.random.default_rng(seed)


def test_errors_of_no_size_give_the_voxels_that_the_model_saw(patient, usual, disturbable):
    voxels = disturbable(shift_mm=0, contour_mm=0).voxels(["registration", "contour"], rng())

    assert_allclose(voxels, calibrated(patient.subject, *usual), atol=1e-4)


def test_misregistration_spares_the_fixed_channel(disturbable):
    plain, moved = (disturbable().voxels(kinds, rng()) for kinds in ([], ["registration"]))

    assert_array_equal(moved[:, 0], plain[:, 0])
    assert (np.abs(moved - plain)[:, 1:].mean(axis=0) > 0.01).all()


def test_the_contour_moves_in_and_out_by_the_stated_distance(disturbable):
    tumour = disturbable(contour_mm=3)
    plain = len(tumour.voxels([], rng()))
    ratios = np.array([len(tumour.voxels(["contour"], rng(n))) / plain for n in range(10)])
    mm = (ratios ** (1 / 3) - 1) * 24.3  # the radius of a 60 ml ball

    assert mm.min() < 0 < mm.max()
    # Half of the variance moves the border as a whole.
    assert np.abs(mm).mean() == pytest.approx(3 / 2**0.5, rel=0.35)


def test_a_reference_error_scales_a_family_together(disturbable):
    tumour = disturbable(given=["t2w"])
    factors = (tumour.voxels([], rng()) / tumour.voxels(["reference"], rng()))[0]

    assert abs(factors[0] - 1) == pytest.approx(0.05, abs=1e-5)
    assert_allclose(factors[1:], factors[1], rtol=1e-5)
    assert 0.001 < abs(factors[1] - 1) < 0.2


def test_uncalibrated_channels_have_no_reference_to_disturb(disturbable):
    assert disturbable(dict.fromkeys(PAPER_DIVISORS, "none")).kinds == ["registration", "contour"]


def test_a_prediction_flips_exactly_when_its_score_falls_below_zero(disturbable):
    tumour = disturbable(trials=4, shift_mm=5)
    plain = tumour.voxels([], rng())
    training = [plain[::2], plain[1::2], *(tumour.voxels(["registration"], rng(n)) for n in (1, 2))]
    model = SomLvqClassifier(n_steps=10_000).fit(training, ["a", "a", "b", "b"])

    result = disturb(tumour, model, rng())

    assert (result["prediction"], result["score"]) == ("a", -model.decision_function([plain])[0])
    assert list(result["kinds"]) == ["registration", "contour", "reference", "together"]
    assert result["kinds"]["registration"]["flips"] > 0
    for outcome in result["kinds"].values():
        assert outcome["flips"] == (result["score"] + outcome["score_moves"] < 0).sum()
        assert ((outcome["map_moves"] > 0) & (outcome["map_moves"] < 1)).all()


@pytest.mark.parametrize("sizes", [{"trials": 0}, {"shift_mm": 9}, {"contour_mm": float("nan")}])
def test_sizes_out_of_range_are_refused(sizes):
    with pytest.raises(InputError, match="must lie between"):
        Disturbances(**sizes)
