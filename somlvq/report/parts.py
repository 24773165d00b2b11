"""The pieces from which a report is assembled. All text in them is shown as text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import matplotlib.figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")


@dataclass(frozen=True)
class Table:
    """Shown in the page and saved as tables/<name>.csv. Long tables are folded away."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Figure:
    """Shown in the page and saved as figures/<name>.svg and .png.

    `draw` fills an empty matplotlib figure. It runs in a worker, so it must pickle.
    """

    name: str
    caption: str
    draw: Callable[["matplotlib.figure.Figure"], object]
    inches: tuple[float, float] = (7.0, 3.2)


@dataclass(frozen=True)
class Picture:
    """A finished PNG or JPEG, embedded as it is."""

    caption: str
    content: bytes


@dataclass(frozen=True)
class Bullets:
    """A list; `warning` sets it off from the text round it."""

    items: Sequence[str]
    warning: bool = False


@dataclass(frozen=True)
class Verbatim:
    """Fixed-width text, such as a formula."""

    text: str


Block = str | Table | Figure | Picture | Bullets | Verbatim


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs (plain strings) and other blocks."""

    title: str
    blocks: Sequence[Block]


def on_axes(plot: Callable[..., object], *arguments: Any) -> Callable[..., object]:
    """A `Figure.draw` that calls `plot(*arguments, ax)` on a single axes."""
    return partial(_on_axes, plot, arguments)


def _on_axes(plot: Callable[..., object], arguments: Sequence[Any], figure: Any) -> None:
    plot(*arguments, figure.subplots())


def synthetic_caution(subjects: Iterable[str]) -> list[str]:
    """A sentence for the verdict if the phantom made any of these subjects."""
    made = any(subject.startswith("synthetic-") for subject in subjects)
    return ["The cohort is synthetic: these figures are no evidence about patients."] * made


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def show_number(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{value:z.{digits}f}"


def show_estimate(value: float | None, interval: Sequence[float | None] | None) -> str:
    """For instance "0.74 (0.58 to 0.86)"."""
    if value is None or interval is None:
        return show_number(value)
    return f"{value:z.2f} ({show_number(interval[0])} to {show_number(interval[1])})"


def show_p(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else show_number(p, 3)


def show_proportion(record: Mapping[str, Any]) -> str:
    """For instance "70% (7/10; 35–93%)"."""
    if not record["n"]:
        return "– (0/0)"
    low, high = record["interval"]
    counts = f"{record['count']}/{record['n']}"
    return f"{record['value']:.0%} ({counts}; {100 * low:.0f}–{high:.0%})"
