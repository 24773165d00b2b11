"""One anatomy gives one array however it was stored, and a bad file says what is wrong."""

import gzip
import tracemalloc

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from somlvq import InputError, read_image, read_mask
from somlvq.io.digest import file_digest, fingerprint
from somlvq.io.grid import index_to_lps
from somlvq.io.images import as_image, read_volume
from somlvq.subject import Source
from tests.io.files import ORIENTATIONS, array, image_of, save_series, scan, slices, tumour, write

SUFFIXES = [".nii", ".nii.gz", ".hdr", ".nrrd", ".nhdr", ".mha", ".mhd"]
orientations = st.sampled_from(ORIENTATIONS)
angles = st.tuples(*[st.integers(-25, 25)] * 3)


def assert_same(image, expected):
    assert_array_equal(array(image), array(expected))
    assert_allclose(index_to_lps(image), index_to_lps(expected), atol=1e-4)


@pytest.mark.parametrize("suffix", [*SUFFIXES, "dicom"])
@settings(max_examples=12)
@given(orientations, orientations, angles)
def test_storage_changes_neither_voxels_nor_mask(tmp_path_factory, suffix, first, second, turn):
    folder, truth = tmp_path_factory.mktemp("stored"), scan(angles=turn)
    stored = sitk.DICOMOrient(truth, first)
    if suffix == "dicom":
        path = save_series(slices(stored), folder / "scan")
    else:
        path = write(stored, folder / f"scan{suffix}")
        assert_same(read_image(path, as_stored=True), stored)
    image = read_image(path)
    assert_same(image, truth)
    assert fingerprint(image) == fingerprint(stored)
    mask = write(sitk.DICOMOrient(tumour(turn), second), folder / "mask.nii.gz")
    assert_same(read_mask(mask, image), tumour(turn))


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_pixel_types_survive(tmp_path, dtype, suffix):
    values = array(scan()).astype(dtype)
    if values.dtype.kind == "f":
        values[0, 0, :2] = np.nan, np.inf
    image = read_image(write(image_of(values), tmp_path / f"scan{suffix}"))
    assert_array_equal(array(image), values, strict=True)


@pytest.mark.parametrize("orientation", ["LPS", "RAI", "SLP", "PIR"])
def test_an_image_of_many_slabs_is_put_together(tmp_path, monkeypatch, orientation):
    monkeypatch.setattr("somlvq.io.streams._CHUNK_BYTES", 200)
    truth = image_of(np.arange(300 * 9 * 8, dtype=np.int16).reshape(300, 9, 8))
    path = write(sitk.DICOMOrient(truth, orientation), tmp_path / "scan.nii.gz")
    assert_same(read_image(path), truth)


def test_images_of_one_volume_share_no_memory(tmp_path):
    volume = read_volume(Source(write(scan(), tmp_path / "scan.nii")))
    first, second = as_image(volume), as_image(volume)
    first[0, 0, 0] = -1
    assert_same(second, scan())


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_big_endian_scaled_nifti_in_microns(tmp_path, kind):
    affine = np.diag([-1000, -1000, 1000, 1]) @ index_to_lps(scan())
    header = kind.header_class(endianness=">")
    header.set_data_dtype(">i2")
    header.set_xyzt_units("micron")
    nibabel.save(kind(array(scan()).T * 0.37 - 5, affine, header), tmp_path / "scan.nii")
    image = read_image(tmp_path / "scan.nii")
    assert_allclose(array(image), nibabel.load(tmp_path / "scan.nii").get_fdata().T, rtol=1e-6)
    assert_allclose(index_to_lps(image), index_to_lps(scan()), atol=1e-4)


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
def test_nrrd_volumes_along_the_fastest_axis(tmp_path, encoding):
    values = np.stack([array(scan(seed)).T for seed in range(3)]).astype(">i2")
    header = {
        "encoding": encoding,
        "space": "right-anterior-superior",
        "space directions": [[np.nan] * 3, [-1, 0, 0], [0, -1.25, 0], [0, 0, 3]],
        "space origin": [11.5, -20.25, 7],
    }
    nrrd.write(str(tmp_path / "scan.nrrd"), values, header)
    assert_same(read_image(tmp_path / "scan.nrrd::volume=2"), scan(2))
    with pytest.raises(InputError, match=r"3 volumes.*::volume=2"):
        read_image(tmp_path / "scan.nrrd")
    with pytest.raises(InputError, match="no volume 3"):
        read_image(tmp_path / "scan.nrrd::volume=3")


def test_analyze_takes_only_a_mask_on_its_own_grid(tmp_path):
    for name, image in (("scan", scan()), ("mask", tumour())):
        pair = nibabel.AnalyzeImage(array(image).T, np.diag([1, 1.25, 3, 1]))
        nibabel.save(pair, tmp_path / f"{name}.img")
    image = read_image(tmp_path / "scan.img")
    inside = array(read_mask(tmp_path / "mask.hdr", image)) > 0
    assert array(image)[inside].sum() == (array(scan()) * array(tumour())).sum()
    with pytest.raises(InputError, match="states no orientation"):
        read_mask(write(tumour(), tmp_path / "other.nii"), image)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.6, 0.998])
def test_a_truncated_file_is_refused(tmp_path, suffix, kept):
    path = write(scan(), tmp_path / f"scan{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"scan\..* (truncated or )?corrupt"):
        read_image(path)


@pytest.mark.parametrize(
    ("size", "padding", "message"),
    [(30_000, 0, "too large"), (900, 0, "ends before"), (4, 2**25, "far more bytes")],
)
def test_a_false_size_is_refused(tmp_path, size, padding, message):
    header = nibabel.Nifti1Image(np.zeros((1, 1, 1), np.int16), np.eye(4)).header
    header.set_data_shape((size,) * 3)
    path = tmp_path / "scan.nii.gz"
    path.write_bytes(gzip.compress(header.binaryblock + bytes(200 + padding), 1))
    tracemalloc.start()
    with pytest.raises(InputError, match=message):
        read_image(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23


def test_the_digest_follows_a_detached_data_file_but_not_the_folder(tmp_path):
    first, second = (Source(write(scan(), tmp_path / name / "scan.mhd")) for name in "ab")
    assert file_digest(first) == file_digest(second)
    write(scan(1), second.path)
    assert file_digest(first) != file_digest(second)
