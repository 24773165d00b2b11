"""Mapping a function over subjects or folds: here, in worker processes, or on a Dask cluster."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import joblib
from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """Where work runs. `jobs=None` uses every core."""

    jobs: int | None = 1
    scheduler: str | None = None

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], description: str
    ) -> Iterator[Result]:
        """Yield results in order, with progress on stderr. Function and items must pickle."""
        jobs = min(self.jobs or joblib.cpu_count(), max(len(items), 1))
        pool = joblib.Parallel(jobs, return_as="generator")
        results = pool(joblib.delayed(function)(item) for item in items)
        yield from track(results, description, len(items), console=Console(file=sys.stderr))


def say(message: str) -> None:
    """Tell the user what is happening, on stderr."""
    print(message, file=sys.stderr, flush=True)
