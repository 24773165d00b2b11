"""Small synthetic scans of one smooth random anatomy, under any motion and on any grid."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from somlvq_registration import index_to_lps
from somlvq_registration.transforms import apply, separation

STILL = np.eye(4)
TARGET = np.random.default_rng(0).uniform(-9, 9, (50, 3))


def motion(shift=(0, 0, 0), degrees=(0, 0, 0), scales=(1, 1, 1)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix() * scales
    matrix[:3, 3] = shift
    return matrix


def grid(size=(60, 60, 26), spacing=(1.7, 1.7, 3.5), degrees=(0, 0, 0), centre=(0, 0, 0)):
    image = sitk.Image(size, sitk.sitkUInt8)
    axes = motion(degrees=degrees)[:3, :3]
    image.SetSpacing(spacing)
    image.SetDirection(axes.ravel().tolist())
    image.SetOrigin((centre - axes @ (np.subtract(size, 1) / 2 * spacing)).tolist())
    return image


def like(image, values):
    result = sitk.GetImageFromArray(values)
    result.CopyInformation(image)
    return result


def points_of(image):
    index = np.indices(image.GetSize()[::-1])[::-1].transpose(1, 2, 3, 0)
    return apply(index_to_lps(image), index)


def anatomy(points, seed=0):
    """Blobs with soft edges, between 0 and 1."""
    rng = np.random.default_rng(seed)
    waves, phases = rng.normal(0, 0.13, (3, 40)), rng.uniform(0, 2 * np.pi, 40)
    angles = np.float32(points) @ np.float32(waves) + np.float32(phases)
    return 0.5 + 0.5 * np.tanh(np.sin(angles).sum(axis=-1) / 4)


def fixed_scan(on):
    values = anatomy(points_of(on))
    return like(on, np.float32(100 * values + np.random.default_rng(1).normal(0, 2, values.shape)))


def moving_scan(on, truth=STILL, *, at=None, noise=2, seed=0):
    """Another contrast, which is not monotonic in the first, under coil shading."""
    points = points_of(on)
    values = anatomy(apply(np.linalg.inv(truth), points) if at is None else at, seed)
    shading = np.exp(np.sin(points[..., 0] / 60) / 3)
    values = np.interp(values, [0, 0.3, 0.7, 1], [90, 20, 60, 110]) * shading
    return like(on, np.float32(values + np.random.default_rng(2).normal(0, noise, values.shape)))


def ball(on, radius=15):
    return like(on, np.uint8(np.linalg.norm(points_of(on), axis=-1) < radius))


def error(fit, truth):
    return separation(fit.matrix, truth, TARGET)


GRID = grid()
OBLIQUE = grid((60, 60, 40), (2.0, 2.0, 2.6), (8, -6, 10))
FIXED, MASK = fixed_scan(GRID), ball(GRID)
TRUTH = motion((7, -5, 9), (3, -2, 4), (1.03, 0.98, 1.0))
MOVING = moving_scan(OBLIQUE, TRUTH)
