"""Writing files whole or not at all, with users' text kept as text."""

import csv
import hashlib
import io
import json
import math
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from somlvq.errors import InputError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, with the same suffixes, that becomes `path` if the block succeeds."""
    scratch = path.parent / f".partial-{secrets.token_hex(4)}-{path.name}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        cause = error.__cause__ or error  # one write may lie inside another
        raise OSError(
            f"Cannot write {path}: {getattr(cause, 'strerror', None) or cause}. Check that the "
            "folder can be written and that its disk has room, then run the command again."
        ) from cause
    finally:
        with suppress(OSError):
            scratch.unlink()


def refuse_to_overwrite(out: Path, *inputs: Path) -> None:
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise InputError(f"--out {out} would overwrite this command's input. Choose another name.")


def remove_partial_files(folder: Path) -> None:
    """Delete the scratch files of a run that was killed while it wrote."""
    for scratch in folder.rglob(".partial-*"):
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def plain(value: Any) -> Any:
    """Turn arrays and numpy scalars into JSON values. NaN and infinity become None."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(plain(value), indent=1, ensure_ascii=False) + "\n")


def as_text_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and value.startswith(FORMULA_STARTS)
    if is_formula and not re.fullmatch(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?", value):
        return f"'{value}"
    return value


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    table = csv.writer(text)
    for row in (header, *rows):
        table.writerow([as_text_cell(plain(cell)) for cell in row])
    write_text(path, text.getvalue())


def file_stem(text: str) -> str:
    """A file name for user text: safe on every system, and distinct for distinct texts."""
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_-")[:40]
    return f"{readable}-{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("-")
