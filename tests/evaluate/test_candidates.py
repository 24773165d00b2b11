from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from somlvq.archive import digest
from somlvq.evaluate import crossval, refit
from somlvq.evaluate.baselines import channel_percentiles
from somlvq.evaluate.candidates import build_models, fit_models, model_input
from somlvq.evaluate.inputs import Inputs
from somlvq.evaluate.predictions import predict_with
from somlvq.model import SomLvqClassifier
from somlvq.settings.study import Settings
from somlvq.voxels import take_rows
from tests.evaluate.cohorts import make_truth, run

NAMES = [
    "somlvq",
    "volume",
    "histogram",
    "radscore",
    "radscore:t2w",
    "radscore:art",
    "clinical",
    "clinical+radscore",
    "clinical+somlvq",
]
SETTINGS = Settings(
    baselines=("volume", "histogram", "radscore", "clinical"),
    radscore={"per_channel": True},
    clinical={"columns": ("age",)},
)
TRUTH = make_truth("aab" * 8)
FOLDS = np.arange(24) // 12
TRAIN, TEST = np.flatnonzero(FOLDS == 1), np.flatnonzero(FOLDS == 0)


def cohort(levels):
    """Every input of a tumour moves with its level, over noise that is always the same."""
    rng = np.random.default_rng(0)
    voxels = [rng.normal(level, 1, (30, 2)).astype(np.float32) for level in levels]
    features = rng.normal(levels[:, None, None], 0.3, (len(levels), 1, 6))
    return Inputs(
        ("t2w", "art"),
        voxels,
        np.exp(rng.normal(levels)),
        np.array([channel_percentiles(each) for each in voxels]),
        features + rng.normal(0, 0.05, (len(levels), 2, 6)),
        tuple(
            f"{channel}_original_glcm_{name}"
            for channel in ("t2w", "art")
            for name in ("Id", "Idm", "Idn")
        ),
        ("mask_reader2",),
        rng.normal(60 + 5 * levels, 8).round().astype(str)[:, None],
    )


INPUTS = cohort(TRUTH.codes * 1.5)


def model_named(name):
    tuned = SomLvqClassifier((3, 3), 500, tune={"scaling": ["sqrt", "max"]})
    models = build_models(tuned, INPUTS, SETTINGS)
    assert list(models) == NAMES
    return models[name]


class Watched:
    """Hands out a model's stages, and keeps the label-free ones to be read once fitted."""

    def __init__(self, model):
        self.model, self.label_free = model, None

    def stages(self):
        self.label_free, supervised = self.model.stages()
        return self.label_free, supervised


@pytest.mark.parametrize("name", NAMES)
def test_a_held_out_folds_voxels_and_labels_change_nothing_fitted_in_it(name, monkeypatch):
    monkeypatch.setattr(crossval, "deal_folds", lambda *_: FOLDS)

    def fitted_in_each_fold(inputs, truth):
        watched, states = Watched(model_named(name)), []

        def record(supervised, *rest):
            states.append(digest((watched.label_free, supervised)))
            return predict_with(supervised, *rest)

        monkeypatch.setattr(refit, "predict_with", record)
        run(truth, {name: model_input(name, inputs)}, watched, folds=2, repeats=1, permutations=3)
        return states

    before = fitted_in_each_fold(INPUTS, TRUTH)
    other_voxels = fitted_in_each_fold(cohort(TRUTH.codes * 1.5 + 9 * (FOLDS == 0)), TRUTH)
    other_labels = fitted_in_each_fold(INPUTS, make_truth("bba" * 4 + "aab" * 4))
    for after in (other_voxels, other_labels):
        assert after[0] == before[0]
        assert after[1] != before[1]  # The fold that trains on them must notice.


@pytest.mark.parametrize("name", NAMES)
def test_a_fold_and_its_shuffles_equal_whole_models_fitted_from_nothing(name):
    model, rows = model_named(name), model_input(name, INPUTS)
    shuffles = crossval.shuffle_labels(TRUTH, FOLDS, 3, np.random.default_rng(0))
    result = refit.run_fold(refit.Fold(model, rows, TRUTH, TRAIN, TEST, {"free": shuffles}))

    def whole(codes):
        fitted = clone(model).fit(take_rows(rows, TRAIN), codes[TRAIN], TRUTH.patients[TRAIN])
        return predict_with(fitted, take_rows(rows, TEST), [0, 1])

    expected = whole(TRUTH.codes)
    assert_allclose(result.predictions.scores, expected.scores)
    assert_array_equal(result.predictions.calls, expected.calls)
    areas = [refit.class_aucs(codes[TEST], whole(codes).scores) for codes in shuffles]
    assert_allclose(result.shuffled_aucs["free"], areas)


def test_the_final_models_do_not_depend_on_row_order():
    rows = np.random.default_rng(0).permutation(24)
    columns = ("voxels", "volumes_ml", "percentiles", "features", "clinical")
    shuffled = replace(INPUTS, **{key: take_rows(getattr(INPUTS, key), rows) for key in columns})
    models = {name: model_named(name) for name in NAMES}
    expected = fit_models(models, INPUTS, TRUTH)
    assert digest(fit_models(models, shuffled, TRUTH.take(rows))) == digest(expected)
