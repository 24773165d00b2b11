import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from somlvq.evaluate.baselines import PERCENTILES, LogisticBaseline, channel_percentiles


@given(st.integers(1, 200), st.integers(1, 5))
def test_percentiles_equal_numpys_and_leave_the_voxels_alone(voxels, channels):
    values = np.random.default_rng(voxels).normal(size=(voxels, channels)).astype(np.float32)
    before = values.copy()
    expected = np.percentile(values.astype(float), PERCENTILES, axis=0).T.ravel()
    assert_allclose(channel_percentiles(values), expected, atol=1e-12)
    assert_array_equal(values, before)


def test_the_baseline_is_a_scikit_learn_classifier():
    check_estimator(LogisticBaseline(), on_skip=None)


def test_probabilities_equal_scikit_learns_and_a_rare_class_is_called():
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 10 == 0
    features = rng.normal(labels[:, None] * 0.7, 1, (200, 2)) * [1, 300] + 50
    peer = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10)).fit(features, labels)
    ours = LogisticBaseline().fit(features, labels)
    assert_allclose(ours.predict_proba(features), peer.predict_proba(features), atol=1e-6)
    assert ours.predict(features)[labels].mean() > 0.6 > peer.predict(features)[labels].mean()


@pytest.mark.parametrize("classes", [2, 3])
def test_permuted_decisions_equal_refits(classes):
    rng = np.random.default_rng(0)
    train, test = rng.normal(size=(20, 6)), rng.normal(size=(5, 6))
    shuffles = rng.permuted(np.tile(np.arange(20) % classes, (12, 1)), axis=1)
    refits = [LogisticBaseline().fit(train, row).decision_function(test) for row in shuffles]
    assert_allclose(LogisticBaseline().permuted_decisions(train, shuffles, test), refits, atol=1e-8)
