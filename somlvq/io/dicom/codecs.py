"""DICOM pixels that need a decoder."""

import re
import struct
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pydicom
import SimpleITK as sitk
from numpy.typing import NDArray
from pydicom import encaps, uid

from somlvq.errors import InputError
from somlvq.io.dicom.frames import Frame, read_dataset
from somlvq.io.limits import damaged, reading

Planes = Sequence[tuple[Frame, NDArray[Any]]]  # frames of one file, and where each should go

# pydicom decodes these only with a GPL plug-in; SimpleITK's GDCM is BSD.
_BY_GDCM = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_LAYOUT = ("Rows", "Columns", "BitsAllocated", "BitsStored", "PixelRepresentation")
# Segments such as tables may precede the start of frame, which gives the bits and the size.
_START_OF_FRAME = re.compile(b"\xff[\xc0-\xc3]\x00\x0b[\x02-\x10](....)\x01", re.DOTALL)


def decode_into(files: Sequence[Planes]) -> None:
    alike: dict[tuple[str, tuple[int, ...]], list[tuple[bytes, NDArray[Any]]]] = defaultdict(list)
    for planes in files:
        first = planes[0][0]
        with reading(first.path, quote=False):
            if first.syntax in _BY_GDCM:
                streams = _jpeg_streams(first)
                layout = tuple(int(first.number(name)) for name in _LAYOUT)
                alike[first.syntax, layout] += [(streams[f.index], plane) for f, plane in planes]
                continue
            decoded = _by_pydicom(first)
            for frame, plane in planes:
                plane[...] = decoded[frame.index]
    for (syntax, layout), found in alike.items():
        with reading(first.path if len(files) == 1 else first.path.parent, quote=False):
            decoded = _by_gdcm(syntax, layout, [stream for stream, _ in found])
            for (_, plane), values in zip(found, decoded, strict=True):
                plane[...] = values


def _by_pydicom(frame: Frame) -> NDArray[Any]:
    """Every frame of the file."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            pydicom.pixels.get_decoder(frame.syntax)
        except NotImplementedError:
            raise InputError(
                f"{frame.path} has the transfer syntax {frame.syntax}, which we cannot decode. "
                "Export it uncompressed."
            ) from None
        warnings.filterwarnings("error", ".*excess padding")  # Rows or Columns must be wrong.
        decoded = read_dataset(frame).pixel_array
    if decoded.shape[-1] != frame.file_shape[-1]:
        raise damaged(frame.path, "its pixels and its header differ in size")
    return decoded.reshape(frame.file_shape)


def _jpeg_streams(frame: Frame) -> list[bytes]:
    """GDCM makes up what a stream lacks, and aborts on a false size, so check each first."""
    count, *size = frame.file_shape
    streams = list(encaps.generate_frames(read_dataset(frame).PixelData, number_of_frames=count))
    for stream in streams:
        if not stream.startswith(b"\xff\xd8") or b"\xff\xd9" not in stream[-4:]:
            raise damaged(frame.path, "its JPEG data is incomplete")
        start = _START_OF_FRAME.search(stream)
        if not start or start[1] != struct.pack(">HH", *size):
            raise damaged(frame.path, "its pixels and its header differ in size")
    return streams


def _by_gdcm(syntax: str, layout: Sequence[int], streams: Sequence[bytes]) -> NDArray[Any]:
    """Hand GDCM the pixels alone, in one file, so that it neither rescales nor inverts them."""
    bare = pydicom.Dataset()
    for name, value in zip(_LAYOUT, layout, strict=True):
        setattr(bare, name, value)
    bare.SamplesPerPixel, bare.HighBit, bare.NumberOfFrames = 1, bare.BitsStored - 1, len(streams)
    bare.PhotometricInterpretation = "MONOCHROME2"
    bare.SOPClassUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.SOPInstanceUID = "1.2.3"
    bare.PixelData = encaps.encapsulate(list(streams))
    bare.file_meta = pydicom.dataset.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = uid.UID(syntax)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "pixels.dcm"
        bare.save_as(copy, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(copy, imageIO="GDCMImageIO"))
