"""Preparation seen across a cohort: mixed reference tissues, outliers, and the summary of fits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import Problem, raise_problems
from somlvq.io.words import fold
from somlvq.prepare.calibrate import NONE, is_cortex
from somlvq.prepared import Alignment, ChannelFit
from somlvq.subject import Subject

OUTLIER_SCORE = 3.5  # robust standard deviations
LEAST_OUTLYING_FACTOR = 1.5  # so that a very uniform cohort does not flag trifles
FEWEST_FOR_OUTLIERS = 5
MAD_TO_DEVIATION = 1.4826


def common_tissue(subjects: Sequence[Subject]) -> str | None:
    """The reference tissue that every subject names, or None if none does. Mixing is refused."""
    written = [subject.reference_tissue or "" for subject in subjects]
    counts = Counter(map(fold, written))
    # An empty cell is a vote for cortex, under the name that other rows give it if they do.
    if any(text and is_cortex(text) for text in written):
        unnamed = counts.pop("", 0)
        counts.update({name: unnamed for name in counts if is_cortex(name)})
    tissue = min(written, key=lambda text: (-counts[fold(text)], text), default="") or None
    raise_problems(tissue_problems(subjects, tissue))
    return tissue


def tissue_problems(subjects: Sequence[Subject], expected: str | None) -> list[Problem]:
    """The subjects whose reference tissue is not the study's. An empty cell means cortex."""

    def matches(tissue: str | None) -> bool:
        if tissue and expected:
            return fold(tissue) == fold(expected)
        return is_cortex(tissue) and is_cortex(expected)

    def shown(tissue: str | None) -> str:
        return f'"{tissue}"' if tissue else "unnamed, so renal cortex,"

    return [
        Problem(
            subject.id,
            "reference_tissue",
            f"The reference tissue is {shown(subject.reference_tissue)} here and {shown(expected)} "
            "in the study. Intensities divided by different tissues cannot be compared: use one "
            "tissue for all, and write its name alike.",
        )
        for subject in subjects
        if not matches(subject.reference_tissue)
    ]


def outliers(values: Mapping[str, float]) -> dict[str, float]:
    """The values far from the others, each as a multiple of the median. All must be positive."""
    if len(values) < FEWEST_FOR_OUTLIERS:
        return {}
    logs = np.log(list(values.values()))
    centre, limit = _usual_range(logs)
    return {
        name: float(np.exp(log - centre))
        for name, log in zip(values, logs, strict=True)
        if abs(log - centre) > limit
    }


def intensity_notes(means: Mapping[str, Mapping[str, float]]) -> list[Problem]:
    """Remarks on tumours whose calibrated means, by subject and channel, look swapped or far off.

    Channels with a mean of zero or less, as CT can have, are passed over.
    """
    rows = list(means.values())
    if len(rows) < FEWEST_FOR_OUTLIERS:
        return []
    channels = [name for name in rows[0] if all(row.get(name, 0) > 0 for row in rows)]
    logs = np.log([[row[name] for name in channels] for row in rows])
    centres, limits = _usual_range(logs)
    notes = []
    for subject, row in zip(means, logs, strict=True):
        far = np.abs(row - centres) / limits
        for column in np.flatnonzero(far > 1):
            factor = np.exp(row - centres)[column]
            message = f"Its calibrated tumour mean is {factor:.2g} times the cohort's median."
            for pair in map(list, combinations(range(len(channels)), 2)):
                swapped = np.abs(row[pair[::-1]] - centres[pair]) / limits[pair]
                if column in pair and (swapped < np.minimum(far[pair], 1)).all():
                    message += " Are {} and {} swapped?".format(*(channels[i] for i in pair))
            notes.append(Problem(subject, f"image_{channels[column]}", message))
    return notes


def _usual_range(logs: NDArray[np.float64]) -> tuple[Any, Any]:
    """The median of each column, and how far from it a value may lie."""
    centre = np.median(logs, axis=0)
    spread = MAD_TO_DEVIATION * np.median(np.abs(logs - centre), axis=0)
    return centre, np.maximum(OUTLIER_SCORE * spread, np.log(LEAST_OUTLYING_FACTOR))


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
            f"The reference mean of {name} is {factor:.2g} times the cohort's median. "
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
