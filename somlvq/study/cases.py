"""Each tumour under the final model: its record, its page in the viewer and its picture."""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from somlvq.evaluate.predictions import predict_with
from somlvq.modelfile import Model
from somlvq.output import write_bytes
from somlvq.parallel import Workers
from somlvq.report.quality import picture_path
from somlvq.report.viewer import CaseRecord, Training, read_cases, write_case, write_index
from somlvq.study.tumours import Preparer, Tumour
from somlvq.study.viewing import VIEWER
from somlvq.voxels import VoxelFiles

Record = dict[str, Any]
QUALITY = "quality"
UNLIKE_TRAINING = (
    "Its voxels are unlike those of any training tumour, so the prediction means little. "
    "Check for swapped channels or a wrong reference."
)


class CaseFolders(NamedTuple):
    viewer: Path
    pictures: Path


def case_folders(study: Path) -> CaseFolders:
    return CaseFolders(study / VIEWER, study / QUALITY)


def describe_cases(
    model: Model, tumours: Sequence[Tumour], cohort: str | None = None
) -> list[Record]:
    """The SOM-LVQ's answer for each tumour. Scores and probabilities are the positive class's."""
    if not tumours:
        return []
    voxels, mapper = VoxelFiles(tumour.voxels for tumour in tumours), model.somlvq.mapper_
    hits, distances = zip(*((m.hits, m.distance) for m in map(mapper.match, voxels)), strict=True)
    maps, novelty = mapper.maps_from_hits(hits), np.divide(distances, mapper.distance_limit_)
    answers = predict_with(model.somlvq.classifier_, maps, model.classes)
    positive = model.classes.index(model.positive)
    return [
        {
            "subject": tumour.subject.id,
            "label": tumour.subject.label,
            "cohort": cohort or tumour.subject.cohort or "train",
            "site": tumour.alignment.site,
            "voxels": tumour.alignment.n_voxels,
            "volume_ml": tumour.alignment.volume_ml,
            "final_prediction": model.classes[answers.calls[row]],
            "prediction": model.classes[answers.calls[row]],
            "score": answers.scores[row, positive],
            "probability": answers.probabilities[row, positive],
            "out_of_fold": False,
            "novelty": novelty[row],
            "remarks": tumour.remarks + ([UNLIKE_TRAINING] if novelty[row] > 1 else []),
            "map": np.round(maps[row], 5),
        }
        for row, tumour in enumerate(tumours)
    ]


def draw_cases(
    preparer: Preparer,
    model: Model,
    tumours: Sequence[Tumour],
    records: Sequence[Record],
    folders: CaseFolders,
    workers: Workers,
) -> list[CaseRecord]:
    """Write each tumour's case and picture into `folders`."""
    draw = partial(_draw_case, preparer, model.somlvq, folders)
    files = workers.map(draw, tumours, "Drawing cases")
    shown = {field.name for field in fields(CaseRecord)}
    return [
        CaseRecord(file=file, **{name: record[name] for name in shown & set(record)})
        for file, record in zip(files, records, strict=True)
    ]


def drawn_test_cases(folders: CaseFolders, results: Record) -> list[CaseRecord]:
    """The cases of this very test that the viewer already holds."""
    scores = {record["subject"]: record["score"] for record in results.get("test_subjects", [])}
    cases = read_cases(folders.viewer) if scores else []
    return [c for c in cases if c.cohort == "test" and scores.get(c.subject) == c.score]


def write_viewer(
    folders: CaseFolders, model: Model, cases: Sequence[CaseRecord], title: str
) -> Path:
    """Make `folders` show these cases and no others: one drawn earlier may be sealed by now."""
    shown = {picture_path(folders.pictures, case.subject) for case in cases}
    for picture in set(folders.pictures.glob(f"*{'[0-9a-f]' * 8}.jpg")) - shown:
        picture.unlink()
    ids, labels = [t.subject for t in model.known], [t.label for t in model.known]
    return write_index(
        folders.viewer,
        cases,
        model.somlvq,
        divisors=model.divisors,
        positive=model.positive,
        training=Training(ids, labels, model.known_maps),
        title=title,
    )


def _draw_case(preparer: Preparer, classifier: Any, folders: CaseFolders, tumour: Tumour) -> str:
    stages, subject = preparer.stages(tumour.subject), tumour.subject.id
    write_bytes(picture_path(folders.pictures, subject), stages.picture)
    return write_case(folders.viewer, subject, stages.crops, tumour.divisor_values, classifier)
