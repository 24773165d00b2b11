"""`somlvq export`, read back with SimpleITK, nibabel and highdicom."""

import csv
import json
import shlex

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal

from somlvq import read_image
from somlvq.cli import main
from somlvq.io.grid import Grid, index_to_lps
from somlvq.output import file_stem
from somlvq.report.viewer.index import read_cohort
from tests.report.viewer.cohorts import AWKWARD, synthetic_cohort, synthetic_crops

CORNER = (3, 2, 1)  # Of the crop in its image, as (x, y, z).


def add_case(cohort, subject, source):
    """Add a tumour that lies in the image at `source`, and make it the viewer's only case."""
    placed = index_to_lps(read_image(source))
    placed[:, 3] = placed @ [*CORNER, 1]
    cohort.add(subject, synthetic_crops(1, len(cohort.divisors), index_to_lps=placed))
    cohort.write(cohort.records[-1:])
    with (cohort.folder.parent / "manifest.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["subject", "image_t2", "mask"], [subject, source, "mask.nii"]])


def export(cohort, *options):
    study = cohort.folder.parent
    return main(["export", str(study), "--manifest", str(study / "manifest.csv"), *options])


def write_image(path, orientation="LPS", spacing=2.0):
    turn = np.eye(4)
    turn[:3, :3] = np.reshape(sitk.VersorTransform((1, 2, 3), 0.3).GetMatrix(), (3, 3)) * spacing
    image = Grid((22, 17, 9), turn).image(np.arange(9 * 17 * 22, dtype=np.int16).reshape(9, 17, 22))
    sitk.WriteImage(sitk.DICOMOrient(image, orientation), path)
    return path


def in_crop(image):
    values = sitk.GetArrayFromImage(sitk.DICOMOrient(image, "LPS"))
    inside = values[1:6, 2:14, 3:19]
    assert np.count_nonzero(inside) == np.count_nonzero(values)
    return inside


@pytest.mark.parametrize("orientation", ["LPS", "RAS", "SRP", "AIL"])
def test_neurons_and_evidence_lie_on_the_fixed_images_own_grid(cohort, tmp_path, orientation):
    source = write_image(tmp_path / "t2.nii.gz", orientation)
    add_case(cohort, "A", source)
    assert export(cohort) == 0

    folder, fixed = tmp_path / "study/export" / file_stem("A"), sitk.ReadImage(source)
    labels, evidence = (sitk.ReadImage(folder / f"{n}.nii.gz") for n in ("neurons", "evidence"))
    for image in (labels, evidence):
        assert image.GetSize() == fixed.GetSize()
        assert_allclose(index_to_lps(image), index_to_lps(fixed), atol=1e-4)
    neurons, crop = cohort.neurons("A"), cohort.crops["A"].tumour
    reason = cohort.classifier.explain(crop.values[:, crop.mask].T / [100, 200], "malign")
    assert_array_equal(in_crop(labels), neurons + 1)
    assert_allclose(in_crop(evidence), np.where(crop.mask, reason.shares[neurons], 0), atol=1e-6)
    about = json.loads((folder / "evidence.json").read_bytes())
    assert about["above_zero"] == "malign"
    assert sum(about["shares"]) + about["offset"] == pytest.approx(reason.score)


def test_colour_tables_match_the_viewer_and_keep_awkward_text_harmless(tmp_path):
    cohort = synthetic_cohort(tmp_path / "study/viewer", channels=AWKWARD)
    add_case(cohort, "../x", write_image(tmp_path / "t2.nii.gz"))
    assert export(cohort) == 0

    out, colours = tmp_path / "study/export", read_cohort(cohort.folder)["neurons"]["colours"]
    assert [path.parent.parent for path in tmp_path.rglob("neurons.nii.gz")] == [out]
    snap, slicer = (
        [shlex.split(line) for line in (out / name).read_text("utf-8").splitlines()[2:]]
        for name in ("neurons_itksnap.txt", "neurons_slicer.ctbl")
    )
    expected = [[str(number), *map(str, colour)] for number, colour in enumerate(colours, 1)]
    assert [row[:-1] for row in snap] == [[*row, "1", "1", "1"] for row in expected]
    assert [[row[0], *row[2:]] for row in slicer] == [[*row, "255"] for row in expected]
    assert "'=1+1" in (out / "neurons.csv").read_text("utf-8")


def test_export_refuses_what_would_mislead(cohort, tmp_path, capsys):
    def refused(*options):
        assert export(cohort, *options) == 2
        return capsys.readouterr().err

    add_case(cohort, "A", write_image(tmp_path / "t2.nii.gz"))
    assert "has no subject 'sealed'" in refused("--subject", "sealed")
    write_image(tmp_path / "t2.nii.gz", spacing=2.5)
    assert "Its grid is not the one" in refused()
    cohort.write(cohort.records[:1])
    assert "has no row with its image" in refused()
    cohort.classifier.mapper_.som_.weights_ += 1
    cohort.write(cohort.records[-1:])
    assert "another model's export" in refused()
    assert main(["export", str(cohort.folder)]) == 2
    assert "--manifest" in capsys.readouterr().err


def test_a_seg_holds_the_neurons_and_no_detail_of_the_patient(cohort, tmp_path):
    import highdicom

    grid = Grid.of(read_image(write_image(tmp_path / "t2.nii.gz")))
    series = write_series(tmp_path / "dicom", grid)
    add_case(cohort, "A", series)
    assert export(cohort, "--dicom-seg") == 0

    path = tmp_path / "study/export" / file_stem("A") / "neurons.dcm"
    assert b"SECRET" not in path.read_bytes()
    seg = highdicom.seg.segread(path)
    sources = [pydicom.dcmread(file).SOPInstanceUID for file in sorted(series.iterdir())]
    numbers = seg.get_pixels_by_source_instance(
        sources,
        combine_segments=True,
        assert_missing_frames_are_empty=True,
        ignore_spatial_locations=True,
    )
    labels = [int(one.SegmentLabel.split()[1].strip(":")) for one in seg.SegmentSequence]
    neurons = np.array([0, *labels])[numbers]
    assert_array_equal(in_crop(grid.image(neurons)), cohort.neurons("A") + 1)


@pytest.mark.parametrize(
    ("tag", "code"), [("FrameOfReferenceUID", 2), ("SeriesInstanceUID", 2), ("SliceThickness", 0)]
)
def test_an_anonymisers_gaps_give_a_seg_or_a_reason(cohort, tmp_path, capsys, tag, code):
    series = write_series(tmp_path / "dicom", Grid((22, 17, 9), np.diag([2.0, 2, 2, 1])))
    for file in series.iterdir():
        header = pydicom.dcmread(file)
        del header[tag]
        header.setdefault("SeriesInstanceUID", pydicom.uid.generate_uid())
        header.save_as(file)
    add_case(cohort, "A", series)

    assert export(cohort, "--dicom-seg") == code
    assert ("leave out --dicom-seg" in capsys.readouterr().err) == bool(code)


def write_series(folder, grid):
    folder.mkdir()
    header = pydicom.Dataset()
    header.file_meta = pydicom.dataset.FileMetaDataset()
    header.SOPClassUID, header.Modality = pydicom.uid.MRImageStorage, "MR"
    for name in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"):
        setattr(header, name, pydicom.uid.generate_uid())
    for name in ("PatientName", "PatientID", "AccessionNumber", "StudyID", "StudyDescription"):
        setattr(header, name, "SECRET")
    header.PixelSpacing, header.SliceThickness = [2, 2], 2
    header.ImageOrientationPatient = (grid.affine[:3, :2].T / 2).round(7).ravel().tolist()
    for z in range(grid.size[2]):
        header.ImagePositionPatient = (grid.affine @ [0, 0, z, 1])[:3].round(5).tolist()
        header.set_pixel_data(np.full(grid.size[1::-1], z, np.uint16), "MONOCHROME2", 16)
        header.save_as(folder / f"{z}.dcm", enforce_file_format=True)
    return folder


@pytest.mark.parametrize(
    "series",
    [
        "prostate/ProstateX-0218/t2w",
        "prostate/ProstateX-0000/dwi_three_volumes::volume=1",
        "formats/enhanced_mr/siemens_adc.dcm",
        "formats/enhanced_mr/philips_fieldmap.dcm::volume=1",
        "formats/compressed/jpeg2000",
    ],
)
def test_a_seg_of_a_real_series_lies_where_the_nifti_does(shared, cohort, series):
    import highdicom

    add_case(cohort, "A", f"{shared}/data/{series}")
    assert export(cohort, "--dicom-seg") == 0

    folder = cohort.folder.parent / "export" / file_stem("A")
    seg = highdicom.seg.segread(folder / "neurons.dcm").get_volume(combine_segments=True)
    labels = sitk.ReadImage(folder / "neurons.nii.gz")
    points = seg.map_indices_to_reference(np.argwhere(seg.array))
    assert len(points) == np.count_nonzero(sitk.GetArrayViewFromImage(labels))
    assert all(labels[labels.TransformPhysicalPointToIndex(point)] for point in points.tolist())
