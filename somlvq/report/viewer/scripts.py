"""Data as script files, the one thing that a page opened from disk may load."""

import json
from pathlib import Path
from typing import Any

from somlvq.errors import InputError


def as_script(variable: str, value: Any) -> bytes:
    """Assign JSON to a global. It is pure ASCII, so no guess at its encoding can be wrong."""
    return f"window.{variable}={json.dumps(value, separators=(',', ':'))}".encode()


def read_script(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes().partition(b"=")[2])
    except (FileNotFoundError, ValueError):
        raise InputError(
            f"The viewer's file {path} is missing or damaged. Run `somlvq train` again, "
            "and then `somlvq test` if you had run it."
        ) from None
