from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose

from somlvq.errors import InputError
from somlvq.io.grid import moved
from somlvq.io.manifest import read_manifest
from somlvq.phantom import write_cohort
from somlvq.phantom.cohort import manifest_text, plan_cohort
from somlvq.phantom.scanner import scan, tumour_mask
from somlvq.phantom.shapes import Lattice, Texture, pose

TOP_MANIFEST = Path(__file__).resolve().parents[2] / "data_manifest.csv"


def test_the_top_level_manifest_lists_the_demo():
    assert TOP_MANIFEST.read_text() == manifest_text(plan_cohort(), prefix="demo/")


def test_cohorts_have_the_papers_sizes_with_classes_balanced_and_matched():
    cases = plan_cohort()
    counts = Counter((case.cohort, case.sarcomatoid) for case in cases)

    assert list(counts.values()) == [9, 9, 3, 3, 5, 5]
    assert [case.volume_ml for case in cases[::2]] == [case.volume_ml for case in cases[1::2]]


def test_the_full_size_cohort_has_the_papers_number_of_development_voxels():
    voxels = 0
    for case in plan_cohort()[:24]:
        series = case.series("full")["t2w"]
        assert series.grid.shape == (72, 260, 320)
        voxels += np.count_nonzero(tumour_mask(case.abdomen(), series))

    assert voxels == pytest.approx(3.3e6, rel=0.05)


def test_sarcomatoid_tumours_hold_more_dark_poorly_enhancing_tissue_but_overlap():
    shares = {False: [], True: []}
    for case in plan_cohort():
        tumour, series = case.abdomen().tumour, case.series("tiny")["t2w"]
        layers = {name: share.sum() for share, name in tumour.layers(series.view(tumour)[1], 4)}
        shares[case.sarcomatoid].append(layers["sarcomatoid tumour"] / layers["tumour"])

    assert np.mean(shares[True]) > 1.5 * np.mean(shares[False])
    assert min(shares[True]) < max(shares[False])


def test_shapes_and_textures_equal_their_formulas():
    lattice = Lattice(pose((-9, 4, 2), (20, 30, -40)) @ np.diag([1.5, 2, 3, 1]), (5, 6, 7))
    points = moved(lattice.index_to_frame, np.moveaxis(np.indices(lattice.shape)[::-1], 0, -1))
    texture = Texture.draw(np.random.default_rng(0), 20, 8)

    radius = np.linalg.norm(points / (3, 4, 5), axis=-1)
    assert_allclose(lattice.radius((3, 4, 5)), radius, atol=1e-4)
    waves = np.sin(points @ texture.waves.T + texture.phases)
    assert_allclose(texture.on(lattice), waves.sum(axis=-1) / 2, atol=1e-4)


def test_the_files_hold_the_planned_scans_and_a_seed_fixes_them(tmp_path):
    def written(name, seed):
        manifest = read_manifest(
            write_cohort(tmp_path / name, tiny=True, cohorts=(1, 0, 0), seed=seed)
        )
        assert manifest.problems == ()
        return manifest.subjects[0].images["t2w"].path

    first, again, other = written("a", 0), written("b", 0), written("c", 1)

    assert first.read_bytes() == again.read_bytes() != other.read_bytes()
    (case,), image = plan_cohort((1, 0, 0)), sitk.ReadImage(first)
    series = case.series("tiny")["t2w"]
    assert (sitk.GetArrayFromImage(image) == scan(case.abdomen(), series, case.random(3))).all()
    corner = moved(series.grid.index_to_frame, (9, 8, 7))
    assert_allclose(image.TransformIndexToPhysicalPoint((9, 8, 7)), corner, atol=1e-3)


def test_a_users_manifest_is_not_overwritten(tmp_path):
    (tmp_path / "data_manifest.csv").write_text("subject\nmine\n")

    with pytest.raises(InputError, match="another cohort"):
        write_cohort(tmp_path, tiny=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["subject\nmine\n"]
