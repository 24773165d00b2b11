"""The append-only record of what was done to a study."""

import json
import platform
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from somlvq import __version__
from somlvq.errors import InputError
from somlvq.output import plain, write_bytes

Entry = dict[str, Any]
LIBRARIES = (
    *("numpy", "scipy", "numba", "scikit-learn", "scikit-image"),
    *("SimpleITK", "nibabel", "pydicom", "pynrrd", "roifile"),
)


def versions() -> dict[str, str]:
    ours = {"somlvq": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in LIBRARIES}


def new_entry(event: str, **facts: Any) -> Entry:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    return plain({"event": event, "time": now, **facts, "versions": versions()})


@dataclass(frozen=True)
class Ledger:
    """A file with one JSON entry a line."""

    path: Path

    def entries(self, event: str | None = None) -> list[Entry]:
        """Every entry, or those of one event, oldest first."""
        try:
            entries = [json.loads(line) for line in self._lines()]
            return [entry for entry in entries if event in (None, entry["event"])]
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{self.path} is damaged ({error}). It records which test subjects are spent: "
                "restore it from a backup, or remove the broken line."
            ) from error

    def append(self, entry: Entry) -> None:
        """Add `entry` unless it is there. The file is replaced, so no crash leaves half a line."""
        if entry not in self.entries():
            write_bytes(self.path, self.extended(entry))

    def extended(self, entry: Entry) -> bytes:
        """What the file would hold with `entry` added."""
        return b"\n".join([*self._lines(), json.dumps(entry).encode(), b""])

    def _lines(self) -> list[bytes]:
        content = self.path.read_bytes() if self.path.exists() else b""
        return [line for line in content.splitlines() if line.strip()]
