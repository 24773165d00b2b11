"""Commands about alignment: one pair of scans, and how much a study depends on it."""

from pathlib import Path
from typing import Literal


def register(
    fixed: str,
    moving: str,
    /,
    *,
    mask: str,
    out: Path,
    method: Literal["local", "rigid"] = "local",
    resampled: Path | None = None,
    picture: Path | None = None,
) -> None:
    """Register one scan to another round a tumour, and say whether the fit can be trusted.

    Parameters
    ----------
    fixed
        The scan on which the mask was drawn: a file or a DICOM folder.
    moving
        The scan to bring onto it.
    mask
        The tumour.
    out
        The ITK transform to write (.tfm). It takes points of FIXED to MOVING.
    method
        "local" is rigid, then affine round the tumour.
    resampled
        Also write MOVING on the grid of FIXED (.nii.gz, .nii, .nrrd or .mha).
    picture
        Also write the before-and-after picture (.png or .jpg).
    """
    from somlvq.study.registering import describe_fit, register_files

    fit = register_files(
        fixed, moving, mask, out, method=method, resampled=resampled, picture=picture
    )
    print(describe_fit(fit))


def robustness(
    study: Path,
    /,
    *,
    trials: int = 10,
    shift_mm: float = 2.0,
    contour_mm: float = 2.0,
    manifest: Path | None = None,
    jobs: int | None = None,
) -> None:
    """Disturb registration, contour and reference region, and report what moves or flips.

    Parameters
    ----------
    study
        The folder that `train` wrote. Only its development subjects are used.
    trials
        Random disturbances of each kind, for each subject.
    shift_mm
        How far each channel is moved against the first.
    contour_mm
        How far the contour is moved in or out (root mean square).
    manifest
        The study's manifest, if it has moved.
    jobs
        Worker processes; by default one for each core.
    """
    from somlvq.study.robustness import run_robustness

    print(
        run_robustness(
            study,
            trials=trials,
            shift_mm=shift_mm,
            contour_mm=contour_mm,
            manifest=manifest,
            jobs=jobs,
        )
    )
