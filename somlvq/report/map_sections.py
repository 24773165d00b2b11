"""Report sections on the activation maps, the neurons and the leave-out search."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from somlvq.prepared import Crop
from somlvq.report import map_plots as plots
from somlvq.report.parts import Block, Figure, Section, Table, colour, on_axes, show_proportion

if TYPE_CHECKING:
    import matplotlib.figure

Results = Mapping[str, Any]
PAGE_INCHES = 7.0


def contours_figure(examples: Mapping[str, Sequence[Crop]], channels: Sequence[str]) -> Figure:
    """`examples` holds, by title, a slice through a tumour and any through its reference."""
    kinds = ("tumour", colour(4)), ("reference", colour(5))
    planes = [
        (f"{title}\n{kind}", crop, outline)
        for title, crops in examples.items()
        for crop, (kind, outline) in zip(crops, kinds, strict=False)
    ]
    side = min(1.4, 5.6 / len(channels))
    return Figure(
        "contours",
        "A tumour of middling size from each class, on every channel after registration. The "
        "tumour is outlined in orange, and any reference tissue in blue.",
        on_axes(plots.plot_contours, planes, channels),
        (1.3 + side * len(channels), 0.3 + side * len(planes)),
    )


def tumour_maps_figure(subjects: Sequence[Results], results: Results) -> Figure:
    """Every tumour's map, with a block of rows for each class."""
    shape, labelled = results["map_shape"], len(subjects) <= plots.MOST_LABELLED_MAPS
    columns = (6 if len(subjects) <= 36 else 10) if labelled else math.ceil(len(subjects) ** 0.5)
    maps, titles, headings = list[np.ndarray](), list[str](), {}
    for label in results["classes"]:
        members = [record for record in subjects if record["label"] == label]
        if members:
            headings[len(maps) // columns] = label
        blanks = -len(members) % columns
        maps += [np.reshape(r["map"], shape) for r in members] + [np.full(shape, np.nan)] * blanks
        titles += [plots.short_title(r["subject"]) * labelled for r in members] + [""] * blanks
    down, across = plots.map_pitch(shape)
    return Figure(
        "activation_maps",
        "Every tumour's activation map, by class. A square is a neuron; the brighter, the more of "
        "the tumour's voxels are nearest to it.",
        partial(_draw_tumour_maps, np.array(maps), titles, columns, headings),
        (PAGE_INCHES, 0.2 + 6.0 * len(maps) / columns * down / (columns * across)),
    )


def maps_section(results: Results) -> Section:
    maps, channels = results["maps"], results["channels"]
    shape, classes = maps["shape"], maps["classes"]
    telling = [record["telling"] for record in classes.values()]
    pooled = [np.divide(record["hits"], sum(record["hits"])) * 100 for record in classes.values()]
    planes = np.transpose(maps["weights"])
    reach = float(np.abs(planes).max())
    blocks: list[Block] = [
        f"The SOM has {shape[0]}×{shape[1]} neurons, numbered row by row from 1. A training voxel "
        f"lies on average {maps['quantization_error']:.2f} z units from its nearest neuron "
        f"(quantisation error). Its topographic error is {maps['topographic_error']:.2f}: near 0, "
        "neighbouring neurons are alike and a map can be read as a picture; near 1, they are not.",
        tumour_maps_figure(results["subjects"], results),
        _sheet(
            "pooled_maps",
            "Each class's pooled voxels. The numbered neurons are those that its tumours use most, "
            "relative to other tumours. They were picked on these data, so even noise has some.",
            np.reshape(pooled, (-1, *shape)),
            list(classes),
            {"label": "% of voxels", "telling": telling},
        ),
        _sheet(
            "component_planes",
            "What each neuron stands for on each channel: red is brighter than the average tumour "
            "voxel, and blue darker.",
            planes.reshape(-1, *shape),
            channels,
            {"label": "z score", "cmap": "RdBu_r", "limits": (-reach, reach)},
        ),
        _telling_neurons(maps, channels),
    ]
    if maps["relevances"]:
        caption = "GMLVQ's relevances: the weight of each neuron in the distance between maps."
        relevances = np.reshape(maps["relevances"], (1, *shape))
        blocks.append(_sheet("relevances", caption, relevances, [""], {"label": "Relevance"}))
    return Section("Activation maps", blocks)


def search_section(results: Results) -> Section:
    search, blocks = results["leave_out"], list[Block]()
    if "skipped" in search:
        blocks.append(f"The search was skipped. {search['skipped']}")
    else:
        scope = f"all {search['splits']:,} ways"
        if not search["exhaustive"]:
            scope = (
                f"a seeded sample of {search['splits']:,} of the {search['possible_splits']:,} ways"
            )
        blocks += [
            f"The LVQ was refitted for {scope} of leaving {search['left_out']} tumours out. Its "
            f"mean accuracy on those left out was {show_proportion(search['accuracy'])}; always "
            f"naming the commonest class scores {search['majority_accuracy']:.0%}. The "
            "scaling and the SOM saw those tumours, so this is optimistic: cross-validation is the "
            "estimate to quote. No split was chosen, since many pass by luck alone.",
            Figure(
                "funnel",
                "Splits that pass each of the paper's hurdles, beside the number that would pass "
                "if the labels were shuffled.",
                on_axes(plots.plot_funnel, search),
                (PAGE_INCHES, 2.4),
            ),
        ]
    if schedules := results["schedules"]:
        use = "It is shown for comparison with the paper, and chose nothing."
        if schedules["applied"]:
            best = schedules["best"]
            use = f"It chose rate {best['learning_rate']:g} and {best['epochs']} epochs."
        caption = (
            f"{schedules['method'].upper()}'s loss by learning rate and epoch, on the validation "
            f"cohort (solid) and the training cohort (dotted). {use}"
        )
        draw = on_axes(plots.plot_schedules, schedules)
        blocks.append(Figure("loss", caption, draw, (PAGE_INCHES, 2.4)))
    else:
        blocks.append("Without a validation cohort, learning rates and epochs were not compared.")
    return Section("Leave-out search", blocks)


def shift_section(shift: Results) -> Section:
    rows = [[channel, f"{z:+z.2f}"] for channel, z in shift["channel_offsets"].items()]
    return Section(
        "Distance from the training cohort",
        [
            f"Tumours unlike any that the SOM was trained on: "
            f"{show_proportion(shift['unlike_training'])}.",
            Figure(
                "shift",
                "How far each tumour's voxels lie from the SOM's neurons. A cohort far to the "
                "right of the training one was scanned, calibrated or chosen differently.",
                on_axes(plots.plot_shift, shift),
                (PAGE_INCHES, 1.7),
            ),
            Table(
                "shift",
                "The median tumour's mean intensity, in standard deviations from training's.",
                ["Channel", "Offset"],
                rows,
            ),
        ],
    )


def _telling_neurons(maps: Results, channels: Sequence[str]) -> Table:
    rows = [
        [
            label,
            neuron + 1,
            f"{100 * record['share'][neuron]:.1f}",
            f"{100 * record['share_in_others'][neuron]:.1f}",
            *(
                f"{value:.3g} ({z:+z.1f})"
                for value, z in zip(maps["values"][neuron], maps["weights"][neuron], strict=True)
            ),
        ]
        for label, record in maps["classes"].items()
        for neuron in record["telling"]
    ]
    return Table(
        "telling_neurons",
        "The most telling neurons: the mean part of a tumour that falls on each, and its "
        "calibrated intensity (z score) on each channel.",
        ["Class", "Neuron", "% of its tumours", "% of others", *channels],
        rows,
    )


def _sheet(
    name: str, caption: str, maps: np.ndarray, titles: Sequence[str], style: dict[str, Any]
) -> Figure:
    columns = min(len(maps), 4)
    down, across = plots.map_pitch(maps.shape[1:])
    side = min(2.3, 6.1 / columns)
    inches = (0.9 + side * columns, max(1.5, side * math.ceil(len(maps) / columns) * down / across))
    return Figure(name, caption, partial(_draw_sheet, maps, titles, columns, **style), inches)


def _draw_sheet(
    maps: np.ndarray,
    titles: Sequence[str],
    columns: int,
    figure: "matplotlib.figure.Figure",
    *,
    label: str,
    telling: Sequence[Sequence[int]] = (),
    **style: Any,
) -> None:
    ax = figure.subplots()
    figure.colorbar(
        plots.plot_maps(maps, titles, ax, columns=columns, **style), label=label, shrink=0.7
    )
    for place, neurons in enumerate(telling):
        plots.mark_neurons(neurons, maps.shape[1:], ax, place=place, columns=columns)


def _draw_tumour_maps(
    maps: np.ndarray,
    titles: Sequence[str],
    columns: int,
    headings: Mapping[int, str],
    figure: "matplotlib.figure.Figure",
) -> None:
    ax, (down, _) = figure.subplots(), plots.map_pitch(maps.shape[1:])
    limits, size = (0, np.nanmax(maps)), min(7.5, 50 / columns)
    plots.plot_maps(maps, titles, ax, columns=columns, limits=limits, title_size=size)
    for row, label in headings.items():
        y = (row + 1) * down - maps.shape[1] - 0.5
        ax.text(-1.5, y, plots.short_title(label), ha="right", va="top", weight="bold")
