"""Small tables with a known truth, for the tests of evaluation and its reports."""

import numpy as np

from somlvq.evaluate.baselines import LogisticBaseline
from somlvq.evaluate.crossval import cross_validate
from somlvq.evaluate.inputs import Truth
from somlvq.parallel import Workers
from somlvq.settings.evaluation import EvaluationSettings


def make_truth(labels, patients=None, sites=None, classes=None):
    labels = list(labels)
    subjects = [f"s{row:04}" for row in range(len(labels))]
    classes = list(classes or sorted(set(labels)))
    groups = subjects if patients is None else [str(patient) for patient in patients]
    return Truth(
        subjects, labels, groups, list(sites or [None] * len(labels)), classes, classes[-1]
    )


def tables(truth, strength=2.5, seed=0):
    """Two models' inputs: the first carries the class, and the second is noise."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(strength * np.eye(len(truth.classes))[truth.codes])
    return {"somlvq": signal, "volume": rng.normal(size=(len(truth), 1))}


def run(truth, inputs, model=None, workers=None, seed=0, **settings):
    models = dict.fromkeys(inputs, model or LogisticBaseline())
    settings = EvaluationSettings(**{"permutations": 40, "repeats": 2} | settings)
    results = cross_validate(models, inputs, truth, settings, seed, workers or Workers())
    return {"classes": truth.classes, "positive": truth.positive, **results}
