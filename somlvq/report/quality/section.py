"""The report's account of a cohort's fits and reference means."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from somlvq.prepare.calibrate import describe_divisors
from somlvq.report.parts import COLOURS, Block, Bullets, Figure, Picture, Section, Table
from somlvq.report.quality.picture import picture_path

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure

MOST_EMBEDDED = 4
MOST_NAMED_OUTLIERS = 5
PLACES = {"fits": "tumour", "reference_fits": "reference"}


def quality_sections(quality: Mapping[str, Any], pictures: Path) -> list[Section]:
    """Render `prepare.cohort.summarise`. `pictures` is the folder of the subjects' pictures."""
    fits = list(_fits(quality))
    blocks: list[Block] = [
        f"Calibration: {describe_divisors(quality['divisors'])}.",
        _tally(fits) + f" Every subject has a picture in the folder {pictures.name}.",
    ]
    remarkable = [row for row in fits if _is_remarkable(*row[3:5])]
    header = ("Subject", "Channel", "Round the", "Transform", "Verdict", "Reasons")
    if remarkable:
        caption = "Fits that are not good, and those that the manifest accepted or replaced."
        blocks.append(Table("fits_to_check", caption, header, remarkable))
    outliers = [
        (subject, f"{subject}: the reference mean of {name} is {factor:.2g} times the median.")
        for name, measure in quality["reference"].items()
        for subject, factor in measure["outliers"].items()
    ]
    if outliers:
        blocks.append(Bullets([text for _, text in outliers], warning=True))
    if quality["reference"]:
        blocks += _reference_blocks(quality)

    flagged = list(dict.fromkeys(row[0] for row in (*remarkable, *outliers)))
    for subject in flagged[:MOST_EMBEDDED] or [row["subject"] for row in quality["subjects"][:1]]:
        if (path := picture_path(pictures, subject)).exists():
            why = "listed above" if flagged else "as an example"
            caption = (
                f"{subject}, {why}. Where a channel is aligned, its anatomy follows the yellow "
                "contour and the blue edges. Purple is outside the field of view."
            )
            blocks.append(Picture(caption, path.read_bytes()))
    return [Section("Registration and calibration", blocks)]


def plot_reference_means(ax: "matplotlib.axes.Axes", reference: Mapping[str, Any]) -> None:
    """Each subject's reference means as multiples of the cohort's medians, outliers named."""
    for row, measure in enumerate(reference.values()):
        subjects = list(measure["values"])
        factors = np.array(list(measure["values"].values())) / measure["median"]
        heights = row + 0.5 * (np.arange(len(subjects)) * 0.618 % 1 - 0.5)
        odd = np.array([subject in measure["outliers"] for subject in subjects])
        ax.plot(factors[~odd], heights[~odd], "o", color=COLOURS[0], markersize=3, alpha=0.7)
        ax.plot(factors[odd], heights[odd], "x", color=COLOURS[1])
        for index in np.flatnonzero(odd)[:MOST_NAMED_OUTLIERS]:
            point = (factors[index], heights[index])
            ax.annotate(subjects[index][:24], point, (5, -2), textcoords="offset points", size=7)
    ax.axvline(1, color="0.7", linewidth=0.8, zorder=0)
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:g}")
    low, high = ax.get_xlim()
    ax.set(xlim=(min(low, 0.45), max(high, 2.2)), ylim=(len(reference) - 0.5, -0.5))
    ax.set_yticks(range(len(reference)), list(reference))
    ax.set_xlabel("Multiple of the cohort's median")


def _draw(figure: "matplotlib.figure.Figure", reference: Mapping[str, Any]) -> None:
    plot_reference_means(figure.add_subplot(), reference)


def _reference_blocks(quality: Mapping[str, Any]) -> list[Block]:
    reference = quality["reference"]
    caption = (
        "Reference means against the cohort's; crosses are outliers. A raw mean varies with the "
        "scanner's gain, which calibration removes. In a ratio the gain cancels, so an outlier "
        "there points to a misplaced region or a mislabelled phase."
    )
    rows = [
        [
            row["subject"],
            row["reference_ml"],
            *(measure["values"].get(row["subject"]) for measure in reference.values()),
        ]
        for row in quality["subjects"]
    ]
    inches = (7.0, 0.8 + 0.4 * len(reference))
    header = ("Subject", "Region (ml)", *reference)
    return [
        Figure("reference_means", caption, partial(_draw, reference=reference), inches),
        Table("reference_means", "Each subject's reference means.", header, rows),
    ]


def _fits(quality: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    for row in quality["subjects"]:
        for key, place in PLACES.items():
            for channel, fit in row[key].items():
                reasons = " ".join(fit["reasons"])
                yield row["subject"], channel, place, fit["origin"], fit["verdict"], reasons


def _is_remarkable(origin: str, verdict: str) -> bool:
    return (origin, verdict) not in (("fitted", "good"), ("header", "unchecked"))


def _tally(fits: list[tuple[str, ...]]) -> str:
    if not fits:
        return "With one channel, nothing was registered."
    if all(row[4] == "unchecked" for row in fits):
        return "Registration was switched off, and nothing checked that the channels are aligned."
    sentences = []
    for place in PLACES.values():
        if counts := Counter(row[4] for row in fits if row[2] == place):
            shown = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
            sentences.append(f"Fits round the {place}: {shown}.")
    return " ".join(sentences)
