"""A frozen model on subjects that it never saw: what `test`, `validate` and `predict` share."""

from collections.abc import Sequence
from typing import Any

from somlvq.errors import Problem, gathering
from somlvq.evaluate.candidates import model_input
from somlvq.io.cohort import content_problems, manifest_problems
from somlvq.modelfile import Model
from somlvq.output import plain
from somlvq.parallel import Workers
from somlvq.prepare.calibrate import reference_problems
from somlvq.prepare.cohort import tissue_problems
from somlvq.study.cases import describe_cases
from somlvq.study.cohorts import choose_channels, label_problems, spelt_as
from somlvq.study.marks import patient_marks
from somlvq.study.tumours import Preparer, Tumour, clinical_inputs, truth_of
from somlvq.subject import Manifest, Subject


def row_problems(
    model: Model, manifest: Manifest, subjects: Sequence[Subject], *, between_rows: bool = True
) -> list[Problem]:
    """What keeps these rows from the model, as far as the manifest shows."""
    choose_channels(manifest, model.channels)
    concerned = {None, *(subject.id for subject in subjects)}
    found = manifest_problems(manifest, model.channels, between_rows=between_rows)
    problems = [problem for problem in found if problem.subject in concerned]
    problems += [p for subject in subjects for p in reference_problems(subject, model.divisors)]
    if model.calibrated:
        problems += tissue_problems(subjects, model.reference_tissue)
    with gathering(problems):
        clinical_inputs(model, subjects)
    return problems


def namesake(model: Model, subject: Subject) -> str | None:
    """A development tumour with this row's `patient`. Bare subject ids repeat between hospitals."""
    return model.trained_on(patient_marks(subject)) if subject.patient else None


def prepare_labelled(
    model: Model,
    preparer: Preparer,
    manifest: Manifest,
    subjects: Sequence[Subject],
    workers: Workers,
) -> tuple[list[Tumour], list[Problem]]:
    """The tumours of a cohort to be judged, and every reason why it cannot be yet."""
    subjects = spelt_as(model.classes, subjects)
    problems = row_problems(model, manifest, subjects) + label_problems(subjects, model.classes)
    tumours, problems = preparer.prepare_all(subjects, workers, problems)
    fingerprints = {tumour.subject.id: tumour.alignment.fingerprints for tumour in tumours}
    problems += content_problems([tumour.subject for tumour in tumours], fingerprints)
    for tumour in tumours:
        if twin := model.trained_on(tumour.marks):
            message = (
                f"its scans are those of {twin}, on which the model was developed, so it cannot "
                "test the model. Correct its paths, or give a reason under exclude."
            )
            problems.append(Problem(tumour.subject.id, None, message))
    return tumours, problems


def judge(
    model: Model, preparer: Preparer, tumours: Sequence[Tumour], cohort: str
) -> dict[str, Any]:
    """Every model's results on a held-out cohort."""
    from somlvq.evaluate.heldout import evaluate_held_out
    from somlvq.results import describe_cohorts, describe_shift
    from somlvq.study.reporting import describe_preparation

    inputs, records = preparer.inputs(tumours), describe_cases(model, tumours, cohort)
    results = evaluate_held_out(
        model.estimators,
        {name: model_input(name, inputs) for name in model.estimators},
        truth_of(tumours, model.classes, model.positive),
    )
    details = {
        "subjects": records,
        "cohorts": describe_cohorts(records, model.classes),
        "shift": describe_shift(model.somlvq, inputs.voxels, model.channels),
        **describe_preparation(model, tumours),
    }
    return plain(results | {f"test_{name}": value for name, value in details.items()})
