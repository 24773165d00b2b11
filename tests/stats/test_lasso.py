import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from somlvq.stats.lasso import Lasso, validate


@pytest.fixture(scope="module")
def glmnet(shared):
    folder = shared / "reference/statistics"
    table = pd.read_csv(folder / "lasso.csv")
    expected = json.loads((folder / "expected.json").read_bytes())["lasso"]
    return table, table.filter(regex=r"^f\d"), expected


def dense(path, n_features):
    coefficients = np.zeros((len(path.lambdas), n_features))
    coefficients[:, path.features] = path.coefficients
    return coefficients


def test_the_path_equals_glmnets(glmnet):
    table, x, expected = glmnet
    lasso = Lasso(x)
    lambdas = lasso.lambdas(table.y)
    path = lasso.path(table.y, lambdas)

    assert_allclose(lambdas, expected["lambda"], rtol=1e-10)
    assert np.count_nonzero(path.coefficients, axis=1).tolist() == expected["nonzero"]
    for solution in expected["solutions"]:
        theirs = [solution["coefficients"].get(name, 0) for name in x]
        assert_allclose(dense(path, 300)[solution["index"]], theirs, atol=1e-4, rtol=0)
        assert path.intercepts[solution["index"]] == pytest.approx(solution["intercept"], abs=1e-4)


@pytest.mark.parametrize("folds", ["fold10", "fold7"])
def test_cross_validation_chooses_glmnets_lambdas(glmnet, folds):
    table, x, expected = glmnet
    lasso, theirs = Lasso(x), expected[f"cv_{folds}"]
    scores = lasso.held_out_scores(table.y, lasso.lambdas(table.y), table[folds])
    ours = validate(table.y, scores, table[folds])

    assert (ours.index("min"), ours.index("1se")) == (theirs["index_min"], theirs["index_1se"])
    assert_allclose(ours.deviance, theirs["mean"], atol=1e-5, rtol=0)
    assert_allclose(ours.error, theirs["se"], atol=1e-5, rtol=0)


def awkward_table(seed, n, p):
    """Copies, near copies, sums, a constant, a rare flag, heavy tails and a perfect predictor."""
    rng = np.random.default_rng(seed)
    y, x = rng.permutation(np.arange(n) < rng.integers(2, n - 1)), rng.normal(size=(n, p))
    first, last = x[:, 0], x[:, -1]
    extras = [first, -3 * first, first + 1e-5 * last, first + last, np.full(n, 0.1), np.eye(n)[0]]
    extras += [np.exp(4 * first), last.round(), y + 0.1 * first]
    chosen = [extra for extra in extras if rng.random() < 0.6]
    return np.column_stack([x, *chosen]), y


@given(st.integers(0, 10**6), st.integers(5, 60), st.integers(1, 120))
def test_every_solution_meets_the_conditions_for_an_optimum(seed, n, p):
    x, y = awkward_table(seed, n, p)
    x = x[:, np.ptp(x, axis=0) > 0]
    lasso = Lasso(x)
    path = lasso.path(y, lasso.lambdas(y, 25))
    weights = dense(path, x.shape[1])
    residuals = y - expit(weights @ x.T + path.intercepts[:, None])
    gradients = residuals @ ((x - x.mean(axis=0)) / x.std(axis=0)) / n
    bounds = path.lambdas[:, None] * np.ones(x.shape[1])

    assert_allclose(residuals.mean(axis=1), 0, atol=1e-6)
    assert (np.abs(gradients) <= bounds + 1e-6).all()
    assert_allclose(gradients[weights != 0], (bounds * np.sign(weights))[weights != 0], atol=1e-6)


def test_a_fold_is_scored_as_by_a_fit_to_the_other_rows_alone():
    rng = np.random.default_rng(0)
    y, folds = np.arange(30) % 2, np.arange(30) % 3
    x = np.column_stack([rng.normal(size=(30, 8)), np.eye(30)[0], np.full(30, 0.1)])
    lambdas = Lasso(x).lambdas(y, 10)
    scores = Lasso(x).held_out_scores(y, lambdas, folds)

    for out in folds == np.arange(3)[:, None]:
        path = Lasso(x[~out]).path(y[~out], lambdas)
        expected = dense(path, 10) @ x[out].T + path.intercepts[:, None]
        assert_allclose(scores[:, out], expected, atol=1e-5)


def test_many_labellings_end_where_their_own_paths_do():
    x, y = awkward_table(1, 30, 50)
    truths = np.random.default_rng(0).permuted(np.tile(y, (6, 1)), axis=1)
    lasso = Lasso(x)
    lambdas = np.array([lasso.lambdas(truth, 8) for truth in truths])

    expected = [
        dense(lasso.path(*row, 5), lasso.p)[-1] for row in zip(truths, lambdas, strict=True)
    ]

    assert_allclose(lasso.last_coefficients(truths, lambdas, 5), expected, atol=1e-12)


def test_one_class_and_gaps_are_refused():
    with pytest.raises(ValueError, match="both classes"):
        Lasso(np.eye(4)).path(np.ones(4), np.array([0.1]))
    with pytest.raises(ValueError, match="finite"):
        Lasso([[np.nan], [1]])
