import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from skimage.measure import marching_cubes, mesh_surface_area

from somlvq.radiomics.features.shape import shape_features
from somlvq.radiomics.names import FEATURES

SPACING = (2.5, 0.9, 0.7)


def shape_of(inside):
    return dict(zip(FEATURES["shape"], shape_features(inside, SPACING), strict=True))


def mesh_of(inside):
    vertices, faces, *_ = marching_cubes(np.pad(inside, 1), 0.5, method="lorensen")
    return vertices.astype(float) * SPACING, faces


@given(st.integers(0, 2**32))
def test_diameters_and_axes_of_a_random_mask(seed):
    rng = np.random.default_rng(seed)
    inside = rng.random(rng.integers(1, 8, 3)) < rng.uniform(0.1, 1)
    inside[0, 0, 0] = True
    vertices, _ = mesh_of(inside)
    variances = np.linalg.eigvalsh(np.cov((np.argwhere(inside) * SPACING).T, ddof=0))

    found = shape_of(inside)

    assert found["Maximum3DDiameter"] == pytest.approx(pdist(vertices).max())
    for axis, name in enumerate(["Slice", "Column", "Row"]):
        in_plane = pdist(vertices[:, [axis]]) == 0
        assert found[f"Maximum2DDiameter{name}"] == pytest.approx(pdist(vertices)[in_plane].max())
    lengths = [found[f"{name}AxisLength"] for name in ("Least", "Minor", "Major")]
    assert lengths == pytest.approx(4 * np.sqrt(variances.clip(0)), abs=1e-6)


def test_the_mesh_of_an_ellipsoid():
    inside = np.linalg.norm(np.indices((11, 25, 31)).T / (5, 12, 15) - 1, axis=-1).T <= 1
    vertices, faces = mesh_of(inside)

    found = shape_of(inside)

    assert found["SurfaceArea"] == pytest.approx(mesh_surface_area(vertices, faces), rel=5e-3)
    volume = abs(np.linalg.det(vertices[faces]).sum()) / 6
    assert found["MeshVolume"] == pytest.approx(volume, rel=5e-3)
    assert found["VoxelVolume"] == pytest.approx(inside.sum() * np.prod(SPACING))
