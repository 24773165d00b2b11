"""A report's first lines: does the model beat chance, and does it beat the baselines?"""

from collections.abc import Mapping
from typing import Any

from somlvq.report.parts import show_estimate, show_number, show_p

SIGNIFICANT = 0.05
# Past this width an interval of accuracy spans both a useless model and a good one.
WIDE_INTERVAL = 0.4
MOST_CLASSES_LISTED = 5
WORSE, UNDECIDED, BETTER = "does worse than", "is not shown to beat", "beats"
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
    record = results["test"][evaluation["model"]]
    lines = _verdict(results["test"], evaluation, "Held out from training")
    lines += _against_development(record, results, evaluation["model"])
    low, high = record["accuracy_interval"]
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
    model, calls = _phrase(evaluation["model"]), _calls(record, cohort)
    if record["auc"] is None:
        one_class = f"All of this cohort ({show_cohort(cohort)}) is of one class"
        return [f"{one_class}, so {model} cannot be judged against chance or baselines.", calls]
    scored = [label for label, each in record["by_class"].items() if each["auc"] is not None]
    area = "AUC" if len(record["by_class"]) == 2 else f"mean AUC over {len(scored)} classes"
    figures = (
        f"{setting}, on {show_cohort(cohort)}, its {area} was "
        f"{show_estimate(record['auc'], record['auc_interval'])}, where 0.5 is guessing"
    )
    p, subject = record["permutation_p"], model[0].upper() + model[1:]
    if p is None:
        chance = f"{subject} was not tested against chance. {figures}."
    else:
        claim = "beats chance" if _significant(p) else "is not shown to beat chance"
        chance = f"{subject} {claim}. {figures}; against shuffled labels, {show_p_equation(p)}."
        if _significant(p) and record["auc_interval"][0] <= 0.5:
            chance += " The interval still reaches 0.5, so the evidence is weak."
        if not _significant(1 / (record["permutations"] + 1)):
            chance += f" With {record['permutations']} shuffles, p cannot fall below {SIGNIFICANT}."
    if unscored := [label for label in record["by_class"] if label not in scored]:
        calls += f" The AUC leaves out {_joined(unscored, 'and')}, for want of patients."
    return [chance, *_against_baselines(records, evaluation), calls]


def _calls(record: Results, cohort: Results) -> str:
    """Class by class too, since accuracy alone hides a class that is never found."""
    low, high = record["accuracy_interval"]
    recalls = {
        label: each["recall"]["value"]
        for label, each in record["by_class"].items()
        if each["recall"]["n"]
    }
    found = _joined([f"{share:.0%} of {label}" for label, share in recalls.items()], "and")
    if len(recalls) > MOST_CLASSES_LISTED:
        worst = min(recalls, key=recalls.__getitem__)
        found = f"{recalls[worst]:.0%} of {worst}, its weakest class"
    return (
        f"Its accuracy was {record['accuracy']:.0%} ({100 * low:.0f}–{high:.0%}); always naming "
        f"the commonest class scores {cohort['majority_accuracy']:.0%}. It found {found}."
    )


def _against_baselines(records: Results, evaluation: Results) -> list[str]:
    if not evaluation["comparisons"]:
        return ["No baseline was run, so a simpler model may do as well."]
    record = records[evaluation["model"]]
    outcomes: dict[str, list[str]] = {WORSE: [], UNDECIDED: [], BETTER: []}
    for name, comparison in evaluation["comparisons"].items():
        rival, gap = records[name]["auc"], comparison["auc"]
        outcome, figures = _outcome(record, rival, gap), f"AUC {show_number(rival)}"
        if rival is not None and rival <= 0.5:
            figures += ", no better than guessing"
        elif outcome != UNDECIDED:
            low, high = gap["interval"]
            figures += f"; the difference lies between {low:+z.2f} and {high:+z.2f}"
        outcomes[outcome].append(f"{_phrase(name)} ({figures})")
    return [
        f"It {outcome} {_joined(rivals, 'or' if outcome == UNDECIDED else 'and')}."
        for outcome, rivals in outcomes.items()
        if rivals
    ]


def _outcome(record: Results, rival: float | None, gap: Results | None) -> str:
    if rival is None or gap is None:
        return UNDECIDED
    low, high = gap["interval"]
    if high < 0 and rival > 0.5:
        return WORSE
    # A baseline that ranked backwards by bad luck is worth 0.5, so that is the mark to clear.
    clear = low > 0 and (rival > 0.5 or record["auc_interval"][0] > 0.5)
    return BETTER if clear and _significant(record["permutation_p"]) else UNDECIDED


def _against_development(record: Results, results: Results, model: str) -> list[str]:
    """A small test that happens to go well must not stand alone."""
    earlier = results.get("cross_validation", {}).get(model)
    if not earlier or record["auc"] is None:
        return []
    low, high = earlier["auc_interval"]
    text = (
        f"Cross-validation, on {show_cohort(results['evaluation']['cohort'])}, gave an AUC of "
        f"{show_estimate(earlier['auc'], earlier['auc_interval'])}."
    )
    if record["auc"] > high:
        text += " This cohort did better than that, perhaps by luck: quote both figures."
    elif record["auc"] < low:
        text += " This cohort did worse than that, by bad luck or because it differs."
    return [text]


def _site_warnings(sites: Results, record: Results) -> list[str]:
    alone, within = sites["site_alone"], sites["within_sites_p"]
    if within is None:
        return []
    fades = _significant(record["permutation_p"]) and not _significant(within)
    inside = f"Within sites the model is not shown to beat chance ({show_p_equation(within)})"
    if not _significant(alone["permutation_p"]):
        doubt = "That test is a weaker one, and the site alone is not shown to predict the label."
        return [f"{inside}. {doubt}"] if fades else []
    text = (
        f"The site alone predicts the label (AUC {alone['auc']:.2f}, "
        f"{show_p_equation(alone['permutation_p'])})."
    )
    if fades:
        text += f" {inside}, so it may have learned the scanners or referrals, not the tumours."
    elif _significant(within):
        text += (
            f" The model beats chance within sites too ({show_p_equation(within)}), but part of "
            "its AUC may come from the site: see the AUC with each site left out."
        )
    return [text]


def _joined(items: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _significant(p: float | None) -> bool:
    return p is not None and p < SIGNIFICANT


def _phrase(name: str) -> str:
    return PHRASES.get(name, f"the {model_title(name)}{' model' * ('+' in name)}")
