"""Spending the sealed cohort, once, and retiring it afterwards."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from somlvq.errors import InputError, Problem, listing, raise_problems
from somlvq.io.scans import Scans
from somlvq.output import write_json
from somlvq.parallel import Workers, say
from somlvq.report.viewer import read_cases
from somlvq.study.cases import case_folders, draw_cases, drawn_test_cases, write_viewer
from somlvq.study.folder import RESULTS, Study
from somlvq.study.judging import judge, prepare_labelled
from somlvq.study.ledger import Entry
from somlvq.study.marks import content_marks, patient_marks, place_marks, row_marks
from somlvq.study.reporting import write_test_report
from somlvq.study.seal import marks_in
from somlvq.study.tumours import Preparer, Tumour


def run_test(
    folder: str | Path, workers: Workers = Workers(None), manifest: Path | None = None
) -> Study:
    """Evaluate the study's model on its sealed cohort, or redraw the test that it already had."""
    study = Study(folder, manifest)
    model, results = study.model, study.results
    preparer = study.preparer(model)
    with study.locked():
        sealed = study.cohorts.sealed
        tumours, problems = prepare_labelled(
            model, preparer, study.cohorts.manifest, sealed, workers
        )
        entry = _earlier_test(study, tumours)
        if entry:
            say(f"This model was tested on {entry['time'][:10]}. Redrawing that test's report.")
            if later := [s.id for s in sealed if s.id not in entry["subjects"]]:
                say(f"Rows that were no part of that test are not evaluated: {listing(later)}")
            for problem in problems:
                say(f"This changes nothing in that test. {problem}")
        else:
            entry = _spend(study, preparer, tumours, problems)
        results |= entry["results"]
        write_json(study.path / RESULTS, results)

        records = {record["subject"]: record for record in results["test_subjects"]}
        if shown := [tumour for tumour in tumours if tumour.subject.id in records]:
            folders, chosen = case_folders(study.path), [records[t.subject.id] for t in shown]
            cases = draw_cases(preparer, model, shown, chosen, folders, workers)
            redrawn = {case.subject for case in cases}
            cases += [c for c in drawn_test_cases(folders, results) if c.subject not in redrawn]
            others = [case for case in read_cases(folders.viewer) if case.cohort != "test"]
            write_viewer(folders, model, [*others, *cases], study.manifest_path.stem)
        write_test_report(study.path, results, study.ledger.entries(), workers)
    return study


def retire(folder: str | Path, manifest: Path | None = None) -> list[str]:
    """Move the spent test subjects into development, and return their ids.

    The manifest is not edited: the ledger, and the record beside the manifest, say so.
    """
    study = Study(folder, manifest)
    study.training  # noqa: B018  # refuses a folder that is no study, before the lock makes one
    with study.locked():
        spent = {}
        for subject in study.cohorts.sealed:
            content: set[str] = set()
            with suppress(InputError):  # a lost file does not make a spent subject fresh
                channels = [name for name in study.model.channels if name in subject.images]
                content = content_marks(Scans(subject, tuple(channels)).fingerprints())
            if study.seal.is_spent(content | place_marks(subject)):
                spent[subject.id] = content | row_marks(subject, study.manifest_path)
        if spent:
            study.seal.retire(spent)
        elif not study.cohorts.retired:
            raise InputError(
                f"No test subject of {study.path} is spent, so there is nothing to retire. Run "
                "`somlvq test` first, or change their cohort in the manifest to train on them."
            )
    return list(spent or study.cohorts.retired)


def _earlier_test(study: Study, tumours: Sequence[Tumour]) -> Entry | None:
    """The test to redraw, if any. Raises if another model has spent these subjects."""
    marks = {subject.id: place_marks(subject) for subject in study.cohorts.sealed}
    for tumour in tumours:
        marks[tumour.subject.id] |= tumour.marks
    if entry := study.seal.previous_test(study.model.digest, marks):
        return entry
    own = [entry for entry in study.ledger.entries("test") if entry["model"] == study.model.digest]
    return own[-1] if own and not marks else None


def _spend(
    study: Study, preparer: Preparer, tumours: Sequence[Tumour], problems: list[Problem]
) -> Entry:
    model, cohorts = study.model, study.cohorts
    if not cohorts.sealed:
        raise InputError(
            f"{study.manifest_path} has no sealed subject. Add new rows with cohort = test, or "
            "make a test cohort with `somlvq split` and train again."
        )
    problems = problems + _changes_since_training(study)
    if problems:
        say("Nothing was evaluated: the test is unspent.")
    raise_problems(problems)
    results = judge(model, preparer, tumours, "test")
    excluded = {s.id: s.exclude for s in cohorts.excluded if s.cohort == "test"}
    every_mark = {mark for tumour in tumours for mark in tumour.marks}
    studied = marks_in(study.ledger.entries("train"))
    results["test_flow"] = {
        "rows": len(tumours) + len(excluded),
        "excluded": excluded,
        "earlier_models": len(study.seal.models_judged(every_mark) - {model.digest}),
        "once_in_development": [t.subject.id for t in tumours if t.marks & studied],
    }
    marks = {t.subject.id: t.marks | row_marks(t.subject, study.manifest_path) for t in tumours}
    study.keep_test(model.digest)
    return study.seal.spend(model.digest, marks, results)


def _changes_since_training(study: Study) -> list[Problem]:
    model, manifest = study.model, study.manifest
    kept = {s.id for s in manifest.subjects if s.cohort == "test" or s.exclude}
    gone = (
        "it was sealed when the model was trained, but is no test row now. Put it back, with a "
        "reason under exclude if it cannot be tested, or train again."
    )
    problems = [Problem(name, "cohort", gone) for name in model.sealed if name not in kept]
    for subject in study.cohorts.sealed:
        if twin := model.trained_on(patient_marks(subject)):
            message = f"the model was developed on this patient (as {twin}). Train again."
            problems.append(Problem(subject.id, "cohort", message))
    return problems
