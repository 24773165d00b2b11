"""A report's first lines: does the model beat chance, and does it beat the baselines?"""

from collections.abc import Mapping
from typing import Any

from somlvq.report.parts import show_estimate, show_p, show_proportion

SIGNIFICANT = 0.05
# Past this width an interval of accuracy spans both a useless model and a good one.
WIDE_INTERVAL = 0.4
TITLES = {
    "somlvq": "SOM-LVQ",
    "volume": "Tumour volume",
    "histogram": "Channel percentiles",
    "radscore": "Rad-Score",
    "clinical": "Clinical",
}
PHRASES = {
    "volume": "tumour volume alone",
    "histogram": "a logistic model on channel percentiles",
    "clinical": "the clinical model",
}

Results = Mapping[str, Any]


def model_title(name: str) -> str:
    """For instance "Clinical + Rad-Score" or "Rad-Score (t2w)"."""
    kind, _, channel = name.partition(":")
    title = " + ".join(TITLES.get(part, part) for part in kind.split("+"))
    return f"{title} ({channel})" if channel else title


def training_verdict(results: Results) -> list[str]:
    """What cross-validation shows, in plain sentences."""
    evaluation = results["evaluation"]
    if "skipped" in evaluation:
        return [
            f"Cross-validation was skipped. {evaluation['skipped']} "
            "So this report does not show that any model beats chance or a baseline."
        ]
    records = results["cross_validation"]
    lines = _verdict(records, evaluation, "In cross-validation")
    if sites := evaluation["sites"]:
        lines += _site_warnings(sites, records[evaluation["model"]])
    return lines


def held_out_verdict(results: Results) -> list[str]:
    """What the held-out cohort shows, in plain sentences."""
    evaluation = results["test_evaluation"]
    lines = _verdict(results["test"], evaluation, "Held out from training")
    low, high = results["test"][evaluation["model"]]["accuracy_interval"]
    if high - low > WIDE_INTERVAL:
        lines.append(
            f"This cohort is too small to say much: the true accuracy may lie anywhere from "
            f"{low:.0%} to {high:.0%}."
        )
    return lines


def show_difference(record: Results | None) -> str:
    """For instance "+0.08 (-0.05 to +0.21)"."""
    if record is None:
        return "–"
    low, high = record["interval"]
    return f"{record['difference']:+z.2f} ({low:+z.2f} to {high:+z.2f})"


def show_p_equation(p: float) -> str:
    text = show_p(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def show_cohort(cohort: Results) -> str:
    tumours = f"{cohort['tumours']} tumour{'s' * (cohort['tumours'] != 1)}"
    if cohort["patients"] == cohort["tumours"]:
        return tumours
    return f"{tumours} of {cohort['patients']} patient{'s' * (cohort['patients'] != 1)}"


def _verdict(records: Results, evaluation: Results, setting: str) -> list[str]:
    record, cohort = records[evaluation["model"]], evaluation["cohort"]
    model = _phrase(evaluation["model"])
    subject = model[0].upper() + model[1:]
    accuracy = (
        f"Its accuracy was {show_proportion(record['measures']['accuracy'])}; always naming the "
        f"commonest class scores {cohort['majority_accuracy']:.0%}."
    )
    if record["auc"] is None:
        one_class = f"All of this cohort ({show_cohort(cohort)}) is of one class"
        return [f"{one_class}, so {model} cannot be judged against chance or baselines.", accuracy]
    figures = (
        f"{setting}, on {show_cohort(cohort)}, its AUC was "
        f"{show_estimate(record['auc'], record['auc_interval'])}, where 0.5 is guessing"
    )
    p = record["permutation_p"]
    if p is None:
        chance = f"{subject} was not tested against chance. {figures}."
    else:
        claim = "beats chance" if _significant(p) else "is not shown to beat chance"
        chance = f"{subject} {claim}. {figures}; against shuffled labels, {show_p_equation(p)}."
        if _significant(p) and record["auc_interval"][0] <= 0.5:
            chance += " The interval still reaches 0.5, so the evidence is weak."
    return [chance, *_against_baselines(evaluation["comparisons"], _significant(p)), accuracy]


def _against_baselines(comparisons: Results, beats_chance: bool) -> list[str]:
    if not comparisons:
        return ["No baseline was run, so a simpler model may do as well."]
    outcomes: dict[str, list[str]] = {
        "does worse than": [],
        "is not shown to beat": [],
        "beats": [],
    }
    for name, comparison in comparisons.items():
        low, high = comparison["auc"]["interval"] if comparison["auc"] else (0, 0)
        # Being ahead of a baseline that ranked backwards is no win for a model at chance.
        outcome = "beats" if low > 0 and beats_chance else "is not shown to beat"
        outcomes["does worse than" if high < 0 else outcome].append(
            f"{_phrase(name)}, with an AUC difference of {show_difference(comparison['auc'])}"
        )
    return [
        f"It {outcome} {('; nor ' if 'not' in outcome else '; and ').join(rivals)}."
        for outcome, rivals in outcomes.items()
        if rivals
    ]


def _site_warnings(sites: Results, record: Results) -> list[str]:
    alone, within = sites["site_alone"], sites["within_sites_p"]
    lines = []
    if _significant(alone["permutation_p"]):
        lines.append(
            f"The site alone predicts the label (AUC {alone['auc']:.2f}, "
            f"{show_p_equation(alone['permutation_p'])})."
        )
    if _significant(record["permutation_p"]) and not _significant(within):
        lines.append(
            f"Within sites the model is not shown to beat chance ({show_p_equation(within)}), so "
            "it may have learned the scanners or the referrals and not the tumours."
        )
    elif lines and _significant(within):
        lines.append(f"The model also beats chance within sites ({show_p_equation(within)}).")
    return [" ".join(lines)] if lines else []


def _significant(p: float | None) -> bool:
    return p is not None and p < SIGNIFICANT


def _phrase(name: str) -> str:
    return PHRASES.get(name, f"the {model_title(name)}{' model' * ('+' in name)}")
