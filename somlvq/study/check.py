"""Reading all that a manifest names, to list every problem at once. It writes nothing."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from somlvq.errors import InputError, Problem, gathering, listing, problems_in
from somlvq.io.acquisition import family_findings
from somlvq.io.cohort import content_problems, manifest_problems
from somlvq.io.coverage import mask_indices
from somlvq.io.grid import Grid, moved
from somlvq.io.manifest import read_manifest
from somlvq.io.scans import Scans
from somlvq.io.words import aligned
from somlvq.parallel import Workers
from somlvq.prepare.calibrate import (
    NONE,
    PAPER_DIVISORS,
    has_region,
    reference_problems,
    resolve_divisors,
)
from somlvq.prepare.cohort import common_tissue, intensity_notes
from somlvq.settings.study import Settings, load_settings
from somlvq.study.cohorts import choose_channels, choose_classes, label_problems
from somlvq.subject import Manifest, Subject


@dataclass
class Findings:
    """`subjects` has the measurements of those without a problem."""

    subjects: list[dict[str, Any]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    excluded: dict[str, str] = field(default_factory=dict)

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=1, allow_nan=False)

    def as_text(self) -> str:
        """Everything but the problems, which go to stderr."""
        lines = _columns(self.subjects) if self.subjects else []
        lines += [f"Subject {name} is excluded: {why}" for name, why in self.excluded.items()]
        alike: dict[tuple[str | None, str], list[Problem]] = {}
        for note in self.notes:
            alike.setdefault((note.column, note.message), []).append(note)
        for first, *others in alike.values():
            also = f" (Also {listing(note.subject for note in others)}.)" if others else ""
            lines.append(f"Note: {first}{also}")
        counts = Counter(subject["label"] or "unlabelled" for subject in self.subjects)
        classes = f" ({listing(f'{n} {label}' for label, n in counts.items())})" if counts else ""
        lines.append(
            f"Sound subjects: {len(self.subjects)}{classes}. Problems: {len(self.problems)}."
        )
        return "\n".join(lines)


@dataclass
class _Inspection:
    measures: dict[str, Any] = field(default_factory=dict)
    calibrated: dict[str, float] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)


def check_manifest(
    path: Path | str,
    settings_file: Path | None = None,
    channels: str | None = None,
    workers: Workers = Workers(None),
) -> Findings:
    """Read every included subject's files, those of the test cohort too."""
    try:
        settings = load_settings(settings_file, channels=channels)
        manifest = read_manifest(path)
        return _check(manifest, choose_channels(manifest, settings.channels), settings, workers)
    except InputError as error:
        return Findings(problems=problems_in(error))


def _check(
    manifest: Manifest, channels: Sequence[str], settings: Settings, workers: Workers
) -> Findings:
    subjects = manifest.included
    problems = manifest_problems(manifest, channels)
    excluded = {subject.id: subject.exclude for subject in manifest.subjects if subject.exclude}
    if excluded and not subjects:
        problems.append(Problem(None, "exclude", "Every row is excluded. Clear some reasons."))
    if not channels or not subjects:
        return Findings([], problems, list(manifest.notes), excluded)
    divisors, notes = _training_needs(subjects, channels, settings)
    inspect = partial(_inspect, channels=channels, divisors=divisors)
    inspected = list(zip(subjects, workers.map(inspect, subjects, "Reading subjects"), strict=True))

    found = [problem for _, result in inspected for problem in result.problems]
    found += content_problems(subjects, {s.id: result.fingerprints for s, result in inspected})
    told = {(problem.subject, problem.column) for problem in problems}
    problems += [p for p in found if not told & {(p.subject, p.column), (None, p.column or "")}]
    blamed = {problem.subject for problem in problems}
    sound = {s.id: result for s, result in inspected if result.measures and s.id not in blamed}
    notes += [note for _, result in inspected for note in result.notes]
    notes += intensity_notes({name: r.calibrated for name, r in sound.items() if r.calibrated})
    return Findings(
        [result.measures for result in sound.values()],
        list(dict.fromkeys(problems)),
        [*manifest.notes, *notes],
        excluded,
    )


def _training_needs(
    subjects: Sequence[Subject], channels: Sequence[str], settings: Settings
) -> tuple[dict[str, str], list[Problem]]:
    """The divisors, if they are settled, and what would stop `train` but not other commands."""
    labels = [s.label for s in subjects if s.label and s.cohort != "test"]
    lacks = label_problems(subjects) if labels else []
    divisors: dict[str, str] = {}
    with gathering(lacks):
        choose_classes(labels, settings.positive)
    with gathering(lacks):
        divisors = resolve_divisors(channels, settings.calibration, subjects)
    with gathering(lacks):
        if settings.calibration.method != NONE:
            common_tissue(subjects)
    lacks += [lack for subject in subjects for lack in reference_problems(subject, divisors)]
    return divisors, [Problem(p.subject, p.column, f"Before training: {p.message}") for p in lacks]


def _inspect(subject: Subject, channels: Sequence[str], divisors: Mapping[str, str]) -> _Inspection:
    scans = Scans(subject, channels)
    problems = list(dict.fromkeys(scans.problems() + scans.coverage_problems()))
    result = _Inspection({}, {}, scans.readable_fingerprints(), problems, scans.notes())
    mismatches, notes = family_findings(
        subject.id, scans.acquisitions_read, divisors or PAPER_DIVISORS
    )
    result.notes += notes
    result.problems += mismatches
    if result.problems:
        return result

    grid, indices = Grid.of(scans.mask()), mask_indices(scans.mask())
    means = {channel: float(scans.values(channel).mean()) for channel in channels}
    result.measures = {
        "subject": subject.id,
        "label": subject.label or "",
        "cohort": subject.cohort,
        "site": scans.site,
        "drawn_on": scans.drawn_on,
        "voxels": len(indices),
        "volume_ml": len(indices) * float(grid.spacing.prod()) / 1000,
        "centroid_mm": moved(grid.affine, indices.mean(axis=0)).tolist(),
        "means": means,
    }
    # Until the settings say otherwise, compare each channel with its own reference.
    assumed = divisors or {channel: channel for channel in channels}
    references = {NONE: 1.0, **dict(_reference_means(scans, assumed)), **subject.reference_values}
    for channel, mean in references.items():
        if not mean > 0:
            message = (
                f"The reference mean of {channel} is {f'{mean:g}' if mean else 'zero'}, and "
                f"cannot divide it. Move the region onto tissue that {channel} covers, or give "
                f'{channel} the divisor "none".'
            )
            is_certain = subject.reference and (divisors or mean == 0)
            found = result.problems if is_certain else result.notes
            found.append(Problem(subject.id, "reference", message))
    if all(references.get(divisor, 0) > 0 for divisor in assumed.values()):
        result.calibrated = {name: mean / references[assumed[name]] for name, mean in means.items()}
    return result


def _reference_means(scans: Scans, divisors: Mapping[str, str]) -> Iterator[tuple[str, float]]:
    """By header alignment, and so only roughly. NaN where a channel misses the region."""
    for channel in scans.channels:
        if has_region(scans.subject) and channel in divisors.values():
            values = scans.reference_values(channel)
            values = values[np.isfinite(values)]
            yield channel, float(values.mean()) if values.size else math.nan


def _columns(subjects: Sequence[Mapping[str, Any]]) -> list[str]:
    rows = [["subject", "label", "cohort", "drawn on", "voxels", "ml", *subjects[0]["means"]]]
    rows += [
        [s["subject"], s["label"], s["cohort"] or "", s["drawn_on"], f"{s['voxels']:,}"]
        + [f"{number:.5g}" for number in (s["volume_ml"], *s["means"].values())]
        for s in subjects
    ]
    return aligned(rows)
