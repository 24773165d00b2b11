"""The training report and the test report: a verdict in plain words, then the evidence."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from somlvq.errors import listing
from somlvq.prepared import Crop
from somlvq.report import evidence, map_sections
from somlvq.report.checklist import checklist_section
from somlvq.report.methods import methods_section
from somlvq.report.parts import Block, Bullets, Section, Table, show_proportion, synthetic_caution
from somlvq.report.provenance import provenance_section
from somlvq.report.quality import quality_sections
from somlvq.report.scorers import characteristics_section, scorer_sections, scorer_warnings

Results = Mapping[str, Any]
Page = tuple[str, list[str], list[Section]]
VIEWER_HINT = "Each tumour can be read slice by slice in viewer/index.html, beside this report."


def training_report(
    results: Results,
    examples: Mapping[str, Sequence[Crop]],
    pictures: Path,
    history: Sequence[Results],
) -> Page:
    """The title, verdict and sections of report.html."""
    subjects = [
        _development_flow(results["flow"]),
        *_exclusions(results["flow"]),
        _cohort_table(results["cohorts"]),
        map_sections.contours_figure(examples, results["channels"]),
    ]
    sections = [
        *evidence.cross_validation_sections(results),
        Section("Subjects", subjects),
        map_sections.maps_section(results),
        map_sections.search_section(results),
        Section("The final model", [_fit_table(results), *_each_tumour(results, "subjects")]),
        *_scorer_sections(results),
        *quality_sections(results["quality"], pictures),
    ]
    return "Training report", development_verdict(results), _closed(sections, results, history)


def held_out_report(results: Results, pictures: Path, history: Sequence[Results]) -> Page:
    """The title, verdict and sections of test_report.html, for a sealed or an outside cohort."""
    flow, records = results["test_flow"], results["test_subjects"]
    subjects = [
        f"The model was developed on {results['developed_on']} tumours. This cohort has "
        f"{flow['rows']} rows: {len(flow['excluded'])} excluded and {len(records)} evaluated.",
        *_exclusions(flow),
        _cohort_table([*results.get("cohorts", []), *results["test_cohorts"]]),
        *_each_tumour(results, "test_subjects"),
    ]
    sections = [
        *evidence.held_out_sections(results),
        Section("Subjects", subjects),
        Section("Activation maps", [map_sections.tumour_maps_figure(records, results)]),
        map_sections.shift_section(results["test_shift"]),
        *quality_sections(results["test_quality"], pictures),
    ]
    title = "Test report" if records[0]["cohort"] == "test" else "Test report: an outside cohort"
    return title, cohort_verdict(results), _closed(sections, results, history)


def development_verdict(results: Results) -> list[str]:
    flow = results["flow"]
    held_out = f"{flow['sealed']} tumours are sealed for the test, and took no part in this."
    if not flow["sealed"]:
        held_out = "Nothing was held out: there is no test cohort, so no figure here is a test."
    elif flow["already_spent"]:
        held_out = (
            f"{flow['already_spent']} of the {flow['sealed']} test tumours are already spent, so "
            "they cannot test another model. The retire command moves them into development."
        )
    tried = (
        f"Other models trained in this study: {flow['earlier_models']}. Picking the best of "
        "several flatters it, and no figure here is adjusted for that."
    )
    return [
        *scorer_warnings(results),
        *evidence.training_verdict(results),
        f"The positive class is {results['positive']}. {held_out}",
        *[tried] * bool(flow["earlier_models"]),
        *_cautions(results["subjects"], flow, results["decisions"]),
    ]


def cohort_verdict(results: Results) -> list[str]:
    earlier, unlike = (
        results["test_flow"]["earlier_models"],
        results["test_shift"]["unlike_training"],
    )
    reused = (
        f"Other models already judged on these subjects: {earlier}. If that guided the choice of "
        "this one, these figures flatter it."
    )
    strange = (
        f"{unlike['count']} of the {unlike['n']} tumours are unlike any in training. Check their "
        "channels and calibration."
    )
    return [
        *evidence.held_out_verdict(results),
        f"The positive class is {results['positive']}.",
        *[reused] * bool(earlier),
        *[strange] * bool(unlike["count"]),
        *_cautions(results["test_subjects"], results["test_flow"], results["test_decisions"]),
    ]


def _cautions(records: Sequence[Results], flow: Results, decisions: Sequence[Results]) -> list[str]:
    groups = {
        "Excluded": list(flow["excluded"]),
        "Seen in an earlier training here, so any choice made then flatters this test": flow.get(
            "once_in_development", []
        ),
        "With a registration decided by the user": sorted({each["subject"] for each in decisions}),
        "With remarks on their images": [each["subject"] for each in records if each["remarks"]],
    }
    lines = [f"{name} ({len(ids)}): {listing(ids, 4)}." for name, ids in groups.items() if ids]
    lines += synthetic_caution(record["subject"] for record in records)
    return [" ".join(lines)] if lines else []


def _closed(sections: list[Section], results: Results, history: Sequence[Results]) -> list[Section]:
    provenance = provenance_section(results["versions"], results["hashes"], history)
    sections = [*sections, methods_section(results), provenance]
    titles = {section.title for section in sections}
    if "skipped" in results.get("evaluation", {}):
        titles.discard("Cross-validation")
    return [*sections, checklist_section(titles)]


def _development_flow(flow: Results) -> str:
    retired = f", {len(flow['retired'])} of them retired from a test" if flow["retired"] else ""
    return (
        f"The manifest has {flow['rows']} rows: {len(flow['excluded'])} excluded, "
        f"{flow['development']} in development{retired}, and {flow['sealed']} sealed."
    )


def _exclusions(flow: Results) -> list[Block]:
    rows = list(flow["excluded"].items())
    return [Table("exclusions", "Excluded rows.", ["Subject", "Reason"], rows)] if rows else []


def _cohort_table(cohorts: Sequence[Results]) -> Table:
    rows = [
        [
            row["cohort"],
            row["label"] or "all",
            row["tumours"],
            f"{row['voxels']:,}",
            *(row["volume_ml"][key] for key in ("median", "least", "most")),
        ]
        for row in cohorts
    ]
    header = ["Cohort", "Class", "Tumours", "Voxels", "Median ml", "Smallest ml", "Largest ml"]
    return Table("cohorts", "Cohorts and tumour volumes.", header, rows)


def _fit_table(results: Results) -> Table:
    return Table(
        "performance",
        "The final model on its own development tumours, as the paper reports it. They shaped the "
        "model, so these figures flatter it and are no estimate for new patients.",
        ["Cohort", "Class", "Called correctly"],
        [
            [r["cohort"], r["label"] or "all", show_proportion(r["correct"])]
            for r in results["cohorts"]
        ],
    )


def _each_tumour(results: Results, key: str) -> list[Block]:
    records = results[key]
    columns = {
        "Subject": "subject",
        "Cohort": "cohort",
        "Label": "label",
        "Prediction": "prediction",
        "Score": "score",
        f"Probability of {results['positive']}": "probability",
        "Volume ml": "volume_ml",
    }
    header, rows = list(columns), [[r[name] for name in columns.values()] for r in records]
    caption = "Each tumour's prediction by the final model."
    if records[0]["out_of_fold"]:
        caption = "Each tumour's prediction by the cross-validation folds that did not see it."
    if key == "subjects" and (accuracy := results["leave_out"].get("subject_accuracy")):
        header.append("Accuracy when left out")
        rows = [[*row, accuracy[row[0]]] for row in rows]
    if any(record["remarks"] for record in records):
        header.append("Remarks")
        rows = [[*row, " ".join(r["remarks"])] for row, r in zip(rows, records, strict=True)]
    decisions = [
        f"{each['subject']}, {each['channel']}: transform {each['decision']} by the user's "
        f"choice; our verdict on it is {each['verdict']}."
        for each in results[key.replace("subjects", "decisions")]
    ]
    overruled = [Bullets(decisions, warning=True)] if decisions else []
    return [Table("subjects", caption, header, rows), *overruled, VIEWER_HINT]


def _scorer_sections(results: Results) -> list[Section]:
    if "scorers" not in results:
        return []
    sections = scorer_sections(results)
    if "characteristics" in results:
        sections.append(characteristics_section(results["characteristics"]))
    return sections
