"""Try every shift at once, by correlating the directions of edges with Fourier transforms."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from somlvq_registration.kernels import Floats
from somlvq_registration.patches import Weight
from somlvq_registration.transforms import IDENTITY, Array, translation
from somlvq_registration.volume import CORNERS, Volume, whole


@dataclass(frozen=True, eq=False)
class Template:
    """The fixed image's edges on a lattice of equal steps."""

    edges: Floats  # (5, z, y, x), weighted
    centre: Array
    steps: Array  # columns: one step along x, y and z
    resolution: float

    @property
    def size(self) -> np.ndarray:
        return np.array(self.edges.shape[:0:-1])

    def box(self, reach: Array | float) -> Array:
        """Corners of the lattice, grown by `reach` mm."""
        return self.centre + (CORNERS * (self.size / 2 + reach / self.resolution)) @ self.steps.T


def make_template(fixed: Volume, box: Array, resolution: float, weight: Weight) -> Template:
    centre, steps = box.mean(axis=0), fixed.axes * resolution
    size = np.maximum(whole(np.ptp(box @ fixed.axes, axis=0) / resolution), 1)
    rows, along = _lattice(centre, steps, size)
    edges = _edges(fixed.sample(rows, along, IDENTITY)[3].reshape(size[::-1]))
    weights = weight(rows[:, None] + along).reshape(size[::-1]).astype(np.float32)
    weights *= edges.any(axis=0)
    # Without its mean, the template does not reward a mere likeness of slice direction.
    edges -= (edges * weights).sum(axis=(1, 2, 3), keepdims=True) / (weights.sum() + 1e-6)
    return Template(edges * weights, centre, steps, resolution)


def best_shifts(
    template: Template, moving: Volume, matrix: Array, reach: Array | float, count: int
) -> list[Array]:
    """The best few separate peaks within `reach` mm of `matrix`, as shifted matrices."""
    least = template.size + 2 * whole(np.asarray(reach) / template.resolution)
    size = np.array([fft.next_fast_len(int(n), real=True) for n in least])
    rows, along = _lattice(template.centre, template.steps, size)
    edges = _edges(moving.sample(rows, along, matrix)[3].reshape(size[::-1]))
    shape, axes = edges.shape[1:], (1, 2, 3)
    spectrum = fft.rfftn(template.edges, shape, axes).conj()
    spectrum *= fft.rfftn(edges, axes=axes)
    shifts = size - template.size + 1
    heights = fft.irfftn(spectrum.sum(axis=0), shape)[: shifts[2], : shifts[1], : shifts[0]]
    peaks = []
    for _ in range(count):
        z, y, x = np.unravel_index(heights.argmax(), heights.shape)
        if not heights[z, y, x] > 0:
            break
        shift = template.steps @ ((x, y, z) - (shifts - 1) / 2)
        peaks.append(matrix @ translation(shift))
        heights[max(z - 2, 0) : z + 3, max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3] = 0
    return peaks


def _lattice(centre: Array, steps: Array, size: np.ndarray) -> tuple[Array, Array]:
    """The middle of each row, and the offsets along a row."""
    x, y, z = (np.outer(np.arange(n) - (n - 1) / 2, steps[:, axis]) for axis, n in enumerate(size))
    return (centre + z[:, None] + y).reshape(-1, 3), x


def _edges(values: Floats) -> Floats:
    """Five numbers a voxel, whose dot product is the squared cosine between edges, less a third.

    An edge's sign and strength thus drop out, which is what makes different contrasts comparable.
    """
    slopes = np.zeros((3, *values.shape), np.float32)
    np.subtract(values[:, :, 2:], values[:, :, :-2], out=slopes[0, :, :, 1:-1])
    np.subtract(values[:, 2:], values[:, :-2], out=slopes[1, :, 1:-1])
    np.subtract(values[2:], values[:-2], out=slopes[2, 1:-1])
    slopes[np.isnan(slopes)] = 0
    xx, yy, zz = slopes * slopes
    strength = xx + yy + zz
    present = strength.ravel()[::7]
    present = np.sort(present[present > 1e-8])
    strength += np.float32(present[len(present) // 2] if len(present) else 1)
    x, y, z = slopes
    edges = np.stack([x * y, x * z, y * z, (xx - yy) / 2, (xx + yy - 2 * zz) * 12**-0.5])
    edges /= strength
    return edges
