"""NRRD, attached or detached, with 3D Slicer's segment names."""

import bz2
import itertools
import math
import re
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import igzip
from numpy.typing import NDArray

from somlvq.errors import InputError
from somlvq.io.grid import Matrix, affine_of
from somlvq.io.limits import MAX_HEADER_BYTES, damaged, header_lines, require_size
from somlvq.io.streams import read_voxels
from somlvq.io.volume import Segment, Stack, not_scalar, stack_of

_MM_PER_UNIT = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1e3, "nm": 1e-6} | dict.fromkeys(
    ("um", "µm", "μm", "micron", "microns"), 1e-3
)
_TO_LPS = {"lps": (1, 1, 1), "ras": (-1, -1, 1), "las": (1, -1, 1)}
_PACKED: dict[str, Any] = {"gzip": igzip, "gz": igzip, "bzip2": bz2, "bz2": bz2}
_TYPES = {
    "i1": "signed char|int8(_t)?",
    "u1": "uchar|unsigned char|uint8(_t)?",
    "i2": "(signed )?short( int)?|int16(_t)?",
    "u2": "ushort|unsigned short( int)?|uint16(_t)?",
    "i4": "(signed )?int|int32(_t)?",
    "u4": "uint|unsigned int|uint32(_t)?",
    "i8": "longlong|(signed )?long long( int)?|int64(_t)?",
    "u8": "ulonglong|unsigned long long( int)?|uint64(_t)?",
    "f4": "float",
    "f8": "double",
}

Header = dict[str, Any]


def _read_header(file: IO[bytes], path: Path) -> Header:
    import nrrd

    # Given bytes, pynrrd would drop the accents from segment names.
    header = nrrd.read_header(header_lines(file, path))
    older = {"datafile": "data file", "lineskip": "line skip", "byteskip": "byte skip"}
    return {older.get(key, key): value for key, value in header.items()}


def nrrd_files(path: Path) -> list[Path]:
    with path.open("rb") as file:
        name = _read_header(file, path).get("data file")
    return [path, path.parent / name] if name else [path]


def nrrd_summary(path: Path) -> tuple[list[int], list[Segment]]:
    """The lengths of the axes, the three of space first, and the segments."""
    with path.open("rb") as file:
        header = _read_header(file, path)
    sizes, spatial = header["sizes"].tolist(), _geometry(path, header)[0]
    others = [size for axis, size in enumerate(sizes) if axis not in spatial]
    return [*(sizes[axis] for axis in spatial), 1][:3] + others, _segments(header)


def read_nrrd(path: Path, *, for_image: bool = False) -> Stack:
    with path.open("rb") as file:
        header = _read_header(file, path)
        start = 0 if "data file" in header else file.tell()
    if any(re.search("color|complex", kind or "") for kind in header.get("kinds", ())):
        raise not_scalar(path, "colour (RGB) or complex")
    data = path.parent / header.get("data file", path.name)
    spatial, affine, doubt = _geometry(path, header)
    with data.open("rb") as file:
        file.seek(start)
        values = _read_values(
            file, data, header, affine if for_image and len(spatial) == 3 else None
        )

    others = [axis for axis in range(values.ndim) if axis not in spatial]
    values = values.T.transpose(spatial + others)
    values = values[:, :, None] if len(spatial) == 2 else values
    return Stack(stack_of(path, values.T, affine, doubt).volumes, _segments(header))


def _read_values(
    file: IO[bytes], path: Path, header: Header, affine: Matrix | None
) -> NDArray[Any]:
    code = next(
        (code for code, names in _TYPES.items() if re.fullmatch(names, header["type"])), None
    )
    if code is None:
        raise not_scalar(path, repr(header["type"]))
    dtype = np.dtype((">" if header.get("endian") == "big" else "<") + code)
    shape, encoding = header["sizes"].tolist(), header["encoding"].lower()
    require_size(path, shape, dtype.itemsize)
    for _ in itertools.islice(header_lines(file, path), header.get("line skip", 0)):
        pass
    skip = header.get("byte skip", 0)
    if skip > MAX_HEADER_BYTES:
        raise damaged(path, f"its voxels are said to start at byte {skip:,}")
    if encoding in ("ascii", "text", "txt"):
        return np.array(file.read()[skip:].split(), dtype.newbyteorder("=")).reshape(shape[::-1])
    if encoding != "raw" and encoding not in _PACKED:
        raise InputError(f"{path} has the encoding {encoding!r}. Save it as raw or gzip NRRD.")
    with file if encoding == "raw" else _PACKED[encoding].open(file) as stream:
        if skip == -1 and encoding == "raw":
            stream.seek(-math.prod(shape) * dtype.itemsize, 2)
        else:
            stream.read(skip if skip >= 0 else 0)
        return read_voxels(stream, path, shape, dtype, affine)


def _geometry(path: Path, header: Header) -> tuple[list[int], Matrix, str | None]:
    """Which axes are spatial, their matrix, and any doubt about it."""
    count = len(header["sizes"])
    if "space directions" in header:
        steps = [np.asarray(step, float) for step in header["space directions"]]
        spatial = [axis for axis in range(count) if not np.isnan(steps[axis]).all()][:3]
        axes = [np.append(steps[axis], 0)[:3] for axis in spatial]
    else:
        spacings = header.get("spacings", np.ones(count))
        spatial = [axis for axis in range(count) if not np.isnan(spacings[axis])][:3]
        axes = list(np.eye(3)[: len(spatial)] * np.asarray(spacings)[spatial, None])
    if len(axes) == 2:
        normal = np.cross(axes[0], axes[1])
        axes.append(normal / (np.linalg.norm(normal) or 1))
    affine = affine_of(np.transpose(axes), np.append(header.get("space origin", [0, 0]), 0)[:3])

    units = [unit.lower() for unit in header.get("space units") or header.get("units", [])][:3]
    if unknown := [unit for unit in units if unit not in _MM_PER_UNIT]:
        raise InputError(f"{path} has the unknown space unit {unknown[0]!r}. Save it in mm.")
    space = header.get("space", "").lower().removesuffix("-time")
    signs = _TO_LPS.get(
        "".join(word[:1] for word in space.split("-")) if "-" in space else space[:3]
    )
    scale = [_MM_PER_UNIT[unit] for unit in [*units, "", "", ""][:3]]
    affine[:3] *= np.multiply(scale, signs or 1)[:, None]
    is_placed = signs and "space directions" in header
    return spatial, affine, None if is_placed else "its header names no anatomical space"


def _segments(header: Header) -> list[Segment]:
    numbers = [int(found[1]) for key in header if (found := re.fullmatch(r"Segment(\d+)_ID", key))]
    return [
        Segment(
            header.get(f"Segment{n}_Name") or header[f"Segment{n}_ID"],
            int(header.get(f"Segment{n}_LabelValue", 1)),
            # Before Slicer 4.11 each segment had a layer to itself.
            int(header.get(f"Segment{n}_Layer", n)),
        )
        for n in sorted(numbers)
    ]
