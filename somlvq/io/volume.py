"""What a format's reader returns: voxels as stored, and where they lie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError, listing
from somlvq.io.acquisition import Acquisition
from somlvq.io.buffers import blank
from somlvq.io.grid import Grid, Matrix, affine_of, bounding_box, moved
from somlvq.io.limits import MAX_VOLUMES

_SPACING_MM = (1e-5, 1e4)
_FARTHEST_MM = 1e7


@dataclass(frozen=True, eq=False)
class Volume:
    values: NDArray[Any]  # [z, y, x]
    affine: Matrix  # (x, y, z) index to LPS mm
    doubt: str | None = None  # why the header cannot be trusted to place the voxels
    notes: tuple[str, ...] = ()
    acquisition: Acquisition | None = None
    frame: str | None = None  # a hash of DICOM's frame of reference
    files: tuple[Path, ...] = ()  # the DICOM files that hold its slices
    stack_order: tuple[int, ...] | None = None  # the slices as ImageJ stacks them, if not as here

    @property
    def grid(self) -> Grid:
        return Grid(self.values.shape[::-1], self.affine)

    def trimmed(self) -> "Volume":
        """The box round the non-zero voxels."""
        box = bounding_box(self.values)
        origin = moved(self.affine, [part.start for part in box[::-1]])
        return replace(self, values=self.values[box], affine=affine_of(self.affine[:3, :3], origin))


@dataclass(frozen=True)
class Segment:
    """A named structure: the voxels of one volume of a file that hold one value."""

    name: str
    value: int
    layer: int = 0


@dataclass(frozen=True, eq=False)
class Stack:
    """The volumes of one file."""

    volumes: Sequence[Volume]
    segments: Sequence[Segment] = ()


def stack_of(path: Path, values: NDArray[Any], affine: Matrix, doubt: str | None = None) -> Stack:
    """Cut an array whose last axes are [z, y, x] into volumes."""
    require_geometry(path, affine)
    values = values.reshape(-1, *values.shape[-3:])
    require_few(path, len(values))
    return Stack([Volume(volume, affine, doubt) for volume in values])


def require_few(path: Path, volumes: int) -> None:
    if volumes > MAX_VOLUMES:
        raise InputError(
            f"{path} holds {volumes:,} volumes; the limit is {MAX_VOLUMES:,}. Export fewer."
        )


def require_geometry(path: Path, affine: Matrix) -> None:
    with np.errstate(all="ignore"):
        spacing = np.linalg.norm(affine[:3, :3], axis=0)
        is_sound = (
            (np.abs(affine) < _FARTHEST_MM).all()
            and ((spacing > _SPACING_MM[0]) & (spacing < _SPACING_MM[1])).all()
            and abs(np.linalg.det(affine[:3, :3] / spacing)) > 0.2
        )
    if not is_sound:
        raise InputError(
            f"{path} has an invalid geometry in its header: voxel spacing {spacing.round(6)} mm, "
            "or its orientation or origin, describes no real grid. Export it again."
        )


def not_scalar(path: Path, kind: str) -> InputError:
    return InputError(
        f"{path} holds {kind} voxels, not one number (a scalar) for each. Export the greyscale "
        "magnitude image instead."
    )


def chosen_volume(path: Path, descriptions: Sequence[str], index: int | None) -> int:
    """The volume that `::volume=` picks, or the only one."""
    if (index is None and len(descriptions) == 1) or (
        index is not None and index < len(descriptions)
    ):
        return index or 0
    options = [f"::volume={n} {text}".strip() for n, text in enumerate(descriptions)]
    fault = "" if index is None else f", so there is no volume {index}"
    raise InputError(
        f"{path} holds {len(options)} volumes (time points, echoes or components){fault}. "
        f"Add one of these to the path: {listing(options, 40)}."
    )


def rescaled(
    stored: NDArray[Any], slopes: Any, intercepts: Any, grid: Grid | None = None
) -> NDArray[Any]:
    """`stored * slope + intercept`, with one pair for each slice or one for all.

    Every format goes through here, so the same stored numbers give the same voxels. With a
    `grid`, the result goes straight into the memory of its future image.
    """
    slopes, intercepts = (
        np.broadcast_to(slopes, len(stored)),
        np.broadcast_to(intercepts, len(stored)),
    )
    if (slopes == 1).all() and not intercepts.any():
        return stored
    dtype = np.dtype(np.float64 if stored.itemsize > 4 else np.float32)
    result = np.empty(stored.shape, dtype) if grid is None else blank(grid, dtype)
    is_exact = stored.itemsize <= 2 and (slopes == 1).all() and not (intercepts % 1).any()
    with np.errstate(over="ignore", invalid="ignore"):
        for plane, out, slope, intercept in zip(stored, result, slopes, intercepts, strict=True):
            if is_exact:
                np.add(plane, np.float32(intercept), out=out)
            else:
                out[...] = plane * np.float64(slope) + intercept
    return result
