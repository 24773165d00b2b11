"""A frozen model's test report on an outside cohort."""

from pathlib import Path
from typing import Any

from somlvq.errors import InputError, raise_problems
from somlvq.io.manifest import read_manifest
from somlvq.modelfile import load_model
from somlvq.output import plain, write_json
from somlvq.parallel import Workers
from somlvq.study.cases import case_folders, draw_cases, write_viewer
from somlvq.study.folder import MODEL, RESULTS, Study, sha256
from somlvq.study.judging import judge, prepare_labelled
from somlvq.study.ledger import new_entry
from somlvq.study.reporting import describe_model, write_test_report
from somlvq.study.sealed import sealed_problems
from somlvq.study.tumours import Preparer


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
    preparer = Preparer(model, folder.cache, folder.cache.folder / "failed")
    with folder.locked():
        tumours, problems = prepare_labelled(model, preparer, manifest, subjects, workers)
        raise_problems(sealed + problems)
        excluded = {subject.id: subject.exclude for subject in manifest.subjects if subject.exclude}
        results = plain(
            describe_model(model, sha256(manifest.path))
            | judge(model, preparer, tumours, "external")
            | {"test_flow": {"rows": len(manifest.subjects), "excluded": excluded}}
        )
        write_json(folder.path / RESULTS, results)
        marks = {tumour.subject.id: sorted(tumour.marks) for tumour in tumours}
        folder.ledger.append(new_entry("validate", model=model.digest, subjects=marks))

        folders = case_folders(folder.path)
        cases = draw_cases(preparer, model, tumours, results["test_subjects"], folders, workers)
        write_viewer(folders, model, cases, manifest.path.stem)
        write_test_report(folder.path, results, folder.ledger.entries(), workers)
    return results
