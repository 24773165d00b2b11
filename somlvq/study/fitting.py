"""Fitting the final models to the development cohort, and measuring them. Writes nothing."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.base import clone

from somlvq.evaluate.candidates import build_models, fit_models, model_input
from somlvq.evaluate.crossval import cross_validate
from somlvq.evaluate.inputs import Inputs, Truth
from somlvq.lvq import compare_schedules
from somlvq.model import SomLvqClassifier
from somlvq.modelfile import KnownTumour, Model, Recipe
from somlvq.parallel import Workers, say
from somlvq.results import describe_cohorts, describe_leave_out, describe_maps
from somlvq.study.cases import describe_cases
from somlvq.study.marks import patient_marks
from somlvq.study.tumours import Tumour
from somlvq.voxels import take_rows


def develop(
    recipe: Recipe,
    tumours: Sequence[Tumour],
    inputs: Inputs,
    truth: Truth,
    sealed: Sequence[str],
    workers: Workers,
) -> tuple[Model, dict[str, Any]]:
    """The final model, and the results that describe it."""
    settings = recipe.settings
    classifier = SomLvqClassifier.from_settings(settings.som, settings.lvq, settings.seed)
    unfitted = build_models(classifier, inputs, settings)
    model_inputs = {name: model_input(name, inputs) for name in unfitted}
    results = cross_validate(
        unfitted, model_inputs, truth, settings.evaluation, settings.seed, workers
    )

    say("Fitting the final model")
    labels = np.array(truth.labels)
    validation = np.array([tumour.subject.cohort == "validation" for tumour in tumours])
    final, hits, results["schedules"] = _fit_somlvq(
        clone(classifier), inputs, truth, validation, settings.lvq.use_validation
    )
    maps = final.mapper_.maps_from_hits(hits)
    baselines = {name: model for name, model in unfitted.items() if name != "somlvq"}
    model = Model(
        **vars(recipe),
        classes=tuple(truth.classes),
        positive=truth.positive,
        estimators={"somlvq": final} | fit_models(baselines, inputs, truth),
        known=tuple(map(_known, tumours)),
        known_maps=maps,
        sealed=tuple(sealed),
    )

    say("Searching the leave-out splits")
    records = describe_cases(model, tumours)
    out_of_fold = results["evaluation"].get("subjects", {})
    for record in records:
        if answer := out_of_fold.get(record["subject"], {}).get("somlvq"):
            record |= {key: answer[key] for key in ("prediction", "score", "probability")}
            record["out_of_fold"] = True
    results |= {
        "leave_out": describe_leave_out(
            final, maps, labels, truth.patients, truth.subjects, settings.seed
        ),
        "cohorts": describe_cohorts(records, model.classes),
        "maps": describe_maps(final, hits, labels),
        "subjects": records,
    }
    return model, results | _describe_scorers(model, model_inputs, truth)


def _fit_somlvq(
    classifier: SomLvqClassifier,
    inputs: Inputs,
    truth: Truth,
    validation: np.ndarray,
    use_validation: bool,
) -> tuple[SomLvqClassifier, np.ndarray, dict[str, Any] | None]:
    """The fitted classifier, every tumour's hits, and the loss by rate and epoch if it is known."""
    labels, patients, training = np.array(truth.labels), truth.patients, ~validation
    apart = use_validation and validation.any()
    if apart:
        voxels, others = (
            take_rows(inputs.voxels, np.flatnonzero(r)) for r in (training, validation)
        )
        classifier.fit(voxels, labels[training], patients[training], also_scale_on=others)
    else:
        classifier.fit(inputs.voxels, labels, patients)
    hits = classifier.mapper_.hits(inputs.voxels)
    if not validation.any() or set(labels[training]) != set(labels):
        return classifier, hits, None

    maps = classifier.mapper_.maps_from_hits(hits)
    schedules = compare_schedules(
        classifier.lvq_, maps[training], labels[training], maps[validation], labels[validation]
    )
    if apart and schedules.best:
        classifier.refit_lvq(maps[training], labels[training], patients[training], **schedules.best)
    return classifier, hits, asdict(schedules) | {"applied": bool(apart and schedules.best)}


def _known(tumour: Tumour) -> KnownTumour:
    subject = tumour.subject
    marks = tuple(sorted(tumour.marks | patient_marks(subject)))
    return KnownTumour(subject.id, subject.label or "", subject.cohort or "train", marks)


def _describe_scorers(model: Model, inputs: dict[str, Any], truth: Truth) -> dict[str, Any]:
    if not {"radscore", "clinical"} & set(model.estimators):
        return {}
    from somlvq.radiomics.characteristics import cohort_characteristics
    from somlvq.radiomics.summary import describe_scorers

    scorers = describe_scorers(
        model.estimators, inputs, truth.labels, truth.subjects, truth.positive
    )
    if "clinical" not in model.estimators:
        return {"scorers": scorers}
    clinical = model.settings.clinical
    columns = dict(zip(clinical.columns, inputs["clinical"].T.tolist(), strict=True))
    table = cohort_characteristics(columns, truth.labels, categorical=clinical.categorical)
    return {"scorers": scorers, "characteristics": table}
