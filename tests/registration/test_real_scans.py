import numpy as np
import pytest
import SimpleITK as sitk

from somlvq_registration import index_to_lps, register
from somlvq_registration.transforms import separation, translation
from tests.registration.scenes import like, motion, points_of


def test_the_prostate_comes_back_after_its_headers_are_displaced(shared):
    folder = shared / "data" / "prostate" / "ProstateX-0218"
    t2w, phase = (
        sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder / name)))
        for name in ("t2w", "post_early")
    )
    box = np.zeros(t2w.GetSize()[::-1], np.uint8)
    box[7:13, 130:190, 130:190] = 1
    mask, points = like(t2w, box), points_of(t2w[130:190:6, 130:190:6, 7:13]).reshape(-1, 3)
    own, placed = register(t2w, phase, mask), index_to_lps(phase)
    assert own.verdict != "failed"

    centre = points.mean(axis=0)
    for shift, degrees in [
        ((0, 0, 15), (10, 0, 0)),
        ((-9, 12, 0), (0, -6, 8)),
        ((5, -10, -10), (-6, 8, 0)),
    ]:
        move = translation(centre) @ motion(shift, degrees) @ translation(-centre)
        phase.SetOrigin((move @ placed)[:3, 3].tolist())
        phase.SetDirection(((move @ placed)[:3, :3] / phase.GetSpacing()).ravel().tolist())
        assert separation(register(t2w, phase, mask).matrix, move @ own.matrix, points) < 1


@pytest.mark.parametrize("channel", ["t1", "t1ce"])
def test_no_cropped_glioma_fails(shared, channel):
    shifts = []
    for path in sorted((shared / "data" / "glioma").glob("*/mask.nii.gz"))[::2]:
        names = ("flair", channel, "mask")
        fit = register(*(sitk.ReadImage(path.with_name(f"{name}.nii.gz")) for name in names))
        assert fit.verdict != "failed", path.parent.name
        shifts.append(fit.figures["shift_mm"])
    assert np.median(shifts) < 1
    assert max(shifts) < 6  # about one slice
