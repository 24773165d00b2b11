"""The few tags of a DICOM header that we need, by the encoding rules of PS3.5, section 7.

pydicom builds an object for every element, which took most of the time of reading a series.
It remains the oracle in the tests, and reads compressed pixels and contours.
"""

import struct
import sys
from dataclasses import dataclass, field
from pathlib import Path

from isal import isal_zlib

from somlvq.errors import InputError
from somlvq.io.limits import MAX_DICOM_HEADER_BYTES, MAX_FRAMES, damaged

IMPLICIT, EXPLICIT = "1.2.840.10008.1.2", "1.2.840.10008.1.2.1"
DEFLATED, BIG_ENDIAN = "1.2.840.10008.1.2.1.99", "1.2.840.10008.1.2.2"

# A frame's own attribute in an enhanced file goes by the name of its classic counterpart.
NAMES = {
    0x00020000: "FileMetaInformationGroupLength",
    0x00020002: "SOPClassUID",
    0x00020010: "TransferSyntaxUID",
    0x00080005: "SpecificCharacterSet",
    0x00080008: "ImageType",
    0x00080016: "SOPClassUID",
    0x00080022: "AcquisitionDate",
    0x0008002A: "AcquisitionDateTime",
    0x00080032: "AcquisitionTime",
    0x00080070: "Manufacturer",
    0x0008103E: "SeriesDescription",
    0x00089007: "ImageType",
    0x00089208: "ComplexImageComponent",
    0x00100020: "PatientID",
    0x00180024: "SequenceName",
    0x00180050: "SliceThickness",
    0x00180080: "RepetitionTime",
    0x00180081: "EchoTime",
    0x00180087: "MagneticFieldStrength",
    0x00180088: "SpacingBetweenSlices",
    0x00181030: "ProtocolName",
    0x00181060: "TriggerTime",
    0x00181314: "FlipAngle",
    0x00189074: "AcquisitionDateTime",
    0x00189082: "EchoTime",
    0x00189087: "DiffusionBValue",
    0x0020000D: "StudyInstanceUID",
    0x0020000E: "SeriesInstanceUID",
    0x00200011: "SeriesNumber",
    0x00200012: "AcquisitionNumber",
    0x00200013: "InstanceNumber",
    0x00200032: "ImagePositionPatient",
    0x00200037: "ImageOrientationPatient",
    0x00200052: "FrameOfReferenceUID",
    0x00200100: "TemporalPositionIdentifier",
    0x00209056: "StackID",
    0x00209128: "TemporalPositionIdentifier",
    0x00280002: "SamplesPerPixel",
    0x00280004: "PhotometricInterpretation",
    0x00280008: "NumberOfFrames",
    0x00280010: "Rows",
    0x00280011: "Columns",
    0x00280030: "PixelSpacing",
    0x00280100: "BitsAllocated",
    0x00280101: "BitsStored",
    0x00280103: "PixelRepresentation",
    0x00281052: "RescaleIntercept",
    0x00281053: "RescaleSlope",
    0x00282110: "LossyImageCompression",
    0x00283006: "LUTData",
    0x0062000B: "ReferencedSegmentNumber",
}
BINARY = {
    **dict.fromkeys((0x00280002, 0x00280010, 0x00280011, 0x00280100, 0x00280101), "H"),
    **dict.fromkeys((0x00280103, 0x00283006, 0x0062000B), "H"),
    **dict.fromkeys((0x00020000, 0x00209128), "I"),
    **dict.fromkeys((0x00189082, 0x00189087), "d"),
}
_PER_FRAME = 0x52009230
# The sequences that we enter. The others describe other images, or repeat these.
SEQUENCES = {
    0x00189112: "MRTimingAndRelatedParametersSequence",
    0x00189114: "MREchoSequence",
    0x00189117: "MRDiffusionSequence",
    0x00189226: "MRImageFrameTypeSequence",
    0x00189329: "CTImageFrameTypeSequence",
    0x00189751: "PETFrameTypeSequence",
    0x00209111: "FrameContentSequence",
    0x00209113: "PlanePositionSequence",
    0x00209116: "PlaneOrientationSequence",
    0x00283000: "ModalityLUTSequence",
    0x00289110: "PixelMeasuresSequence",
    0x00289145: "PixelValueTransformationSequence",
    0x00409092: "ParametricMapFrameTypeSequence",
    0x0062000A: "SegmentIdentificationSequence",
    0x52009229: "SharedFunctionalGroupsSequence",
    _PER_FRAME: "PerFrameFunctionalGroupsSequence",
}
_LONG_VRS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
_UNDEFINED = 0xFFFFFFFF
_ITEM, _END_OF_SEQUENCE = 0xFFFEE000, 0xFFFEE0DD
_META, _BEFORE_PIXELS, _ELEMENTS = range(0x00020000, 0x00030000), range(0x7FE00008), range(_ITEM)

Tags = dict[str, str]  # values as DICOM writes them, parted by backslashes


@dataclass
class Header:
    tags: Tags = field(default_factory=dict)
    frames: list[Tags] = field(default_factory=list)  # what an enhanced file says of each frame
    pixels_at: int | None = None  # where the pixel element starts, if there is one


class _EndsEarlyError(Exception):
    """The bytes at hand end inside an element."""


def read_header(path: Path, start: bytes) -> Header:
    """Read as little of the file as holds its header. `start` is its first bytes."""
    size, data = path.stat().st_size, start
    while True:
        try:
            return _parsed(path, data, size)
        except (_EndsEarlyError, struct.error):
            if len(data) >= size:
                raise damaged(path, "it ends in the middle of its header") from None
            if len(data) >= MAX_DICOM_HEADER_BYTES:
                raise _too_large(path) from None
        with path.open("rb") as file:
            data = file.read(wanted := min(16 * len(data), MAX_DICOM_HEADER_BYTES))
        size = size if len(data) == wanted else len(data)


def _too_large(path: Path) -> InputError:
    return InputError(
        f"{path} is too large: the limit for a DICOM header, and for a deflated file, is "
        f"{MAX_DICOM_HEADER_BYTES >> 20} MiB and {MAX_FRAMES:,} frames. Export it in parts."
    )


def _parsed(path: Path, data: bytes, size: int) -> Header:
    header = Header()
    start = 132 if data[128:132] == b"DICM" else 0
    meta = _Walker(path, data, header, "<")
    at = meta.elements(start, size, meta.is_explicit(start), header.tags, _META)
    syntax = header.tags.get("TransferSyntaxUID")
    if syntax == DEFLATED:
        if len(data) < size:
            raise _EndsEarlyError
        at = start + 12 + int(header.tags["FileMetaInformationGroupLength"])
        data, at = _inflated(path, data[at:]), 0
        size = len(data)
    body = _Walker(path, data, header, ">" if syntax == BIG_ENDIAN else "<")
    # Some writers state one syntax and use the other, so the bytes decide.
    is_explicit = body.is_explicit(at)
    if syntax in (None, IMPLICIT, EXPLICIT):
        header.tags["TransferSyntaxUID"] = EXPLICIT if is_explicit else IMPLICIT
    at = body.elements(at, size, is_explicit, header.tags, _BEFORE_PIXELS)
    header.pixels_at = at if at < size else None
    return header


def _inflated(path: Path, packed: bytes) -> bytes:
    inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
    data = inflater.decompress(packed, MAX_DICOM_HEADER_BYTES)
    if len(data) == MAX_DICOM_HEADER_BYTES:
        raise _too_large(path)
    if not inflater.eof:
        raise damaged(path, "its deflated data ends early")
    return data


class _Walker:
    def __init__(self, path: Path, data: bytes, header: Header, order: str) -> None:
        self.path, self.data, self.header, self.order = path, data, header, order
        self.explicit = struct.Struct(f"{order}HH2sH").unpack_from
        self.implicit = struct.Struct(f"{order}HHI").unpack_from

    def is_explicit(self, at: int) -> bool:
        return (code := self.data[at + 4 : at + 6]).isalpha() and code.isupper()

    def elements(
        self, at: int, end: int, is_explicit: bool, tags: Tags | None, within: range
    ) -> int:
        """Keep our values in `tags`, up to `end` or a tag not `within`; return that place."""
        data, explicit, implicit, code = self.data, self.explicit, self.implicit, b""
        low, high = within.start, within.stop
        while at < end:
            if is_explicit:
                group, number, code, length = explicit(data, at)
            else:
                group, number, length = implicit(data, at)
            tag = group << 16 | number
            if not low <= tag < high:
                return at
            at += 8
            if code in _LONG_VRS:
                length = implicit(data, at - 4)[2]
                at += 4
            if length == _UNDEFINED or (tag in SEQUENCES and tags is not None):
                inner = tags if tag in SEQUENCES else None
                at = self.items(at, length, is_explicit and code != b"UN", inner, tag)
                continue
            if tag in NAMES:
                if length and tags is not None:
                    tags[NAMES[tag]] = self.text(tag, data[at : at + length])
            elif not tag and not length:
                raise damaged(self.path, "part of its header is blank")
            at += length
        if at > min(end, len(data)):
            raise _EndsEarlyError
        return at

    def items(self, at: int, length: int, is_explicit: bool, tags: Tags | None, owner: int) -> int:
        end = sys.maxsize if length == _UNDEFINED else at + length
        while at < end:
            group, number, length = self.implicit(self.data, at)
            at += 8
            if (tag := group << 16 | number) == _END_OF_SEQUENCE:
                break
            if tag != _ITEM:
                raise damaged(self.path, "a sequence in its header is malformed")
            if owner == _PER_FRAME:
                if len(self.header.frames) == MAX_FRAMES:
                    raise _too_large(self.path)
                self.header.frames.append(tags := {})
            if length == _UNDEFINED:
                at = self.elements(at, sys.maxsize, is_explicit, tags, _ELEMENTS) + 8
            else:
                if tags is not None:
                    self.elements(at, at + length, is_explicit, tags, _ELEMENTS)
                at += length
        return at

    def text(self, tag: int, raw: bytes) -> str:
        if tag in BINARY:
            text = str(struct.unpack_from(self.order + BINARY[tag], raw)[0])
        elif raw.isascii() and b"\x1b" not in raw:
            text = raw.decode()
        else:
            from pydicom import charset

            sets = self.header.tags.get("SpecificCharacterSet", "").split("\\")
            text = charset.decode_bytes(raw, charset.convert_encodings(sets), set())
        return sys.intern(text.strip(" \0"))  # An export repeats each value many times.
