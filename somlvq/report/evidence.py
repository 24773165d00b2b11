"""The sections of a report that show the cross-validated and held-out results."""

from functools import partial
from textwrap import shorten
from typing import TYPE_CHECKING

from somlvq.report import evidence_plots as plots
from somlvq.report.evidence_advice import advice_section, sites_section
from somlvq.report.evidence_verdict import (
    Results,
    held_out_verdict,
    model_title,
    show_cohort,
    show_difference,
    training_verdict,
)
from somlvq.report.parts import (
    Block,
    Figure,
    Section,
    Table,
    on_axes,
    show_estimate,
    show_number,
    show_p,
    show_proportion,
)

if TYPE_CHECKING:
    import matplotlib.figure

__all__ = ["cross_validation_sections", "held_out_sections", "held_out_verdict", "training_verdict"]


def cross_validation_sections(results: Results) -> list[Section]:
    """Performance, advice and sites, from `cross_validation` and `evaluation`."""
    records, evaluation = results["cross_validation"], results["evaluation"]
    if "skipped" in evaluation:
        return [Section("Cross-validation", [f"Skipped. {evaluation['skipped']}"])]
    design = _design(records, evaluation)
    if (results.get("schedules") or {}).get("applied"):
        design += (
            " The folds pool the training and validation cohorts, and keep the rate and epochs of "
            "the settings; the final model uses those that the validation cohort chose."
        )
    blocks = [design, *_performance(results, records, evaluation, "cv")]
    sections = [Section("Cross-validation", blocks), advice_section(records, evaluation)]
    if evaluation["sites"]:
        sections.append(sites_section(evaluation["sites"], evaluation["model"]))
    return sections


def held_out_sections(results: Results) -> list[Section]:
    """Performance and sites, from `test` and `test_evaluation`."""
    records, evaluation = results["test"], results["test_evaluation"]
    design = (
        f"The frozen models scored {show_cohort(evaluation['cohort'])}, each by the cut-off fixed "
        "in its training. The p against chance shuffles the patients' labels under fixed scores."
    )
    blocks = [design, *_performance(results, records, evaluation, "held_out")]
    if records[evaluation["model"]]["delong"]:
        blocks.append(_delong(records, evaluation))
    sections = [Section("Held-out performance", blocks)]
    if by_site := evaluation["accuracy_by_site"]:
        rows = [[site, *map(show_proportion, each.values())] for site, each in by_site.items()]
        header = ["Site", *map(model_title, records)]
        sections.append(Section("Sites", [Table("sites", "Accuracy by site.", header, rows)]))
    return sections


def _design(records: Results, evaluation: Results) -> str:
    folds, repeats = evaluation["folds"], evaluation["repeats"]
    text = (
        f"The development cohort ({show_cohort(evaluation['cohort'])}) was dealt by patient into "
        f"{folds} stratified folds, {'once' if repeats == 1 else f'{repeats} times over'}. "
        "Every model was fitted from nothing in each fold: scaling, maps, selection, tuning and "
        "cut-off. The AUC is the mean within folds, and counts are means over the repeats."
    )
    if folds < evaluation["folds_wanted"]:
        text += f" A class has too few patients for {evaluation['folds_wanted']} folds."
    if any(record["permutations"] for record in records.values()):
        text += " For the p against chance, labels were shuffled within folds and learned again."
    return text


def _performance(results: Results, records: Results, evaluation: Results, name: str) -> list[Block]:
    classes, positive = results["classes"], results["positive"]
    headline, cohort = evaluation["model"], evaluation["cohort"]
    reading = f"Brackets hold counts and 95% intervals. The positive class is {positive}."
    if len(classes) > 2:
        reading += (
            " The AUC is the mean of each class against the rest; sensitivity, its kin and the "
            "curves set the positive class against the rest."
        )
    if cohort["patients"] < cohort["tumours"]:
        reading += " Intervals are widened because a patient's tumours are not independent."
    blocks: list[Block] = [reading, _summary(records, name)]
    if records[headline]["auc"] is not None:
        caption = (
            "Each model's AUC with its 95% interval, and its ROC curve in the same colour. "
            "A dot marks the calls, by the cut-off fixed in training. Dashed lines are chance."
        )
        if "folds" in evaluation:
            caption += " The curves pool the folds' scores, so their areas can differ from the AUC."
        height = max(2.8, 0.25 * len(records))
        draw = partial(_draw_aucs, records, positive if len(classes) > 2 else None)
        blocks.append(Figure(f"{name}_roc", caption, draw, (7, height)))
    if evaluation["comparisons"]:
        blocks.append(_comparisons(evaluation, name))
    if evaluation["added_value"]:
        blocks.append(_added_value(evaluation["added_value"], name))
    return [
        *blocks,
        _confusion(records[headline], headline, name),
        _diagnostics(records, name),
        _probabilities(records, cohort, name),
        _calibration(records[headline], headline, positive, name),
    ]


def _summary(records: Results, name: str) -> Table:
    def chance(record: Results) -> str:
        shuffles = record["permutations"]
        return show_p(record["permutation_p"]) + (f" ({shuffles} shuffles)" if shuffles else "")

    measures = ("accuracy", "sensitivity", "specificity")
    rows = [
        [
            model_title(model),
            show_estimate(record["auc"], record["auc_interval"]),
            chance(record),
            *(show_proportion(record["measures"][measure]) for measure in measures),
        ]
        for model, record in records.items()
    ]
    header = ["Model", "AUC", "p against chance", *map(str.capitalize, measures)]
    return Table(f"{name}_performance", "Every model, on the same tumours.", header, rows)


def _comparisons(evaluation: Results, name: str) -> Table:
    caption = (
        f"{model_title(evaluation['model'])} less each other model, paired by patient. An interval "
        "that holds 0 shows neither a difference nor that they are equal. No p is adjusted for the "
        "number of models. A model below 0.5 was unlucky, and a lead over it counts only from 0.5."
    )
    header = ["Compared with", "AUC difference", "p"]
    rows = []
    for model, each in evaluation["comparisons"].items():
        row = [model_title(model), show_difference(each["auc"])]
        row.append(show_p(each["auc"] and each["auc"]["p"]))
        if calls := each.get("mcnemar"):
            row += [f"{calls['ahead']} / {calls['behind']}", show_p(calls["p"])]
        rows.append(row)
    if len(rows[0]) > len(header):
        header += ["Patients called better / worse", "McNemar p"]
    return Table(f"{name}_comparisons", caption, header, rows)


def _added_value(added: Results, name: str) -> Table:
    rows = [
        [
            model_title(model),
            model_title(each["over"]),
            show_difference(each["auc"]),
            show_p(each["auc"] and each["auc"]["p"]),
        ]
        for model, each in added.items()
    ]
    caption = "What the images add to what is known without them, paired by patient."
    header = ["Model", "Compared with", "AUC difference", "p"]
    return Table(f"{name}_added_value", caption, header, rows)


def _delong(records: Results, evaluation: Results) -> Table:
    rows = []
    for model, record in records.items():
        paired = evaluation["comparisons"].get(model, {}).get("delong")
        area = show_estimate(record["delong"]["auc"], record["delong"]["interval"])
        rows.append(
            [model_title(model), area, show_difference(paired), show_p(paired and paired["p"])]
        )
    caption = (
        "DeLong's figures for the positive class, to compare with other studies. They take tumours "
        "as independent and are too narrow in a small cohort, so the verdict does not use them."
    )
    header = ["Model", "AUC", f"{model_title(evaluation['model'])} less this", "p"]
    return Table("held_out_delong", caption, header, rows)


def _confusion(record: Results, model: str, name: str) -> Table:
    by_class = record["by_class"]
    header = ["True class", *(f"Called {label}" for label in by_class), "Called rightly", "AUC"]
    rows = [
        [
            label,
            *map(str, counts),
            show_proportion(each["recall"]),
            show_estimate(each["auc"], each["auc_interval"]),
        ]
        for (label, each), counts in zip(by_class.items(), record["confusion"], strict=True)
    ]
    return Table(f"{name}_confusion", f"{model_title(model)}, class by class.", header, rows)


def _diagnostics(records: Results, name: str) -> Table:
    rows = [
        [
            model_title(model),
            f"{record['balanced_accuracy']:.0%}",
            *(show_proportion(record["measures"][key]) for key in ("ppv", "npv")),
            *(show_estimate(**record["measures"][key]) for key in ("lr_positive", "lr_negative")),
        ]
        for model, record in records.items()
    ]
    caption = (
        "Predictive values, which hold only at this cohort's mix of classes, and likelihood "
        "ratios. A ratio that rests on an empty cell has no interval."
    )
    header = ["Model", "Balanced accuracy", "PPV", "NPV", "LR+", "LR−"]
    return Table(f"{name}_diagnostic", caption, header, rows)


def _probabilities(records: Results, cohort: Results, name: str) -> Table:
    rows = []
    for model, record in records.items():
        calibration = record["calibration"]
        rows.append(
            [
                model_title(model),
                show_number(record["brier"], 3),
                f"{calibration['predicted']:.0%}",
                show_proportion(calibration["observed"]),
                show_estimate(**calibration["slope"]) if calibration["slope"] else "–",
            ]
        )
    caption = (
        "The probabilities. A lower Brier score is better, and quoting the class frequencies "
        f"scores {cohort['base_rate_brier']:.3f}. A slope below 1 means too much confidence."
    )
    header = ["Model", "Brier score", "Predicted positive", "Observed positive", "Slope"]
    return Table(f"{name}_probabilities", caption, header, rows)


def _calibration(record: Results, model: str, positive: str, name: str) -> Figure:
    caption = (
        f"{model_title(model)}: how often tumours given a probability of {positive} were of that "
        "class, with 95% intervals. Well-calibrated points lie on the dashed line."
    )
    draw = on_axes(plots.plot_calibration, record["calibration"])
    return Figure(f"{name}_calibration", caption, draw, (3.5, 2.8))


def _draw_aucs(records: Results, positive: str | None, figure: "matplotlib.figure.Figure") -> None:
    left, right = figure.subplots(1, 2)
    plots.plot_aucs(records, left)
    plots.plot_roc(records, right)
    if positive is not None:
        left.set_title("Mean over classes")
        right.set_title(shorten(f"Against the rest: {positive}", 44, placeholder="…"))
