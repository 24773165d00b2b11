"""`somlvq robustness`: disturb a study's development subjects, and write what moves."""

import zlib
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from somlvq.errors import Problem, raise_problems
from somlvq.evaluate.robustness import Disturbable, Disturbances, disturb, summarise
from somlvq.model import SomLvqClassifier
from somlvq.modelfile import Recipe
from somlvq.output import plain, write_json
from somlvq.parallel import Workers
from somlvq.report.page import write_report
from somlvq.report.robustness import robustness_sections, robustness_verdict
from somlvq.study.folder import Study
from somlvq.study.tumours import Preparer, Tumour

REPORT = "robustness_report.html"
RESULTS = "robustness.json"


def run_robustness(
    folder: Path,
    *,
    trials: int = 10,
    shift_mm: float = 2.0,
    contour_mm: float = 2.0,
    manifest: Path | None = None,
    jobs: int | None = None,
) -> str:
    """Write the study's robustness report and its numbers, and return the report's verdict."""
    sizes, workers = Disturbances(trials, shift_mm, contour_mm), Workers(jobs)
    study = Study(folder, manifest)
    model = study.model
    # The model's recipe without its estimators, which every task would otherwise carry along.
    recipe = Recipe(model.settings, model.channels, model.divisors, model.reference_tissue, None)
    preparer = Preparer(recipe, study.cache, study.path / "quality")
    with study.locked():
        tumours, problems = preparer.prepare_all(study.development_subjects(), workers)
        marks = {known.subject: set(known.marks) for known in model.known}
        message = "its scans have changed since training. Run `somlvq train` again."
        problems += [
            Problem(tumour.subject.id, None, message)
            for tumour in tumours
            if not tumour.marks <= marks[tumour.subject.id]
        ]
        raise_problems(problems)

        task = partial(_disturb_subject, preparer=preparer, classifier=model.somlvq, sizes=sizes)
        subjects = list(workers.map(task, tumours, "Disturbing subjects"))
        results = plain(
            {
                "model": model.digest,
                **asdict(sizes),
                "median_score": np.median([subject["score"] for subject in subjects]),
                "kinds": summarise(subjects),
                "subjects": subjects,
            }
        )
        write_json(study.path / RESULTS, results)
        verdict = robustness_verdict(results)
        title = f"Robustness of {study.path.name}"
        write_report(study.path, REPORT, title, verdict, robustness_sections(results), workers)
    return "\n".join([*verdict, f"Report: {study.path / REPORT}"])


def _disturb_subject(
    tumour: Tumour, preparer: Preparer, classifier: SomLvqClassifier, sizes: Disturbances
) -> dict[str, Any]:
    subject, recipe = tumour.subject, preparer.recipe
    stages = preparer.stages(subject)
    disturbable = Disturbable(
        stages.crops,
        {channel: stages.scans.image(channel) for channel in recipe.channels},
        tumour.alignment.fits,
        tumour.divisor_values,
        recipe.divisors,
        subject.fixed_channel,
        frozenset(subject.reference_values),
        sizes,
    )
    rng = np.random.default_rng((recipe.settings.seed, zlib.crc32(subject.id.encode())))
    return {"subject": subject.id, "label": subject.label, **disturb(disturbable, classifier, rng)}
