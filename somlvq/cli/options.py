"""Options that several commands share."""

from typing import Annotated

from cyclopts import Parameter

Jobs = Annotated[int | None, Parameter(help="Worker processes; by default one for each core.")]
Scheduler = Annotated[
    str | None, Parameter(help="Address of a Dask scheduler whose workers see the same files.")
]
