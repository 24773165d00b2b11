"""One subject's picture: each channel before and after registration, and its reference region."""

import io
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from somlvq.output import file_stem
from somlvq.prepared import Alignment, ChannelFit, Crop, Crops

TILE, GAP, LINE = 176, 4, 20  # pixels
VIEWS = ("axial", "coronal")  # the planes across the first and second array axes
TUMOUR, REFERENCE, EDGES, NO_DATA = (255, 214, 0), (60, 230, 90), (0, 190, 255), (70, 0, 70)
TEXT, WARNING, FAILURE = (235, 235, 235), (255, 170, 40), (255, 95, 95)
HEADROOM = 1.2  # keeps the brightest tissue darker than the lines drawn over it
EDGE_SHARE = 0.2  # of a plane's pixels, the steepest, among which edges are traced

Colour = tuple[int, int, int]


def picture_path(folder: Path, subject: str) -> Path:
    return folder / f"{file_stem(subject)}.jpg"


def subject_picture(alignment: Alignment, crops: Crops, kind: str = "jpeg") -> bytes:
    """An image file with a row for each channel, in radiological convention."""
    headings: list[str] = []
    columns: list[Iterator[Image.Image]] = []
    for axis, before in enumerate(crops.unregistered):
        after = crops.tumour.widest_plane(axis)
        windows = [_window(pair) for pair in zip(before.values, after.values, strict=True)]
        edges = _edges(_upright(after, axis, np.nan_to_num(after.values[0])))
        headings += [f"{VIEWS[axis]}, by headers", f"{VIEWS[axis]}, as used"]
        columns += [_tiles(plane, axis, windows, TUMOUR, edges) for plane in (before, after)]
    if crops.reference is not None:
        for axis, view in enumerate(VIEWS):
            plane = crops.reference.widest_plane(axis)
            headings.append(f"reference, {view}")
            columns.append(_tiles(plane, axis, list(map(_window, plane.values)), REFERENCE))

    pitch, top = TILE + GAP, 2 * LINE + GAP
    size = (GAP + len(columns) * pitch, top + len(alignment.channels) * (TILE + LINE) + GAP)
    page = Image.new("RGB", size)
    pen = ImageDraw.Draw(page)

    def write(x: float, y: int, text: str, colour: Colour) -> None:
        pen.text((x, y + 3), " ".join(text.split())[:120], colour, _font())

    legend = [(alignment.subject[:40], TEXT), ("tumour", TUMOUR)]
    legend += [(f"edges of {alignment.channels[0]}", EDGES)]
    legend += [("reference tissue", REFERENCE)] if crops.reference is not None else []
    x = float(GAP)
    for text, colour in legend:
        write(x, 0, text, colour)
        x += _font().getlength(text) + LINE
    for column, heading in enumerate(headings):
        write(GAP + column * pitch, LINE, heading, TEXT)
    for row, channel in enumerate(alignment.channels):
        y = top + row * (TILE + LINE)
        status, colour = _status(alignment.fits.get(channel))
        write(GAP, y, f"{channel}: {status or 'not moved'}", colour)
        if crops.reference is not None:
            write(GAP + 4 * pitch, y, *_reference_status(alignment, channel))
        for column, tiles in enumerate(columns):
            tile = next(tiles)
            page.paste(tile, (GAP + column * pitch + (TILE - tile.width) // 2, y + LINE))
    content = io.BytesIO()
    page.save(content, kind, quality=72, subsampling=0)
    return content.getvalue()


def _status(fit: ChannelFit | None) -> tuple[str, Colour]:
    if fit is None:
        return "", TEXT
    colour = {"doubtful": WARNING, "failed": FAILURE}.get(fit.verdict, TEXT)
    return f"{fit.origin}, {fit.verdict}", colour


def _reference_status(alignment: Alignment, channel: str) -> tuple[str, Colour]:
    status, colour = _status(alignment.reference_fits.get(channel))
    mean = alignment.reference_means.get(channel)
    text = "no mean can be trusted" if mean is None else f"mean {mean:.4g}"
    return f"{text} ({status})" if status else text, FAILURE if mean is None else colour


def _window(values: NDArray[np.float32] | Sequence[NDArray[np.float32]]) -> tuple[float, float]:
    flat = np.ravel(values)
    flat = flat[:: 1 + flat.size // 4000]
    finite = np.sort(flat[np.isfinite(flat)])
    if not finite.size:
        return 0.0, 1.0
    low, high = finite[finite.size // 200], finite[-1 - finite.size // 200]
    return float(low), HEADROOM * float(high - low) or 1.0


def _upright(plane: Crop, axis: int, values: NDArray[np.generic]) -> NDArray[np.float32]:
    """A plane's values, stretched to true aspect within a tile, with the head at the top."""
    flat = values.squeeze(axis).astype(np.float32)
    mm = np.delete(plane.spacing, axis) * flat.shape
    height, width = np.maximum(mm * TILE / mm.max(), 3).astype(int).tolist()
    image = Image.fromarray(flat[::-1] if axis else flat)
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))


def _tiles(
    plane: Crop,
    axis: int,
    windows: Sequence[tuple[float, float]],
    colour: Colour,
    edges: NDArray[np.bool_] | None = None,
) -> Iterator[Image.Image]:
    """The plane on each channel in turn, with the mask's outline."""
    inside = np.pad(_upright(plane, axis, plane.mask) >= 0.5, 1)
    core = inside[:-2, 1:-1] & inside[2:, 1:-1] & inside[1:-1, :-2] & inside[1:-1, 2:]
    outline = Image.fromarray(inside[1:-1, 1:-1] & ~core)
    traced = None if edges is None else Image.fromarray(edges * np.uint8(170))
    for values, (low, width) in zip(plane.values, windows, strict=True):
        grey = _upright(plane, axis, np.clip((values - low) * (255 / width), 0, 255))
        missing = np.isnan(grey)
        tile = Image.fromarray(np.where(missing, 0, grey).astype(np.uint8)).convert("RGB")
        if missing.any():
            tile.paste(NO_DATA, mask=Image.fromarray(missing))
        if traced is not None:
            tile.paste(EDGES, mask=traced)
        tile.paste(colour, mask=outline)
        yield tile


def _edges(plane: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Thin lines along the steepest changes."""
    for _ in range(6):
        padded = np.pad(plane, 1, mode="edge")
        plane = (padded[:-2, :-2] + padded[2:, 2:] + padded[:-2, 2:] + padded[2:, :-2] + plane) / 5
    down, across = np.abs(np.gradient(plane))
    slope = np.pad(np.hypot(down, across), 1, mode="edge")
    here = slope[1:-1, 1:-1]
    crest = np.where(
        down > across,
        (here > slope[:-2, 1:-1]) & (here >= slope[2:, 1:-1]),
        (here > slope[1:-1, :-2]) & (here >= slope[1:-1, 2:]),
    )
    return crest & (here > np.quantile(here[::3, ::3], 1 - EDGE_SHARE))


@cache
def _font() -> ImageFont.FreeTypeFont:
    """Matplotlib's font, which has far more of the world's letters than Pillow's own."""
    package = find_spec("matplotlib")  # importing it would take 0.3 s
    assert package and package.origin
    path = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    return ImageFont.truetype(path, 13, layout_engine=ImageFont.Layout.BASIC)
