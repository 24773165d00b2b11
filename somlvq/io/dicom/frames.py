"""DICOM headers, flattened so that a classic slice and a frame of an enhanced file look alike."""

import hashlib
import math
import os
import re
import struct
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import pydicom
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import RawDataElement

from somlvq.errors import InputError
from somlvq.io.acquisition import Acquisition, image_kind, site_name
from somlvq.io.formats import is_dicom
from somlvq.io.limits import MAX_IMAGE_BYTES, damaged, reading

SEGMENTATIONS = ("1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7")
STRUCTURE_SET = "1.2.840.10008.5.1.4.1.1.481.3"
_IMAGE_CLASSES = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(2|4|128)(\.1)?")  # CT, MR, PET

_KEYWORDS = """
    SpecificCharacterSet SOPClassUID Modality PatientID StudyInstanceUID SeriesInstanceUID
    SeriesNumber SeriesDescription ProtocolName SequenceName ImageType FrameOfReferenceUID
    InstanceNumber AcquisitionNumber AcquisitionTime TriggerTime TemporalPositionIdentifier
    EchoTime RepetitionTime FlipAngle DiffusionBValue Manufacturer MagneticFieldStrength
    ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness SpacingBetweenSlices
    Rows Columns NumberOfFrames SamplesPerPixel PhotometricInterpretation BitsAllocated BitsStored
    PixelRepresentation RescaleSlope RescaleIntercept ReferencedSegmentNumber ComplexImageComponent
    AcquisitionDate AcquisitionDateTime StackID LossyImageCompression
""".split()  # noqa: SIM905
_ENHANCED_NAMES = {
    "FrameType": "ImageType",
    "EffectiveEchoTime": "EchoTime",
    "TemporalPositionIndex": "TemporalPositionIdentifier",
    "FrameAcquisitionDateTime": "AcquisitionDateTime",
}
_NAMES: dict[Any, str] = {
    tag_for_keyword(keyword): _ENHANCED_NAMES.get(keyword, keyword)
    for keyword in (*_KEYWORDS, *_ENHANCED_NAMES)
}
_ASCII = {tag for tag in _NAMES if dictionary_VR(tag) in ("CS", "DA", "DS", "DT", "IS", "TM", "UI")}
_SHORTS = {tag for tag in _NAMES if dictionary_VR(tag) == "US"}
_SHARED, _PER_FRAME, _MODALITY_LUT = 0x52009229, 0x52009230, 0x00283000
_WANTED = [pydicom.tag.Tag(tag) for tag in (*_NAMES, _SHARED, _PER_FRAME, _MODALITY_LUT)]
# These describe other images, or restate the rescaling in other units.
_FOREIGN_GROUPS = (0x00081140, 0x00089124, 0x00409096)


@dataclass(frozen=True, eq=False, slots=True)
class Frame:
    """One plane of pixels. `tags` holds values as DICOM writes them, parted by backslashes."""

    path: Path
    index: int
    tags: dict[str, str]
    syntax: str
    pixels_at: int | None  # where the file's pixel element starts; None if it has none

    def text(self, keyword: str) -> str:
        return self.tags.get(keyword, "")

    def numbers(self, keyword: str) -> tuple[float, ...]:
        """A tag's values, or none if it is absent or is not all finite numbers."""
        try:
            values = tuple(map(float, self.text(keyword).split("\\")))
        except ValueError:
            return ()
        return values if math.isfinite(sum(values)) else ()

    def number(self, keyword: str, default: float = 0.0) -> float:
        return (*self.numbers(keyword), default)[0]

    @property
    def moment(self) -> str:
        """The acquisition's date and time, as text that sorts."""
        time = self.text("AcquisitionTime").replace(":", "")
        classic = self.text("AcquisitionDate").rjust(8, "0") + time if time else ""
        return self.text("AcquisitionDateTime") or classic

    @property
    def description(self) -> str:
        return self.text("SeriesDescription") or self.text("ProtocolName")

    @property
    def acquisition(self) -> Acquisition:
        clock = re.match(r"(\d\d)(\d\d)(\d\d(\.\d+)?)?", self.moment[8:])
        return Acquisition(
            site=site_name(self.text("Manufacturer"), self.number("MagneticFieldStrength")),
            kind=image_kind(self.text("ImageType"), self.description),
            time=int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3] or 0)
            if clock
            else None,
            repetition_time=self.number("RepetitionTime") or None,
            echo_time=self.number("EchoTime") or None,
            flip_angle=self.number("FlipAngle") or None,
        )


@dataclass
class Contents:
    """The DICOM files among some files."""

    frames: list[Frame] = field(default_factory=list)
    outlines: list[Frame] = field(default_factory=list)  # one for each SEG or RTSTRUCT file
    faults: dict[Path, InputError] = field(default_factory=dict)


def frame_key(uid: str) -> str | None:
    """A frame of reference in a form that can be compared but not traced."""
    return hashlib.sha256(uid.encode()).hexdigest()[:16] if uid else None


def read_contents(paths: Iterable[Path]) -> Contents:
    """Read the headers of these files, passing over whatever is not DICOM."""
    contents = Contents()
    for path in paths:
        try:
            frames = read_frames(path)
        except InputError as error:
            contents.faults[path] = error
            continue
        if frames and frames[0].text("SOPClassUID") in (*SEGMENTATIONS, STRUCTURE_SET):
            contents.outlines.append(frames[0])
        elif frames and frames[0].pixels_at is not None:
            contents.frames += frames
    return contents


def read_frames(path: Path) -> list[Frame]:
    """The frames of one file, without their pixels. None, if it is not DICOM."""
    with reading(path, quote=False), path.open("rb") as file:
        start = file.read(132)
        if not is_dicom(start):
            if len(start) < 132 and path.suffix.lower() in (".dcm", ".ima"):
                raise damaged(path, f"it has only {len(start)} bytes")
            return []
        dataset = read_dataset(file, path, stop_before_pixels=True, specific_tags=_WANTED)
        syntax = str(dataset.file_meta.TransferSyntaxUID)
        position = file.tell()
        has_pixels = bool(file.read(1)) or (syntax.endswith(".1.99") and "Rows" in dataset)
        with warnings.catch_warnings(action="ignore"):
            tags = _flattened(dataset)
            tags.setdefault("SOPClassUID", dataset.file_meta.get("MediaStorageSOPClassUID", ""))
            groups = _frame_groups(dataset)
        kind = tags["SOPClassUID"]
        if not has_pixels and (not kind or "Rows" in tags or _IMAGE_CLASSES.match(kind)):
            if not kind.startswith("1.2.840.10008.5.1.4.1.1.4.2"):  # Spectroscopy has no pixels.
                raise damaged(path, "it ends before its pixels")
        if _MODALITY_LUT in dataset:
            tags["RescaleSlope"] = "a lookup table"
        return [
            Frame(path, index, tags | group, syntax, position if has_pixels else None)
            for index, group in enumerate(groups)
        ]


def read_dataset(file: IO[bytes], path: Path, **options: Any) -> pydicom.Dataset:
    """`pydicom.dcmread` for files with or without a preamble, within our limits."""
    if os.fstat(file.fileno()).st_size > MAX_IMAGE_BYTES:
        raise InputError(f"{path} is too large: the limit is {MAX_IMAGE_BYTES >> 30} GiB.")
    file.seek(0)
    with warnings.catch_warnings(action="ignore"):  # They quote the header's values.
        dataset = pydicom.dcmread(file, force=True, **options)
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = "1.2.840.10008.1.2" + ("" if is_implicit else ".1")
    return dataset


def _frame_groups(dataset: pydicom.Dataset) -> list[dict[str, str]]:
    if _PER_FRAME not in dataset:
        return [{}]
    shared = dict(_grouped(dataset[_SHARED].value)) if _SHARED in dataset else {}
    return [shared | dict(_grouped([item])) for item in dataset[_PER_FRAME].value] or [{}]


def _grouped(items: Iterable[pydicom.Dataset]) -> Iterator[tuple[str, str]]:
    for item in items:
        for tag in item.keys():  # noqa: SIM118 (iterating would convert the private groups too)
            if not tag.is_private and tag not in _FOREIGN_GROUPS and item[tag].VR == "SQ":
                for group in item[tag].value[:1]:
                    yield from _flattened(group).items()


def _flattened(dataset: pydicom.Dataset) -> dict[str, str]:
    """Our tags as text. Plain values skip pydicom's conversion, which costs more than reading."""
    tags = {}
    for element in list(dataset.values()):
        tag = int(element.tag)
        if tag not in _NAMES or element.value in (None, b"", ""):
            continue
        raw = element.value if isinstance(element, RawDataElement) else None
        if raw and tag in _SHORTS:
            text = str(struct.unpack_from("<H" if element.is_little_endian else ">H", raw)[0])
        elif raw and (tag in _ASCII or (raw.isascii() and element.VR in ("LO", "SH"))):
            text = raw.decode("latin-1")
        else:
            value = dataset[tag].value
            is_list = isinstance(value, list | pydicom.multival.MultiValue)
            text = "\\".join(map(str, value)) if is_list else str(value)
        tags[_NAMES[tag]] = text.strip(" \0")
    return tags
