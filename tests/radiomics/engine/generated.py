"""Small random scans, each with a random mix of the supported settings."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

CLASSES = "shape", "firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm"
FILTERS = "Square", "SquareRoot", "Logarithm", "Exponential", "Gradient", "Wavelet"
# The chance that one of each row's choices is set.
OPTIONS = (
    (0.35, {"normalize": True, "normalizeScale": 100}),
    (0.2, {"removeOutliers": 2.0}),
    (
        0.65,
        *(
            {"resampledPixelSpacing": spacing}
            for spacing in ([1, 1, 1], [2, 2, 2], [1, 1, 0], [0.9, 0.9, 3], [1.3, 1.3, 1.3])
        ),
    ),
    (0.15, {"interpolator": "sitkLinear"}, {"interpolator": "sitkNearestNeighbor"}),
    (0.2, *({"padDistance": distance} for distance in (0, 2, 10))),
    (0.15, {"preCrop": True}),
    (0.5, {"binCount": 8}, {"binCount": 32}, {"binWidth": 5}, {"binWidth": 7.3}),
    (0.25, *({"force2D": True, "force2Ddimension": axis} for axis in range(3))),
    (0.15, {"distances": [1, 2]}, {"distances": [2]}),
    (
        0.2,
        *({"weightingNorm": n} for n in ("euclidean", "manhattan", "infinity", "no_weighting")),
    ),
    (0.15, {"gldm_a": 1}, {"gldm_a": 2}),
    (0.2, {"voxelArrayShift": 300}),
    (
        0.25,
        {"resegmentRange": [-1.5, 1.5], "resegmentMode": "sigma"},
        {"resegmentRange": [0.3], "resegmentMode": "relative"},
        {"resegmentRange": [0, 520]},
    ),
    (0.3, {"resegmentShape": True}),
    (0.2, {"gradientUseSpacing": False}),
)


def as_images(values, inside, spacing=(1.0, 1.0, 1.0)):
    """An image and a mask from (z, y, x) arrays; `spacing` is x, y, z."""
    pair = sitk.GetImageFromArray(values), sitk.GetImageFromArray(inside.astype(np.uint8))
    for image in pair:
        image.SetSpacing(spacing)
    return pair


def lesion(seed=0, shape=(14, 31, 34), spacing=(0.8, 0.9, 2.5)):
    """A textured ellipsoid, off centre, in float64."""
    rng = np.random.default_rng(seed)
    places = np.indices(shape).T / shape - (0.45, 0.5, 0.42)
    inside = np.linalg.norm(places, axis=-1).T < 0.27
    values = 300 + 100 * inside + 400 * ndimage.gaussian_filter(rng.normal(size=shape), 1)
    return as_images(values, inside, spacing)


def random_case(seed):
    """An image, a mask that may be in parts, flat or at the edge, and parameters."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    shape = rng.integers((4, 10, 10), (16, 30, 30))
    values = ndimage.gaussian_filter(rng.normal(size=shape), pick(0, 1, 1.5))
    values = values / values.std() * pick(20, 60, 150) + pick(0, 100, 500)
    field = ndimage.gaussian_filter(rng.normal(size=shape), pick(0.5, 2, 3))
    inside = field > np.quantile(field, pick(0.7, 0.9))
    if rng.random() < 0.15:
        inside[np.arange(len(inside)) != inside.sum(axis=(1, 2)).argmax()] = False
    step = pick(0.5, 0.78125, 1.0, 0.7, 1.37)
    stored = values.astype(pick("int16", "int32", "float32", "float64"))
    pair = as_images(stored, inside, (step, step, pick(1.0, 2.0, 3.0, 5.0, step)))
    origin = rng.integers(-100, 100, 3) / pick(1, 7)
    turn = Rotation.from_euler("xyz", rng.integers(-30, 30, 3) * pick(0, 1), degrees=True)
    for image in pair:
        image.SetOrigin(origin.tolist())
        image.SetDirection(turn.as_matrix().ravel().tolist())

    setting = {"additionalInfo": False}
    for chance, *choices in OPTIONS:
        setting |= pick(*choices) if rng.random() < chance else {}
    images = {"Original": {}} | {name: {} for name in FILTERS if rng.random() < 0.15}
    images |= {"LoG": {"sigma": [pick(0.5, 1.0, 3)]}} if rng.random() < 0.4 else {}
    return *pair, {"setting": setting, "imageType": images, "featureClass": dict.fromkeys(CLASSES)}
