import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from somlvq.io.grid import moved
from somlvq.prepare.grids import Box
from somlvq.prepare.wand import grow

ABDOMEN_SEEDS = {
    "coronal_mr_ge": ((175, 132, 9), (76, 91, 7)),
    "coronal_mr_philips": ((89, 71, 4), (40, 59, 3)),
    "axial_mr": ((78, 57, 6), (35, 63, 8)),
    "axial_ct": ((31, 33, 8), (78, 35, 12)),
}


def inside(region, image):
    box = Box.of(region)
    return box.sample(image)[box.sample_mask(region)]


def ball_image(radius_mm):
    grid = Box((100, 100, 100), np.diag([2.0, 2, 2, 1]))
    z, y, x = np.ogrid[-100:100:2, -100:100:2, -100:100:2]
    values = np.where(x**2 + y**2 + z**2 < radius_mm**2, 100.0, 10.0)
    return grid.image(values + np.random.default_rng(0).normal(0, 2, grid.shape))


def test_twenty_seeds_in_a_noisy_shaded_cortex_agree(patient):
    rng, grid = np.random.default_rng(0), patient.grid("art")
    shading = np.linspace(0.7, 1.3, grid.size[1])[:, None]
    noise = rng.normal(0, 0.06 * patient.true_mean("art"), grid.shape)
    image = grid.image(patient.values("art") * shading + noise)
    cortex = sitk.GetArrayFromImage(patient.cortex("art"))
    near = grid.image(ndimage.binary_dilation(cortex))

    means = []
    for index in rng.choice(np.argwhere(cortex)[:, ::-1], 20):
        grown = grow(image, moved(grid.affine, index), arterial=True)
        assert (grown.fault, grown.remark) == (None, None)
        assert inside(grown.region, near).mean() > 0.97
        means.append(inside(grown.region, image).mean())

    assert np.ptp(means) < 0.05 * np.mean(means)


def test_a_seed_in_the_medulla_is_not_taken_for_cortex(patient):
    kidney, series = patient.abdomen.reference, patient.series["art"]
    place, lattice = series.view(kidney)
    _, (medulla, _), (sinus, _) = kidney.layers(lattice, series.blur_mm)
    depth = np.zeros(series.grid.shape)
    depth[place] = ndimage.distance_transform_edt((medulla > 0.9) & (sinus < 0.1))
    index = np.unravel_index(depth.argmax(), depth.shape)[::-1]

    grown = grow(patient.images["art"], moved(series.grid.index_to_frame, index), arterial=True)

    assert "into the bright cortex" in grown.fault


def test_a_seed_in_the_spleen_is_remarked_on(patient):
    spleen = patient.abdomen.parts[1]
    seed = moved(patient.motion("art", spleen.carrier), spleen.pose[:3, 3])

    assert "or be the spleen" in grow(patient.images["art"], seed, arterial=True).remark


@pytest.mark.parametrize(("radius_mm", "fault"), [(6, "too small"), (25, None), (60, "leaked")])
def test_a_region_must_have_the_size_of_a_kidney(radius_mm, fault):
    grown = grow(ball_image(radius_mm), (100, 100, 100))

    assert fault in grown.fault if fault else grown.fault is None


def test_another_tissue_is_sampled_near_the_seed():
    grown = grow(ball_image(90), (100, 100, 100), cortex=False)

    assert grown.fault is None
    assert 30 < inside(grown.region, grown.region).size * 0.008 < 66


def test_a_seed_outside_the_image_is_a_fault():
    assert "LPS or RAS" in grow(ball_image(25), (-100, -100, 100)).fault


@pytest.mark.parametrize("name", ABDOMEN_SEEDS)
def test_on_real_scans_it_stays_in_the_kidney_or_says_that_it_leaked(shared, name):
    folder = shared / "data" / "abdomen" / name
    image = sitk.ReadImage(folder / "image.nii.gz")
    for side, label, index in zip(("left", "right"), (3, 2), ABDOMEN_SEEDS[name], strict=True):
        if name.startswith("axial"):
            kidney = sitk.ReadImage(folder / "labels.nii.gz") == label
        else:
            kidney = sitk.ReadImage(folder / f"kidney_{side}.nii.gz") > 0

        grown = grow(image, image.TransformIndexToPhysicalPoint(index))

        if grown.fault and name != "axial_mr":
            assert "leaked" in grown.fault
        else:
            assert inside(grown.region, sitk.BinaryDilate(kidney)).mean() > 0.97
