import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose
from PIL import Image

from somlvq import read_image
from somlvq.cli import main
from somlvq.io.grid import moved
from somlvq.io.landmarks import read_transform
from somlvq.phantom.shapes import pose
from somlvq.prepare.grids import Box
from somlvq.subject import Source


def register(fixed, moving, mask, out, *options):
    return main(["register", *map(str, (fixed, moving, "--mask", mask, "--out", out, *options))])


def test_it_writes_a_transform_an_image_and_a_picture(patient, tmp_path, capsys):
    fixed, subject = sitk.DICOMOrient(patient.images["t2w"], "RSA"), patient.subject
    out, image, picture = (tmp_path / "new" / name for name in ("a.tfm", "a.nii.gz", "a.png"))
    files = patient.saved(fixed), subject.images["art"], subject.mask, out

    assert register(*files, "--resampled", image, "--picture", picture) == 0

    assert capsys.readouterr().out.startswith("verdict: good")
    assert patient.error_mm(read_transform(Source(out)), "art") < 1
    moving = sitk.Cast(patient.images["art"], sitk.sitkFloat32)
    expected, written = sitk.Resample(moving, fixed, sitk.ReadTransform(out)), sitk.ReadImage(image)
    assert_allclose(Box.of(written).affine, Box.of(fixed).affine, atol=1e-4)
    assert_allclose(sitk.GetArrayFromImage(written), sitk.GetArrayFromImage(expected), atol=0.01)
    with Image.open(picture) as opened:
        assert opened.format == "PNG"


def test_a_failed_fit_exits_2_and_leaves_a_picture(patient, tmp_path, capsys):
    subject = patient.row({"art": patient.noise("art")})

    assert (
        register(subject.images["t2w"], subject.images["art"], subject.mask, tmp_path / "a.tfm")
        == 2
    )

    (picture,) = tmp_path.glob("*.jpg")
    assert str(picture) in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--resampled", "--picture"])
def test_it_overwrites_no_input(patient, tmp_path, option):
    fixed, moving, *_ = patient.subject.images.values()
    before = moving.path.read_bytes()

    assert register(fixed, moving, patient.subject.mask, tmp_path / "a.tfm", option, moving) == 2
    assert moving.path.read_bytes() == before
    assert not list(tmp_path.iterdir())


def test_real_dicom_comes_back_to_its_own_fit_from_displaced_headers(shared, tmp_path):
    case = shared / "data" / "prostate" / "ProstateX-0218"
    grid, moving = Box.of(read_image(case / "t2w")), read_image(case / "post_early")
    box = np.zeros(grid.shape, np.uint8)
    box[6:14, 128:192, 128:192] = 1
    sitk.WriteImage(grid.image(box), mask := tmp_path / "box.mha")
    points = moved(grid.affine, np.argwhere(box)[::97, ::-1])
    centre = points.mean(axis=0)
    displacement = pose(centre + np.array([9, -8, 8]), (5, -5, 7)) @ pose(-centre)
    displaced = Box(moving.GetSize(), displacement @ Box.of(moving).affine)
    sitk.WriteImage(displaced.image(sitk.GetArrayFromImage(moving)), tmp_path / "moved.mha")

    assert register(case / "t2w", case / "post_early", mask, tmp_path / "own.tfm") == 0
    assert register(case / "t2w", tmp_path / "moved.mha", mask, tmp_path / "back.tfm") == 0

    own, back = (read_transform(Source(tmp_path / name)) for name in ("own.tfm", "back.tfm"))
    assert np.linalg.norm(moved(displacement @ own - back, points), axis=1).mean() < 1
