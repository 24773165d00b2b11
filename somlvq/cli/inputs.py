"""The commands that find a study's files and check them."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from somlvq.cli.options import Jobs
from somlvq.errors import raise_problems
from somlvq.parallel import Workers


def check(
    manifest: Path,
    /,
    *,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    settings: Path | None = None,
    channels: str | None = None,
    jobs: Jobs = None,
) -> None:
    """Read every file that a manifest names, change nothing, and list every problem.

    Parameters
    ----------
    manifest
        CSV or .xlsx, with a row per tumour.
    as_json
        Print one JSON object with subjects, problems, notes and excluded.
    settings
        The study's TOML file, for its channels and divisors.
    channels
        Comma list of the channels to check; by default all.
    """
    from somlvq.study.check import check_manifest

    findings = check_manifest(manifest, settings, channels, Workers(jobs))
    print(findings.as_json() if as_json else findings.as_text())
    raise_problems(findings.problems)


def scan(
    folder: Path,
    /,
    *,
    out: Path,
    channel: list[str] | None = None,
    labels: Path | None = None,
    id_column: str | None = None,
    label_column: str = "label",
    contours: Path | None = None,
    mask: str | None = None,
    reference: str | None = None,
    subject: str | None = None,
    patient_ids: bool = False,
) -> None:
    """List the series in a DICOM export or a folder of NIfTI files, and draft a manifest.

    Only headers are read. A cell that would be a guess stays empty, and scan_notes says why.

    Parameters
    ----------
    folder
        The export. Any depth of folders will do.
    out
        The manifest to draft. Every series is listed beside it, in NAME.series.csv.
    channel
        NAME=PATTERN, once for each channel, the contoured one first: "t2w=t2*tra", or
        "art=vibe,phase=2/4". Terms: text with * and ?, a|b, !text, kind=, phase=, exam=.
    labels
        A spreadsheet with a row per subject. Its other columns are copied too.
    id_column
        The spreadsheet's column of ids, if it is not called subject, patient or id.
    label_column
        The spreadsheet's column of classes.
    contours
        A folder of contour files, if they are not among the scans.
    mask
        A pattern for the tumour's file or segment, where a subject has several.
    reference
        A pattern for the reference tissue's file or segment.
    subject
        A regular expression that finds the subject's id in each file's path.
    patient_ids
        Name subjects by DICOM's PatientID, which may identify people, instead of by folder.
    """
    from somlvq.study.scan import Request, scan_folder

    request = Request(
        folder=folder,
        out=out,
        channels=channel or (),
        labels=labels,
        id_column=id_column,
        label_column=label_column,
        contours=contours,
        mask=mask,
        reference=reference,
        subject=subject,
        patient_ids=patient_ids,
    )
    print(scan_folder(request))
