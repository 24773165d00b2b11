import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from somlvq.io.grid import moved
from somlvq.phantom.shapes import pose
from somlvq.prepare.grids import Box

GRID = Box((9, 8, 7), pose((3, -20, 11), (10, -25, 40)) @ np.diag([0.8, 1.1, 4.0, 1]))


def centres(box):
    return moved(box.affine, np.indices(box.shape).T[..., ::-1]).transpose(2, 1, 0, 3)


@given(st.integers(0, 10**6))
def test_a_linear_ramp_is_read_exactly_wherever_a_matrix_leads(seed):
    rng = np.random.default_rng(seed)
    slope, matrix = rng.normal(size=3), pose(rng.normal(size=3), rng.normal(size=3))
    points = moved(matrix, centres(GRID))

    read = GRID.sample(GRID.image(centres(GRID) @ slope), matrix)

    off_centre = np.abs(GRID.index_of(points) - np.subtract(GRID.size, 1) / 2)
    between_voxels = (off_centre <= np.subtract(GRID.size, 1) / 2).all(axis=-1)
    assert_allclose(read[between_voxels], (points @ slope)[between_voxels], atol=1e-4)
    assert_array_equal(np.isnan(read), (off_centre > np.divide(GRID.size, 2)).any(axis=-1))


@pytest.mark.parametrize("low", [(1, 2, 1), (-2, 2, 4)], ids=["inside", "overhanging"])
def test_an_image_is_copied_unchanged_onto_its_own_lattice(low):
    values = np.random.default_rng(0).normal(size=GRID.shape).astype(np.float32)
    values[4, 3, 2] = np.nan
    box = GRID.widened(np.array(low), np.add(low, 5), 0)
    rounded = Box(box.size, box.affine.astype(np.float32).astype(float))

    x, y, z = np.add(low, 5)
    expected = np.pad(values, 5, constant_values=np.nan)[z : z + 5, y : y + 5, x : x + 5]
    assert_array_equal(rounded.sample(GRID.image(values)), expected)


def test_the_margin_round_a_mask_stops_at_the_edge_of_its_image():
    mask = np.zeros(GRID.shape, bool)
    mask[3, 0, 4:6] = True

    box = Box.round_mask(GRID.image(mask), 2.0)

    assert_array_equal(box.sample_mask(GRID.image(mask)), mask[2:5, 0:3, 1:9])
