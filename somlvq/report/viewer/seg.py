"""Neurons as a DICOM Segmentation of the fixed image's series."""

from collections.abc import Sequence
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom.sr.codedict import codes

from somlvq import __version__
from somlvq.errors import InputError
from somlvq.io.grid import Matrix
from somlvq.output import replacing

# highdicom copies patient and study details from the sources, so it is shown only these.
REQUIRED = (
    *("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID"),
    *("FrameOfReferenceUID", "Modality"),
)
GEOMETRY = (
    *("Rows", "Columns", "NumberOfFrames", "PixelSpacing", "SliceThickness"),
    *("SpacingBetweenSlices", "ImagePositionPatient", "ImageOrientationPatient"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
    "LossyImageCompression",
)
LEFT_EMPTY = (
    *("PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
LONG_STRING_BYTES = 64


def write_seg(
    path: Path,
    labels: NDArray[np.uint16],
    index_to_lps: Matrix,
    sources: Sequence[Path],
    *,
    patient_id: str,
    names: Sequence[str],
    colours: Sequence[Sequence[int]],
) -> None:
    """Write a binary segment for each neuron in `labels`, which is (z, y, x) as `sources` stack.

    The file refers to the source images by their UIDs and holds no other detail of the patient.
    """
    headers = [_anonymous_header(source, patient_id) for source in sources]
    if len({header.SeriesInstanceUID for header in headers}) > 1:
        raise InputError(
            f"The slices in {sources[0].parent} have different series UIDs, so no SEG can refer "
            "to them. Export the series again with its UIDs, or leave out --dicom-seg."
        )
    present = np.unique(labels[labels > 0])
    # Binary segments must be numbered from 1 without gaps.
    numbers = np.zeros(len(names) + 1, np.uint16)
    numbers[present] = np.arange(1, len(present) + 1)
    segmentation = highdicom.seg.Segmentation(
        source_images=headers,
        pixel_array=highdicom.Volume(
            numbers[labels],
            index_to_lps[:, [2, 1, 0, 3]],
            coordinate_system="PATIENT",
            frame_of_reference_uid=headers[0].FrameOfReferenceUID,
        ),
        segmentation_type="BINARY",
        segment_descriptions=[
            _segment(number, names[label - 1], colours[label - 1])
            for number, label in enumerate(present, 1)
        ],
        series_instance_uid=highdicom.UID(),
        series_number=900,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="somlvq",
        manufacturer_model_name="somlvq",
        software_versions=__version__,
        device_serial_number="none",
        content_label="NEURONS",
        series_description="somlvq neurons (research only)",
    )
    with replacing(path) as scratch:
        segmentation.save_as(scratch)


def _anonymous_header(source: Path, patient_id: str) -> pydicom.Dataset:
    header = pydicom.dcmread(
        source, stop_before_pixels=True, force=True, specific_tags=[*REQUIRED, *GEOMETRY]
    )
    if missing := [name for name in REQUIRED if not header.get(name)]:
        raise InputError(
            f"{source} has no {missing[0]}, by which a SEG must refer to it. Export the series "
            "again with its UIDs, or leave out --dicom-seg."
        )
    header.SpecificCharacterSet = "ISO_IR 192"
    header.PatientID = patient_id
    header.setdefault("SliceThickness")  # highdicom reads it, then uses our grid's spacing.
    for name in LEFT_EMPTY:
        setattr(header, name, None)
    # Scanners repeat these in each frame of an enhanced file; highdicom wants them shared.
    if frames := header.get("PerFrameFunctionalGroupsSequence"):
        shared = (header.get("SharedFunctionalGroupsSequence") or [pydicom.Dataset()])[0]
        for name in ("PixelMeasuresSequence", "PlaneOrientationSequence"):
            if name in frames[0]:
                shared[name] = frames[0][name]
        header.SharedFunctionalGroupsSequence = [shared]
    return header


def _segment(number: int, name: str, colour: Sequence[int]) -> highdicom.seg.SegmentDescription:
    return highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=name.encode()[:LONG_STRING_BYTES].decode(errors="ignore"),
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=codes.SCT.Neoplasm,
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            "somlvq", codes.DCM.ArtificialIntelligence, __version__
        ),
        display_color=highdicom.color.CIELabColor.from_rgb(*colour),
    )
