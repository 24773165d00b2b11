"""What the report says of fitted Rad-Scores and clinical models, as JSON values."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist

from somlvq.output import plain
from somlvq.radiomics.characteristics import compare_numbers
from somlvq.radiomics.clinical import ClinicalModel
from somlvq.radiomics.combined import Combined
from somlvq.radiomics.linear import Floats, Indices, one_against_rest
from somlvq.radiomics.radscore import RadScore
from somlvq.radiomics.recipes import GROWN, RECIPES, SHRUNK
from somlvq.radiomics.screening import FEWEST_REPEATS
from somlvq.radiomics.signature import Signature
from somlvq.stats.groups import mann_whitney, spearman
from somlvq.stats.odds import odds_ratio
from somlvq.stats.roc import auc
from somlvq.voxels import take_rows

Record = dict[str, Any]

MOST_CORRELATED = 60  # Features in a correlation picture.
MOST_CLUSTERED = 300  # Subjects in the heat map.
TELLING_AUC = 0.98
TELLING_LUCK = 0.05  # The most that chance may contribute, over all columns.


def describe_scorers(
    fitted: Mapping[str, Any],
    inputs: Mapping[str, Any],
    labels: Sequence[str],
    ids: Sequence[str],
    positive: str,
    *,
    users_features: bool = False,
) -> dict[str, Record]:
    """A record for each Rad-Score, clinical or combined model, from its training `inputs`.

    `users_features`, unlike those that we extract, may have the label hidden among them.
    """
    order = np.argsort(ids)
    truth, subjects = np.array(labels)[order], np.array(ids)[order]
    records = {}
    for name, model in fitted.items():
        if isinstance(model, RadScore):
            values = model.label_free_.transform(take_rows(inputs[name], order))
            records[name] = _describe_radscore(model, values, truth, positive)
            if model.channel is None and users_features:
                records[name]["telling"] = _telling(values, model.label_free_.names_, truth)
            if model.channel is None:
                records[name] |= _pictures(model, values, truth, subjects, positive)
        elif isinstance(model, ClinicalModel):
            encoder = model.label_free_
            terms = [term for coding in encoder.codings_ for term in coding.terms]
            values = encoder.transform(take_rows(inputs[name], order))
            records[name] = _describe_regression(model, terms, positive) | {
                "columns": [vars(coding) for coding in encoder.codings_],
                "telling": _telling(values, terms, truth),
            }
        elif isinstance(model, Combined):
            terms = [term for each in model.label_free_.clinical_.codings_ for term in each.terms]
            terms.append("imaging score, per SD")
            records[name] = _describe_regression(model, terms, positive, scored=True)
    return plain(records)


def _describe_radscore(model: RadScore, values: Floats, truth: Any, positive: str) -> Record:
    screen, recipe = model.label_free_, RECIPES[model.recipe]
    names, agreement = screen.names_, screen.reproducible_
    contours = []
    for number, (icc, repeats) in enumerate(zip(agreement.icc_, agreement.repeats_, strict=True)):
        name = model.contours[number] if model.contours else f"contour {number + 2}"
        tested = icc[screen.offered_][~np.isnan(icc[screen.offered_])]
        quartiles = np.quantile(tested, [0.25, 0.5, 0.75]) if tested.size else None
        contours.append(
            {
                "name": name,
                "perturbed": name in (GROWN, SHRUNK),
                "subjects": repeats,
                "icc": quartiles,
            }
        )
    return {
        "kind": "radscore",
        "recipe": model.recipe,
        "description": recipe.description,
        "channel": model.channel,
        "features": len(screen.offered_),
        "dropped": {why: [names[i] for i in found] for why, found in screen.dropped_.items()},
        "imputed": {names[i]: screen.imputed_[i] for i in screen.kept_ if screen.imputed_[i]},
        "least_icc": recipe.least_icc,
        "fewest_repeats": FEWEST_REPEATS,
        "contours": contours,
        "scores": [_describe_score(model, label) for label in _scored_classes(model, positive)],
    }


def _describe_score(model: RadScore, label: str) -> Record:
    screen, (index, sign) = model.label_free_, model.score_of(label)
    signature: Signature = model.supervised_.signatures_[index]
    terms = [
        {
            "feature": screen.names_[column],
            "coefficient": sign * weight,
            "mean": screen.means_[column],
            "sd": screen.scales_[column],
            "median": screen.medians_[column],
        }
        for column, weight in zip(signature.features, signature.coefficients, strict=True)
    ]
    if fit := signature.regression:
        for term, error in zip(terms, fit.errors[1:], strict=True):
            term |= odds_ratio(term["coefficient"], error)
    usable = len(screen.kept_) + len(screen.dropped_["not reproducible"])
    funnel = {"offered": len(screen.offered_), "usable": usable}
    if screen.least_icc and not np.isnan(screen.reproducible_.icc_).all():
        funnel["ICC"] = len(screen.kept_)
    funnel |= {step: len(columns) for step, columns in signature.funnel.items()}
    lasso = None
    if (path := signature.path) and (validation := signature.validation):
        lasso = {
            "lambdas": path.lambdas,
            "chosen": signature.chosen_lambda,
            "least_deviance": path.lambdas[validation.index("min")],
            "one_standard_error": path.lambdas[validation.index("1se")],
            "deviance": validation.deviance,
            "error": validation.error,
            "paths": (sign * path.coefficients.T).round(3),
        }
    return {
        "class": label,
        "formula": model.formula(label),
        "intercept": sign * signature.intercept,
        "cutoff": sign * model.cutoffs_[index],
        "terms": sorted(terms, key=lambda term: -abs(term["coefficient"])),
        "funnel": list(funnel.items()),
        "mrmr": [screen.names_[column] for column in signature.funnel.get("mRMR", ())],
        "lasso": lasso,
        "multiplier": signature.multiplier,
        "firth": bool(fit and fit.firth),
    }


def _pictures(model: RadScore, values: Floats, truth: Any, subjects: Any, positive: str) -> Record:
    """The positive class's score on the training subjects, and its features' patterns."""
    index, sign = model.score_of(positive)
    signature: Signature = model.supervised_.signatures_[index]
    if not signature.features.size:
        return {}
    scores, codes = sign * signature(values), model.classes_.searchsorted(truth)
    stages = [model.label_free_.kept_, *signature.funnel.values()]
    step = [*signature.funnel].index("Spearman") if "Spearman" in signature.funnel else None
    before, after = (stages[0], stages[-1]) if step is None else stages[step : step + 2]
    rows = _spaced(np.arange(len(values)), MOST_CLUSTERED)
    chosen = values[np.ix_(rows, signature.features)]
    across, down = _clustered(chosen), _clustered(chosen.T)
    return {
        "training": {"subjects": subjects, "labels": truth, "scores": scores},
        "by_class": {"name": "Rad-Score", **compare_numbers(scores, codes)},
        "correlations": {
            "step": "selection" if step is None else "the Spearman step",
            "before": _correlations(values, before),
            "after": _correlations(values, after),
        },
        "heat_map": {
            "features": [model.label_free_.names_[i] for i in signature.features[down]],
            "labels": truth[rows][across],
            "values": chosen[np.ix_(across, down)].T.round(2),
        },
    }


def _correlations(values: Floats, columns: Indices) -> Record:
    matrix = spearman(values[:, _spaced(np.sort(columns), MOST_CORRELATED)])
    order = _clustered(matrix)
    return {"features": len(columns), "matrix": matrix[np.ix_(order, order)].round(2)}


def _spaced(items: Indices, most: int) -> Indices:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _clustered(rows: Floats) -> Indices:
    return leaves_list(linkage(pdist(rows), "ward")) if len(rows) > 2 else np.arange(len(rows))


def _telling(values: Floats, names: Sequence[str], labels: Any) -> dict[str, float]:
    """The columns that alone all but determine a class, with their AUC in the better direction.

    Among hundreds of columns one will separate a small cohort by luck, so its p is multiplied by
    the number of columns that are at least as coarse. A copy of the label has few such rivals.
    """
    best, levels = np.zeros(values.shape[1]), np.count_nonzero(np.diff(np.sort(values.T)), axis=1)
    rivals = np.sort(levels[levels > 0]).searchsorted(levels, "right")
    for truth in one_against_rest(labels)[1]:
        area = 0.5 + np.abs(auc(truth, values.T) - 0.5)
        perfect_p = 2 / math.comb(len(truth), truth.sum())
        p = np.where(area == 1, perfect_p, mann_whitney(values, truth)[1])
        best = np.maximum(best, area * (p * rivals < TELLING_LUCK))
    return {names[i]: best[i] for i in np.argsort(-best, kind="stable") if best[i] >= TELLING_AUC}


def _describe_regression(
    model: ClinicalModel | Combined, terms: list[str], positive: str, *, scored: bool = False
) -> Record:
    fit, scores = model.supervised_.regression_, []
    for label in _scored_classes(model, positive):
        index, sign = model.score_of(label)
        coefficients = sign * fit.coefficients[index]
        if scored:  # The imaging score turns round together with the outcome.
            coefficients[-1] *= sign
        described = [
            {"term": term, "coefficient": value, "error": error, **odds_ratio(value, error)}
            for term, value, error in zip(
                terms, coefficients[1:], fit.errors[index, 1:], strict=True
            )
        ]
        scores.append(
            {
                "class": label,
                "intercept": coefficients[0],
                "firth": fit.firth[index],
                "terms": described,
            }
        )
    return {"kind": "regression", "scores": scores}


def _scored_classes(model: Any, positive: str) -> list[str]:
    others = [label for label in model.classes_.tolist() if label != positive]
    return [positive, *(others if len(others) > 1 else [])]
