"""Problems that the user can fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


class InputError(ValueError):
    """A problem the user can fix; the command line prints it without a traceback."""


@dataclass(frozen=True)
class Problem:
    """A fault or remark, tied to a subject and a manifest column where it has them."""

    subject: str | None
    column: str | None
    message: str

    def __str__(self) -> str:
        place = [f"Subject {self.subject}"] if self.subject else []
        place += [self.column] if self.column else []
        return f"{', '.join(place)}: {self.message}" if place else self.message


class ProblemsError(InputError):
    """Every problem found, so that the user can fix them in one pass."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        lines = [str(problem) for problem in self.problems]
        if len(lines) > 1:
            lines = [f"{len(lines)} problems:", *(f"- {line}" for line in lines)]
        super().__init__("\n".join(lines))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problems,)


def raise_problems(problems: Iterable[Problem]) -> None:
    """Raise `ProblemsError` unless `problems` is empty."""
    if found := list(dict.fromkeys(problems)):
        raise ProblemsError(found)


def problems_in(error: InputError, subject: str | None = None) -> list[Problem]:
    """The problems that `error` stands for; a plain message is put down to `subject`."""
    if isinstance(error, ProblemsError):
        return error.problems
    return [Problem(subject, None, str(error).removeprefix(f"Subject {subject}: "))]


@contextmanager
def gathering(problems: list[Problem]) -> Iterator[None]:
    """Add an `InputError` from the block to `problems`, and carry on."""
    try:
        yield
    except InputError as error:
        problems += problems_in(error)


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, such as "a, b, c and 4 more"."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
