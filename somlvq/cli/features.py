"""The command that writes a table of radiomic features."""

from pathlib import Path
from typing import Literal

from somlvq.cli.options import Jobs, Scheduler


def features(
    manifest: Path,
    /,
    *,
    out: Path,
    params: str = "mri",
    registration: Literal["local", "rigid", "header"] = "local",
    as_stored: bool = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Write a row of radiomic features for each subject, from every channel.

    Parameters
    ----------
    manifest
        The table of subjects. It needs no labels and no reference tissue.
    out
        The CSV to write. The settings and versions go beside it, as NAME.settings.json.
    params
        A PyRadiomics YAML file, or one of mri, ct, 851, 1046 and 1691.
    registration
        How channels are brought onto the mask; header trusts the files' own geometry.
    as_stored
        Keep each file's order of axes, to reproduce wavelet features computed elsewhere.
    """
    from somlvq.parallel import Workers
    from somlvq.study.features import write_feature_table

    write_feature_table(
        manifest,
        out,
        params,
        registration=registration,
        as_stored=as_stored,
        workers=Workers(jobs, scheduler),
    )
