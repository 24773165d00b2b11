"""MetaImage: .mha, or .mhd with its data file."""

import io
import math
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import isal_zlib

from somlvq.errors import InputError
from somlvq.io.grid import affine_of
from somlvq.io.limits import damaged, header_lines, require_size
from somlvq.io.streams import read_voxels
from somlvq.io.volume import Stack, not_scalar, stack_of

_TYPES = {
    **{"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"},
    **{"LONG": "i4", "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8"},
    **{"FLOAT": "f4", "DOUBLE": "f8"},
}


class _Inflating(io.RawIOBase):
    """A zlib stream, inflated only as far as it is read."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.inflater = file, isal_zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        while not self.inflater.eof:
            packed = self.inflater.unconsumed_tail or self.file.read(2**16)
            if piece := self.inflater.decompress(packed, len(target)):
                target[: len(piece)] = piece
                return len(piece)
            if not packed and not self.inflater.eof:
                raise EOFError("the compressed data ends early")
        return 0


def _read_header(path: Path) -> tuple[dict[str, str], Path, int]:
    """The fields, the file that holds the voxels, and where in it they start."""
    header = {}
    with path.open("rb") as file:
        for line in header_lines(file, path):
            key, _, value = (part.strip() for part in line.partition("="))
            header[key] = value
            if key != "ElementDataFile":
                continue
            if value.upper() == "LOCAL":
                return header, path, file.tell()
            if value.upper().startswith("LIST") or "%" in value.partition(".")[0]:
                raise InputError(f"{path} keeps each slice in its own file. Save it as one .mha.")
            return header, path.parent / value, int(header.get("HeaderSize", 0))
    raise damaged(path, "its header has no ElementDataFile")


def metaimage_files(path: Path) -> list[Path]:
    return list(dict.fromkeys([path, _read_header(path)[1]]))


def metaimage_shape(path: Path) -> list[int]:
    return [int(word) for word in _read_header(path)[0]["DimSize"].split()]


def read_metaimage(path: Path, *, for_image: bool = False) -> Stack:
    header, data, start = _read_header(path)

    def field(*names: str) -> str:
        return next((header[name] for name in names if name in header), "")

    def is_set(*names: str) -> bool:
        return field(*names)[:1].upper() in ("T", "1")

    def numbers(*names: str) -> list[float]:
        return [float(word) for word in field(*names).split()]

    code = _TYPES.get(field("ElementType").removeprefix("MET_"))
    if code is None or int(field("ElementNumberOfChannels") or 1) != 1:
        raise not_scalar(path, "colour, vector or unknown")
    if field("BinaryData") and not is_set("BinaryData"):
        raise InputError(f"{path} holds its voxels as text. Save it as binary MetaImage.")
    dtype = np.dtype(
        (">" if is_set("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<") + code
    )
    shape = metaimage_shape(path)
    require_size(path, shape, dtype.itemsize)
    count, used = len(shape), min(len(shape), 3)
    directions = np.eye(3)
    if matrix := numbers("TransformMatrix", "Rotation", "Orientation"):
        directions[:used, :used] = np.reshape(matrix, (count, count)).T[:used, :used]
    spacing = [*numbers("ElementSpacing", "ElementSize"), 1, 1, 1][:3]
    origin = [*numbers("Offset", "Position", "Origin"), 0, 0, 0][:3]
    affine = affine_of(directions * spacing, origin)
    with data.open("rb") as file:
        if start < 0:
            start = data.stat().st_size - math.prod(shape) * dtype.itemsize
        file.seek(start)
        stream = io.BufferedReader(_Inflating(file)) if is_set("CompressedData") else file
        values = read_voxels(stream, data, shape, dtype, affine if for_image else None)
    return stack_of(path, values[None] if count == 2 else values, affine)
