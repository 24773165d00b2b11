"""The main job: from a manifest to a model and its report. It opens no test subject's file."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from somlvq.archive import digest
from somlvq.errors import Problem, gathering, listing, raise_problems
from somlvq.io.cohort import content_problems, manifest_problems
from somlvq.modelfile import Model, Recipe
from somlvq.output import plain, replacing, write_json
from somlvq.parallel import Workers, say
from somlvq.prepare.calibrate import describe_divisors, reference_problems, resolve_divisors
from somlvq.prepare.cohort import common_tissue, outlier_notes
from somlvq.report.page import remove_report
from somlvq.settings.study import Settings, write_settings
from somlvq.study.cache import Resuming
from somlvq.study.cases import case_folders, draw_cases, drawn_test_cases, write_viewer
from somlvq.study.cohorts import choose_channels, choose_classes, label_problems
from somlvq.study.fitting import develop
from somlvq.study.folder import LEDGER, MODEL, RESULTS, SETTINGS, TEST_REPORT, Study, sha256
from somlvq.study.ledger import new_entry
from somlvq.study.marks import row_marks
from somlvq.study.reporting import describe_model, describe_preparation, write_training_report
from somlvq.study.tumours import Tumour, clinical_inputs, truth_of
from somlvq.subject import Subject


def train(
    manifest: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    workers: Workers = Workers(None),
) -> Study:
    """Train on the manifest's development subjects, and write the study folder `out`.

    Every problem with the input is raised at once, before any training.
    """
    study, settings = Study(out, Path(manifest)), settings or Settings()
    subjects = study.cohorts.development
    recipe, problems = _plan(study, settings)
    preparer = study.preparer(recipe, _contours(recipe, subjects))
    with study.locked():
        tumours, problems = preparer.prepare_all(subjects, workers, problems)
        raise_problems(problems + _content_problems(study, tumours))

        labels = [subject.label or "" for subject in subjects]
        truth = truth_of(tumours, *choose_classes(labels, settings.positive))
        sealed = [subject.id for subject in study.cohorts.sealed]
        inputs = preparer.inputs(tumours)
        # A voxel file is named by all that went into it.
        facts = [replace(inputs, voxels=[]), [tumour.voxels.name for tumour in tumours]]
        resuming = Resuming(**vars(workers), cache=study.cache, key=digest([recipe, truth, facts]))
        model, results = develop(recipe, tumours, inputs, truth, sealed, resuming)
        results = plain(_heading(study, model) | results | describe_preparation(model, tumours))
        _commit(study, model, results, tumours)
        for note in outlier_notes(results["quality"]):
            say(str(note))

        folders = case_folders(study.path)
        cases = draw_cases(preparer, model, tumours, results["subjects"], folders, workers)
        cases += drawn_test_cases(folders, study.results)
        write_viewer(folders, model, cases, study.manifest_path.stem)
        write_training_report(study, preparer, tumours, workers)
    return study


def _plan(study: Study, settings: Settings) -> tuple[Recipe, list[Problem]]:
    """The recipe, and all that is wrong before a file is opened."""
    cohorts, subjects = study.cohorts, study.cohorts.development
    channels = choose_channels(cohorts.manifest, settings.channels)
    problems = manifest_problems(cohorts.manifest, channels) + label_problems(subjects)
    with gathering(problems):
        labels = [subject.label for subject in subjects if subject.label]
        classes, _ = choose_classes(labels, settings.positive)
        if settings.lvq.use_validation:
            problems += _classes_missing_from_training(subjects, classes)
    divisors: dict[str, str] = {}
    with gathering(problems):
        divisors = resolve_divisors(channels, settings.calibration, subjects)
    if not divisors:
        raise_problems(problems)
    say(f"Calibration: {describe_divisors(divisors)}")
    problems += [p for subject in subjects for p in reference_problems(subject, divisors)]

    calibrated, tissue, parameters = set(divisors.values()) != {"none"}, None, None
    with gathering(problems):
        tissue = common_tissue(subjects) if calibrated else None
    if "radscore" in settings.baselines:
        from somlvq.radiomics.recipes import feature_parameters

        with gathering(problems):
            parameters = feature_parameters(settings.radscore, calibrated=calibrated)
    recipe = Recipe(settings, channels, divisors, tissue, parameters)
    with gathering(problems):
        clinical_inputs(recipe, subjects)

    if cohorts.retired:
        say(f"Retired test subjects now in training: {listing(cohorts.retired)}")
    for subject in cohorts.excluded:
        say(f"Subject {subject.id} is excluded: {subject.exclude}")
    if problems:
        say("The manifest has problems. Reading the files too, so as to list all at once.")
    return recipe, problems


def _classes_missing_from_training(
    subjects: Sequence[Subject], classes: Sequence[str]
) -> list[Problem]:
    trained = {subject.label for subject in subjects if subject.cohort != "validation"}
    return [
        Problem(None, "cohort", f"no {name} tumour is in the training cohort. Move some into it.")
        for name in classes
        if name not in trained
    ]


def _contours(recipe: Recipe, subjects: Sequence[Subject]) -> tuple[str, ...]:
    if recipe.feature_parameters is None:
        return ()
    from somlvq.radiomics.contours import contour_names

    return contour_names(recipe.settings.radscore, subjects)


def _content_problems(study: Study, tumours: Sequence[Tumour]) -> list[Problem]:
    fingerprints = {tumour.subject.id: tumour.alignment.fingerprints for tumour in tumours}
    problems = content_problems([tumour.subject for tumour in tumours], fingerprints)
    message = (
        "its files lie where a retired test subject's did, but the scans differ. If it is the same "
        "person, set its cohort to train; if not, give its files another folder."
    )
    return problems + [
        Problem(tumour.subject.id, "cohort", message)
        for tumour in tumours
        if tumour.subject.id in study.cohorts.retired and not study.seal.is_retired(tumour.marks)
    ]


def _heading(study: Study, model: Model) -> dict[str, Any]:
    cohorts = study.cohorts
    spent = [s for s in cohorts.sealed if study.seal.is_spent(row_marks(s, study.manifest_path))]
    tried = {entry["model"] for entry in study.ledger.entries("train")}
    return describe_model(model, sha256(study.manifest_path)) | {
        "flow": {
            "rows": len(cohorts.manifest.subjects),
            "excluded": {subject.id: subject.exclude for subject in cohorts.excluded},
            "development": len(cohorts.development),
            "retired": cohorts.retired,
            "sealed": len(cohorts.sealed),
            "already_spent": len(spent),
            "earlier_models": len(tried - {model.digest}),
        }
    }


def _commit(study: Study, model: Model, results: dict[str, Any], tumours: Sequence[Tumour]) -> None:
    """Replace the study's core only once all of it is on the disk."""
    tests = {entry["model"]: entry for entry in study.ledger.entries("test")}
    if model.digest in tests:
        results |= tests[model.digest]["results"]
    replaced = [
        e["model"] for e in study.ledger.entries("train")[-1:] if e["model"] != model.digest
    ]
    for earlier in replaced:
        study.keep_test(earlier)
    with ExitStack() as stack:
        scratch = {
            name: stack.enter_context(replacing(study.path / name))
            for name in (LEDGER, MODEL, RESULTS, SETTINGS)  # renamed last to first
        }
        model.save(scratch[MODEL])
        write_json(scratch[RESULTS], results)
        write_settings(model.settings, scratch[SETTINGS])
        entry = new_entry(
            "train",
            model=model.digest,
            model_file_sha256=sha256(scratch[MODEL]),
            manifest=study.manifest_record(),
            subjects={tumour.subject.id: sorted(tumour.marks) for tumour in tumours},
            sealed=model.sealed,
            excluded=results["flow"]["excluded"],
            decisions=results["decisions"],
        )
        scratch[LEDGER].write_bytes(study.ledger.extended(entry))
    if replaced or model.digest not in tests:
        remove_report(study.path, TEST_REPORT)
    remove_report(study.path, "robustness_report.html")
    (study.path / "robustness.json").unlink(missing_ok=True)
