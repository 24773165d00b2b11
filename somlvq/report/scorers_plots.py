"""The Rad-Score papers' plots, each from a piece of the `scorers` results."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from somlvq.report.parts import colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

Record = Mapping[str, Any]
GREY = "0.45"
LONGEST_LABEL = 62


def plot_funnel(funnel: Sequence[Sequence[Any]], ax: "Axes") -> None:
    """How many features are left after each step."""
    steps, counts = zip(*funnel, strict=True)
    bars = ax.barh(range(len(steps)), counts, 0.7, color=colour(0))
    ax.bar_label(bars, [f"{count:,}" for count in counts], padding=2)
    ax.set_yticks(range(len(steps)), steps)
    ax.set(title="Features left", xticks=[], xlim=(0, 1.35 * counts[0]))
    ax.spines["bottom"].set_visible(False)
    ax.invert_yaxis()


def plot_deviance(lasso: Record, ax: "Axes") -> None:
    """The inner folds' deviance along the path, within one standard error."""
    x, mean, error = np.log(lasso["lambdas"]), np.array(lasso["deviance"]), np.array(lasso["error"])
    ax.fill_between(x, mean - error, mean + error, color=colour(0), alpha=0.2, linewidth=0)
    ax.plot(x, mean, color=colour(0))
    for rule in ("least_deviance", "one_standard_error"):
        ax.axvline(np.log(lasso[rule]), color=GREY, linestyle=":", linewidth=1)
    _mark_lambda(lasso, ax, "Held-out deviance")


def plot_paths(lasso: Record, ax: "Axes") -> None:
    """Every coefficient along the path."""
    from matplotlib.collections import LineCollection

    x = np.log(lasso["lambdas"])
    lines = [np.column_stack([x, path]) for path in lasso["paths"]]
    colours = [colour(index % 6) for index in range(len(lines))]
    ax.add_collection(LineCollection(lines, colors=colours, linewidths=0.8))
    ax.autoscale_view()
    _mark_lambda(lasso, ax, "Coefficients")


def plot_waterfall(training: Record, cutoff: float, classes: Sequence[str], ax: "Axes") -> None:
    """Each subject's score, as a bar from the cut-off."""
    order = np.argsort(training["scores"], kind="stable")
    scores, labels = np.array(training["scores"])[order], np.array(training["labels"])[order]
    edges, bars = np.arange(len(scores) + 1) + 0.5, []
    for index, label in enumerate(classes):
        heights = np.where(labels == label, scores, cutoff)
        bars.append(ax.stairs(heights, edges, baseline=cutoff, fill=True, color=colour(index)))
    ax.axhline(cutoff, color="black", linewidth=0.8)
    ax.legend(bars, map(_short, classes), loc="upper left", ncols=1 + len(classes) // 6)
    ax.set(xlabel="Training subjects, by rising score", ylabel="Rad-Score")
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]


def plot_coefficients(terms: Sequence[Record], ax: "Axes") -> None:
    """The weight of each feature, per SD."""
    weights = [term["coefficient"] for term in terms]
    ax.barh(range(len(terms)), weights, 0.7, color=GREY)
    ax.set_yticks(range(len(terms)), [_short(term["feature"]) for term in terms], fontsize=6.5)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(title="Weight per SD", ylim=(max(len(terms), 6) - 0.5, -0.5))
    ax.locator_params("x", nbins=3)


def plot_heat_map(heat_map: Record, classes: Sequence[str], ax: "Axes") -> "AxesImage":
    """Features by subjects, both clustered, under a strip in each subject's class colour."""
    from matplotlib.colors import to_rgb

    image = ax.imshow(
        heat_map["values"], "PuOr_r", vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none"
    )
    rows, columns = np.shape(heat_map["values"])
    strip = [[to_rgb(colour(classes.index(label))) for label in heat_map["labels"]]]
    top = -0.5 - max(rows / 16, 0.3)
    extent = (-0.5, columns - 0.5, 0.7 * -0.5 + 0.3 * top, top)
    ax.imshow(strip, extent=extent, aspect="auto", interpolation="none")
    ax.set_yticks(range(rows), map(_short, heat_map["features"]), fontsize=6.5)
    ax.set(xticks=[], ylim=(rows - 0.5, top), xlabel="Training subjects, clustered")
    ax.spines[:].set_visible(False)
    return image


def plot_correlations(record: Record, title: str, ax: "Axes") -> "AxesImage":
    """Spearman correlations between features, clustered."""
    shown, count = len(record["matrix"]), record["features"]
    ax.set(title=f"{title}\n{f'{shown} of ' * (shown < count)}{count:,} features")
    ax.set_axis_off()
    return ax.imshow(record["matrix"], "PuOr_r", vmin=-1, vmax=1, interpolation="none")


def _mark_lambda(lasso: Record, ax: "Axes", title: str) -> None:
    ax.axvline(np.log(lasso["chosen"]), color="black", linewidth=1)
    ax.set(title=title, xlabel="ln lambda")
    ax.locator_params(nbins=4)


def _short(text: str) -> str:
    half = LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"
