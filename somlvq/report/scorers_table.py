"""The report of `somlvq score`."""

from somlvq.errors import listing
from somlvq.report.evidence import (
    cross_validation_sections,
    held_out_sections,
    held_out_verdict,
    training_verdict,
)
from somlvq.report.parts import Block, Bullets, Section, Table
from somlvq.report.scorers import characteristics_section, scorer_sections, scorer_warnings
from somlvq.report.scorers_plots import Record


def table_verdict(results: Record) -> list[str]:
    """The report's first lines."""
    lines = [*scorer_warnings(results), *training_verdict(results)]
    if "test" in results:
        lines += held_out_verdict(results)
    elif sealed := results["table"]["sealed"]:
        lines.append(f"{sealed} test rows are still sealed.")
    else:
        lines.append("Nothing was held out for a test.")
    if not any(score["terms"] for score in results["scorers"]["radscore"]["scores"]):
        lines.append("No feature survived selection, so the final model predicts the base rate.")
    if doubtful := results["table"]["doubtful"]:
        lines.append(
            f"These columns do not look like features, and were left out: {listing(doubtful, 20)}. "
            "Name a clinical predictor under [clinical] columns, and a feature with --include."
        )
    return [*lines, f"The positive class is {results['positive']}."]


def table_sections(results: Record) -> list[Section]:
    sections = [_the_table(results["table"])]
    if results["characteristics"]["rows"]:
        sections.append(characteristics_section(results["characteristics"]))
    sections += cross_validation_sections(results)
    if "test" in results:
        sections += held_out_sections(results)
    return [*sections, *scorer_sections(results), *_subjects(results), _provenance(results)]


def _the_table(table: Record) -> Section:
    blocks: list[Block] = [
        f"{table['file']} gave {table['development']:,} rows for development, {table['sealed']:,} "
        f"for the test, and {len(table['features']):,} features."
    ]
    notes = [*table["notes"]]
    if table["validation"]:
        notes.append(
            f"{table['validation']} validation rows count as development. Only rows whose cohort "
            "is test are held out."
        )
    if table["retired"]:
        notes.append(f"Retired test rows joined development: {listing(table['retired'])}.")
    if table["sealed_gaps"]:
        notes.append(f"{table['sealed_gaps']:,} gaps in test rows take the training median.")
    if notes:
        blocks.append(Bullets(notes, warning=True))
    used = [[name] for name in table["features"]]
    left_out, excluded = [*table["left_out"].items()], [*table["excluded"].items()]
    blocks += [
        Table("columns_used", "The columns used as features.", ["Column"], used),
        Table("columns_left_out", "The other columns.", ["Column", "Why not"], left_out),
    ]
    if excluded:
        blocks.append(Table("excluded", "The rows left out.", ["Subject", "Reason"], excluded))
    return Section("The table", blocks)


def _subjects(results: Record) -> list[Section]:
    rows = [
        [
            subject,
            origin,
            *(calls["radscore"][key] for key in ("prediction", "score", "probability")),
        ]
        for block, origin in (("evaluation", "out of fold"), ("test_evaluation", "test"))
        for subject, calls in results.get(block, {}).get("subjects", {}).items()
    ]
    caption = (
        "Each subject as scored by models that never saw it. The score is the Rad-Score less its "
        f"cut-off; it and the probability are for {results['positive']}."
    )
    header = ["Subject", "From", "Prediction", "Score", "Probability"]
    return [Section("Subjects", [Table("subjects", caption, header, rows)])] if rows else []


def _provenance(results: Record) -> Section:
    rows = [("seed", results["settings"]["seed"]), *results["versions"].items()]
    rows += [(f"{name} hash", value) for name, value in results["hashes"].items()]
    return Section(
        "Provenance", [Table("provenance", "What made this report.", ["Item", "Value"], rows)]
    )
