"""Preparation seen across a cohort: mixed reference tissues, outliers, and the summary of fits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from somlvq.errors import Problem, raise_problems
from somlvq.io.tables import fold
from somlvq.prepare.calibrate import NONE
from somlvq.prepared import Alignment, ChannelFit
from somlvq.subject import Subject

OUTLIER_SCORE = 3.5  # robust standard deviations; Iglewicz and Hoaglin's usual limit
LEAST_OUTLYING_FACTOR = 1.5  # so that a very uniform cohort does not flag trifles
FEWEST_FOR_OUTLIERS = 5


def common_tissue(subjects: Sequence[Subject]) -> str | None:
    """The reference tissue that every subject names, or None if none does. Mixing is refused."""
    named = Counter(sorted(fold(s.reference_tissue) for s in subjects if s.reference_tissue))
    if not named:
        return None
    commonest = named.most_common(1)[0][0]
    tissue = min(t for s in subjects if (t := s.reference_tissue) and fold(t) == commonest)
    raise_problems(tissue_problems(subjects, tissue))
    return tissue


def tissue_problems(subjects: Sequence[Subject], expected: str | None) -> list[Problem]:
    """The subjects whose reference tissue is not the study's. An empty cell matches only None."""

    def shown(tissue: str | None) -> str:
        return f'"{tissue}"' if tissue else "not named"

    return [
        Problem(
            subject.id,
            "reference_tissue",
            f"the reference tissue is {shown(subject.reference_tissue)} here and {shown(expected)} "
            "in the study. Intensities divided by different tissues cannot be compared: use one "
            "tissue for all, and write its name alike.",
        )
        for subject in subjects
        if fold(subject.reference_tissue or "") != fold(expected or "")
    ]


def outliers(values: Mapping[str, float]) -> dict[str, float]:
    """The positive values far from the others, each as a multiple of the median."""
    positive = {name: value for name, value in values.items() if value > 0}
    if len(positive) < FEWEST_FOR_OUTLIERS:
        return {}
    logs = np.log(list(positive.values()))
    logs -= np.median(logs)
    limit = max(OUTLIER_SCORE * 1.4826 * np.median(np.abs(logs)), np.log(LEAST_OUTLYING_FACTOR))
    return {
        n: float(np.exp(log)) for n, log in zip(positive, logs, strict=True) if abs(log) > limit
    }


def summarise(
    subjects: Sequence[Subject], alignments: Sequence[Alignment], divisors: Mapping[str, str]
) -> dict[str, Any]:
    """Every fit and reference mean of a cohort, as JSON values.

    Raw means differ with scanner gain, which hides all but gross faults. Within a family of
    channels that share a divisor the gain cancels, so those are compared as ratios.
    """
    measures: dict[str, dict[str, float]] = {}
    for subject, alignment in zip(subjects, alignments, strict=True):
        measured = alignment.reference_means
        for channel, divisor in divisors.items():
            if divisor == NONE:
                continue
            if (value := subject.reference_values.get(divisor, measured.get(divisor))) is not None:
                measures.setdefault(divisor, {})[subject.id] = value
            if channel != divisor and channel in measured and divisor in measured:
                ratio = measured[channel] / measured[divisor]
                measures.setdefault(f"{channel} ÷ {divisor}", {})[subject.id] = ratio
    return {
        "divisors": dict(divisors),
        "subjects": [
            {
                "subject": alignment.subject,
                "fits": _fit_records(alignment.fits),
                "reference_fits": _fit_records(alignment.reference_fits),
                "reference_ml": alignment.reference_ml,
            }
            for alignment in alignments
        ],
        "reference": {
            name: {
                "values": values,
                "median": float(np.median(list(values.values()))),
                "outliers": outliers(values),
            }
            for name, values in measures.items()
        },
    }


def outlier_notes(summary: Mapping[str, Any]) -> list[Problem]:
    return [
        Problem(
            subject,
            "reference",
            f"the reference mean of {name} is {factor:.2g} times the cohort's median. "
            "Check the region in the subject's picture.",
        )
        for name, measure in summary["reference"].items()
        for subject, factor in measure["outliers"].items()
    ]


def _fit_records(fits: Mapping[str, ChannelFit]) -> dict[str, Any]:
    return {
        channel: {
            "origin": fit.origin,
            "verdict": fit.verdict,
            "reasons": list(fit.reasons),
            "figures": fit.figures,
        }
        for channel, fit in fits.items()
    }
