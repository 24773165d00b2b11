"""The tables of cohort characteristics and of odds ratios."""

from collections.abc import Iterator, Sequence
from typing import Any

from somlvq.errors import listing
from somlvq.report.evidence_verdict import model_title
from somlvq.report.parts import Block, Bullets, Section, Table, show_p
from somlvq.report.scorers_plots import Record

INDEPENDENT = "Each tumour counts on its own, so p is too small if patients have several."
ODDS_HEADER = ("Odds ratio (95% interval)", "p")


def characteristics_section(characteristics: Record) -> Section:
    """The development cohort by class, from the `characteristics` results."""
    caption = (
        "The development cohort: mean ± SD where every class looks normal, otherwise median "
        "(quartiles), and counts. No p is adjusted for the number of rows. " + INDEPENDENT
    )
    sizes = zip(characteristics["classes"], characteristics["subjects"], strict=True)
    classes = [f"{label} (n = {count})" for label, count in sizes]
    table = characteristics_table("characteristics", caption, classes, characteristics["rows"])
    return Section("Cohort characteristics", [table])


def characteristics_table(
    name: str, caption: str, classes: Sequence[str], records: Sequence[Record]
) -> Table:
    rows: list[list[Any]] = []
    for record in records:
        summaries = [_summary(each) for each in record.get("by_class", ())] or [""] * len(classes)
        rows.append(
            [record["name"], *summaries, record["missing"], record["test"], show_p(record["p"])]
        )
        totals = [sum(column) for column in zip(*record.get("counts", {}).values(), strict=True)]
        for level, counts in record.get("counts", {}).items():
            cells = [
                f"{k} ({k / n:.0%})" if n else "0" for k, n in zip(counts, totals, strict=True)
            ]
            rows.append([f"{record['name']}: {level}", *cells, "", "", ""])
    return Table(name, caption, ["Variable", *classes, "Missing", "Test", "p"], rows)


def clinical_sections(results: Record) -> list[Section]:
    """The odds ratios of the clinical and combined models, if there are any."""
    blocks: list[Block] = []
    for place, (name, record) in enumerate(results["scorers"].items()):
        if record["kind"] == "regression":
            if "columns" in record:
                blocks.append(Bullets([_coding(column) for column in record["columns"]]))
            if warnings := telling_warning(name, record):
                blocks.append(Bullets(warnings, warning=True))
            blocks += _odds_tables(name, record, f"odds_ratios_{place}")
    introduction = (
        "Logistic regression on the columns that the settings name, fitted to the development "
        "subjects. In a combined model, each subject's imaging score comes from inner folds that "
        f"left the subject out. {INDEPENDENT}"
    )
    return [Section("Clinical and combined models", [introduction, *blocks])] if blocks else []


def telling_warning(name: str, record: Record) -> list[str]:
    """A sentence if one of the model's columns all but determines the label."""
    if not record.get("telling"):
        return []
    return [
        f"{model_title(name)}: {listing(record['telling'], 5)} alone all but determines the label "
        f"(AUC {max(record['telling'].values()):.2f}). Check that it is known before the diagnosis "
        "and does not derive from it; if it does, this model's figures mean nothing."
    ]


def odds_cells(term: Record) -> tuple[str, str]:
    low, high = term["interval"]
    if term["odds_ratio"] is None or low is None or high is None:
        return "cannot be estimated", "–"
    return f"{term['odds_ratio']:.3g} ({low:.3g} to {high:.3g})", show_p(term["p"])


def _odds_tables(name: str, record: Record, table: str) -> Iterator[Table]:
    for number, score in enumerate(record["scores"], 1):
        caption = (
            f"{model_title(name)}: the odds of {score['class']} for each unit of a term, with Wald "
            "intervals."
        )
        if score["firth"]:
            caption += " The classes are separated, so these are Firth's estimates."
        rows = [
            [term["term"], term["coefficient"], term["error"], *odds_cells(term)]
            for term in score["terms"]
        ]
        rows.append(["(intercept)", score["intercept"], None, None, None])
        header = ["Term", "Coefficient", "Standard error", *ODDS_HEADER]
        yield Table(f"{table}_{number}", caption, header, rows)


def _coding(column: Record) -> str:
    if column["median"] is None and not column["levels"]:
        return f"{column['name']} is empty for every training subject, so it has no term."
    gaps = f"Missing values ({column['missing']} in training)"
    if column["median"] is not None:
        return f"{column['name']} is a number. {gaps} take the median, {column['median']:g}."
    return (
        f"{column['name']} is a category. {gaps} and unseen ones count as the commonest, "
        f"{''.join(column['levels'][:1])}."
    )


def _summary(record: Record | None) -> str:
    if record is None:
        return "–"
    if "mean" in record:
        return f"{record['mean']:.4g} ± {record['sd']:.3g}"
    low, median, high = record["quartiles"]
    return f"{median:.4g} ({low:.4g} to {high:.4g})"
