"""Synthetic scans and contours, written by other libraries than the code under test."""

import csv
import itertools

import highdicom
import nibabel
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.sr.codedict import codes
from scipy.spatial.transform import Rotation
from skimage.measure import find_contours

from somlvq.io.grid import index_to_lps

array = sitk.GetArrayFromImage
ORIENTATIONS = [
    "".join(letters)
    for axes in itertools.permutations(("LR", "PA", "SI"))
    for letters in itertools.product(*axes)
]


def image_of(values, angles=(0, 0, 0)):
    image = sitk.GetImageFromArray(values)
    image.SetSpacing((1.0, 1.25, 3.0))
    image.SetOrigin((-11.5, 20.25, 7.0))
    image.SetDirection(Rotation.from_euler("xyz", angles, degrees=True).as_matrix().ravel())
    return image


def scan(seed=0, angles=(0, 0, 0), level=100):
    noise = np.random.default_rng(seed).integers(-20, 21, (6, 11, 14))
    return image_of((level + noise).astype(np.int16), angles)


def tumour(angles=(0, 0, 0)):
    """Lopsided, with a hole and an island, so that no flip or fill rule goes unnoticed."""
    values = np.zeros((6, 11, 14), np.uint8)
    values[1:4, 2:7, 3:9] = 1
    values[2, 4, 5:7] = 0
    values[3:5, 8, 11:13] = 1
    return image_of(values, angles)


def write(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.name.endswith((".nii", ".nii.gz", ".hdr")):
        affine = np.diag([-1, -1, 1, 1]) @ index_to_lps(image)
        values = array(image).T
        nibabel.save(nibabel.Nifti1Image(values, affine, dtype=values.dtype), path)
    else:
        sitk.WriteImage(image, path, useCompression=path.suffix in (".nrrd", ".mha"))
    return path


def _decimals(numbers):
    return [f"{number:.6f}" for number in numbers]


def dataset_of(sop_class, patient="P1", **tags):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.update(
        {
            "SpecificCharacterSet": "ISO_IR 100",
            "SOPClassUID": sop_class,
            "SOPInstanceUID": uid.generate_uid(),
            "PatientID": patient,
            "PatientName": "Secret^Name",
            "PatientBirthDate": "19510203",
            "StudyInstanceUID": uid.generate_uid(entropy_srcs=[patient, "study"]),
            "FrameOfReferenceUID": uid.generate_uid(entropy_srcs=[patient, "frame"]),
            "StudyDate": "20200405",
            **dict.fromkeys(("PatientSex", "StudyTime", "StudyID", "AccessionNumber"), ""),
            **tags,
        }
    )
    return dataset


def slices(image, number=1, patient="P1", **tags):
    """An MR series of a 16-bit image."""
    directions, spacing = np.reshape(image.GetDirection(), (3, 3)), image.GetSpacing()
    common = {
        "Modality": "MR",
        "Manufacturer": "SIEMENS",
        "MagneticFieldStrength": 1.5,
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "AcquisitionDate": "20200405",
        "SeriesNumber": number,
        "SeriesInstanceUID": uid.generate_uid(entropy_srcs=[patient, str(number)]),
        "ImageOrientationPatient": _decimals(directions.T[:2].ravel()),
        "PixelSpacing": _decimals(spacing[1::-1]),
        "SliceThickness": spacing[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": int(array(image).dtype.kind == "i"),
        "Rows": image.GetHeight(),
        "Columns": image.GetWidth(),
    }
    return [
        dataset_of(
            uid.MRImageStorage,
            patient,
            InstanceNumber=z + 1,
            ImagePositionPatient=_decimals(image.TransformIndexToPhysicalPoint((0, 0, z))),
            PixelData=plane.tobytes(),
            **common | tags,
        )
        for z, plane in enumerate(array(image))
    ]


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return path


def save_series(datasets, folder, prefix="I"):
    for number, dataset in enumerate(datasets):
        save(dataset, folder / f"{prefix}{number}")
    return folder


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return dataset


def structure_set(source, masks):
    """Contours along the edges of each named mask's voxels, drawn on the series `source`."""
    frame, series = source[0].FrameOfReferenceUID, source[0].SeriesInstanceUID
    study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=series)])

    def contours(mask):
        for z, plane in enumerate(array(mask)):
            for ring in find_contours(np.pad(plane, 1), 0.5):
                points = [
                    mask.TransformContinuousIndexToPhysicalPoint((x, y, z)) for y, x in ring[1:] - 1
                ]
                data = _decimals(np.ravel(points))
                yield item(ContourGeometricType="CLOSED_PLANAR", ContourData=data)

    return dataset_of(
        uid.RTStructureSetStorage,
        source[0].PatientID,
        ReferencedFrameOfReferenceSequence=[item(RTReferencedStudySequence=[study])],
        StructureSetROISequence=[
            item(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for n, name in enumerate(masks, start=1)
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=list(contours(mask)))
            for n, mask in enumerate(masks.values(), start=1)
        ],
    )


def segmentation(source, masks, kind="BINARY"):
    descriptions = [
        highdicom.seg.SegmentDescription(n, name, codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
        for n, name in enumerate(masks, start=1)
    ]
    values = np.stack([array(mask) for mask in masks.values()], axis=-1)
    identity = (uid.generate_uid(), 99, uid.generate_uid(), 1, "maker", "model", "1", "1")
    return highdicom.seg.Segmentation(source, values, kind, descriptions, *identity)


def write_manifest(folder, rows):
    path = folder / "manifest.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        table.writeheader()
        table.writerows(rows)
    return path
