"""One case in the browser: its pictures, and their link to the map."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from somlvq.report.viewer.index import read_cohort
from tests.report.viewer.cohorts import (
    ORIENTATIONS,
    marked_crops,
    synthetic_cohort,
    synthetic_crops,
)

GRID = (3, 4)
SLICE = ((12, 16), (3.0, 2.0))  # Rows and columns, and their spacing.


def lit(viewer, panel):
    """The voxels of this slice that are coloured, not grey."""
    return np.ptp(viewer.voxel_colours(*SLICE, panel), axis=-1) > 10


def lit_in_every_slice(viewer, panel):
    viewer.page.keyboard.press("PageDown")
    slices = []
    for _ in range(5):
        slices.append(lit(viewer, panel))
        viewer.page.keyboard.press("ArrowUp")
    return np.array(slices)  # The last slice is the lowest, as z counts them.


def test_the_lit_voxels_are_exactly_those_of_the_clicked_neuron(viewer, cohort):
    neurons = cohort.neurons("P0")
    viewer.open(cohort.folder, "P0")
    assert not lit(viewer, 0).any()
    for panel, neuron in [(0, 0), (1, 6), (0, 11)]:
        viewer.point_at_neuron(neuron, GRID)
        viewer.click()
        assert (neurons == neuron).any()
        assert_array_equal(lit_in_every_slice(viewer, panel), neurons == neuron)


def test_a_brush_lights_its_rectangle_shift_adds_and_escape_clears(viewer, cohort):
    neurons = cohort.neurons("P1")
    viewer.open(cohort.folder, "P1")
    viewer.point_at_neuron(6, GRID)
    viewer.page.mouse.down()
    viewer.point_at_neuron(1, GRID)
    viewer.page.mouse.up()
    viewer.page.keyboard.down("Shift")
    viewer.point_at_neuron(8, GRID)
    viewer.click()
    viewer.page.keyboard.up("Shift")

    assert_array_equal(lit(viewer, 0), np.isin(neurons[4 - viewer.slice], [1, 2, 5, 6, 8]))
    viewer.page.keyboard.press("Escape")
    assert not lit(viewer, 0).any()


def test_pointing_at_a_voxel_shows_its_neuron_and_calibrated_values(viewer, cohort):
    viewer.open(cohort.folder, "P2")
    voxel = (4 - viewer.slice, 3, 9)
    viewer.point_at_voxel(*voxel[1:], *SLICE)

    *values, name, _ = viewer.texts(".readout")
    raw = cohort.crops["P2"].tumour.values[:, *voxel]
    assert [float(value) for value in values] == pytest.approx(raw / [100, 200], abs=0.006)
    assert name == f"Neuron {cohort.neurons('P2')[voxel] + 1}"
    assert viewer.texts(".case .neuron h3 b") == [name]


def test_the_overlay_gives_each_voxel_its_neurons_colour(viewer, cohort):
    viewer.open(cohort.folder, "P0")
    viewer.page.locator("input[type=range]").fill("1")

    neurons = cohort.neurons("P0")[4 - viewer.slice]
    colours = np.array(read_cohort(cohort.folder)["neurons"]["colours"])
    shown = viewer.voxel_colours(*SLICE, panel=2)
    assert_array_equal(shown[neurons >= 0], colours[neurons[neurons >= 0]])


def test_the_evidence_on_the_image_sides_with_each_neurons_share(viewer, cohort):
    viewer.open(cohort.folder, "P1")
    crop = cohort.crops["P1"].tumour
    shares = cohort.classifier.explain(crop.values[:, crop.mask].T / [100, 200], "malign").shares
    neurons = cohort.neurons("P1")[4 - viewer.slice]
    telling = (neurons >= 0) & (np.abs(shares[neurons]) > 0.02 * np.abs(shares).max())

    red, _, blue = viewer.voxel_colours(*SLICE, panel=3)[telling].T
    assert telling.sum() > 20
    assert_array_equal(red > blue, shares[neurons[telling]] > 0)


def test_the_wheel_scrolls_and_a_drag_sets_one_channels_window(viewer, cohort):
    viewer.open(cohort.folder, "P0")
    first = viewer.slice
    viewer.point_at_voxel(1, 1, *SLICE)
    viewer.page.mouse.wheel(0, 100)
    viewer.page.get_by_text(f"Slice {first + 2} of 5").wait_for()
    before = [viewer.voxel_colours(*SLICE, panel) for panel in (0, 1)]

    viewer.page.mouse.down()
    viewer.point_at_voxel(5, 1, *SLICE)
    viewer.page.mouse.up()
    assert viewer.voxel_colours(*SLICE, 0).mean() < before[0].mean() - 20
    assert_array_equal(viewer.voxel_colours(*SLICE, 1), before[1])
    viewer.page.keyboard.press("r")
    assert_array_equal(viewer.voxel_colours(*SLICE, 0), before[0])


def test_the_scale_bar_is_true_and_the_reference_has_its_contour(viewer, cohort):
    viewer.open(cohort.folder, "P0")
    _, columns = viewer.centres(*SLICE)
    bar = viewer.page.locator(".scale").first
    length_mm = float(bar.text_content().removesuffix(" mm"))
    per_mm = (columns[-1] - columns[0]) / (15 * 2.0)
    assert bar.bounding_box()["width"] == pytest.approx(length_mm * per_mm, rel=0.01)

    viewer.page.get_by_role("button", name="Reference").click()
    red, green, _ = np.moveaxis(viewer.pixels(), -1, 0)
    outline = np.argwhere(green > red + 40)
    rows, columns = viewer.centres((6, 6), SLICE[1])
    corner = [(rows[1] + rows[2]) / 2, (columns[1] + columns[2]) / 2]
    assert outline.min(axis=0) == pytest.approx(corner, abs=2)


def marker_side(viewer):
    """Whether the marker is right (1) or left (-1) of the middle, and below or above it."""
    pixels = viewer.pixels().min(axis=-1)
    middle = np.argwhere(pixels > 200).mean(axis=0) - np.divide(pixels.shape, 2)
    return tuple(np.sign(middle[::-1]))


def test_the_patients_left_is_on_the_screens_right_in_every_storage_orientation(viewer, cohort):
    for number, axes in enumerate(ORIENTATIONS):
        cohort.add(f"M{number}", marked_crops(3.0 * axes))
    cohort.write()
    viewer.page.set_viewport_size({"width": 800, "height": 400})

    for number, axes in enumerate(ORIENTATIONS):
        viewer.open(cohort.folder, f"M{number}")
        assert marker_side(viewer) == (1, -1), axes
        assert viewer.texts(".side")[:4] == ["R", "L", "A", "P"]


def test_a_coronal_oblique_scan_opens_in_its_own_plane(viewer, cohort):
    cos, sin = np.cos(np.radians(20)), np.sin(np.radians(20))
    turned = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    cohort.add("C", marked_crops(turned @ [[-2, 0, 0], [0, 0, 4], [0, 2, 0]]))
    cohort.write()

    viewer.open(cohort.folder, "C")
    assert "Coronal, oblique by 20°" in viewer.texts(".position")[0]
    assert viewer.texts(".side")[:4] == ["RA", "LP", "S", "I"]
    assert marker_side(viewer) == (1, -1)
    viewer.page.get_by_role("button", name="Sagittal").click()
    assert viewer.texts(".side")[:4] == ["AL", "PR", "S", "I"]
    assert marker_side(viewer) == (-1, -1)


def test_the_reasons_add_up_to_the_score_and_light_their_tissue(viewer, cohort):
    viewer.open(cohort.folder, "P1")
    crop = cohort.crops["P1"].tumour
    reason = cohort.classifier.explain(crop.values[:, crop.mask].T / [100, 200])
    totals = [float(text.split()[0]) for text in viewer.texts(".reasons h3 .hint")]
    assert totals[0] - totals[1] == pytest.approx(reason.shares.sum(), abs=0.002)
    assert f"{reason.score:+.2f} for {reason.label}" in viewer.texts(".balance")[0]

    row = viewer.page.locator(".reasons button").first
    listed = np.array(re.findall(r"\d+", row.get_attribute("title")), int) - 1
    assert row.text_content().endswith(f"{reason.shares[listed].sum():.3f}")
    row.click()
    assert_array_equal(lit(viewer, 0), np.isin(cohort.neurons("P1")[4 - viewer.slice], listed))


def test_the_most_similar_tumours_are_each_classs_nearest_but_itself(viewer, cohort):
    viewer.open(cohort.folder, "P0")
    maps = cohort.training.maps
    ranked = [at for at in np.linalg.norm(maps - maps[0], axis=1).argsort() if at]

    expected = [[f"P{at}" for at in ranked if at % 2 == odd][:3] for odd in (1, 0)]
    assert viewer.texts(".similar a .name") == [*expected[0], *expected[1]]
    viewer.page.locator(".similar a").first.click()
    viewer.wait_for(expected[0][0])


@pytest.mark.parametrize(("channels", "classes", "grid"), [(1, 2, (1, 5)), (12, 4, (30, 30))])
def test_any_channels_classes_and_map_and_a_case_without_a_label(
    viewer, tmp_path, channels, classes, grid
):
    names = [f"channel {at}" for at in range(channels)]
    cohort = synthetic_cohort(tmp_path, channels=names, classes="abcd"[:classes], grid=grid)
    cohort.add("new", synthetic_crops(99, channels))
    cohort.write()

    viewer.open(cohort.folder, "new")
    assert viewer.texts(".channel .title") == names
    assert "none given" in viewer.texts(".verdict")[0]
    assert len(viewer.texts(".similar")) == classes
    neurons = cohort.neurons("new")
    viewer.point_at_neuron(neurons.max(), grid)
    viewer.click()
    assert_array_equal(lit(viewer, channels - 1), neurons[4 - viewer.slice] == neurons.max())


def test_a_missing_case_file_says_what_to_do(viewer, cohort):
    (cohort.folder / "cases" / f"{cohort.records[0].file}.js").unlink()
    viewer.open(cohort.folder)
    viewer.page.locator(".card", has_text="P0").click()

    assert "whole folder" in viewer.page.locator(".failure").text_content()
    assert "ERR_FILE_NOT_FOUND" in viewer.complaints.pop()
