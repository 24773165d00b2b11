"""Decoding the stored values of DICOM frames."""

import tempfile
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from numpy.typing import NDArray
from pydicom import uid

from somlvq.errors import InputError
from somlvq.io.dicom.frames import Frame, read_dataset
from somlvq.io.limits import damaged, reading, require_size
from somlvq.io.volume import not_scalar

# How the pixel element starts in the two syntaxes whose bytes are the array itself.
_PLAIN = {uid.ImplicitVRLittleEndian: 8, uid.ExplicitVRLittleEndian: 12}
_PIXEL_TAG = b"\xe0\x7f\x10\x00"
# pydicom decodes these only with a GPL plug-in; SimpleITK's GDCM is BSD.
_BY_GDCM = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)


def is_lossy(frame: Frame) -> bool:
    return frame.syntax in _LOSSY or frame.text("LossyImageCompression") == "01"


def stored_values(frames: Sequence[Frame]) -> NDArray[Any]:
    """The frames' pixels before rescaling, as [frame, row, column]."""
    first = frames[0]
    shape = (len(frames), int(first.number("Rows")), int(first.number("Columns")))
    types = {_stored_type(frame) for frame in frames}
    dtype = np.result_type(*types)
    require_size(first.path, shape[::-1], dtype.itemsize)
    values = np.empty(shape, dtype)
    by_file = defaultdict(list)
    for plane, frame in zip(values, frames, strict=True):
        by_file[frame.path].append((frame, plane))
    for path, planes in by_file.items():
        with reading(path, quote=False):
            if len(types) > 1 or not _copy_plain(planes):
                decoded = _decoded(planes[0][0])
                for frame, plane in planes:
                    plane[...] = decoded[frame.index]
    return values


def _stored_type(frame: Frame) -> np.dtype[Any]:
    if frame.text("SamplesPerPixel") not in ("", "1") or (
        "COLOR" in frame.text("PhotometricInterpretation") and not frame.text("Modality") == "SEG"
    ):
        raise not_scalar(frame.path, "colour (RGB)")
    kind = {"0": "u", "1": "i", "": "f"}.get(frame.text("PixelRepresentation"))
    size = {"1": 1, "8": 1, "16": 2, "32": 4, "64": 8}.get(frame.text("BitsAllocated"))
    if kind is None or size is None or (kind == "f" and size < 4):
        raise damaged(frame.path, "its header does not say how pixels are stored")
    return np.dtype(f"<{kind}{size}")


def _copy_plain(planes: Sequence[tuple[Frame, NDArray[Any]]]) -> bool:
    """Read uncompressed pixels straight into place. False if they need a decoder."""
    first, sample = planes[0]
    start = _PLAIN.get(uid.UID(first.syntax, validation_mode=0))
    if start is None or first.pixels_at is None or first.text("BitsAllocated") == "1":
        return False
    spare = sample.itemsize * 8 - int(first.number("BitsStored", sample.itemsize * 8))
    with first.path.open("rb", buffering=0) as file:
        file.seek(first.pixels_at)
        element = file.read(start)
        expected = sample.nbytes * int(first.number("NumberOfFrames", 1))
        if element[:4] != _PIXEL_TAG or int.from_bytes(element[-4:], "little") - expected not in (
            0,
            1,
        ):
            return False
        for frame, plane in planes:
            file.seek(first.pixels_at + start + frame.index * plane.nbytes)
            if file.readinto(plane) != plane.nbytes:
                raise damaged(first.path, "it ends in the middle of its pixels")
            if spare > 0:  # The unused high bits may hold anything.
                if plane.dtype.kind == "u":
                    plane &= np.iinfo(plane.dtype).max >> spare
                else:
                    plane <<= spare
                    plane >>= spare
    return True


def _decoded(frame: Frame) -> NDArray[Any]:
    """Every frame of the file."""
    shape = [int(frame.number(name, 1)) for name in ("NumberOfFrames", "Rows", "Columns")]
    require_size(frame.path, shape[::-1], _stored_type(frame).itemsize)
    with frame.path.open("rb") as file:
        dataset = read_dataset(file, frame.path)
    if frame.syntax in _BY_GDCM:
        return _decoded_by_gdcm(dataset, frame.path, shape[0]).reshape(shape)
    try:
        pydicom.pixels.get_decoder(frame.syntax)
    except NotImplementedError:
        raise InputError(
            f"{frame.path} has the transfer syntax {frame.syntax}, which we cannot decode. "
            "Export it uncompressed."
        ) from None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", ".*excess padding")  # Rows or Columns must be wrong.
        return dataset.pixel_array.reshape(shape)


def _decoded_by_gdcm(dataset: pydicom.Dataset, path: Path, count: int) -> NDArray[Any]:
    """Hand GDCM the pixels alone, so that it neither rescales nor inverts them."""
    for stream in pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=count):
        if not stream.startswith(b"\xff\xd8") or b"\xff\xd9" not in stream[-4:]:
            raise damaged(path, "its JPEG data is incomplete")
    bare = pydicom.Dataset()
    for name in (
        "Rows",
        "Columns",
        "BitsAllocated",
        "BitsStored",
        "PixelRepresentation",
        "PixelData",
    ):
        bare[name] = dataset[name]
    bare.SamplesPerPixel, bare.HighBit, bare.NumberOfFrames = 1, dataset.BitsStored - 1, count
    bare.PhotometricInterpretation = "MONOCHROME2"
    bare.SOPClassUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.SOPInstanceUID = "1.2.3"
    bare.file_meta = pydicom.dataset.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "pixels.dcm"
        bare.save_as(copy, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(copy, imageIO="GDCMImageIO"))
