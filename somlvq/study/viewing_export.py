"""Exporting each tumour's neurons and evidence on its fixed image's grid."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError, Problem, raise_problems
from somlvq.io.grid import Grid, moved
from somlvq.io.images import read_volume
from somlvq.io.manifest import read_manifest
from somlvq.output import file_stem, write_json
from somlvq.parallel import Workers, say
from somlvq.report.viewer import CaseRecord
from somlvq.report.viewer.boxes import box_labels
from somlvq.report.viewer.casefile import read_case
from somlvq.report.viewer.index import read_cohort
from somlvq.report.viewer.labelmaps import neuron_names, write_colour_tables, write_nifti
from somlvq.study.folder import MODEL, Study
from somlvq.study.viewing import viewed_cases, viewer_in
from somlvq.subject import Manifest, Subject

MODEL_RECORD = "model.json"
MODEL_FACTS = ("classes", "positive", "channels", "grid", "neurons", "prototypes")


def export_study(
    study: str | Path,
    out: str | Path | None = None,
    *,
    subjects: Sequence[str] = (),
    dicom_seg: bool = False,
    manifest: Path | None = None,
    workers: Workers = Workers(),
) -> Path:
    """Export every case, or only `subjects`, to `out` or STUDY/export; return the folder."""
    study = Path(study)
    viewer, out = viewer_in(study), Path(out or study / "export")
    records = viewed_cases(viewer, subjects, "subject", lambda case: case.subject)
    rows = _rows(_manifest(study, manifest), records)
    cohort = read_cohort(viewer)
    model = {key: cohort[key] for key in MODEL_FACTS}
    _claim(out, model)
    write_colour_tables(out, model)
    export = partial(_export_case, viewer, out, model, dicom_seg)
    outcomes = list(workers.map(export, list(zip(records, rows, strict=True)), "Exporting"))
    if dicom_seg and (without := outcomes.count(False)):
        say(f"{without} of {len(rows)} subjects have no SEG, as their fixed image is not DICOM.")
    raise_problems(outcome for outcome in outcomes if isinstance(outcome, Problem))
    return out


def _manifest(study: Path, given: Path | None) -> Manifest:
    if given:
        return read_manifest(given)
    if not (study / MODEL).exists():
        raise InputError(f"Say with --manifest which manifest the cases in {study} came from.")
    return Study(study).manifest


def _rows(manifest: Manifest, records: Sequence[CaseRecord]) -> list[Subject]:
    rows = {row.id: row for row in manifest.subjects if row.fixed_channel in row.images}
    raise_problems(
        Problem(record.subject, None, f"{manifest.path} has no row with its image. Put it back.")
        for record in records
        if record.subject not in rows
    )
    return [rows[record.subject] for record in records]


def _claim(out: Path, model: Mapping[str, Any]) -> None:
    """Another model's labels would take this one's names and colours, so they may not mix."""
    record = out / MODEL_RECORD
    if not record.exists():
        return write_json(record, model)
    try:
        is_ours = json.loads(record.read_bytes()) == model
    except ValueError:
        is_ours = False
    if not is_ours:
        raise InputError(f"{out} holds another model's export. Delete it, or choose another --out.")


def _export_case(
    viewer: Path,
    out: Path,
    model: Mapping[str, Any],
    dicom_seg: bool,
    case: tuple[CaseRecord, Subject],
) -> bool | Problem:
    """Write one subject's folder, and say whether it has a SEG."""
    record, subject = case
    folder = out / file_stem(subject.id)
    try:
        stored = read_case(viewer, record.file)
        fixed = read_volume(subject.images[subject.fixed_channel])
        labels = _on_grid(stored["tumour"], fixed.grid)
        evidence = _evidence(stored["reason"], model["positive"])
        write_nifti(folder / "neurons.nii.gz", labels, fixed.affine)
        shares, inside = np.zeros(labels.shape, np.float32), labels > 0
        shares[inside] = np.take(evidence["shares"], labels[inside] - 1)
        write_nifti(folder / "evidence.nii.gz", shares, fixed.affine)
        write_json(folder / "evidence.json", {"subject": subject.id} | evidence)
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
    return has_seg


def _on_grid(box: dict[str, Any], grid: Grid) -> NDArray[np.uint16]:
    """A case's labels on the whole fixed image, in the order that its file stores it."""
    crop = Grid(tuple(box["size"]), np.array(box["index_to_lps"]))
    if (reordering := crop.reordering_to(grid)) is not None:
        labels = box_labels(box).T
        inside = labels.nonzero()
        places = moved(reordering, np.transpose(inside)).astype(np.intp)
        if (places >= 0).all() and (places < grid.size).all():
            whole = np.zeros(grid.size[::-1], np.uint16)
            whole.T[tuple(places.T)] = labels[inside]
            return whole
    raise InputError(
        "Its grid is not the one that the viewer was drawn from. Put the earlier image back, or "
        "run the command that wrote the viewer again."
    )


def _evidence(reason: Mapping[str, Any], positive: str) -> dict[str, Any]:
    """The reason, turned so that the positive class lies above zero whenever it takes part."""
    sign = -1 if reason["against"] == positive else 1
    above, below = (reason["towards"], reason["against"])[::sign]
    return {
        "prediction": reason["towards"],
        "above_zero": above,
        "below_zero": below,
        "offset": sign * reason["offset"],
        "shares": [sign * share for share in reason["shares"]],
    }
