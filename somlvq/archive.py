"""Values as a zip of JSON and .npy files: the form of model files and cache entries.

There is no pickle. Reading builds only plain values, arrays and this package's own records and
estimators. The same value always gives the same bytes.
"""

import dataclasses
import importlib
import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from somlvq.errors import InputError
from somlvq.output import replacing
from somlvq.settings.section import Section

INDEX = "contents.json"
MOST_INFLATION = 50  # we never compress, but a user may zip the members again


class DamagedArchiveError(ValueError):
    """The file is not one that `write_archive` wrote, or has changed since."""


def write_archive(path: Path, value: Any, *, format_version: int = 0) -> None:
    arrays: list[NDArray[Any]] = []
    tree = _encode(value, arrays)
    index = {"format_version": format_version, "digest": _digest(tree, arrays), "value": tree}
    with (
        replacing(path) as scratch,
        scratch.open("wb") as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr(zipfile.ZipInfo(INDEX), json.dumps(index))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def read_archive(path: Path, *, format_version: int = 0) -> Any:
    """Read a value back, unless its format is newer than `format_version`."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                claimed = sum(member.file_size for member in archive.filelist)
                if claimed > MOST_INFLATION * path.stat().st_size:
                    raise ValueError("it claims to hold far more than its size")
                index = json.loads(archive.read(INDEX))
                if index["format_version"] <= format_version:
                    numbers = range(len(archive.filelist) - 1)
                    arrays = [_read_array(archive.read(f"{number}.npy")) for number in numbers]
                    if _digest(index["value"], arrays) != index["digest"]:
                        raise ValueError("its contents have changed since it was written")
                    return _decode(index["value"], arrays)
        except _DAMAGE as error:
            raise DamagedArchiveError(str(error) or type(error).__name__) from error
    raise InputError(
        f"{path} has format version {index['format_version']}, newer than the {format_version} "
        "that this somlvq reads. Upgrade somlvq."
    )


def digest(value: Any) -> str:
    """A hash of any value that can be stored."""
    arrays: list[NDArray[Any]] = []
    return _digest(_encode(value, arrays), arrays)


def _digest(tree: Any, arrays: list[NDArray[Any]]) -> str:
    hasher = xxhash.xxh3_128(json.dumps(tree).encode())
    for array in arrays:
        hasher.update(f"{array.dtype.str}{array.shape}".encode())
        hasher.update(array.reshape(-1).view(np.uint8).data)
    return hasher.hexdigest()


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ImportError),
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, SyntaxError),
    tokenize.TokenError,
)


def _is_estimator(kind: type) -> bool:
    return hasattr(kind, "get_params") and hasattr(kind, "fit")


def _is_ours(kind: type) -> bool:
    storable = dataclasses.is_dataclass(kind) or issubclass(kind, Section) or _is_estimator(kind)
    return storable and kind.__module__.startswith("somlvq.")


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    def each(items: Mapping[str, Any]) -> dict[str, Any]:
        return {name: _encode(item, arrays) for name, item in items.items()}

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": _encode(value.tolist(), arrays)}
        arrays.append(np.asarray(value, order="C"))
        return {"array": len(arrays) - 1}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": [_encode(list(pair), arrays) for pair in value.items()]}

    kind = type(value)
    name = f"{kind.__module__}:{kind.__qualname__}"
    if not _is_ours(kind):
        raise TypeError(f"Cannot store a {name}.")
    if _is_estimator(kind):
        fitted = {key: item for key, item in sorted(vars(value).items()) if key.endswith("_")}
        return {"class": name, "fields": each(value.get_params(deep=False)), "fitted": each(fitted)}
    if isinstance(value, Section):
        return {"class": name, "fields": each(dict(value))}
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {"class": name, "fields": each(fields)}


def _decode(node: Any, arrays: list[NDArray[Any]]) -> Any:
    match node:
        case list():
            return [_decode(item, arrays) for item in node]
        case {"float": text}:
            return float(text)
        case {"array": number}:
            return arrays[number]
        case {"objects": items}:
            return np.array(_decode(items, arrays), dtype=object)
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"class": name, "fields": fields}:
            built = _our_class(name)(**{key: _decode(fields[key], arrays) for key in fields})
            for key, item in node.get("fitted", {}).items():
                if key.startswith("_") or not key.endswith("_"):
                    raise ValueError(f"{key!r} is not a fitted attribute")
                setattr(built, key, _decode(item, arrays))
            return built
        case dict():
            raise ValueError(f"unknown entry {list(node)}")
    return node


def _read_array(content: bytes) -> NDArray[Any]:
    """Unlike `np.load`, this allocates by the bytes present, not by what the header claims."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape).copy()


def _our_class(name: str) -> type:
    module, _, attribute = name.partition(":")
    if module.startswith("somlvq."):
        kind = getattr(importlib.import_module(module), attribute)
        if isinstance(kind, type) and _is_ours(kind):
            return kind
    raise ValueError(f"{name!r} is not one of somlvq's stored types")
