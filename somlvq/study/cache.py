"""Results of per-subject work, keyed by content and settings. Safe to delete at any time."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import xxhash

import somlvq
import somlvq_registration
from somlvq.archive import DamagedArchiveError, digest, read_archive, write_archive
from somlvq.errors import InputError
from somlvq.parallel import Workers
from somlvq.study.ledger import LIBRARIES

Value = TypeVar("Value")


@dataclass(frozen=True)
class Cache:
    """A folder of entries, each written whole and checked when read."""

    folder: Path

    def path(self, stage: str, key: Any, suffix: str = ".zip") -> Path:
        return self.folder / _generation() / stage / (digest(key) + suffix)

    def remove_outdated(self) -> None:
        """Delete the entries of other versions of the code, which nothing will read again."""
        for folder in self.folder.glob("code-*"):
            if folder.name != _generation():
                shutil.rmtree(folder, ignore_errors=True)

    def fetch(
        self,
        stage: str,
        key: Any,
        compute: Callable[[], Value],
        keep: Callable[[Value], bool] = lambda _: True,
    ) -> Value:
        """The stored value. A missing or damaged one is computed, and stored if `keep` agrees."""
        path = self.path(stage, key)
        with suppress(FileNotFoundError, DamagedArchiveError, InputError):
            return read_archive(path)
        value = compute()
        if keep(value):
            write_archive(path, value)
        return value


@dataclass(frozen=True, kw_only=True)
class Resuming(Workers):
    """Workers that keep each result, so that an interrupted map redoes only the rest.

    `key` must stand for everything on which the items depend.
    """

    cache: Cache
    key: str

    def map(
        self, function: Callable[[Any], Value], items: Sequence[Any], description: str
    ) -> Iterator[Value]:
        kept = partial(_kept, self.cache, [self.key, description], function)
        return super().map(kept, list(enumerate(items)), description)


def _kept(
    cache: Cache, key: Any, function: Callable[[Any], Value], numbered: tuple[int, Any]
) -> Value:
    number, item = numbered
    return cache.fetch("tasks", [key, number], partial(function, item))


@cache
def _generation() -> str:
    """Entries die with the code that made them, whether or not the version number moved."""
    hasher = xxhash.xxh3_64(repr([version(name) for name in LIBRARIES]).encode())
    for package in (somlvq, somlvq_registration):
        for source in sorted(Path(package.__path__[0]).rglob("*.py")):
            hasher.update(source.read_bytes())
    return f"code-{hasher.hexdigest()}"
