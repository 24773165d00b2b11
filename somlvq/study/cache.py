"""Results of per-subject work, keyed by content and settings. Safe to delete at any time."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import xxhash

import somlvq
import somlvq_registration
from somlvq.archive import DamagedArchiveError, digest, read_archive, write_archive
from somlvq.errors import InputError

Value = TypeVar("Value")


@dataclass(frozen=True)
class Cache:
    """A folder of entries, each written whole and checked when read."""

    folder: Path

    def path(self, stage: str, key: Any, suffix: str = ".zip") -> Path:
        return self.folder / stage / (digest([_code_digest(), key]) + suffix)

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


@cache
def _code_digest() -> str:
    """Entries die with the code that made them, whether or not the version number moved."""
    hasher = xxhash.xxh3_128()
    for package in (somlvq, somlvq_registration):
        for source in sorted(Path(package.__path__[0]).rglob("*.py")):
            hasher.update(source.read_bytes())
    return hasher.hexdigest()
