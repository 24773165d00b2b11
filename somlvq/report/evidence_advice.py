"""Report sections on whether more patients would help, and on the part that sites play."""

from somlvq.report.evidence_plots import plot_learning_curve
from somlvq.report.evidence_verdict import Results, model_title, show_p_equation
from somlvq.report.parts import (
    Block,
    Figure,
    Section,
    Table,
    on_axes,
    show_estimate,
    show_number,
    show_proportion,
)


def advice_section(records: Results, evaluation: Results) -> Section:
    model = evaluation["model"]
    curve = Figure(
        "learning_curve",
        f"{model_title(model)} when each fold learns from fewer labels. Every point is about as "
        "uncertain as the last, whose 95% interval is drawn. A steady rise suggests that more "
        "patients would help. Steps that use no label, such as the SOM, keep the whole fold.",
        on_axes(plot_learning_curve, evaluation["learning_curve"], records[model]["auc_interval"]),
        (3.5, 2.6),
    )
    measures = ("accuracy", "sensitivity", "specificity")
    rows = [
        [f"{100 * each['width']:.0f} points", *(show_number(each[key], 0) for key in measures)]
        for each in evaluation["test_sizes"]
    ]
    caption = (
        "Test patients needed for a 95% interval of a given width, end to end, if the model "
        "performs as in cross-validation and the classes mix as they do here."
    )
    header = ["Interval width", *(f"For {measure}" for measure in measures)]
    return Section("More patients", [curve, Table("test_sizes", caption, header, rows)])


def sites_section(sites: Results, model: str) -> Section:
    alone, title = sites["site_alone"], model_title(model)
    area = show_estimate(alone["auc"], alone["auc_interval"])
    text = f"Knowing only the site gives an AUC of {area}"
    if sites["within_sites_p"] is not None:
        text += (
            f", {show_p_equation(alone['permutation_p'])}. With labels shuffled only within sites, "
            f"{title} has {show_p_equation(sites['within_sites_p'])}"
        )
    rows = [
        [
            site,
            ", ".join(f"{count} {label}" for label, count in each["class_counts"].items()),
            show_proportion(each["accuracy"][model]),
            show_proportion(each["accuracy_left_out"][model]) if each["accuracy_left_out"] else "–",
        ]
        for site, each in sites["by_site"].items()
    ]
    header = ["Site", "Tumours", "Accuracy in the folds", "Accuracy with the site left out"]
    blocks: list[Block] = [f"{text}.", Table("sites", f"{title}, site by site.", header, rows)]
    if left_out := sites["leave_one_site_out"]:
        rows = [
            [
                model_title(name),
                show_estimate(each["auc"], each["auc_interval"]),
                show_proportion(each["accuracy"]),
            ]
            for name, each in left_out.items()
        ]
        caption = (
            "Each site scored by models trained on the others. The AUC is the mean within sites, "
            "weighted by their size. Intervals speak for these sites, not for new ones."
        )
        blocks.append(Table("leave_one_site_out", caption, ["Model", "AUC", "Accuracy"], rows))
    return Section("Sites", blocks)
