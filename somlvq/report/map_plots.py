"""The paper's figures. Each function draws on the `ax` that it is given."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from somlvq.prepared import Crop
from somlvq.report.parts import colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

MOST_LABELLED_MAPS = 120
TITLE_LENGTH = 14
LABEL_SHARE = 0.2  # of the images' width, for the titles of their rows


def plot_maps(
    maps: ArrayLike,
    titles: Sequence[str],
    ax: "Axes",
    *,
    columns: int,
    cmap: str = "viridis",
    limits: tuple[float, float] | None = None,
    title_size: float = 8.5,
) -> "AxesImage":
    """Draw `maps` (n, rows, columns) side by side as one image, on one colour scale."""
    from matplotlib.colors import Normalize

    maps = np.asarray(maps, dtype=float)
    height, width = maps.shape[1:]
    down, across = map_pitch((height, width))
    sheet = np.full((math.ceil(len(maps) / columns) * down, columns * across), np.nan)
    for place, (one, title) in enumerate(zip(maps, titles, strict=True)):
        top, left = place // columns * down + down - height, place % columns * across
        sheet[top : top + height, left : left + width] = one
        if title:
            ax.text(left - 0.5, top - 0.7, title, size=title_size, va="bottom", parse_math=False)
    ax.set_axis_off()
    scale = Normalize(*(limits or (0, maps.max())))
    return ax.imshow(sheet, cmap=cmap, norm=scale, interpolation="none")


def map_pitch(shape: Sequence[int]) -> tuple[int, int]:
    """Rows and columns from one map to the next in `plot_maps`, leaving room for a title."""
    side = max(shape)
    return shape[0] + math.ceil(side / 3), side + math.ceil(side / 9)


def mark_neurons(
    neurons: Sequence[int], shape: Sequence[int], ax: "Axes", *, place: int, columns: int
) -> None:
    """Write these neurons' numbers, from 1, on the map at `place` in a `plot_maps` drawing."""
    down, across = map_pitch(shape)
    disc = {"boxstyle": "circle,pad=0.15", "fc": "white", "ec": "black", "lw": 0.5}
    for neuron in neurons:
        row, column = divmod(neuron, shape[1])
        y, x = place // columns * down + down - shape[0] + row, place % columns * across + column
        ax.text(x, y, str(neuron + 1), size=6.5, ha="center", va="center", bbox=disc)


def plot_contours(
    planes: Sequence[tuple[str, Crop, str]], channels: Sequence[str], ax: "Axes"
) -> None:
    """A row for each (title, one-slice crop, outline colour), and a column for each channel."""
    for row, (title, crop, outline) in enumerate(planes):
        size_mm = np.array(crop.mask.shape[1:]) * crop.spacing[1:]
        height, width = 0.96 * size_mm / size_mm.max()
        edges = _edges(crop.mask[0]) / crop.mask.shape[:0:-1] * (width, height)
        ax.text(-0.04, row + 0.5, title, ha="right", va="center", size=7.5, parse_math=False)
        for column, values in enumerate(crop.values[:, 0]):
            left, top = column + (1 - width) / 2, row + (1 - height) / 2
            values = np.nan_to_num(values)
            low, high = np.percentile(values, [0.5, 99.5])
            box = left, left + width, top + height, top
            ax.imshow(values, "gray", vmin=low, vmax=high, extent=box, interpolation="none")
            ax.plot(left + edges[:, 0], top + edges[:, 1], color=outline, lw=0.7)
    for column, channel in enumerate(channels):
        ax.text(column + 0.5, 0, channel, ha="center", va="bottom", parse_math=False)
    ax.set(xlim=(-LABEL_SHARE * max(4, len(channels)), len(channels)), ylim=(len(planes), 0))
    ax.set_axis_off()


def plot_schedules(schedules: Mapping[str, Any], ax: "Axes") -> None:
    """Loss against epochs for each learning rate: validation solid, training dotted."""
    for index, rate in enumerate(schedules["rates"]):
        epochs, loss = schedules["epochs"], schedules["validation_loss"][index]
        ax.plot(epochs, loss, color=colour(index), lw=3.0 - index, label=f"rate {rate:g}")
        ax.plot(epochs, schedules["training_loss"][index], ":", color=colour(index), lw=1.2)
    worst = np.max([schedules["validation_loss"], schedules["training_loss"]])
    ax.set(xlabel="Epochs", ylabel="Share misclassified", ylim=(-0.02, worst + 0.05))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def plot_funnel(leave_out: Mapping[str, Any], ax: "Axes") -> None:
    """The splits that pass each hurdle, beside the number expected with shuffled labels."""
    mark = f"{leave_out['pass_mark']:.0%}"
    steps = {
        "splits": "All splits",
        "training": f"≥ {mark} in training",
        "both": f"and ≥ {mark} when left out",
        "balanced": "and class-balanced",
    }
    series = {"funnel": "These labels", "funnel_on_noise": "Expected on noise"}
    for index, (key, label) in enumerate(series.items()):
        counts = [leave_out[key][step] for step in steps]
        places = np.arange(len(steps)) + 0.38 * (index - 0.5)
        bars = ax.barh(places, counts, 0.36, label=label, color=(colour(0), "0.65")[index])
        ax.bar_label(bars, [f"{count:,.0f}" for count in counts], padding=2)
    ax.set_yticks(range(len(steps)), list(steps.values()))
    ax.set(xticks=[], xlim=(0, 1.12 * leave_out["splits"]), ylim=(len(steps) - 0.5, -0.5))
    ax.spines["bottom"].set_visible(False)
    ax.legend(loc="lower right")


def plot_shift(shift: Mapping[str, Any], ax: "Axes") -> None:
    """Each tumour's mean distance to its nearest neurons, in training and in this cohort."""
    for row, key in enumerate(("training_distances", "distances")):
        spread = np.resize(np.linspace(-0.25, 0.25, 7), len(shift[key]))
        ax.plot(shift[key], row + spread, "o", color=colour(row), ms=3.5, alpha=0.75)
    ax.set_yticks([0, 1], ["Training", "This cohort"])
    ax.set(xlabel="Mean distance to the nearest neuron (z units)", xlim=(0, None), ylim=(1.5, -0.5))


def short_title(text: str) -> str:
    """Ids tend to differ at the end, so the start is what is cut."""
    return text if len(text) <= TITLE_LENGTH else f"…{text[1 - TITLE_LENGTH :]}"


def _edges(mask: np.ndarray) -> np.ndarray:
    """The sides of pixels on the mask's border, as (x, y) points; NaN lifts the pen."""
    upright = np.argwhere(np.diff(np.pad(mask, ((0, 0), (1, 1))), axis=1))[:, ::-1]
    level = np.argwhere(np.diff(np.pad(mask, ((1, 1), (0, 0))), axis=0))[:, ::-1]
    starts = np.concatenate([upright, level])
    steps = np.repeat([[0, 1], [1, 0]], [len(upright), len(level)], axis=0)
    return np.stack([starts, starts + steps, starts * np.nan], axis=1).reshape(-1, 2)
