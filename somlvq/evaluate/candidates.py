"""For each model's name, its estimator and its input: the same in folds, fit, test and predict."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from somlvq.evaluate.baselines import LogisticBaseline
from somlvq.evaluate.inputs import Inputs, Truth
from somlvq.settings.study import Settings
from somlvq.voxels import take_rows

WITH_CLINICAL = "clinical+"


def build_models(classifier: Any, inputs: Inputs, settings: Settings) -> dict[str, Any]:
    """The unfitted SOM-LVQ `classifier`, then the baselines that the settings ask for."""
    models = {"somlvq": classifier}
    models |= {n: LogisticBaseline() for n in ("volume", "histogram") if n in settings.baselines}
    if "radscore" in settings.baselines:
        from somlvq.radiomics.radscore import RadScore

        models["radscore"] = RadScore(
            recipe=settings.radscore.recipe,
            feature_names=inputs.feature_names,
            contours=inputs.contours,
            random_state=settings.seed,
        )
        if settings.radscore.per_channel and len(inputs.channels) > 1:
            for channel in inputs.channels:
                models[f"radscore:{channel}"] = clone(models["radscore"]).set_params(
                    channel=channel
                )
    if "clinical" in settings.baselines:
        from somlvq.radiomics.clinical import ClinicalModel
        from somlvq.radiomics.combined import Combined

        clinical = ClinicalModel(
            columns=settings.clinical.columns, categorical=settings.clinical.categorical
        )
        models["clinical"] = clinical
        for name in ("radscore", "somlvq"):
            if name in models:
                models[WITH_CLINICAL + name] = Combined(clone(models[name]), clone(clinical))
    return models


def model_input(name: str, inputs: Inputs) -> Any:
    """The X of the model called `name`."""
    if name.startswith(WITH_CLINICAL):
        from somlvq.radiomics.combined import WithClinical

        return WithClinical(model_input(name.removeprefix(WITH_CLINICAL), inputs), inputs.clinical)
    return {
        "somlvq": inputs.voxels,
        "volume": np.log(inputs.volumes_ml).reshape(-1, 1),
        "histogram": inputs.percentiles,
        "radscore": inputs.features,
        "clinical": inputs.clinical,
    }[name.partition(":")[0]]


def fit_models(models: Mapping[str, Any], inputs: Inputs, truth: Truth) -> dict[str, Any]:
    """A copy of each model fitted to the whole cohort, in the order of the subjects' ids."""
    order = np.argsort(truth.subjects)
    labels, patients = np.array(truth.labels)[order], truth.patients[order]
    return {
        name: clone(model).fit(take_rows(model_input(name, inputs), order), labels, groups=patients)
        for name, model in models.items()
    }
