"""A manifest's radiomic features as a table, with the settings and versions that made it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError, Problem, problems_in, raise_problems
from somlvq.io.cohort import manifest_problems
from somlvq.io.formats import format_of
from somlvq.io.manifest import read_manifest
from somlvq.io.scans import Scans
from somlvq.output import refuse_to_overwrite, write_csv, write_json
from somlvq.parallel import Workers, say
from somlvq.radiomics.names import channel_feature_names
from somlvq.radiomics.parameters import Parameters, load_parameters
from somlvq.settings.study import Settings, load_settings
from somlvq.study.cache import Cache
from somlvq.study.ledger import versions
from somlvq.study.stages import Stages, with_remarks
from somlvq.subject import Subject

CACHE_NAME = "somlvq-cache"
# Other columns stay behind: in a feature table they would be taken for predictors.
DESCRIPTORS = ("label", "cohort", "patient")


@dataclass(frozen=True, eq=False)
class _Row:
    values: NDArray[np.float64] | None
    notes: Sequence[Problem] = ()
    problems: Sequence[Problem] = ()


class _StoredStages(Stages):
    @cached_property
    def scans(self) -> Scans:
        return Scans(self.subject, self.channels, as_stored=True)


def write_feature_table(
    manifest_path: Path,
    out: Path,
    parameters: str = "mri",
    *,
    registration: str = "local",
    as_stored: bool = False,
    workers: Workers = Workers(),
) -> None:
    """Write a row for every subject that can be measured, then raise the others' problems."""
    loaded = load_parameters(parameters)
    if loaded["setting"]["label_channel"]:
        raise InputError("Remove label_channel, and end each mask's path with ::segment=NAME.")
    manifest = read_manifest(manifest_path)
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Name a CSV file.")
    refuse_to_overwrite(out, manifest_path, *filter(Path.is_file, [Path(parameters)]))
    problems = manifest_problems(manifest, between_rows=False)
    if any(problem.subject is None for problem in problems):
        raise_problems(problems)
    unusable = {problem.subject for problem in problems}
    subjects = [subject for subject in manifest.included if subject.id not in unusable]

    settings = load_settings(registration={"method": registration}, calibration={"method": "none"})
    cache = Cache(out.parent / CACHE_NAME / ("as-stored" if as_stored else "oriented"))
    work = partial(_measure, manifest.channels, loaded, settings, cache, as_stored)
    rows = list(workers.map(work, subjects, "Extracting features"))
    problems += [problem for row in rows for problem in row.problems]
    notes = [*manifest.notes, *(note for row in rows for note in row.notes)]
    notes += [Problem(s.id, None, f"Excluded: {s.exclude}") for s in manifest.subjects if s.exclude]
    for note in notes:
        say(f"Note: {note}")

    measured = {
        s.id: (s, row.values) for s, row in zip(subjects, rows, strict=True) if not row.problems
    }
    if measured:
        names = channel_feature_names(manifest.channels, loaded)
        _write_table(out, names, list(measured.values()))
        record = {
            "parameters": loaded,
            "registration": registration,
            "as_stored": as_stored,
            "versions": versions(),
            "problems": [str(problem) for problem in problems],
            "notes": [str(note) for note in notes],
        }
        write_json(out.with_name(f"{out.stem}.settings.json"), record)
        share = f"{len(measured)} of {len(manifest.subjects)}"
        say(f"Wrote {len(names)} features for {share} subjects to {out}")
    raise_problems(problems)


def _write_table(out: Path, names: list[str], rows: list[tuple[Subject, Any]]) -> None:
    columns = [name for name in DESCRIPTORS if any(getattr(s, name) for s, _ in rows)]
    write_csv(
        out,
        ["subject", *columns, *names],
        ([s.id, *(getattr(s, name) for name in columns), *values.tolist()] for s, values in rows),
    )


def _measure(
    channels: tuple[str, ...],
    parameters: Parameters,
    settings: Settings,
    cache: Cache,
    as_stored: bool,
    subject: Subject,
) -> _Row:
    def extract() -> tuple[NDArray[np.float64], list[str]]:
        from somlvq.radiomics.channels import subject_features

        found, remarks = with_remarks(subject_features, stages.scans, stages.alignment, unlabelled)
        return np.array(list(found.values())), remarks

    unlabelled = parameters | {"setting": parameters["setting"] | {"label": None}}
    try:
        subject = _with_label(subject, parameters["setting"]["label"])
        stages = (_StoredStages if as_stored else Stages)(subject, channels, settings, cache)
        raise_problems(stages.alignment.problems)
        values, remarks = cache.fetch("rows", [stages.key, unlabelled], extract)
    except InputError as error:
        return _Row(None, problems=problems_in(error, subject.id))
    notes = [Problem(subject.id, None, remark) for remark in remarks]
    return _Row(values, [*stages.alignment.notes, *notes])


def _with_label(subject: Subject, label: int | None) -> Subject:
    """Make the settings' label the mask's selector, unless the manifest gives it one."""
    mask = subject.mask
    if label is None or mask is None or mask.selectors:
        return subject
    # Most parameter files say `label: 1`, which must not pick one contour from a structure set.
    if label == 1 and format_of(mask.path) not in ("nifti", "nrrd", "metaimage"):
        return subject
    return replace(subject, mask=replace(mask, selectors=(("label", str(label)),)))
