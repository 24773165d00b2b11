"""Scoring new subjects with a frozen model. Every row gets a prediction or a reason."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from somlvq.errors import Problem, raise_problems
from somlvq.evaluate.candidates import model_input
from somlvq.evaluate.predictions import predict_with
from somlvq.io.manifest import read_manifest
from somlvq.modelfile import Model, load_model
from somlvq.output import refuse_to_overwrite, write_csv
from somlvq.parallel import Workers, say
from somlvq.study.cache import Cache
from somlvq.study.cases import QUALITY, CaseFolders, describe_cases, draw_cases, write_viewer
from somlvq.study.cohorts import spelt_as
from somlvq.study.judging import namesake, row_problems
from somlvq.study.sealed import sealed_problems
from somlvq.study.tumours import Preparer, Tumour

Row = dict[str, Any]
COLUMNS = ("subject", "prediction", "score", "probability", "positive", "in_training", "reason")
TRAINED_ON = "The model was trained on this subject, so its prediction is no test of the model."


def predict(
    model_file: str | Path,
    manifest_file: str | Path,
    out: str | Path,
    workers: Workers = Workers(None),
) -> list[Problem]:
    """Write a row for each of the manifest's, and a viewer beside `out`.

    Returns the problems that left rows without a prediction.
    """
    model, manifest, out = (
        load_model(model_file),
        read_manifest(manifest_file),
        Path(out).absolute(),
    )
    refuse_to_overwrite(out, manifest.path, Path(model_file))
    problems = row_problems(model, manifest, manifest.included, between_rows=False)
    raise_problems(problem for problem in problems if problem.subject is None)
    problems += sealed_problems(model, Path(model_file), manifest, by_cohort=True)
    refused = {problem.subject for problem in problems}
    subjects = spelt_as(model.classes, [s for s in manifest.included if s.id not in refused])

    viewer = out.with_name(f"{out.stem}_viewer")
    folders = CaseFolders(viewer, viewer / QUALITY)
    out.parent.mkdir(parents=True, exist_ok=True)
    shared = out.parent if workers.scheduler else None  # a cluster's nodes each have their own temp
    with TemporaryDirectory(prefix="somlvq-", dir=shared) as cache:
        preparer = Preparer(model, Cache(Path(cache)), viewer / "failed")
        tumours, problems = preparer.prepare_all(subjects, workers, problems)
        records = describe_cases(model, tumours, "new")
        scored = _scored_rows(model, preparer, tumours, records)
        reasons = defaultdict(list)
        for problem in problems:
            reasons[problem.subject].append(str(replace(problem, subject=None)))
        rows = [
            {"subject": s.id, "reason": f"excluded: {s.exclude}"}
            if s.exclude
            else scored.get(s.id) or {"subject": s.id, "reason": " ".join(reasons[s.id])}
            for s in manifest.subjects
        ]
        header = list(dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)]))
        write_csv(out, header, ([row.get(name) for name in header] for row in rows))
        if tumours:
            cases = draw_cases(preparer, model, tumours, records, folders, workers)
            say(f"Viewer: {write_viewer(folders, model, cases, manifest.path.stem)}")
    say(f"Scored {len(scored)} of {len(rows)} rows: {out}")
    return problems


def _scored_rows(
    model: Model, preparer: Preparer, tumours: Sequence[Tumour], records: Sequence[Row]
) -> dict[str, Row]:
    rows = []
    for tumour, record in zip(tumours, records, strict=True):
        known = model.trained_on(tumour.marks) is not None
        record["remarks"] += [TRAINED_ON] * known
        if not known and (twin := namesake(model, tumour.subject)):
            record["remarks"].append(f"The model was trained on {twin}, of the same patient id.")
        rows.append(
            {name: record[name] for name in ("subject", "prediction", "score", "probability")}
            | {"positive": model.positive, "in_training": "yes" if known else "no"}
            | {"remarks": " ".join(record["remarks"])}
            | {name: record[name] for name in ("novelty", "volume_ml")}
        )
    if not rows:
        return {}
    inputs, positive = preparer.inputs(tumours), model.classes.index(model.positive)
    for name, estimator in model.estimators.items():
        if name == "somlvq" and len(model.classes) == 2:
            continue
        seen = model_input(name, inputs)
        answers = predict_with(estimator, seen, model.classes)
        for number, row in enumerate(rows):
            if name in ("radscore", "clinical"):
                row["remarks"] = " ".join(
                    [row["remarks"], *estimator.remarks(seen[number])]
                ).strip()
            if name == "somlvq":
                chances = zip(model.classes, answers.probabilities[number], strict=True)
                row |= {f"probability_{label}": chance for label, chance in chances}
            else:
                row[f"{name}_prediction"] = model.classes[answers.calls[number]]
                row[f"{name}_score"] = answers.scores[number, positive]
    return {row["subject"]: row for row in rows}
