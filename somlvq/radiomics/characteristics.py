"""The cohort's characteristics by class, with the test that suits each row."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from somlvq.io.words import fold, unify_spelling
from somlvq.radiomics.clinical import MAX_LEVELS, as_numbers, is_missing
from somlvq.radiomics.linear import Floats
from somlvq.stats.contingency import association
from somlvq.stats.groups import looks_normal


def cohort_characteristics(
    columns: Mapping[str, Sequence[str]], labels: Sequence[str], categorical: Collection[str] = ()
) -> dict[str, Any]:
    """Describe each column of text cells. Free text, ids and empty columns get no row."""
    classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    coded, rows = {fold(name) for name in categorical}, []
    for name, cells in columns.items():
        values = None if fold(name) in coded else as_numbers(cells)
        if values is not None and len(set(values[~np.isnan(values)])) > 2:
            rows.append({"name": name, **compare_numbers(values, codes)})
        elif row := _compare_categories(cells, codes):
            rows.append({"name": name, **row})
    return {"classes": classes.tolist(), "subjects": counts.tolist(), "rows": rows}


def compare_numbers(values: Floats, codes: NDArray[np.intp]) -> dict[str, Any]:
    """Means and Welch's test if every class looks normal; else medians and a rank test."""
    known = ~np.isnan(values)
    samples = [values[known & (codes == code)] for code in range(codes.max() + 1)]
    present = [sample for sample in samples if sample.size]
    normal = bool(looks_normal(values[known, None], codes[known])[0])
    test, p = None, None
    if len(present) > 1 and np.ptp(values[known]) > 0:
        if len(present) > 2:
            test, p = "Kruskal-Wallis", stats.kruskal(*present).pvalue
        elif normal:
            test, p = "Welch's t", stats.ttest_ind(*present, equal_var=False).pvalue
        else:
            test, p = "Mann-Whitney", stats.mannwhitneyu(*present).pvalue

    def summary(sample: Floats) -> dict[str, Any]:
        if normal:
            return {"mean": float(sample.mean()), "sd": float(sample.std(ddof=1))}
        return {"quartiles": np.quantile(sample, [0.25, 0.5, 0.75]).tolist()}

    by_class = [summary(sample) if sample.size else None for sample in samples]
    return {"by_class": by_class, "missing": int((~known).sum()), "test": test, "p": p}


def _compare_categories(cells: Sequence[str], codes: NDArray[np.intp]) -> dict[str, Any] | None:
    known = np.array([not is_missing(cell) for cell in cells])
    levels, level = np.unique(np.array(unify_spelling(cells))[known], return_inverse=True)
    if not 0 < len(levels) <= min(MAX_LEVELS, known.sum() - 1):
        return None
    counts = np.zeros((len(levels), codes.max() + 1), dtype=int)
    np.add.at(counts, (level, codes[known]), 1)
    test, p = association(counts) if len(levels) > 1 else (None, None)
    by_level = dict(zip(levels.tolist(), counts.tolist(), strict=True))
    return {"counts": by_level, "missing": int((~known).sum()), "test": test, "p": p}
