"""Figures of how well the models do. `records` is `cross_validation` or `test` of the results."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from somlvq.report.evidence_verdict import model_title
from somlvq.report.parts import COLOURS, colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 0}
UNIT = (-0.02, 1.02)


def plot_aucs(records: Mapping[str, Any], ax: "Axes") -> None:
    """Each model's AUC and 95% interval, in the colour of its ROC curve."""
    for row, record in enumerate(records.values()):
        if record["auc"] is not None:
            ax.plot(record["auc_interval"], [row, row], color=colour(row), linewidth=2)
            ax.plot(record["auc"], row, "o", color=colour(row))
    ax.axvline(0.5, **GUIDE)
    ax.set_yticks(range(len(records)), [model_title(name) for name in records])
    ax.set(xlim=UNIT, ylim=(len(records) - 0.5, -0.5), xlabel="AUC")


def plot_roc(records: Mapping[str, Any], ax: "Axes") -> None:
    """Each model's ROC curve, with a dot where its own cut-off put it."""
    for index, (name, record) in enumerate(records.items()):
        if record["roc"]:
            style: dict[str, Any] = {"color": colour(index), "zorder": 3 - index / len(records)}
            ax.plot(
                record["roc"]["false_positive_rate"],
                record["roc"]["sensitivity"],
                label=model_title(name),
                linewidth=1.1 if index else 2,
                linestyle="-" if index < len(COLOURS) else ":",
                **style,
            )
            ax.plot(1 - record["specificity"], record["sensitivity"], "o", markersize=5, **style)
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlim=UNIT, ylim=UNIT, xlabel="1 − specificity", ylabel="Sensitivity")


def plot_calibration(calibration: Mapping[str, Any], ax: "Axes") -> None:
    """The observed share of positives, with its 95% interval, against the predicted."""
    predicted = [each["predicted"] for each in calibration["bins"]]
    observed = [each["observed"] for each in calibration["bins"]]
    ax.vlines(predicted, *zip(*(each["interval"] for each in observed), strict=True), linewidth=1)
    ax.plot(predicted, [each["value"] for each in observed], "o", color=colour(0))
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlim=UNIT, ylim=UNIT, xlabel="Predicted probability", ylabel="Observed share")


def plot_learning_curve(
    points: Sequence[Mapping[str, Any]], interval: Sequence[float], ax: "Axes"
) -> None:
    """The cross-validated AUC against the labelled training tumours, and the last's interval."""
    sizes, aucs = ([point[key] for point in points] for key in ("tumours", "auc"))
    ax.plot(sizes, aucs, "o-", color=colour(0))
    ax.vlines(sizes[-1], interval[0], interval[1], linewidth=1)
    ax.axhline(0.5, **GUIDE)
    ax.set(xlim=(0, max(sizes) * 1.08), xlabel="Training tumours", ylabel="AUC")
    ax.set_ylim(
        min(0.45, interval[0], *(area for area in aucs if area is not None)) - 0.05, UNIT[1]
    )
    ax.locator_params("x", integer=True, nbins=6)
