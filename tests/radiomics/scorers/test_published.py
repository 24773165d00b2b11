"""The papers' formulas, and every printed figure that their own inputs bear out."""

import csv
import json
import math

import numpy as np
import pytest
from scipy.stats import zscore

from somlvq.errors import InputError
from somlvq.radiomics.names import feature_names
from somlvq.radiomics.parameters import load_parameters
from somlvq.radiomics.published import published_formula, published_formulas
from somlvq.stats.contingency import chi_square, fisher_p
from somlvq.stats.diagnostic import diagnostic_measures
from somlvq.stats.groups import welch
from somlvq.stats.odds import odds_ratio
from somlvq.stats.proportions import clopper_pearson

PHASES = {"UN": "unenhanced", "CM": "corticomedullary", "NP": "nephrographic", "EX": "excretory"}
NAMES = {
    **{f"000_radscore_{key}": f"kidney-grade-{phase}" for key, phase in PHASES.items()},
    **{f"000_combined_{key}": f"kidney-grade-combined-{phase}" for key, phase in PHASES.items()},
    "000_clinical": "kidney-grade-clinical",
    "001_signature": "urothelial-pdl1",
    "002_signature": "testis-seminoma",
}


@pytest.fixture
def agreeing(shared):
    def rows(name):
        with (shared / "reference/published" / name).open() as file:
            return [row for row in csv.DictReader(file) if row["agrees"] == "yes"]

    return rows


def prints_as(printed, low, high=None):
    """Whether some value from `low` to `high` can be rounded, or cut short, to `printed`."""
    unit = 10.0 ** -len(printed.partition(".")[2])
    return low < float(printed) + unit and (high or low) >= float(printed) - unit / 2 - 1e-12


def test_the_formulas_are_the_papers(shared):
    printed = json.loads((shared / "reference/published/scores.json").read_bytes())["scores"]
    printed["001_signature"]["coefficients"]["exponential_firstorder_Kurtosis"]["value"] = None
    assert {NAMES[key] for key in printed} == set(published_formulas())
    for key, theirs in printed.items():
        ours = published_formula(NAMES[key])
        weights = {NAMES.get(name, name): t["value"] for name, t in theirs["coefficients"].items()}

        assert {t.name: t.weight and float(t.weight) for t in ours.own_terms} == weights
        assert (float(ours.intercept), ours.cutoff) == (theirs["intercept"], theirs["cutoff"])
        assert all(not t.missing for t in ours.terms) == theirs["computable_from_paper_alone"]


def test_the_agreeing_proportions(agreeing):
    rows = agreeing("proportions.csv")
    assert len(rows) == 83
    for row in rows:
        k, n = float(row["k"]), float(row["n"])
        values = float(row["scale"]) * np.array([k / n, *clopper_pearson(k, n)])
        for key, value in zip(("printed", "printed_low", "printed_high"), values, strict=True):
            assert not row[key] or prints_as(row[key], value), row


def test_the_agreeing_odds_ratios(agreeing):
    rows = agreeing("odds_ratios.csv")
    assert len(rows) == 75

    def unrounded(text):
        unit = 10.0 ** -len(text.partition(".")[2])
        return [math.copysign(abs(float(text)) + unit * end, float(text)) for end in (-0.5, 1)]

    for row in rows:
        key, weight, error = row["quantity"].replace(" ", "_"), row["coefficient"], row["std_error"]
        ends = [odds_ratio(b, se)[key] for b in unrounded(weight) for se in unrounded(error)]

        assert odds_ratio(float(weight), float(error))[key] == pytest.approx(
            float(row["recomputed"])
        )
        assert prints_as(row["printed"], min(ends), max(ends)), row


def test_the_agreeing_table_tests(agreeing):
    def welch_p(mean, sd, n):
        groups = [m + s * zscore(np.arange(k), ddof=1) for m, s, k in zip(mean, sd, n, strict=True)]
        return welch(np.concatenate(groups)[:, None], np.arange(sum(n)) < n[0])[1][0]

    methods = {
        "welch": welch_p,
        "chi_square_uncorrected": lambda table: chi_square(table)[1],
        "fisher": lambda table: fisher_p(table),
        "se/(1-sp)": lambda **counts: diagnostic_measures(**counts)["lr_positive"]["value"],
        "(1-se)/sp": lambda **counts: diagnostic_measures(**counts)["lr_negative"]["value"],
        "sum": lambda counts: sum(counts),
        "exp": lambda log_lambda: math.exp(log_lambda),
        "binomial coefficient": lambda n, k: math.comb(n, k),
    }
    rows = agreeing("table_tests.csv")
    assert len(rows) == 29
    for row in rows:
        value = methods[row["method"]](**json.loads(row["inputs"]))
        assert value == pytest.approx(float(row["recomputed"])), row
        assert prints_as(row["printed"], value), row


@pytest.mark.parametrize("count", [851, 1046, 1691])
def test_the_recipes_extract_as_many_features_as_the_papers(count):
    assert len(feature_names(load_parameters(str(count)))) == count


def test_no_score_is_given_without_the_withheld_constants():
    formula = published_formula("kidney-grade-combined-nephrographic")
    with pytest.raises(InputError) as caught:
        formula.scores({})
    for gap in ("hemorrhage: weight", "glcm_Idn: mean, sd", "one of wavelet-HHL_glrlm_Gray"):
        assert gap in str(caught.value)


def test_a_combined_formula_holds_its_rad_score():
    formula = published_formula("kidney-grade-combined-excretory")
    features = [term.name for term in formula.terms if term.is_feature]
    formula = formula.completed({name: {"mean": 1, "sd": 2} for name in features})
    columns = {term.name: [1.0] for term in formula.terms} | {features[0]: [5.0]}

    score, low, high = formula.scores(columns)[:, 0]

    clinical = 1.40 + 0.05 - 0.05 - 0.24 + 1.01 + 1.87 + 0.09 - 1.20
    assert score == pytest.approx(clinical + 4.64 * (-0.653 - 0.234 * 2))
    assert score - 0.2 < low < score < high < score + 0.2


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"original_shape_Sphericity": {"weight": 2}}, "0.10820225 in the paper"),
        ({"original_shape_Sphericity": {"sd": 0}}, "above 0"),
        ({"original_shape_Sphericty": {"sd": 1}}, "Did you mean"),
    ],
)
def test_wrong_constants_are_refused(constants, message):
    with pytest.raises(InputError, match=message):
        published_formula("testis-seminoma").completed(constants)
