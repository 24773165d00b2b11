"""The robustness report: what errors of registration, contour and reference do to each tumour."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from somlvq.evaluate.robustness import GIVEN_NUMBER_ERROR, TOGETHER
from somlvq.report.parts import (
    COLOURS,
    Block,
    Bullets,
    Figure,
    Section,
    Table,
    show_proportion,
    synthetic_caution,
)

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure

MOST_NAMED = 6


def robustness_verdict(results: Mapping[str, Any]) -> list[str]:
    """The errors together come first, since they are the nearest to practice."""
    *alone, last = results["kinds"].items()
    lines = [
        f"With {_errors(kind)}, a map typically moves by {row['map_move']['median']:.1%} and a "
        f"score by {row['score_move']['median']:.2g}. The prediction flips at least once in "
        f"{show_proportion(row['subjects_flipped'])} of tumours{_named(row['flipped'])}."
        for kind, row in (last, *alone)
    ]
    return [
        *lines,
        f"The median undisturbed score is {results['median_score']:.2g}. The model was developed "
        "on these tumours, so new ones will lie nearer its boundary and flip more often.",
        *synthetic_caution(row["subject"] for row in results["subjects"]),
    ]


def robustness_sections(results: Mapping[str, Any]) -> list[Section]:
    kinds, shift = results["kinds"], f"{results['shift_mm']:g} mm"
    done = {
        "registration": f"Registration: each channel but the first is moved {shift} in a random "
        "direction of its own.",
        "contour": f"Contour: the border is moved in or out by {results['contour_mm']:g} mm (root "
        "mean square), partly as a whole and partly from place to place.",
        "reference": f"Reference: a random half of the region is read, {shift} out of place. A "
        f"mean given as a number is made {GIVEN_NUMBER_ERROR:.0%} larger or smaller.",
        TOGETHER: "Together: all of these at once.",
    }
    method: list[Block] = [
        f"Each development tumour was disturbed {results['trials']} times in each way below, and "
        "scored by the study's model, which was not retrained. A map's move is the share of its "
        "voxels that would have to change neuron to restore it. A score is that of the "
        "undisturbed prediction's class.",
        Bullets([done[kind] for kind in kinds]),
    ]
    figure = Figure(
        "moves",
        "Left: how far maps move, over all trials (median, quartiles, 5th and 95th percentiles). "
        f"Right: each tumour's score, and its range with {_errors(list(kinds)[-1])}; "
        "tumours whose prediction flipped are orange.",
        partial(_draw, results=results),
    )
    return [
        Section("What was done", method),
        Section("What moved", [_summary_table(kinds), figure]),
        Section("Each tumour", [_subject_table(results)]),
    ]


def plot_map_moves(ax: "matplotlib.axes.Axes", results: Mapping[str, Any]) -> None:
    moves = [
        100 * np.concatenate([row["kinds"][kind]["map_moves"] for row in results["subjects"]])
        for kind in results["kinds"]
    ]
    style = {"color": COLOURS[0]}
    names = list(results["kinds"])
    ax.boxplot(moves, tick_labels=names, whis=(5, 95), showfliers=False, medianprops=style)
    ax.set(ylabel="Share of the map moved (%)", ylim=(0, None))


def plot_score_ranges(ax: "matplotlib.axes.Axes", results: Mapping[str, Any]) -> None:
    kind = list(results["kinds"])[-1]
    rows = sorted(results["subjects"], key=lambda row: row["score"])
    places, scores = np.arange(1, len(rows) + 1), np.array([row["score"] for row in rows])
    disturbed = scores[:, None] + [[0, *row["kinds"][kind]["score_moves"]] for row in rows]
    colours = [COLOURS[bool(row["kinds"][kind]["flips"])] for row in rows]
    ax.vlines(places, disturbed.min(axis=1), disturbed.max(axis=1), colours)
    ax.scatter(places, scores, 10, colours)
    ax.axhline(0, color="0.7", linewidth=0.8, zorder=0)
    ax.set(xlabel="Tumours, by score", ylabel="Score of the predicted class", xticks=[])


def _errors(kind: str) -> str:
    return "all errors together" if kind == TOGETHER else f"errors of the {kind}"


def _named(subjects: list[str]) -> str:
    return f": {', '.join(subjects)}" if 0 < len(subjects) <= MOST_NAMED else ""


def _draw(figure: "matplotlib.figure.Figure", results: Mapping[str, Any]) -> None:
    plot_map_moves(figure.add_subplot(1, 2, 1), results)
    plot_score_ranges(figure.add_subplot(1, 2, 2), results)


def _summary_table(kinds: Mapping[str, Any]) -> Table:
    header = ("Error", "Map move", "Score move", "Trials that flipped", "Tumours that flipped")
    rows = [
        (
            kind,
            "{median:.1%} ({p95:.1%})".format(**row["map_move"]),
            "{median:.2g} ({p95:.2g})".format(**row["score_move"]),
            f"{row['flips']} of {row['trials']}",
            show_proportion(row["subjects_flipped"]),
        )
        for kind, row in kinds.items()
    ]
    return Table(
        "summary", "Moves are medians, with the 95th percentile in brackets.", header, rows
    )


def _subject_table(results: Mapping[str, Any]) -> Table:
    header = ["Subject", "Label", "Prediction", "Score", "Error"]
    header += ["Largest map move", "Largest score move", "Flips"]
    rows = [
        (
            *(row[key] for key in ("subject", "label", "prediction", "score")),
            kind,
            f"{max(outcome['map_moves']):.1%}",
            max(outcome["score_moves"], key=abs),
            outcome["flips"],
        )
        for row in results["subjects"]
        for kind, outcome in row["kinds"].items()
    ]
    rows.sort(key=lambda row: row[-1], reverse=True)
    caption = f"Each tumour under each error, of {results['trials']} trials; most flips first."
    return Table("subjects", caption, header, rows)
