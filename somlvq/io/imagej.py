"""ImageJ outlines: a .roi file, or the ROI Manager's .zip. They count pixels, not millimetres."""

import fnmatch
import re
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from somlvq.errors import InputError, listing
from somlvq.io.grid import Matrix
from somlvq.io.images import Storage
from somlvq.io.limits import MAX_HEADER_BYTES, reading
from somlvq.io.placing import lies_outside
from somlvq.io.polygons import filled
from somlvq.io.sources import select
from somlvq.io.volume import Volume
from somlvq.subject import Source

_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED, ROI_TYPE.RECT, ROI_TYPE.OVAL)
_OVAL_POINTS = 4096  # so many that the polygon covers the ellipse's own pixels


def read_rois(source: Source, image: Storage) -> Volume:
    """The union of the ROIs, on the image as its file stores it, which is how ImageJ shows it."""
    wanted = select(source, ("segment",)).segment
    if image.stack_order == []:
        raise InputError(
            f"{source} counts the pixels of a sheared (tilted) stack, which we resample. Fill the "
            "ROIs in ImageJ and save them as a label image with the scan's header."
        )
    rois = load_rois(source.path)
    if wanted is not None:
        names = [roi.name for roi in rois]
        rois = [
            r for r in rois if r.name == wanted or fnmatch.fnmatch(r.name.lower(), wanted.lower())
        ]
        if not rois:
            raise InputError(
                f"{source.path} has no ROI called {wanted!r}. Its ROIs are {listing(names, 20)}; "
                "a * in the name stands for any text."
            )
    if len({(roi.c_position, roi.t_position) for roi in rois if roi.z_position == 1}) > 1 and all(
        roi.z_position == 1 for roi in rois
    ):
        raise InputError(
            f"{source} has its ROIs on channels or time frames, not on slices. Open the scan as "
            "a plain stack in ImageJ, and set the ROIs' positions again."
        )
    outlines = [_polygons(source, roi) for roi in rois]
    shapes = zip([_slice(source, roi, image) for roi in rois], outlines, strict=True)
    return filled(source, shapes, image.grid.affine)


def load_rois(path: Path) -> list[ImagejRoi]:
    def parse(name: str, content: bytes) -> ImagejRoi:
        roi = ImagejRoi.frombytes(content)
        roi.name = roi.name or PurePosixPath(name).stem
        return roi

    too_large = InputError(
        f"{path} is too large: the limit for ImageJ ROIs is {MAX_HEADER_BYTES >> 20} MiB unpacked."
    )
    with reading(path):
        if path.stat().st_size > MAX_HEADER_BYTES:
            raise too_large
        if (content := path.read_bytes()).startswith(b"Iout"):
            return [parse(path.name, content)]
        with zipfile.ZipFile(path) as archive:
            members = [
                member
                for member in archive.infolist()
                if re.fullmatch(r"[^.].*\.roi", PurePosixPath(member.filename).name, re.IGNORECASE)
            ]
            if sum(member.file_size for member in members) > MAX_HEADER_BYTES:
                raise too_large
            if not members:
                raise InputError(f"{path} holds no ImageJ ROIs. Unpack it, and name the mask.")
            return [parse(m.filename, archive.open(m).read(m.file_size)) for m in members]


def _slice(source: Source, roi: ImagejRoi, image: Storage) -> int:
    depth = image.grid.size[2]
    # The ROI Manager names an outline slice-row-column, and older versions record no more.
    named = re.match(r"(\d{4,6})-\d{4,6}-\d{4,6}", roi.name)
    position = roi.z_position or roi.position or (int(named[1]) if named else int(depth == 1))
    if position < 1:
        raise InputError(
            f"{source}: the ROI {roi.name!r} does not say which slice it is on. Set its position "
            "in ImageJ's ROI Manager, and save it again."
        )
    if position > depth:
        raise lies_outside(source, f"the ROI {roi.name!r} on slice {position} of {depth},")
    return image.stack_order[position - 1] if image.stack_order else position - 1


def _polygons(source: Source, roi: ImagejRoi) -> list[Matrix]:
    if roi.roitype not in _AREAS or roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        raise InputError(
            f"{source}: the ROI {roi.name!r} is a line, a point or a caption, and encloses no "
            "area. Delete it, or close it with Edit > Selection > Line to Area."
        )
    curved = InputError(
        f"{source}: the ROI {roi.name!r} is stored as a curve whose pixels only ImageJ knows. "
        "Use Edit > Selection > Interpolate on it, and save it again."
    )
    if roi.options & ROI_OPTIONS.SPLINE_FIT or roi.rounded_rect_arc_size:
        raise curved
    if roi.roitype == ROI_TYPE.OVAL:
        angles = np.linspace(0, 2 * np.pi, _OVAL_POINTS, endpoint=False)
        size = np.array([roi.right - roi.left, roi.bottom - roi.top])
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        polygons = [(circle + 1) * size / 2 + (roi.left, roi.top)]
    else:
        with reading(source.path):
            try:
                polygons = list(roi.coordinates(multi=True))
            except NotImplementedError:
                raise curved from None
    return [np.asarray(polygon, float) - 0.5 for polygon in polygons]  # ImageJ counts corners.
