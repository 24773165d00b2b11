import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

from somlvq.stats.calibration import brier_score, calibration
from somlvq.stats.logistic import fit_logistic


def test_fit_equals_r(shared):
    folder = shared / "reference/statistics"
    expected = json.loads((folder / "expected.json").read_bytes())["logistic"]
    table = np.loadtxt(folder / "logistic.csv", delimiter=",", skiprows=1)
    fit = fit_logistic(table[:, 1:], table[:, 0])
    assert fit.converged
    assert_allclose(fit.coefficients, expected["coefficient"], atol=1e-8)
    assert_allclose(np.sqrt(np.diag(fit.covariance)), expected["se"], atol=1e-8)
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-8)


@given(st.integers(0, 10**6), st.integers(1, 30), st.sampled_from([0.1, 1.0, 20.0]))
def test_each_of_a_batch_equals_scikit_learns_ridge(seed, columns, ridge):
    rng = np.random.default_rng(seed)
    features = rng.normal(3, rng.uniform(0.2, 4, columns), (20, columns))
    outcomes = rng.permuted(np.tile(np.arange(20) < 5, (3, 4, 1)), axis=2)
    peer = LogisticRegression(C=1 / ridge, solver="newton-cholesky", tol=1e-12)
    peer.fit(features, outcomes[2, 1])
    fit = fit_logistic(features, outcomes, ridge)
    assert fit.converged.all()
    assert_allclose(fit.coefficients[2, 1], [*peer.intercept_, *peer.coef_[0]], atol=1e-6)


@pytest.mark.parametrize("column", [[0, 1, 2, 3, 4, 5], [0, 0, 0, 0, 0, 1]])
def test_complete_and_partial_separation_are_reported(column):
    fit = fit_logistic(np.transpose([column]), [0, 0, 0, 1, 1, 1])
    assert not fit.converged
    assert np.isfinite(fit.coefficients).all()


def test_constant_and_duplicate_columns_change_no_prediction():
    rng = np.random.default_rng(0)
    column, outcome = rng.normal(size=(50, 1)), rng.integers(2, size=50)
    padded = fit_logistic(np.column_stack([column, column, np.full(50, 0.1)]), outcome)
    assert padded.converged
    assert padded.coefficients[3] == 0
    assert padded.log_likelihood == pytest.approx(fit_logistic(column, outcome).log_likelihood)


def test_calibration_finds_probabilities_twice_too_bold():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=5000)
    truth, bold = rng.random(5000) < expit(log_odds), expit(2 * log_odds)
    record = calibration(truth, bold)
    assert record["slope"]["interval"][0] < 0.5 < record["slope"]["interval"][1] < 0.6
    assert [each["observed"]["n"] for each in record["bins"]] == [500] * 10
    assert record["bins"][-1]["predicted"] > record["bins"][-1]["observed"]["interval"][1]
    assert brier_score(truth * 1, np.column_stack([1 - bold, bold])) == pytest.approx(
        brier_score_loss(truth, bold)
    )


def test_a_constant_probability_has_one_bin_and_no_slope():
    record = calibration([0, 1, 0, 0], [0.25] * 4)
    assert record["slope"] is None
    assert len(record["bins"]) == 1
