"""The Rad-Score study of a feature table: cross-validate, fit, and test the sealed rows once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from somlvq.archive import digest
from somlvq.errors import InputError, listing, raise_problems
from somlvq.evaluate.crossval import cross_validate
from somlvq.evaluate.heldout import evaluate_held_out
from somlvq.evaluate.inputs import Truth
from somlvq.output import plain, write_json
from somlvq.parallel import Workers, say
from somlvq.radiomics.characteristics import cohort_characteristics
from somlvq.radiomics.clinical import ClinicalModel, clinical_cells
from somlvq.radiomics.combined import Combined, WithClinical
from somlvq.radiomics.names import channel_of
from somlvq.radiomics.radscore import RadScore
from somlvq.radiomics.summary import describe_scorers
from somlvq.report.page import write_report
from somlvq.report.scorers_table import table_sections, table_verdict
from somlvq.settings.study import Settings
from somlvq.study.cohorts import choose_classes, label_problems
from somlvq.study.folder import MODEL, REPORT, RESULTS, Study, sha256
from somlvq.study.ledger import new_entry, versions
from somlvq.study.score_columns import LIKE_IDS, STRAY
from somlvq.study.score_table import FeatureTable, read_feature_table
from somlvq.study.seal import Seal
from somlvq.voxels import take_rows


@dataclass(frozen=True)
class Candidate:
    """An unfitted model, and its input for every row of the table."""

    model: Any
    inputs: Any


def score_table(
    path: Path,
    label: str,
    out: Path,
    settings: Settings,
    workers: Workers,
    *,
    id_column: str | None = None,
    ignore: Sequence[str] = (),
    include: Sequence[str] = (),
    keep_sealed: bool = False,
    retire: bool = False,
) -> dict[str, Any]:
    """Write `out`/results.json and report.html, and return the results.

    Rows whose cohort is `test` are evaluated unless `keep_sealed`. `retire` first moves those that
    an earlier run has spent into development.
    """
    if (out / MODEL).exists():
        raise InputError(f"{out} holds a study of images. Give --out another folder.")
    table = read_feature_table(
        path, label,
        id_column=id_column, ignore=ignore, include=include, clinical=settings.clinical.columns,
    )  # fmt: skip
    candidates, study = _candidates(table, settings), Study(out)
    seal = Seal(study.ledger, path.absolute())
    tests = [row for row, subject in enumerate(table.subjects) if subject.cohort == "test"]
    spent = [row for row in tests if seal.is_spent(table.marks[row])]
    if retire and not spent:
        raise InputError("No test row of this table has been spent, so there is none to retire.")
    retired = spent if retire else [row for row in spent if seal.is_retired(table.marks[row])]
    patients = {table.subjects[row].group for row in retired}
    sealed = [row for row in tests if table.subjects[row].group not in patients]
    development = sorted(set(range(len(table.subjects))) - set(sealed))

    labels = [str(table.subjects[row].label) for row in development]
    classes, positive = choose_classes(labels, settings.positive)
    raise_problems(label_problems([table.subjects[row] for row in sealed], classes))
    truth = _truth(table, development, classes, positive)
    models, inputs = (
        {name: each.model for name, each in candidates.items()},
        _rows(candidates, development),
    )
    fitted = {
        name: clone(model).fit(inputs[name], labels, groups=truth.patients)
        for name, model in models.items()
    }
    model_hash = digest([fitted, positive])

    with study.locked():
        marks = {} if keep_sealed else _marks(table, sealed)
        earlier = _earlier_test(seal, model_hash, marks)
        results = {
            "classes": classes,
            "positive": positive,
            "table": _describe_table(table, path, development, sealed),
            "characteristics": _characteristics(table, development, settings),
            "scorers": describe_scorers(
                fitted, inputs, labels, truth.subjects, positive, users_features=True
            ),
            **cross_validate(models, inputs, truth, settings.evaluation, settings.seed, workers),
            "settings": settings.model_dump(
                mode="json", include={"seed", "evaluation", "radscore", "clinical"}
            ),
            "hashes": {"table": sha256(path), "model": model_hash},
            "versions": versions(),
        }
        if retire:
            seal.retire(_marks(table, retired))
        study.ledger.append(new_entry("score", **results["hashes"]))
        if earlier:
            say("This model has been tested on these rows already; showing that result.")
            results |= earlier
        elif marks:
            held_out = _truth(table, sealed, classes, positive)
            outcome = evaluate_held_out(fitted, _rows(candidates, sealed), held_out)
            results |= seal.spend(model_hash, marks, outcome)["results"]
        results = plain(results)
        write_json(out / RESULTS, results)
        title = f"Rad-Score study of {path.name}"
        write_report(out, REPORT, title, table_verdict(results), table_sections(results), workers)
    return results


def _candidates(table: FeatureTable, settings: Settings) -> dict[str, Candidate]:
    radscore = RadScore(settings.radscore.recipe, table.names, random_state=settings.seed)
    candidates = {"radscore": Candidate(radscore, table.values)}
    channels = sorted({channel for name in table.names if (channel := channel_of(name))})
    for channel in channels if settings.radscore.per_channel and len(channels) > 1 else ():
        model = clone(radscore).set_params(channel=channel)
        candidates[f"radscore:{channel}"] = Candidate(model, table.values)
    if settings.clinical.columns:
        cells = clinical_cells(table.subjects, settings.clinical)
        clinical = ClinicalModel(settings.clinical.columns, settings.clinical.categorical)
        candidates["clinical"] = Candidate(clinical, cells)
        both = WithClinical(table.values, cells)
        candidates["clinical+radscore"] = Candidate(Combined(radscore, clinical), both)
    return candidates


def _rows(candidates: Mapping[str, Candidate], rows: list[int]) -> dict[str, Any]:
    return {name: take_rows(each.inputs, rows) for name, each in candidates.items()}


def _truth(table: FeatureTable, rows: list[int], classes: Sequence[str], positive: str) -> Truth:
    subjects = [table.subjects[row] for row in rows]
    ids, labels = [each.id for each in subjects], [str(each.label) for each in subjects]
    groups, sites = [each.group for each in subjects], [each.site for each in subjects]
    return Truth(ids, labels, groups, sites, classes, positive)


def _marks(table: FeatureTable, rows: list[int]) -> dict[str, set[str]]:
    return {table.subjects[row].id: table.marks[row] for row in rows}


def _earlier_test(seal: Seal, model: str, marks: dict[str, set[str]]) -> dict[str, Any] | None:
    """This model's results on exactly these rows, or None if they are all fresh."""
    spent = [subject for subject in marks if seal.is_spent(marks[subject])]
    if not spent:
        return None
    refusal = InputError(
        f"The test rows {listing(spent)} were spent on a different model or test, so they can no "
        "longer give an unbiased figure. Add --keep-sealed to go on without them, or --retire to "
        "move them into development."
    )
    try:
        entry = seal.previous_test(model, marks)
    except InputError:
        raise refusal from None
    if entry is None or not len(entry["subjects"]) == len(spent) == len(marks):
        raise refusal
    return entry["results"]


def _describe_table(
    table: FeatureTable, path: Path, development: list[int], sealed: list[int]
) -> dict[str, Any]:
    gaps = ~np.isfinite(table.values[sealed])
    return {
        "file": path.name,
        "development": len(development),
        "sealed": len(sealed),
        "retired": [
            table.subjects[i].id for i in development if table.subjects[i].cohort == "test"
        ],
        "sealed_gaps": gaps.sum(),
        "features": table.names,
        "doubtful": [name for name, why in table.left_out.items() if why in (LIKE_IDS, STRAY)],
        "validation": sum(table.subjects[row].cohort == "validation" for row in development),
        "left_out": table.left_out,
        "excluded": table.excluded,
        "notes": table.notes,
    }


def _characteristics(table: FeatureTable, rows: list[int], settings: Settings) -> dict[str, Any]:
    subjects = [table.subjects[row] for row in rows]
    columns = {name: [each.extra[name] for each in subjects] for name in subjects[0].extra}
    columns["site"] = [each.site or "" for each in subjects]
    labels = [str(each.label) for each in subjects]
    return cohort_characteristics(columns, labels, [*settings.clinical.categorical, "site"])
