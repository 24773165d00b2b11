"""The small geometric files that a manifest may name: Slicer points and ITK transforms."""

import json

import numpy as np
import SimpleITK as sitk

from somlvq.errors import InputError, listing
from somlvq.io.grid import Matrix, affine_of
from somlvq.io.limits import MAX_HEADER_BYTES, reading
from somlvq.io.sources import select
from somlvq.io.words import fold
from somlvq.subject import Source

_MM_PER_UNIT = {"mm": 1.0, "um": 0.001}


def _require_small(source: Source) -> None:
    if source.path.stat().st_size > MAX_HEADER_BYTES:
        raise InputError(f"{source} is too large: the limit is {MAX_HEADER_BYTES >> 20} MiB.")


def read_point(source: Source) -> tuple[float, float, float]:
    """The point of a Slicer .mrk.json in LPS mm. `::segment=` picks one of several by name."""
    wanted = select(source, ("segment",)).segment
    with reading(source.path):
        _require_small(source)
        points = []
        for markup in json.loads(source.path.read_bytes())["markups"]:
            signs = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}[markup.get("coordinateSystem", "LPS")]
            unit = markup.get("coordinateUnits", "mm")
            scale = np.multiply(signs, _MM_PER_UNIT[unit if isinstance(unit, str) else unit[0]])
            points += [
                (str(point.get("label", "")), np.asarray_chkfinite(point["position"]) * scale)
                for point in markup.get("controlPoints", ())
                if point.get("positionStatus", "defined") == "defined"
            ]
        chosen = [place for name, place in points if wanted is None or fold(name) == fold(wanted)]
        if len(chosen) != 1:
            options = listing(f"::segment={name}" for name, _ in points)
            fix = f"Add one of these to the path: {options}." if points else "Place one in Slicer."
            raise InputError(f"{source} gives {len(chosen)} points, and a seed is one. {fix}")
        x, y, z = chosen[0].tolist()
    return x, y, z


def read_transform(source: Source) -> Matrix:
    """A linear ITK transform as a 4×4 matrix on LPS mm."""
    select(source, ())
    with reading(source.path):
        _require_small(source)
    try:
        transform = sitk.ReadTransform(str(source.path))
    except RuntimeError:
        raise InputError(
            f"{source} is not an ITK transform file. Name a .tfm from `somlvq register` or 3D "
            "Slicer, or write accept or header in the cell."
        ) from None
    if transform.GetDimension() != 3 or not transform.IsLinear():
        raise InputError(f"{source} is not a linear 3-D transform. Save a rigid or affine one.")
    origin = np.array(transform.TransformPoint((0.0, 0.0, 0.0)))
    axes = [transform.TransformPoint(axis) - origin for axis in np.eye(3).tolist()]
    matrix = affine_of(np.transpose(axes), origin)
    if not np.isfinite(matrix).all() or np.linalg.det(matrix) < 1e-3:
        raise InputError(f"{source} mirrors or flattens the patient. Save the transform again.")
    return matrix
