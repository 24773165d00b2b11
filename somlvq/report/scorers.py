"""The sections of a report that show the Rad-Scores, from the `scorers` results."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from somlvq.errors import listing
from somlvq.report import scorers_plots as plots
from somlvq.report.evidence_verdict import model_title
from somlvq.report.parts import Block, Bullets, Figure, Section, Table, Verbatim, show_number
from somlvq.report.scorers_clinical import (
    ODDS_HEADER,
    characteristics_section,
    characteristics_table,
    clinical_sections,
    odds_cells,
    telling_warning,
)
from somlvq.report.scorers_plots import Record

if TYPE_CHECKING:
    import matplotlib.figure

__all__ = ["characteristics_section", "scorer_sections", "scorer_warnings"]

MOST_DRAWN = 15
LITTLE_EVIDENCE = 0.25  # A multiplier below this leaves the probabilities near the base rate.


def scorer_sections(results: Record) -> list[Section]:
    """The Rad-Score, the scores by channel, and the clinical and combined models."""
    records = results["scorers"]
    sections = [_radscore(results)] if "radscore" in records else []
    if by_channel := [name for name, record in records.items() if record.get("channel")]:
        blocks = [block for name in by_channel for block in _channel(results, name)]
        sections.append(Section("Rad-Score by channel", blocks))
    return sections + clinical_sections(results)


def scorer_warnings(results: Record) -> list[str]:
    """Sentences for a report's first lines, on columns that all but determine the label."""
    records = results.get("scorers", {})
    return [line for name, each in records.items() for line in telling_warning(name, each)]


def _radscore(results: Record) -> Section:
    record, classes = results["scorers"]["radscore"], results["classes"]
    score = record["scores"][0]
    blocks: list[Block] = [
        f"Recipe {record['recipe']}. {record['description']} This section shows the final fit to "
        "the development subjects. Its scores on those same subjects flatter it: only the "
        "cross-validated and held-out figures are evidence.",
        Bullets([*_treatment(record), *_reproducibility(record)]),
    ]
    if warnings := telling_warning("radscore", record):
        blocks.append(Bullets(warnings, warning=True))
    caption = "The selection funnel."
    if score["lasso"]:
        caption += (
            f" Then the LASSO path: the solid line is the chosen lambda, "
            f"{score['lasso']['chosen']:.3g}, and dotted lines mark the least deviance in the "
            "inner folds and the one-standard-error rule."
        )
    inches = (7 if score["lasso"] else 3.5, 2.3)
    blocks.append(Figure("radscore_selection", caption, partial(_draw_selection, score), inches))
    if score["mrmr"]:
        ranks = [*enumerate(score["mrmr"], 1)]
        blocks.append(Table("radscore_mrmr", "The mRMR ranking.", ["Rank", "Feature"], ranks))
    for number, each in enumerate(record["scores"]):
        blocks += _formula(results, "radscore", each, f"radscore_terms_{number + 1}")
    if "training" in record:
        blocks += _patterns(record, classes)
    if chosen := _chosen(results, "radscore"):
        caption = (
            f"How often each feature was chosen, of {_fits(results)} cross-validation folds. One "
            "that is seldom chosen is no finding, though correlated features do take turns."
        )
        rows = [*chosen.items()][:MOST_DRAWN]
        if len(chosen) > len(rows):
            caption += f" These lead the {len(chosen)} that results.json lists."
        blocks.append(Table("radscore_chosen", caption, ["Feature", "Folds"], rows))
    treated = {f"{why}: left out": names for why, names in record["dropped"].items()}
    treated["gaps: filled with the median"] = record["imputed"]
    if found := [(how, len(names), listing(names, 6)) for how, names in treated.items() if names]:
        caption = "Features left out before selection, or filled in. results.json names them all."
        blocks.append(Table("radscore_treated", caption, ["Treatment", "Count", "Features"], found))
    return Section("Rad-Score", blocks)


def _treatment(record: Record) -> Iterator[str]:
    counts = [f"{len(names):,} {why}" for why, names in record["dropped"].items() if names]
    yield f"Of {record['features']:,} features, " + (
        f"these were left out: {', '.join(counts)}." if counts else "all could be used."
    )
    if imputed := record["imputed"]:
        yield f"{sum(imputed.values()):,} missing or infinite values took their feature's median."


def _reproducibility(record: Record) -> Iterator[str]:
    if not record["contours"]:
        yield "There was one contour for each tumour, so reproducibility was not tested."
    for contour in record["contours"]:
        if contour["icc"] is None:
            yield (
                f"The contour “{contour['name']}” has under {record['fewest_repeats']} subjects: "
                "too few for an ICC."
            )
            continue
        low, median, high = contour["icc"]
        yield (
            f"Agreement with the contour “{contour['name']}” in {contour['subjects']} subjects: "
            f"median ICC(2,1) {median:.2f}, quartiles {low:.2f} and {high:.2f}."
        )
    if any(contour["perturbed"] for contour in record["contours"]):
        yield "The program makes perturbed contours. They do not measure readers' agreement."


def _channel(results: Record, name: str) -> Iterator[Block]:
    place = [*results["scorers"]].index(name)
    for number, score in enumerate(results["scorers"][name]["scores"]):
        funnel = " → ".join(f"{count:,} {step}" for step, count in score["funnel"])
        yield f"{model_title(name)}: {funnel}."
        yield from _formula(results, name, score, f"channel_{place}_terms_{number + 1}")


def _formula(results: Record, name: str, score: Record, table: str) -> Iterator[Block]:
    if not score["terms"]:
        text = f"No feature survived selection for {score['class']}, so its score is the base rate."
        yield Bullets([text], warning=True)
        return
    call = f"It is called above {score['cutoff']:.4g}."
    if len(results["classes"]) > 2:
        call = f"Its cut-off is {score['cutoff']:.4g}; the class furthest above its own is called."
    yield f"The log odds of {score['class']}, in the features' own units, follow. {call}"
    if score["multiplier"] is not None and score["multiplier"] < LITTLE_EVIDENCE:
        text = (
            "The inner folds found little or no signal in these features. Their weights were "
            f"multiplied by {score['multiplier']:.2g}, so every probability is near the base rate."
        )
        yield Bullets([text], warning=True)
    yield Verbatim(score["formula"])
    chosen, has_odds = _chosen(results, name), "odds_ratio" in score["terms"][0]
    header = ["Feature", "Weight per SD", "Median, for gaps", *(ODDS_HEADER if has_odds else ())]
    rows = [
        [
            term["feature"],
            term["coefficient"],
            term["median"],
            *(odds_cells(term) if has_odds else ()),
        ]
        for term in score["terms"]
    ]
    caption = f"The terms of {model_title(name)} for {score['class']}."
    if chosen:
        header.append(f"Folds that chose it, of {_fits(results)}")
        rows = [[*row, chosen.get(row[0], 0)] for row in rows]
    if has_odds:
        caption += (
            " The intervals and p ignore that the features were selected and that copies are not "
            "patients, so they overstate the evidence."
        )
    if score["firth"]:
        caption += " The classes are separated, so this is Firth's estimate."
    yield Table(table, caption, header, rows)


def _patterns(record: Record, classes: list[str]) -> Iterator[Block]:
    score = record["scores"][0]
    caption = (
        f"Left: the largest weights. Right: the waterfall of scores for {score['class']}, from the "
        f"cut-off at {show_number(score['cutoff'])}, on the subjects that they were fitted to."
    )
    height = max(2.4, 0.7 + 0.14 * min(len(score["terms"]), MOST_DRAWN))
    yield Figure("radscore_waterfall", caption, partial(_draw_scores, record, classes), (8, height))
    caption = "The score in each class. Its p is far too small, as the score was fitted to them."
    yield characteristics_table("radscore_by_class", caption, classes, [record["by_class"]])
    caption = (
        "Left: the chosen features in SDs from the mean, clustered by Ward's method; the strip "
        "shows classes in the waterfall's colours. Right: Spearman correlations between features "
        f"before and after {record['correlations']['step']}."
    )
    height = max(3.2, 0.8 + 0.115 * len(score["terms"]))
    yield Figure("radscore_heat_maps", caption, partial(_draw_maps, record, classes), (8, height))


def _chosen(results: Record, name: str) -> dict[str, int]:
    return results["cross_validation"].get(name, {}).get("chosen_features", {})


def _fits(results: Record) -> int:
    return results["evaluation"]["folds"] * results["evaluation"]["repeats"]


def _draw_selection(score: Record, figure: "matplotlib.figure.Figure") -> None:
    axes = figure.subplots(1, 3 if score["lasso"] else 1, squeeze=False)[0]
    plots.plot_funnel(score["funnel"], axes[0])
    if score["lasso"]:
        plots.plot_deviance(score["lasso"], axes[1])
        plots.plot_paths(score["lasso"], axes[2])


def _draw_scores(record: Record, classes: list[str], figure: "matplotlib.figure.Figure") -> None:
    left, right = figure.subplots(1, 2, width_ratios=(1, 2.2))
    score = record["scores"][0]
    plots.plot_coefficients(score["terms"][:MOST_DRAWN], left)
    plots.plot_waterfall(record["training"], score["cutoff"], classes, right)


def _draw_maps(record: Record, classes: list[str], figure: "matplotlib.figure.Figure") -> None:
    axes = figure.subplot_mosaic([["heat", "before"], ["heat", "after"]], width_ratios=(2.4, 1))
    image = plots.plot_heat_map(record["heat_map"], classes, axes["heat"])
    figure.colorbar(image, ax=axes["heat"], shrink=0.5, pad=0.02)
    for key in ("before", "after"):
        image = plots.plot_correlations(record["correlations"][key], key.capitalize(), axes[key])
    figure.colorbar(image, ax=[axes["before"], axes["after"]], shrink=0.5, ticks=(-1, 0, 1))
