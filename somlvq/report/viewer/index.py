"""The viewer's page and its one small file about the whole cohort."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from somlvq.output import plain, write_bytes
from somlvq.report.viewer.casefile import CASES
from somlvq.report.viewer.neurons import contrast_phases, neuron_colours, neuron_words
from somlvq.report.viewer.scripts import as_script, read_script

if TYPE_CHECKING:
    from somlvq.model import SomLvqClassifier

COHORT = "cohort.js"
CASE_SCRIPTS = ("common", "grids", "neurons", "volume", "panel", "lightbox", "controls", "case")
# What `write_case` and an interrupted write leave. Nothing else is ours to delete.
OUR_CASE_FILE = re.compile(r".*-[0-9a-f]{16}\.(js|jpg)")


@dataclass(frozen=True, eq=False)
class CaseRecord:
    """What the cohort page knows of a tumour. `file` is the name that `write_case` returned."""

    subject: str
    file: str
    label: str | None
    cohort: str
    volume_ml: float
    prediction: str
    score: float
    out_of_fold: bool
    map: ArrayLike
    remarks: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Training:
    """The tumours that the model was fitted on. `maps` is (tumours, neurons)."""

    subjects: Sequence[str]
    labels: Sequence[str]
    maps: ArrayLike


def write_index(
    folder: Path,
    records: Iterable[CaseRecord],
    classifier: "SomLvqClassifier",
    *,
    divisors: Mapping[str, str],
    positive: str,
    training: Training,
    title: str,
) -> Path:
    """Make `folder` a viewer of exactly these cases, and return its page.

    `divisors` names the channel whose reference mean divides each channel, in channel order.
    """
    classes = [str(label) for label in classifier.classes_]
    grid = classifier.mapper_.som_.weights_.shape[:2]
    standardised = classifier.mapper_.som_.weights_.reshape(-1, len(divisors))
    calibrated = classifier.mapper_.neuron_values().reshape(-1, len(divisors))
    lvq, phases = classifier.lvq_, contrast_phases(calibrated, divisors)
    cases = [_as_json(record) for record in records]
    cohort = {
        "title": title,
        "classes": classes,
        "channels": [
            {
                "name": channel,
                "divisor": None if divisor == "none" else divisor,
                "unenhanced": phases.get(at),
            }
            for at, (channel, divisor) in enumerate(divisors.items())
        ],
        "grid": grid,
        "neurons": {
            "values": calibrated.tolist(),
            "colours": neuron_colours(standardised).tolist(),
            "words": neuron_words(calibrated, standardised, list(divisors), phases),
        },
        "positive": positive,
        "prototypes": [
            {"label": str(label), "map": _short(prototype)}
            for label, prototype in zip(lvq.prototype_labels_, lvq.prototypes_, strict=True)
        ],
        "training": _describe_training(training, cases),
        "cases": cases,
    }
    return write_page(folder, cohort, ("reason", "overview"))


def write_page(folder: Path, cohort: Mapping[str, Any], mode_scripts: Sequence[str]) -> Path:
    """Write the page with the scripts of one mode, then remove the cases that it does not list."""
    page = files(__package__) / "page"
    scripts = [(page / f"{name}.js").read_bytes() for name in (*CASE_SCRIPTS, *mode_scripts)]
    write_bytes(folder / "viewer.js", b"\n".join([b'"use strict";', *scripts]))
    write_bytes(folder / "viewer.css", (page / "viewer.css").read_bytes())
    write_bytes(folder / COHORT, as_script("somlvqCohort", cohort))
    write_bytes(folder / "index.html", (page / "index.html").read_bytes())
    listed = {case["file"] for case in cohort["cases"]}
    for path in (folder / CASES).glob("*"):
        if path.stem not in listed and OUR_CASE_FILE.fullmatch(path.name):
            path.unlink()
    return folder / "index.html"


def read_cohort(folder: Path) -> dict[str, Any]:
    return read_script(folder / COHORT)


def read_cases(folder: Path) -> list[CaseRecord]:
    """The cases of the viewer at `folder`; none if there is no viewer."""
    cases = read_cohort(folder)["cases"] if (folder / COHORT).exists() else []
    return [CaseRecord(**case) for case in cases]


def _describe_training(training: Training, cases: Sequence[Mapping[str, Any]]) -> list[Any]:
    """`shown` says that the case with this id is this tumour; another cohort may reuse the ids."""
    maps = {case["subject"]: case["map"] for case in cases}
    return [
        {
            "subject": subject,
            "label": label,
            "map": row,
            "shown": subject in maps and np.allclose(row, maps[subject], rtol=0, atol=1e-4),
        }
        for subject, label, row in zip(
            training.subjects, training.labels, _short(training.maps), strict=True
        )
    ]


def _as_json(record: CaseRecord) -> dict[str, Any]:
    facts = {field.name: getattr(record, field.name) for field in fields(record)}
    return plain(facts | {"map": None}) | {"map": _short(record.map)}


def _short(maps: ArrayLike) -> Any:
    return np.asarray(maps, dtype=np.float64).round(5).tolist()
