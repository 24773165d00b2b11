"""Bringing an image onto a region's grid: normalised, then interpolated once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from somlvq.io.grid import Matrix
from somlvq.radiomics.grid import TIE, AnchoredGrid
from somlvq.radiomics.intensities import Intensities, Normalisation
from somlvq.radiomics.region import Region, Setting
from somlvq.radiomics.spline import Reader, sample_affine, sample_on_axes

FORGOTTEN = 48  # voxels, beyond which no interpolator carries even a last bit


def intensities_on(
    region: Region, image: sitk.Image, setting: Setting, matrix: Matrix | None = None
) -> Intensities:
    """The image on the region's grid.

    Without `matrix` the result is PyRadiomics', down to its truncated integers and the zeros
    beyond the image's edge. With it (the grid's mm to the image's), values stay fractional and
    the edge is extended.
    """
    stored = sitk.GetArrayViewFromImage(image)
    normalisation = Normalisation.of(stored, setting) if setting["normalize"] else None
    if matrix is None and region.crop is not None:
        return Intensities(stored[region.crop], normalisation)

    grid, source = region.grid, Intensities(stored, normalisation)
    interpolator = getattr(sitk, setting["interpolator"] or "sitkBSpline")
    values = None
    if interpolator == sitk.sitkBSpline:
        index_map = grid.index_map(image, matrix)
        if matrix is None:
            values = _like_simpleitk(source, grid.places(index_map))
        else:
            values = _spline(source, sample_affine, index_map, grid.shape)
    if values is None:
        values = _by_simpleitk(source, image, grid, interpolator, matrix)
    return Intensities(values)


def _spline(
    source: Intensities, sample: Callable[..., NDArray[np.float64]], *where: Any
) -> NDArray[np.float64]:
    """Normalise after interpolating, when there are fewer voxels, unless clipping forbids it."""
    normalisation = source.normalisation
    if normalisation is None or normalisation.limit is not None:
        return sample(source.read, source.shape, *where)
    read: Reader = Intensities(source.stored).read
    return normalisation.apply(sample(read, source.shape, *where))


def _like_simpleitk(
    source: Intensities, places: list[NDArray[np.float64]] | None
) -> NDArray[Any] | None:
    """What SimpleITK would give, or None where its own rounding errors would decide."""
    if places is None:
        return None
    # How far each sample lies beyond the image's nearer edge.
    beyond = [np.abs(at - (n - 1) / 2) - n / 2 for at, n in zip(places, source.shape, strict=True)]
    if np.abs(np.concatenate(beyond)).min() < TIE:
        return None
    values = _spline(source, sample_on_axes, places)
    values[beyond[0] > 0] = values[:, beyond[1] > 0] = values[:, :, beyond[2] > 0] = 0
    stored_type = source.stored.dtype
    if source.normalisation:
        return values
    if stored_type.kind == "f":
        return values.astype(stored_type, copy=False)
    # A sample on an old voxel's centre is whole but for an error that truncation magnifies.
    limits = np.iinfo(stored_type)
    whole = np.rint(values)
    if whole[np.abs(values - whole) < 1e-12 * np.abs(whole)].size:
        return None
    return values.clip(limits.min, limits.max, out=values).astype(stored_type)


def _by_simpleitk(
    source: Intensities,
    image: sitk.Image,
    grid: AnchoredGrid,
    interpolator: int,
    matrix: Matrix | None,
) -> NDArray[Any]:
    # Only the far sides are cut off: another origin would change SimpleITK's rounding.
    index_map = grid.index_map(image, matrix)
    farthest = index_map[:, 3] + (index_map[:, :3] * grid.shape).clip(0).sum(axis=1)
    kept = tuple(slice(max(int(place), 0) + FORGOTTEN) for place in farthest)
    prepared = sitk.GetImageFromArray(source.read(kept))
    prepared.SetOrigin(image.GetOrigin())
    prepared.SetSpacing(image.GetSpacing())
    prepared.SetDirection(image.GetDirection())
    if matrix is None:
        return grid.resample(prepared, interpolator)
    return grid.resample(
        prepared,
        interpolator,
        transform=sitk.AffineTransform(matrix[:3, :3].ravel(), matrix[:3, 3]),
        outputPixelType=sitk.sitkFloat64,
        useNearestNeighborExtrapolator=True,
    )
