"""Gathering what a study's reports show, and having them written."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from somlvq.modelfile import Model
from somlvq.parallel import Workers
from somlvq.prepare.cohort import summarise
from somlvq.report import study_reports
from somlvq.report.map_plots import short_title
from somlvq.report.page import write_report
from somlvq.study.cases import QUALITY
from somlvq.study.folder import REPORT, TEST_REPORT, Study
from somlvq.study.ledger import Entry, versions
from somlvq.study.tumours import Preparer, Tumour

Results = dict[str, Any]
MOST_EXAMPLES = 4


def describe_model(model: Model, manifest_hash: str) -> Results:
    lvq = model.somlvq.lvq_
    return {
        "classes": model.classes,
        "positive": model.positive,
        "channels": model.channels,
        "divisors": model.divisors,
        "reference_tissue": model.reference_tissue,
        "developed_on": len(model.known),
        "map_shape": model.somlvq.mapper_.som_.weights_.shape[:2],
        "tuned": model.somlvq.tuned_,
        "lvq_schedule": {"learning_rate": lvq.learning_rate, "epochs": lvq.epochs},
        "settings": model.settings.model_dump(mode="json"),
        "feature_parameters": model.feature_parameters,
        "hashes": {"model": model.digest, "manifest": manifest_hash},
        "versions": versions(),
    }


def describe_preparation(model: Model, tumours: Sequence[Tumour]) -> Results:
    """The cohort's fits and reference means, and where the user overruled a fit."""
    subjects = [tumour.subject for tumour in tumours]
    quality = summarise(subjects, [tumour.alignment for tumour in tumours], model.divisors)
    decisions = [
        {
            "subject": t.subject.id,
            "channel": channel,
            "decision": fit.origin,
            "verdict": fit.verdict,
        }
        for t in tumours
        for channel, fit in t.alignment.fits.items()
        if channel in t.subject.transforms
    ]
    return {"quality": quality, "decisions": decisions}


def write_training_report(
    study: Study, preparer: Preparer, tumours: Sequence[Tumour], workers: Workers
) -> None:
    results, examples = study.results, {}
    for label in results["classes"][:MOST_EXAMPLES]:
        members = [tumour for tumour in tumours if tumour.subject.label == label]
        typical = sorted(members, key=lambda t: t.alignment.volume_ml)[len(members) // 2].subject
        crops = preparer.stages(typical).crops
        examples[f"{short_title(typical.id)}\n{short_title(label)}"] = [
            crop.widest_plane(0) for crop in (crops.tumour, crops.reference) if crop
        ]
    pictures = study.path / QUALITY
    page = study_reports.training_report(results, examples, pictures, study.ledger.entries())
    write_report(study.path, REPORT, *page, workers)


def write_test_report(
    folder: Path, results: Results, history: Sequence[Entry], workers: Workers
) -> None:
    page = study_reports.held_out_report(results, folder / QUALITY, history)
    write_report(folder, TEST_REPORT, *page, workers)
