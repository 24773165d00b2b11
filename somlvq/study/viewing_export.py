"""Exporting each tumour's neurons and evidence on its fixed image's grid."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError, Problem, raise_problems
from somlvq.io.grid import Grid
from somlvq.io.images import read_volume
from somlvq.io.volume import Volume
from somlvq.output import file_stem, write_csv
from somlvq.parallel import Workers, say
from somlvq.prepare.grids import Box
from somlvq.report.viewer import CaseRecord
from somlvq.report.viewer.boxes import box_labels
from somlvq.report.viewer.casefile import read_case
from somlvq.report.viewer.index import read_cohort
from somlvq.report.viewer.labelmaps import neuron_names, write_colour_tables, write_nifti
from somlvq.study.folder import Study
from somlvq.study.viewing import VIEWER, viewed_cases
from somlvq.subject import Subject

COLUMNS = ("subject", "folder", "evidence_above_zero", "evidence_below_zero", "dicom_seg")


def export_study(
    study: Path,
    out: Path | None = None,
    *,
    subjects: Sequence[str] = (),
    dicom_seg: bool = False,
    manifest: Path | None = None,
    workers: Workers = Workers(),
) -> Path:
    """Export the study's cases, or only `subjects`, to `out` or STUDY/export; return the folder."""
    out = out or study / "export"
    records = viewed_cases(study, subjects, "subject", lambda case: case.subject)
    opened = Study(study, manifest)
    rows = {row.id: row for row in (*opened.development_subjects(), *opened.tested_subjects())}
    cohort = read_cohort(study / VIEWER)
    model = {key: cohort[key] for key in ("positive", "neurons")}
    export = partial(_export_case, study / VIEWER, out, model, dicom_seg)
    cases = [(record, rows[record.subject]) for record in records]
    outcomes = list(workers.map(export, cases, "Exporting"))
    exported = [outcome for outcome in outcomes if not isinstance(outcome, Problem)]
    write_colour_tables(out, cohort)
    write_csv(out / "subjects.csv", COLUMNS, exported)
    raise_problems(outcome for outcome in outcomes if isinstance(outcome, Problem))
    if dicom_seg and (without := sum(not has_seg for *_, has_seg in exported)):
        say(
            f"{without} of {len(exported)} subjects have no SEG, as their fixed image is not DICOM."
        )
    return out


def _export_case(
    viewer: Path,
    out: Path,
    model: Mapping[str, Any],
    dicom_seg: bool,
    case: tuple[CaseRecord, Subject],
) -> tuple[Any, ...] | Problem:
    """Write one subject's folder, and return its row of subjects.csv."""
    record, subject = case
    folder = out / file_stem(subject.id)
    try:
        stored = read_case(viewer, record.file)
        fixed = read_volume(subject.images[subject.fixed_channel])
        labels = _on_grid(stored["tumour"], fixed)
        shares, above, below = _signed_shares(stored["reason"], model["positive"])
        write_nifti(folder / "neurons.nii.gz", labels, fixed.affine)
        write_nifti(folder / "evidence.nii.gz", np.float32([0, *shares])[labels], fixed.affine)
        if has_seg := dicom_seg and bool(fixed.files):
            from somlvq.report.viewer.seg import write_seg

            write_seg(
                folder / "neurons.dcm",
                labels,
                fixed.affine,
                fixed.files,
                patient_id=folder.name,
                names=neuron_names(model),
                colours=model["neurons"]["colours"],
            )
    except InputError as error:
        return Problem(subject.id, f"image_{subject.fixed_channel}", str(error))
    return subject.id, folder.name, above, below, has_seg


def _on_grid(box: dict[str, Any], fixed: Volume) -> NDArray[np.uint16]:
    """A case's labels on the whole fixed image, in the order that its file stores it."""
    crop = Grid(tuple(box["size"]), np.array(box["index_to_lps"]))
    if crop.reordering_to(fixed.grid) is None:
        raise InputError("Its grid has changed since the study ran. Run `somlvq train` again.")
    whole = Box(fixed.affine, fixed.values.shape).sample(crop.image(box_labels(box)), nearest=True)
    return np.nan_to_num(whole, copy=False).astype(np.uint16)


def _signed_shares(reason: Mapping[str, Any], positive: str) -> tuple[Any, str, str]:
    """Each neuron's share, and the classes that it speaks for above and below zero."""
    if reason["against"] == positive:
        return np.negative(reason["shares"]), reason["against"], reason["towards"]
    return reason["shares"], reason["towards"], reason["against"]
