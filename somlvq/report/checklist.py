"""The TRIPOD+AI and CLEAR items, each with the section that answers it, or left to the author."""

from collections.abc import Collection

from somlvq.report.parts import Section, Table

PERFORMANCE = ("Cross-validation", "Held-out performance")
SUBJECTS, METHODS = ("Subjects",), ("Methods",)
AUTHOR = ()
# Topic, TRIPOD+AI items, CLEAR items, and the sections that answer it where a report has them.
ITEMS: tuple[tuple[str, str, str, tuple[str, ...]], ...] = (
    ("Title, abstract, background and aims", "1–4", "1–7", AUTHOR),
    ("Data source, setting, dates and eligibility", "5, 6", "10, 11, 13, 14", AUTHOR),
    ("Imaging protocol, and who drew the contours", "9c", "16, 19, 20", AUTHOR),
    ("How the labels were established", "8", "18", AUTHOR),
    ("Why this sample size", "10", "9", AUTHOR),
    ("Preparation of the images", "7", "12, 21, 22", METHODS),
    ("Predictors and their scaling", "9a, 9b, 12b", "17, 32, 33", METHODS),
    ("Radiomic settings (feature_parameters in results.json)", "", "23–28", ("Rad-Score",)),
    ("Reliability of features between contours", "", "31", AUTHOR),
    ("Missing data and exclusions", "11", "29", SUBJECTS),
    ("How the data were split", "12a", "15", SUBJECTS),
    ("Model, tuning and internal validation", "12c, 12g", "34, 35, 37, 38", METHODS),
    ("Class imbalance", "13", "30", METHODS),
    ("Differences between sites", "12d, 23b", "36", ("Sites",)),
    ("Measures, uncertainty and comparisons", "12e", "39–42", PERFORMANCE),
    ("Model updating", "12f, 24", "", AUTHOR),
    ("Fairness between groups of people", "14", "", AUTHOR),
    ("Output and cut-off", "15", "", PERFORMANCE),
    ("Development against evaluation data", "16, 20c", "", ("Distance from the training cohort",)),
    ("Ethics, funding, conflicts, protocol, patient involvement", "17, 18a–d, 19", "8", AUTHOR),
    ("Sharing of data, code and the model file", "18e, 18f", "53–58", AUTHOR),
    ("Flow and numbers of subjects", "20a, 21", "45", SUBJECTS),
    ("Characteristics of the subjects", "20b", "44, 46", AUTHOR),
    ("The full model (model.somlvq, study.toml)", "22", "", ("Provenance",)),
    ("Performance, with intervals and baselines", "23a", "47, 48", PERFORMANCE),
    ("Interpretability", "", "43", ("Activation maps",)),
    ("Interpretation, limitations and use", "25–27", "49–52", AUTHOR),
)


def checklist_section(present: Collection[str]) -> Section:
    """`present` holds the titles of the sections that this report can point to."""
    rows = [
        [
            topic,
            tripod or None,
            clear or None,
            ", ".join(t for t in titles if t in present) or "The author's",
        ]
        for topic, tripod, clear, titles in ITEMS
    ]
    caption = (
        "Items of TRIPOD+AI (2024) and CLEAR (2023), with the section here that answers each. "
        "The rest are the author's to answer."
    )
    header = ["Topic", "TRIPOD+AI", "CLEAR", "Answered in"]
    return Section("Reporting checklist", [Table("checklist", caption, header, rows)])
