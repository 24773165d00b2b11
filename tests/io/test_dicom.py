"""DICOM headers against pydicom, and series against the image that they were cut from."""

import copy
import warnings
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import datadict, uid

from somlvq import InputError, read_image
from somlvq.io.acquisition import image_kind, site_name
from somlvq.io.dicom import header
from somlvq.io.dicom.frames import read_frames
from somlvq.io.dicom.pixels import stored_values
from tests.io.files import array, image_of, item, save, save_series, scan, slices

SAMPLES = Path(pydicom.__file__).parent / "data"


def test_our_tags_are_the_standards():
    renamed = {tag for tag, name in header.NAMES.items() if datadict.keyword_for_tag(tag) != name}
    assert {datadict.keyword_for_tag(tag): header.NAMES[tag] for tag in renamed} == {
        "MediaStorageSOPClassUID": "SOPClassUID",
        "FrameType": "ImageType",
        "FrameAcquisitionDateTime": "AcquisitionDateTime",
        "EffectiveEchoTime": "EchoTime",
        "TemporalPositionIndex": "TemporalPositionIdentifier",
    }
    assert all(datadict.keyword_for_tag(tag) == name for tag, name in header.SEQUENCES.items())
    codes = {"US": "H", "UL": "I", "FD": "d"}
    kinds = {tag: datadict.dictionary_VR(tag)[:2] for tag in header.NAMES}
    assert {tag: codes[kind] for tag, kind in kinds.items() if kind in codes} == header.BINARY


@pytest.mark.parametrize(
    "name",
    [
        *("MR_small.dcm", "MR_small_implicit.dcm", "MR_small_bigendian.dcm", "CT_small.dcm"),
        *("image_dfl.dcm", "JPEG2000.dcm", "rtstruct.dcm", "rtplan.dcm", "UN_sequence.dcm"),
        *("nested_priv_SQ.dcm", "ExplVR_LitEndNoMeta.dcm", "SC_rgb_jpeg.dcm", "test-SR.dcm"),
    ],
)
def test_headers_equal_pydicoms(name):
    path = SAMPLES / "test_files" / name
    ours = header.read_header(path, path.read_bytes()[:140])
    with warnings.catch_warnings(action="ignore"):
        theirs = pydicom.dcmread(path, force=True)
    assert (ours.pixels_at is not None) == ("PixelData" in theirs)
    for tag in header.NAMES.keys() & theirs.keys():
        if (element := theirs[tag]).VM:
            values = element.value if element.VM > 1 else [element.value]
            found = ours.tags[header.NAMES[tag]].split("\\")
            assert [text.strip() for text in found] == [str(value) for value in values]


@pytest.mark.parametrize(
    "name", ["bigendian", "implicit", "RLE", "jp2klossless", "jpeg_ls_lossless"]
)
def test_every_syntax_gives_the_same_pixels(name):
    frames = read_frames(SAMPLES / "test_files" / f"MR_small_{name}.dcm")
    plain = pydicom.dcmread(SAMPLES / "test_files" / "MR_small.dcm").pixel_array
    assert_array_equal(stored_values(frames)[0], plain)


def test_twelve_bit_jpeg_equals_simpleitks():
    path = SAMPLES / "test_files" / "JPGExtended.dcm"
    assert_array_equal(stored_values(read_frames(path)), array(sitk.ReadImage(path)))


@pytest.mark.parametrize(
    ("charset", "text"), [("ISO_IR 100", "Schädel"), ("ISO_IR 192", "肾"), ("ISO_IR 144", "почка")]
)
def test_a_series_is_chosen_by_its_name_in_any_character_set(tmp_path, charset, text):
    named = slices(scan(1), 2, SpecificCharacterSet=charset, SeriesDescription=text)
    save_series(slices(scan(), 1) + named, tmp_path)
    assert_array_equal(array(read_image(f"{tmp_path}::series={text}")), array(scan(1)))
    assert_array_equal(array(read_image(tmp_path / "I7")), array(scan(1)))


def test_a_deflated_series_is_read_within_the_limit(tmp_path, monkeypatch):
    datasets = slices(scan())
    for dataset in datasets:
        dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert_array_equal(array(read_image(save_series(datasets, tmp_path))), array(scan()))
    monkeypatch.setattr(header, "MAX_DICOM_HEADER_BYTES", 500)
    with pytest.raises(InputError, match="too large"):
        read_image(tmp_path)


def test_unused_high_bits_are_ignored(tmp_path):
    values = array(scan()) - 100
    stored = image_of((values & 0x0FFF | 0x5000).astype(np.int16))
    save_series(slices(stored, BitsStored=12, HighBit=11), tmp_path)
    assert_array_equal(array(read_image(tmp_path)), values)


def test_each_slice_has_its_own_rescaling_and_maybe_its_own_series_uid(tmp_path):
    datasets = slices(scan())
    for z, dataset in enumerate(datasets):
        dataset.update({"RescaleSlope": z + 0.5, "RescaleIntercept": -z})
        dataset.SeriesInstanceUID = uid.generate_uid()
    z = np.arange(6)[:, None, None]
    assert_allclose(
        array(read_image(save_series(datasets, tmp_path))), array(scan()) * (z + 0.5) - z
    )


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
@pytest.mark.parametrize("undefined_lengths", [False, True])
def test_enhanced_frames_of_two_echoes_in_any_order(tmp_path, syntax, undefined_lengths):
    frames = slices(scan(0), EchoTime=2) + slices(scan(1), EchoTime=5)
    frames = [frames[n] for n in np.random.default_rng(0).permutation(12)]
    whole = copy.deepcopy(frames[0])
    whole.file_meta.TransferSyntaxUID = syntax
    whole.SOPClassUID, whole.NumberOfFrames = uid.EnhancedMRImageStorage, 12
    whole.PixelData = b"".join(frame.PixelData for frame in frames)
    whole.SharedFunctionalGroupsSequence = [
        item(PixelValueTransformationSequence=[item(RescaleSlope=2, RescaleIntercept=0)])
    ]
    whole.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=frame.ImagePositionPatient)],
            MREchoSequence=[item(EffectiveEchoTime=float(frame.EchoTime))],
            RealWorldValueMappingSequence=[item(RescaleSlope=77)],
        )
        for frame in frames
    ]
    for element in whole.iterall():
        if element.VR == "SQ":
            element.is_undefined_length = undefined_lengths
            for entry in element.value:
                entry.is_undefined_length_sequence_item = undefined_lengths
    path = save(whole, tmp_path / "enhanced")
    for echo in range(2):
        assert_array_equal(array(read_image(f"{path}::volume={echo}")), 2 * array(scan(echo)))


@pytest.mark.parametrize(
    "tags",
    [
        {"TemporalPositionIdentifier": (1, 2)},
        {"AcquisitionTime": ("095959", "100001")},
        {"AcquisitionNumber": (9, 10)},
        {"TriggerTime": (900, 1000)},
        {"EchoTime": (2.4, 10)},
        {"DiffusionBValue": (50.0, 800.0)},
    ],
)
def test_volumes_are_told_apart_by_any_one_tag(tmp_path, tags):
    ((name, values),) = tags.items()
    save_series([d for n in (1, 0) for d in slices(scan(n), **{name: values[n]})], tmp_path)
    for n in range(2):
        assert_array_equal(array(read_image(f"{tmp_path}::volume={n}")), array(scan(n)))


@given(st.lists(st.integers(0, 11), min_size=1, max_size=20), st.booleans())
@example([0, 7], True)
@example([0, 7], False)
def test_any_heap_of_slices_gives_true_voxels_or_an_error(tmp_path_factory, picks, is_tagged):
    """Slices of two time points, with any of them lost or repeated."""
    truths, folder = [scan(0), scan(1)], tmp_path_factory.mktemp("heap")
    pool = [
        dataset
        for n, truth in enumerate(truths)
        for dataset in slices(
            truth, **{"TemporalPositionIdentifier" if is_tagged else "AcquisitionNumber": n + 1}
        )
    ]
    save_series([pool[pick] for pick in picks], folder)
    try:
        image = read_image(f"{folder}::volume=0")
    except InputError as error:
        assert "missing" in str(error)
        return
    expected = [
        sitk.Resample(truth, image, interpolator=sitk.sitkNearestNeighbor) for truth in truths
    ]
    agrees = np.array([(array(image) == array(one)).all(axis=(1, 2)) for one in expected])
    # Scanners also number acquisitions within one volume, so without a time point's own tag, one
    # slice for each position is a volume as far as any reader can tell.
    is_undecidable = not is_tagged and len({pick % 6 for pick in picks}) == len(set(picks))
    assert agrees.any(axis=0).all() if is_undecidable else agrees.all(axis=1).any()


@pytest.mark.parametrize("lost", [0, 3, 5])
@pytest.mark.parametrize("kept_bytes", [0, 150, 400, -10])
def test_no_truncated_slice_is_passed_over(tmp_path, lost, kept_bytes):
    for z, dataset in enumerate(slices(scan())):
        save(dataset, tmp_path / f"{z}.dcm")
    path = tmp_path / f"{lost}.dcm"
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=f"{lost}.dcm is truncated"):
        read_image(tmp_path)


@pytest.mark.parametrize(
    ("flags", "description", "kind"),
    [
        (r"DERIVED\PRIMARY\DIXON\WATER", "t1_vibe_dixon_tra_W", "water"),
        (r"DERIVED\PRIMARY\DIXON\WATER\SUB", "t1_vibe_dixon_tra_W", "subtraction"),
        (r"ORIGINAL\PRIMARY\DIXON\OPP_PHASE", "", "opposed-phase"),
        (r"DERIVED\PRIMARY\IP\IP\DERIVED", "mDIXON", "in-phase"),
        ("", "FAT: Ax LAVA-Flex", "fat"),
        ("", "t1_vibe_dixon_F_art", "fat"),
        ("", "t1_vibe_dixon_in", "in-phase"),
        ("", "OutPhase: LAVA", "opposed-phase"),
        ("", "(512/7/1)-(512/6/1)", "subtraction"),
        (r"DERIVED\SECONDARY\M", "T2 fat sat in breath-hold", None),
    ],
)
def test_kinds_of_image(flags, description, kind):
    assert image_kind(flags, description) == kind


def test_one_scanner_has_one_site_name():
    assert site_name("SIEMENS", 2.89362) == site_name("Siemens Healthineers", 3) == "Siemens 3T"
    assert site_name("GE MEDICAL SYSTEMS", 15_000) == "GE 1.5T"
    assert site_name("", None) is None
