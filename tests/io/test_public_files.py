"""Files as real programs wrote them, against their makers' own conversions and counts."""

import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from somlvq import InputError, read_image, read_mask
from somlvq.io.grid import Grid
from somlvq.io.images import read_volume
from somlvq.subject import Source

array = sitk.GetArrayFromImage


@pytest.fixture
def formats(shared):
    return shared / "data" / "formats"


@pytest.fixture
def prostate(shared):
    return shared / "data" / "prostate"


def assert_same(ours, theirs, rtol=0.0):
    theirs = sitk.DICOMOrient(theirs, "LPS")
    assert_allclose(array(ours), array(theirs), rtol=rtol, atol=rtol * 1000)
    assert_allclose(Grid.of(ours).affine, Grid.of(theirs).affine, atol=0.01)


def read_with_itk(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder))


def test_rtstruct_agrees_with_its_independent_conversion(formats):
    image = read_image(formats / "rtstruct/ct")
    assert_same(image, read_with_itk(formats / "rtstruct/ct"))
    ours = array(read_mask(formats / "rtstruct/rtstruct.dcm", image))
    theirs = array(read_mask(formats / "rtstruct/mask.nii.gz", image))
    assert theirs.sum() == 125_256
    assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("seg", "nrrd", "count"),
    [
        ("liver.dcm", "liver.nrrd", 107_098),
        ("overlaps.dcm::segment=GREEN", "overlaps_layer1.nrrd::label=1", 9602),
        ("overlaps.dcm::segment=orange", "overlaps_layer2.nrrd::label=2", 11_888),
        ("overlaps.dcm::label=3", "overlaps_layer3.nrrd::label=3", 10_743),
        ("overlaps.dcm::segment=LIGHT_BLUE", "overlaps_layer1.nrrd::label=4", 6693),
        ("overlaps.dcm::segment=DARK_BLUE", "overlaps_layer1.nrrd::label=5", 4713),
    ],
)
def test_seg_equals_its_nrrd(formats, seg, nrrd, count):
    image = read_image(formats / "seg/ct")
    ours = array(read_mask(formats / "seg" / seg, image))
    assert ours.sum() == count
    assert_array_equal(ours, array(read_mask(formats / "seg" / nrrd, image)))


@pytest.mark.parametrize(
    ("dicom", "nifti"),
    [
        ("siemens_adc.dcm", "siemens_adc.nii.gz"),
        ("philips_fieldmap.dcm::volume=1", "philips_fieldmap_hz.nii.gz"),
    ],
)
def test_enhanced_mr_equals_dcm2niix(formats, dicom, nifti):
    folder = formats / "enhanced_mr"
    assert_same(read_image(folder / dicom), sitk.ReadImage(folder / nifti), 1e-5)


def test_philips_magnitude_equals_dcm2niix_up_to_its_private_scale(formats):
    ours = read_image(formats / "enhanced_mr/philips_fieldmap.dcm::volume=0")
    theirs = read_image(formats / "enhanced_mr/philips_fieldmap_magnitude.nii.gz")
    assert_allclose(array(ours) / array(ours).max(), array(theirs) / array(theirs).max(), 1e-5)


@pytest.mark.parametrize("name", ["jpeg_lossless", "jpeg2000"])
def test_compressed_series_equal_the_original(formats, prostate, name):
    ours = read_image(formats / "compressed" / name)
    assert array(ours).sum() == 55_388_546
    assert_same(ours, read_image(prostate / "ProstateX-0218/pre"))


def test_published_jpeg_2000_ct(formats):
    assert array(read_image(formats / "compressed/ct_as_found")).sum(dtype=float) == -652_262_668


@pytest.mark.parametrize(
    ("mask", "count"),
    [
        ("Segmentation.seg.nrrd::segment=right lung", 34_450),
        ("Segmentation.seg.nrrd::label=7", 154_589),
        ("Segmentation.seg.nrrd::segment=right lung+left lung", 68_150),
        ("SegmentationOverlapping.seg.nrrd::segment=ribs", 8487),
        ("SegmentationOverlapping.seg.nrrd::segment=overlapping sphere", 19_139),
    ],
)
def test_slicer_segments(formats, mask, count):
    image = read_image(formats / "slicer/CTChest4.nrrd")
    assert array(read_mask(formats / "slicer" / mask, image)).sum() == count


def test_itk_snap_labels_by_number_and_by_name(formats):
    image = read_image(formats / "itksnap/image.nii.gz")
    labels = formats / "itksnap/segmentation.nii.gz"
    counts = [array(read_mask(f"{labels}::label={n}", image)).sum() for n in range(1, 9)]
    assert counts == [18_138, 2633, 4775, 2250, 2548, 1047, 7661, 16_841]
    described = (formats / "itksnap/labels.txt").read_text().splitlines()
    name = next(line for line in described if line.split()[:1] == ["3"]).split('"')[1]
    assert array(read_mask(f"{labels}::segment={name}", image)).sum() == 4775


def test_imagej_set_equals_imagejs_own_fill(formats):
    image = read_image(formats / "imagej/stack/brain.nii.gz")
    ours = array(read_mask(formats / "imagej/stack/RoiSet.zip", image))
    assert ours.sum() == 4137
    assert_array_equal(ours, array(read_mask(formats / "imagej/stack/mask.nii.gz", image)))


@pytest.mark.parametrize("shape", ["rect", "oval", "polygon"])
def test_imagej_shapes_equal_imagejs_own_fill(formats, shape):
    folder = formats / "imagej/shapes"
    ours = array(read_mask(folder / f"{shape}.roi", sitk.Image(233, 47, 1, sitk.sitkUInt8)))
    assert_array_equal(ours[0], np.array(Image.open(folder / f"{shape}_mask.png")) > 0)


@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [
        ("enhanced_mr/philips_fieldmap.dcm", None, "2 volumes.*::volume=0.*::volume=1"),
        ("imagej/stack/brain.tif", None, "is a picture"),
        ("imagej/shapes/imagej-logo.png", None, "is a picture"),
        ("seg/liver.dcm", None, "which is a mask"),
        ("../prostate/ProstateX-0218", None, "4 series.*::series=5 .*::series=96 "),
        ("../prostate/ProstateX-0000", None, "3 volumes.*b50.*b400.*b800"),
        ("imagej/stack/brain.nii.gz", "imagej/shapes/line.roi", "encloses no area"),
        ("seg/ct", "seg/overlaps.dcm", "5 segments.*::segment=GREEN"),
        ("seg/ct", "rtstruct/rtstruct.dcm", "frame of reference"),
        ("itksnap/image.nii.gz", "itksnap/segmentation.nii.gz", "8 labels"),
        ("slicer/CTChest4.nrrd", "slicer/SegmentationOverlapping.seg.nrrd::label=1", "several"),
    ],
)
def test_what_cannot_be_read_says_why(formats, image, mask, message):
    with pytest.raises(InputError, match=message):
        read_mask(formats / (mask or ""), read_image(formats / image))


@pytest.mark.parametrize("name", ["t2w", "pre", "post_early", "post_late"])
def test_oblique_series_equal_simpleitks(prostate, name):
    folder = prostate / "ProstateX-0218" / name
    assert_same(read_image(folder), read_with_itk(folder))


def test_diffusion_volumes_come_in_order_of_b_value(prostate):
    images = [read_image(prostate / f"ProstateX-0000::volume={n}") for n in range(3)]
    assert {image.GetSize() for image in images} == {(84, 128, 19)}
    low, middle, high = (array(image).mean() for image in images)
    assert low > middle > high


def test_acquisitions_are_read_from_real_headers(prostate):
    pre, early = (
        read_volume(Source(prostate / "ProstateX-0218" / name)).acquisition
        for name in ("pre", "post_early")
    )
    assert (pre.site, pre.kind) == ("Siemens 3T", None)
    assert early.time - pre.time == pytest.approx(68, abs=2)


@pytest.mark.parametrize("offset", [4, 5], ids=["bits", "rows"])
def test_a_false_jpeg_header_is_refused_before_it_reaches_the_decoder(formats, tmp_path, offset):
    content = bytearray((formats / "compressed/jpeg_lossless/1-01.dcm").read_bytes())
    content[content.index(b"\xff\xd8\xff\xc3") + 2 + offset] = 57
    (tmp_path / "slice.dcm").write_bytes(content)
    with pytest.raises(InputError, match="corrupt"):
        read_image(tmp_path)
