"""DICOM headers, flattened so that a classic slice and a frame of an enhanced file look alike."""

import hashlib
import math
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from somlvq.errors import InputError
from somlvq.io.acquisition import Acquisition, image_kind, seconds_of, site_name
from somlvq.io.dicom.header import Tags, read_header
from somlvq.io.formats import is_dicom
from somlvq.io.limits import MAX_IMAGE_BYTES, damaged, reading

if TYPE_CHECKING:
    import pydicom

SEGMENTATIONS = ("1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7")
STRUCTURE_SET = "1.2.840.10008.5.1.4.1.1.481.3"
_IMAGE_CLASSES = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(2|4|128)(\.1)?")  # CT, MR, PET
_USUAL_HEADER_BYTES = 2**14


@dataclass(frozen=True, eq=False, slots=True)
class Frame:
    """One plane of pixels."""

    path: Path
    index: int
    tags: Tags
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
    def syntax(self) -> str:
        return self.text("TransferSyntaxUID")

    @property
    def file_shape(self) -> tuple[int, ...]:
        """How many frames, rows and columns its file claims."""
        return tuple(int(self.number(name, 1)) for name in ("NumberOfFrames", "Rows", "Columns"))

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
        return Acquisition(
            site=site_name(self.text("Manufacturer"), self.number("MagneticFieldStrength")),
            kind=image_kind(self.text("ImageType"), self.description),
            time=seconds_of(self.moment[8:]),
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
    with reading(path, quote=False), warnings.catch_warnings(action="ignore"):
        with path.open("rb", buffering=0) as file:
            start = file.read(_USUAL_HEADER_BYTES)
        if not is_dicom(start):
            if path.suffix.lower() in (".dcm", ".ima") and not start[:132].strip(b"\0"):
                raise damaged(path, "it is blank")
            return []
        header = read_header(path, start)
    kind = header.tags.get("SOPClassUID")
    is_image = not kind or _IMAGE_CLASSES.fullmatch(kind) or "BitsAllocated" in header.tags
    if is_image and header.pixels_at is None:
        raise damaged(path, "it ends before its pixels")
    return [
        Frame(path, index, header.tags | own, header.pixels_at)
        for index, own in enumerate(header.frames or [{}])
    ]


def read_dataset(frame: Frame, **options: Any) -> "pydicom.Dataset":
    """The frame's whole file, by pydicom."""
    import pydicom

    if frame.path.stat().st_size > MAX_IMAGE_BYTES:
        raise InputError(f"{frame.path} is too large: the limit is {MAX_IMAGE_BYTES >> 30} GiB.")
    with warnings.catch_warnings(action="ignore"):  # They quote the header's values.
        dataset = pydicom.dcmread(frame.path, force=True, **options)
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.UID(frame.syntax)
    return dataset
