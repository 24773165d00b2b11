"""A tumour at a glance, for lists of tumours: its widest slice in each channel."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter

from somlvq.io.grid import Grid, reordered
from somlvq.prepared import Crop

SIDE = 160  # pixels
CONTOUR_COLOUR = (255, 225, 77)


def preview_strip(crop: Crop, windows: Sequence[tuple[float, float]]) -> bytes:
    """A JPEG of square tiles from left to right, one a channel. `windows` are raw values."""
    plane = _upright(crop)
    # The acquired plane, chosen as the page chooses it: axial unless another is clearly thicker.
    axis = int(np.argmax(plane.spacing * (1.01, 1, 1)))
    size_mm = np.delete(plane.mask.shape * plane.spacing, axis)
    height, width = np.maximum(np.rint(SIDE * size_mm / size_mm.max()), 1).astype(int).tolist()
    plane = plane.widest_plane(axis)

    def tile(greys: np.ndarray) -> Image.Image:
        rows = greys.squeeze(axis)[:: -1 if axis else 1]  # The head is at the top.
        return Image.fromarray(rows.astype(np.uint8)).resize((width, height))

    inside = tile(plane.mask * 255).point(lambda grey: 255 * (grey > 127))
    contour = inside.filter(ImageFilter.FIND_EDGES)
    strip = Image.new("RGB", (SIDE * len(windows), SIDE))
    for at, (values, (low, high)) in enumerate(zip(plane.values, windows, strict=True)):
        corner = at * SIDE + (SIDE - width) // 2, (SIDE - height) // 2
        strip.paste(
            tile(255 * np.nan_to_num((values - low) / (high - low or 1)).clip(0, 1)), corner
        )
        strip.paste(CONTOUR_COLOUR, corner, contour)
    content = io.BytesIO()
    strip.save(content, "JPEG", quality=85, subsampling=0)
    return content.getvalue()


def _upright(crop: Crop) -> Crop:
    """The same voxels, with the axes closest to LPS, which is the radiological convention."""
    stored = Grid(crop.mask.shape[::-1], crop.index_to_lps)
    upright = stored.canonical()
    order = np.rint(stored.indices_in(upright))
    if np.array_equal(order, np.eye(4)):
        return crop
    values = np.stack([reordered(channel, order) for channel in crop.values])
    return Crop(values, reordered(crop.mask, order), upright.affine)
