"""A frozen model's test report on an outside cohort."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from somlvq.errors import InputError, Problem, raise_problems
from somlvq.io.manifest import read_manifest
from somlvq.modelfile import Model, load_model
from somlvq.output import plain, write_json
from somlvq.parallel import Workers
from somlvq.study.cases import case_folders, draw_cases, write_viewer
from somlvq.study.folder import MODEL, RESULTS, Study, sha256
from somlvq.study.judging import judge, namesake, prepare_labelled
from somlvq.study.ledger import new_entry
from somlvq.study.reporting import describe_model, write_test_report
from somlvq.study.seal import Seal
from somlvq.study.sealed import sealed_problems, study_of
from somlvq.subject import Subject


def validate(
    model_file: str | Path,
    manifest_file: str | Path,
    out: str | Path,
    workers: Workers = Workers(None),
) -> dict[str, Any]:
    """Evaluate the model on every row that is not excluded, and write the report into `out`."""
    model, manifest, folder = load_model(model_file), read_manifest(manifest_file), Study(out)
    if (folder.path / MODEL).exists():
        raise InputError(f"{out} holds a study, whose results would be lost. Choose another --out.")
    if not manifest.included:
        raise InputError(f"{manifest.path} has no row that is not excluded.")
    sealed = sealed_problems(model, Path(model_file), manifest, by_cohort=False)
    refused = {problem.subject for problem in sealed}
    subjects = sorted((s for s in manifest.included if s.id not in refused), key=lambda s: s.id)
    preparer = folder.preparer(model)
    with folder.locked():
        tumours, problems = prepare_labelled(model, preparer, manifest, subjects, workers)
        raise_problems(sealed + problems + _namesake_problems(model, subjects))
        marks = {tumour.subject.id: sorted(tumour.marks) for tumour in tumours}
        origin = Seal(study_of(Path(model_file)).ledger, manifest.path)
        once_sealed = origin.spent_marks(model.sealed)
        own = {name: each for name, each in marks.items() if once_sealed.intersection(each)}
        # Raises if they are this model's own test subjects, and another model has spent them.
        origin.previous_test(model.digest, own)
        seal, every_mark = Seal(folder.ledger, manifest.path), set().union(*marks.values())
        others = origin.models_judged(every_mark) | seal.models_judged(every_mark)
        excluded = {subject.id: subject.exclude for subject in manifest.subjects if subject.exclude}
        flow = {"rows": len(manifest.subjects), "excluded": excluded}
        results = plain(
            describe_model(model, sha256(manifest.path))
            | judge(model, preparer, tumours, "external")
            | {"test_flow": flow | {"earlier_models": len(others - {model.digest})}}
        )
        write_json(folder.path / RESULTS, results)
        seal.record(new_entry("validate", model=model.digest, subjects=marks))

        folders = case_folders(folder.path)
        cases = draw_cases(preparer, model, tumours, results["test_subjects"], folders, workers)
        write_viewer(folders, model, cases, manifest.path.stem)
        write_test_report(folder.path, results, folder.ledger.entries(), workers)
    return results


def _namesake_problems(model: Model, subjects: Sequence[Subject]) -> list[Problem]:
    return [
        Problem(
            subject.id,
            "patient",
            f"the model was developed on {twin}, of patient {subject.patient}. Exclude this row "
            "or, if it is another person, give it another patient id.",
        )
        for subject in subjects
        if (twin := namesake(model, subject))
    ]
