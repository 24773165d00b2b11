"""Commands that take a study's cases to other programs and other people."""

from pathlib import Path

from somlvq.cli.options import Jobs
from somlvq.parallel import Workers


def export(
    study: Path,
    /,
    *,
    out: Path | None = None,
    subject: list[str] | None = None,
    dicom_seg: bool = False,
    manifest: Path | None = None,
    jobs: Jobs = None,
) -> None:
    """Write each tumour's neurons and evidence as NIfTI, for ITK-SNAP or 3D Slicer.

    Parameters
    ----------
    study
        The folder that `train` or `validate` wrote, or the viewer's folder of `predict`.
    out
        Where to write; by default STUDY/export.
    subject
        Export only this subject. May be repeated.
    dicom_seg
        Also write a DICOM SEG where the fixed image is DICOM. It holds the source images' UIDs.
    manifest
        The cases' manifest. A study knows its own, unless that has moved.
    """
    from somlvq.study.viewing_export import export_study

    print(
        export_study(
            study,
            out,
            subjects=subject or (),
            dicom_seg=dicom_seg,
            manifest=manifest,
            workers=Workers(jobs),
        )
    )


def blind(study: Path, /, *, out: Path, cohort: list[str] | None = None) -> None:
    """Write a viewer without names, labels or scores, in which a reader calls each case.

    Parameters
    ----------
    study
        The folder that `train` or `validate` wrote. The key to the cases stays there.
    out
        A new folder, to give to the reader.
    cohort
        Include only this cohort, such as test. May be repeated.
    """
    from somlvq.study.viewing_blind import blind_study

    print(blind_study(study, out, cohorts=cohort or ()))


def readers(study: Path, calls: list[Path], /) -> None:
    """Score readers' blinded calls against the labels and the model.

    Parameters
    ----------
    study
        The folder that `blind` was run on.
    calls
        The CSV files that the readers saved.
    """
    from somlvq.study.viewing_readers import describe_readers, score_readers

    print(describe_readers(score_readers(study, calls)))
