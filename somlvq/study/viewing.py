"""A study's viewer as the source of its cases, which keeps sealed subjects out of every export."""

from collections.abc import Callable, Sequence
from pathlib import Path

from somlvq.errors import InputError
from somlvq.io.tables import suggestion
from somlvq.report.viewer import CaseRecord, read_cases

VIEWER = "viewer"


def viewed_cases(
    study: Path, wanted: Sequence[str], kind: str, name_of: Callable[[CaseRecord], str]
) -> list[CaseRecord]:
    """The cases whose subject or cohort is `wanted`; all of them if nothing is."""
    cases = read_cases(study / VIEWER)
    if not cases:
        raise InputError(f"{study} has no viewer. Give the folder that `somlvq train` wrote.")
    present = sorted({name_of(case) for case in cases})
    for name in wanted:
        if name not in present:
            raise InputError(
                f"The viewer in {study} has no {kind} {name!r}.{suggestion(name, present)} "
                "Test subjects appear only after `somlvq test`."
            )
    return [case for case in cases if not wanted or name_of(case) in wanted]
