"""Decoding the stored values of DICOM frames."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.io.buffers import blank
from somlvq.io.dicom.frames import SEGMENTATIONS, Frame
from somlvq.io.dicom.header import EXPLICIT, IMPLICIT
from somlvq.io.grid import Grid
from somlvq.io.limits import damaged, reading, require_size
from somlvq.io.volume import not_scalar

# How long the pixel element's own header is, where its bytes are the array itself.
_PLAIN = {IMPLICIT: 8, EXPLICIT: 12}
_PIXEL_TAG = b"\xe0\x7f\x10\x00"
_LOSSY = tuple(f"1.2.840.10008.1.2.4.{number}" for number in (50, 51, 81))  # JPEG and JPEG-LS


def is_lossy(frame: Frame) -> bool:
    return frame.syntax in _LOSSY or frame.text("LossyImageCompression") == "01"


def stored_values(frames: Sequence[Frame], grid: Grid | None = None) -> NDArray[Any]:
    """The frames' pixels before rescaling, as [frame, row, column].

    With a `grid`, whose rows and columns must run as in LPS, they go straight into an image.
    """
    first = frames[0]
    shape = (len(frames), int(first.number("Rows")), int(first.number("Columns")))
    types = {_stored_type(frame) for frame in frames}
    dtype = np.result_type(*types)
    require_size(first.path, shape[::-1], dtype.itemsize)
    with reading(first.path):
        is_real = first.path.stat().st_size > shape[1] * shape[2]  # Claim nothing on hearsay.
    values = blank(grid, dtype) if grid and is_real else np.empty(shape, dtype)
    by_file, packed = defaultdict(list), []
    for plane, frame in zip(values, frames, strict=True):
        by_file[frame.path].append((frame, plane))
    for path, planes in by_file.items():
        with reading(path, quote=False):
            if len(types) > 1 or not _copy_plain(planes):
                require_size(path, planes[0][0].file_shape[::-1], dtype.itemsize)
                packed.append(planes)
    if packed:
        from somlvq.io.dicom.codecs import decode_into

        decode_into(packed)
    return values


def _stored_type(frame: Frame) -> np.dtype[Any]:
    is_palette = "COLOR" in frame.text("PhotometricInterpretation")
    is_label_map = frame.text("SOPClassUID") in SEGMENTATIONS
    if frame.number("SamplesPerPixel", 1) != 1 or (is_palette and not is_label_map):
        raise not_scalar(frame.path, "colour (RGB)")
    kind = {"0": "u", "1": "i", "": "f"}.get(frame.text("PixelRepresentation"))
    size = {"1": 1, "8": 1, "16": 2, "32": 4, "64": 8}.get(frame.text("BitsAllocated"))
    if kind is None or size is None or (kind == "f" and size < 4):
        raise damaged(frame.path, "its header does not say how pixels are stored")
    return np.dtype(f"<{kind}{size}")


def _copy_plain(planes: Sequence[tuple[Frame, NDArray[Any]]]) -> bool:
    """Read uncompressed pixels straight into place. False if they need a decoder."""
    first, sample = planes[0]
    start = _PLAIN.get(first.syntax)
    if start is None or first.pixels_at is None or first.text("BitsAllocated") == "1":
        return False
    spare = sample.itemsize * 8 - int(first.number("BitsStored", sample.itemsize * 8))
    with first.path.open("rb", buffering=0) as file:
        file.seek(first.pixels_at)
        element = file.read(start)
        padding = int.from_bytes(element[-4:], "little") - sample.nbytes * first.file_shape[0]
        if element[:4] != _PIXEL_TAG or padding not in (0, 1):
            return False
        for frame, plane in planes:
            file.seek(first.pixels_at + start + frame.index * plane.nbytes)
            if file.readinto(plane.data) != plane.nbytes:
                raise damaged(first.path, "it ends in the middle of its pixels")
            if 0 < spare < plane.itemsize * 8:  # The unused high bits may hold anything.
                if plane.dtype.kind == "u":
                    plane &= np.iinfo(plane.dtype).max >> spare
                else:
                    plane <<= spare
                    plane >>= spare
    return True
