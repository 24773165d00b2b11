"""Every kind of contour gives the voxels that were drawn."""

import json
import zipfile

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from roifile import ImagejRoi
from skimage.measure import points_in_poly

from somlvq import InputError, read_image, read_mask
from somlvq.io.landmarks import read_point
from somlvq.io.polygons import even_odd
from somlvq.io.sources import as_source
from tests.io import files
from tests.io.files import (
    ORIENTATIONS,
    array,
    image_of,
    save,
    save_series,
    scan,
    slices,
    tumour,
    write,
)


def other(angles=(0, 0, 0)):
    values = np.zeros_like(array(tumour()))
    values[5, :2, :2] = 1
    return image_of(values, angles)


@given(st.integers(0, 2**32 - 1), st.lists(st.integers(3, 12), min_size=1, max_size=3))
def test_filling_equals_a_point_by_point_test(seed, corners):
    rng = np.random.default_rng(seed)
    polygons = [rng.uniform(0, (16, 11), (count, 2)) for count in corners]
    centres = np.argwhere(np.ones((12, 17)))[:, ::-1]
    expected = sum(points_in_poly(centres, polygon) for polygon in polygons) % 2
    assert_array_equal(even_odd(polygons, (12, 17)).ravel(), expected)


@pytest.mark.parametrize("kind", ["RTSTRUCT", "BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("orientation", ["LPS", "RPI", "PIL", "LIA"])
def test_dicom_contours_on_any_plane(tmp_path, kind, orientation):
    turn = (12, -7, 20)
    source = slices(sitk.DICOMOrient(scan(angles=turn), orientation))
    masks = {"node": other(turn), "GTV": tumour(turn)}
    masks = {name: sitk.DICOMOrient(mask, orientation) for name, mask in masks.items()}
    if kind == "RTSTRUCT":
        outline = files.structure_set(source, masks)
    else:
        outline = files.segmentation(source, masks, kind)
    path, image = save(outline, tmp_path / "outline"), read_image(save_series(source, tmp_path))
    assert_array_equal(array(read_mask(f"{path}::segment=gtv", image)), array(tumour()))
    both = array(read_mask(f"{tmp_path}::label=1+2", image))
    assert_array_equal(both, array(tumour()) | array(other()))
    with pytest.raises(InputError, match="::segment=node, ::segment=GTV"):
        read_mask(path, image)


def test_a_fractional_segment_needs_a_threshold(tmp_path):
    fractions = image_of(array(tumour()) * 0.8 + array(other()) * 0.3)
    path = save(
        files.segmentation(slices(scan()), {"GTV": fractions}, "FRACTIONAL"), tmp_path / "s"
    )
    with pytest.raises(InputError, match="threshold"):
        read_mask(path, scan())
    mask = read_mask(f"{path}::segment=GTV::threshold=0.5", scan())
    assert_array_equal(array(mask), array(tumour()))


def test_contours_drawn_on_thicker_slices_keep_their_volume(tmp_path):
    path = save(files.structure_set(slices(scan()), {"GTV": tumour()}), tmp_path / "outline")
    thin = sitk.Expand(scan(), (1, 1, 3))
    assert_array_equal(array(read_mask(path, thin)), array(tumour()).repeat(3, axis=0))


def test_another_patients_contours_are_refused(tmp_path):
    path = save(files.structure_set(slices(scan(), 1, "P2"), {"GTV": tumour()}), tmp_path / "s")
    with pytest.raises(InputError, match="frame of reference"):
        read_mask(path, read_image(save_series(slices(scan()), tmp_path / "scan")))


@given(st.sampled_from(ORIENTATIONS), st.booleans())
def test_imagej_counts_pixels_as_the_file_stores_them(tmp_path_factory, orientation, is_dicom):
    folder, stored = tmp_path_factory.mktemp("imagej"), sitk.DICOMOrient(scan(), orientation)
    path = save_series(slices(stored), folder) if is_dicom else write(stored, folder / "scan.nrrd")
    roi = ImagejRoi.frompoints([[1, 2], [5, 2], [5, 4], [1, 4]])
    roi.position = 2
    with zipfile.ZipFile(folder / "RoiSet.zip", "w") as archive:
        archive.writestr("cortex.roi", roi.tobytes())
    image = read_image(path)
    inside = array(read_mask(folder / "RoiSet.zip", image)) > 0
    assert sorted(array(image)[inside]) == sorted(array(stored)[1, 2:4, 1:5].ravel())


@pytest.mark.parametrize(
    ("inside", "outside", "selector"),
    [
        (255, 0, ""),
        (1.0, np.nan, ""),
        (0.99999994, 0, "::label=1"),
        (7, -1, "::label=7"),
        (0.7, 0.2, "::threshold=0,7"),
        (0.1, 0, "::threshold=0"),
    ],
)
def test_label_values(tmp_path, inside, outside, selector):
    values = np.where(array(tumour()), inside, outside).astype(np.float32)
    path = write(image_of(values), tmp_path / "mask.nii")
    assert_array_equal(array(read_mask(f"{path}{selector}", scan())), array(tumour()))


def test_itk_snap_names(tmp_path):
    path = write(tumour() * 3 + other(), tmp_path / "labels.nii")
    (tmp_path / "readme.txt").write_text("3 is the tumour")
    (tmp_path / "names.txt").write_text('1 255 0 0 1 1 1 "node"\n  3 0 255 0 1.00 1 1 "tumour"\n')
    assert_array_equal(array(read_mask(f"{path}::segment=Tumour", scan())), array(tumour()))


@pytest.mark.parametrize("factors", [(2, 2, 1), (3, 1, 2)])
def test_a_finer_mask_and_a_finer_image(tmp_path, factors):
    fine = sitk.Expand(tumour(), factors, sitk.sitkNearestNeighbor)
    assert_array_equal(array(read_mask(write(fine, tmp_path / "f.nii"), scan())), array(tumour()))
    assert_array_equal(array(read_mask(write(tumour(), tmp_path / "c.nii"), fine)), array(fine))


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("::lable=1", "Did you mean 'label'"),
        ("::label=1::label=1", "repeats"),
        ("::label=one", "whole number"),
        ("::label=", "needs a value"),
        ("::series=2", "does not apply"),
        ("::label=1::threshold=0.5", "only one"),
        ("::label=2", "no voxels with label 2"),
        ("::threshold=2", "empty"),
    ],
)
def test_no_selector_is_ignored(tmp_path, selector, message):
    with pytest.raises(InputError, match=message):
        read_mask(f"{write(tumour(), tmp_path / 'mask.nii')}{selector}", scan())


def test_a_slicer_point_comes_in_lps(tmp_path):
    points = [{"label": "a", "position": [1, 2, 3]}, {"label": "b", "position": [4, 5, 6]}]
    path = tmp_path / "seed.mrk.json"
    path.write_text(json.dumps({"markups": [{"coordinateSystem": "RAS", "controlPoints": points}]}))
    assert read_point(as_source(f"{path}::segment=b")) == (-4, -5, 6)
    with pytest.raises(InputError, match="::segment=a, ::segment=b"):
        read_point(as_source(path))
