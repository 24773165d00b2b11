"""What the viewer stores, without a browser."""

import base64
import io
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from somlvq.prepared import Crop
from somlvq.report.viewer import read_cases
from somlvq.report.viewer.boxes import NO_DATA, box_labels, pack_box
from somlvq.report.viewer.neurons import contrast_phases, neuron_colours, neuron_words
from somlvq.report.viewer.preview import SIDE, preview_strip
from tests.report.viewer.cohorts import ORIENTATIONS, marked_crops

VALUES = st.floats(-1e6, 1e6, width=32, allow_subnormal=False) | st.sampled_from([np.nan, np.inf])


@given(arrays(np.float32, (1, 2, 3, 4), elements=VALUES), arrays(np.uint16, (2, 3, 4)))
def test_a_box_keeps_labels_and_gaps_exactly_and_values_to_half_a_level(values, labels):
    box = pack_box(Crop(values, labels > 0, np.eye(4)), [4.0], labels)

    (channel,) = box["channels"]
    coarse, fine = (base64.b64decode(channel[part]) for part in ("coarse", "fine"))
    levels = 256 * np.array([*zlib.decompress(coarse)]) + [*fine]
    known = np.isfinite(values.ravel())
    assert_array_equal(box_labels(box), labels)
    assert_array_equal(levels != NO_DATA, known)
    restored = channel["low"] + channel["step"] * levels[known]
    assert_allclose(restored, values.ravel()[known] / 4, rtol=1e-6, atol=0.51 * channel["step"])


def test_one_hot_voxel_does_not_darken_the_window():
    values = np.random.default_rng(0).uniform(0, 2, (1, 10, 20, 20)).astype(np.float32)
    values[0, 0, 0, 0] = 500
    mask = np.ones(values.shape[1:], bool)

    (channel,) = pack_box(Crop(values, mask, np.eye(4)), [1.0], mask.astype(np.uint16))["channels"]
    assert channel["window"] == pytest.approx([0, 2], abs=0.05)


@pytest.mark.parametrize(
    ("spacing", "side"), [((3, 3, 3), (1, -1)), ((3, 4, 3), (1, -1)), ((4, 3, 3), (-1, -1))]
)
def test_a_preview_is_radiological_in_every_storage_orientation(spacing, side):
    for axes in ORIENTATIONS:
        strip = preview_strip(marked_crops(np.diag(spacing) @ axes).tumour, [(100, 900)] * 2)
        tile = np.asarray(Image.open(io.BytesIO(strip)))[:, SIDE:, 2]
        assert tuple(np.sign(np.argwhere(tile > 150).mean(axis=0) - SIDE / 2)[::-1]) == side, axes


def test_rewriting_removes_the_cases_that_left_and_nothing_else(cohort):
    note = cohort.folder / "cases" / "my notes.js"
    note.write_text("mine")
    cohort.write(cohort.records[:1])

    (kept,) = read_cases(cohort.folder)
    names = {path.name for path in note.parent.iterdir()}
    assert names == {note.name, f"{kept.file}.js", f"{kept.file}.jpg"}


def test_like_neurons_get_like_colours_wherever_they_lie_on_the_map():
    weights = np.random.default_rng(0).normal(size=(81, 4)) * [2, 1.5, 1, 0.2]
    assert spearmanr(pdist(weights), pdist(neuron_colours(weights)))[0] > 0.75


def describe(calibrated, divisors):
    calibrated = np.array(calibrated, float)
    standardised = (calibrated - calibrated.mean(axis=0)) / calibrated.std(axis=0)
    phases = contrast_phases(calibrated, divisors)
    return neuron_words(calibrated, standardised, list(divisors), phases)


def test_words_name_brightness_and_enhancement():
    rows = [[0.5, 1.0, 1.3, 1.5], [1.0, 1.0, 3.0, 2.5], [2.0, 0.5, 0.5, 0.52], [1.0, 1.0, 2.0, 1.9]]
    assert describe(rows, {"t2w": "t2w", "t1w": "t1w", "art": "t1w", "ven": "t1w"})[:3] == [
        "dark on t2w, bright on t1w, enhances little (most on ven)",
        "bright on t1w, enhances strongly (most on art)",
        "very bright on t2w, very dark on t1w, hardly enhances",
    ]


def test_a_darker_channel_that_shares_a_divisor_is_not_called_enhancement():
    words = describe([[1.0, 0.3], [1.1, 1.0], [0.9, 0.8]], {"in": "in", "opposed": "in"})
    assert words[0] == "very dark on opposed"
