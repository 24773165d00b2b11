"""Results of per-subject work, keyed by content and settings. Safe to delete at any time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import xxhash

import somlvq
import somlvq_registration
from somlvq.archive import DamagedArchiveError, digest, read_archive, write_archive

Value = TypeVar("Value")


@dataclass(frozen=True)
class Cache:
    """A folder of entries, each written whole and checked when read."""

    folder: Path

    def path(self, stage: str, key: Any, suffix: str = ".zip") -> Path:
        return self.folder / stage / (digest([_code_digest(), key])[:32] + suffix)

    def fetch(self, stage: str, key: Any, compute: Callable[[], Value]) -> Value:
        """The stored value; a missing or damaged one is computed and stored."""
        try:
            return read_archive(self.path(stage, key))
        except (FileNotFoundError, DamagedArchiveError):
            value = compute()
            self.store(stage, key, value)
            return value

    def store(self, stage: str, key: Any, value: Any) -> None:
        write_archive(self.path(stage, key), value)


@cache
def _code_digest() -> str:
    """Entries die with the code that made them, whether or not the version number moved."""
    hasher = xxhash.xxh3_128()
    for package in (somlvq, somlvq_registration):
        for source in sorted(Path(package.__path__[0]).rglob("*.py")):
            hasher.update(source.read_bytes())
    return hasher.hexdigest()
