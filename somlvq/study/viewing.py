"""A viewer as the source of its cases, which keeps sealed subjects out of every export."""

from collections.abc import Callable, Sequence
from pathlib import Path

from somlvq.errors import InputError
from somlvq.io.words import suggestion
from somlvq.report.viewer import CaseRecord, read_cases
from somlvq.report.viewer.index import COHORT, read_cohort

VIEWER = "viewer"


def viewer_in(folder: Path) -> Path:
    """The viewer of a study or a validation; or `folder` itself, as `predict` writes it."""
    for viewer in (folder / VIEWER, folder):
        if (viewer / COHORT).is_file() and "reading" not in read_cohort(viewer):
            return viewer
    raise InputError(
        f"{folder} has no viewer of named cases. Give the folder that `somlvq train` or "
        "`validate` wrote, or the viewer's folder that `predict` wrote."
    )


def viewed_cases(
    viewer: Path, wanted: Sequence[str], kind: str, name_of: Callable[[CaseRecord], str]
) -> list[CaseRecord]:
    """The cases whose subject or cohort is `wanted`; all of them if nothing is."""
    cases = read_cases(viewer)
    present = sorted({name_of(case) for case in cases})
    for name in wanted:
        if name not in present:
            raise InputError(
                f"{viewer} has no {kind} {name!r}.{suggestion(name, present)} "
                "Test subjects appear only after `somlvq test`."
            )
    return [case for case in cases if not wanted or name_of(case) in wanted]
