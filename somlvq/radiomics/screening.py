"""The steps of a Rad-Score that need no labels: cleaning, reproducibility and scaling.

Their input is a feature matrix, or a stack of shape (subjects, contours, features) whose first
contour is each subject's own. A contour that a subject lacks is a row of NaN.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from somlvq.radiomics.linear import Floats
from somlvq.radiomics.names import channel_of
from somlvq.stats.icc import icc

LARGEST = 1e150  # Beyond this, squares overflow; such values count as infinite.
FEWEST_REPEATS = 5


def own_contour(estimator: BaseEstimator, X: Any, *, reset: bool) -> Floats:
    """Check `X` and return its (subjects, features) matrix, with NaN for every unusable value."""
    values = X[:, 0] if getattr(X, "ndim", 2) == 3 else X
    values = validate_data(estimator, values, reset=reset, dtype=float, ensure_all_finite=False)
    return np.where(np.abs(values) < LARGEST, values, np.nan)


class ReproducibleFeatures(TransformerMixin, BaseEstimator):
    """Keep features whose ICC(2,1) between the own contour and each other reaches `threshold`.

    A repeat by the same reader tests agreement within readers, and another reader's contour that
    between them. A contour drawn for fewer than five subjects tests nothing, and neither does one
    on which the feature is missing.

    Attributes
    ----------
    icc_ : (other contours, features), NaN where untested
    repeats_ : how many subjects have each other contour
    support_ : which features are kept
    """

    def __init__(self, threshold: float | None = 0.75) -> None:
        self.threshold = threshold

    def fit(self, X: Any, y: object = None) -> Self:
        own = own_contour(self, X, reset=True)
        others = np.moveaxis(X[:, 1:], 1, 0) if getattr(X, "ndim", 2) == 3 else []
        self.icc_ = np.full((len(others), own.shape[1]), np.nan)
        self.repeats_ = [int(np.isfinite(other).any(axis=1).sum()) for other in others]
        for agreement, other in zip(self.icc_, others, strict=True):
            paired = np.isfinite(own) & (np.abs(other) < LARGEST)
            patterns: dict[bytes, list[int]] = {}
            for column, rows in enumerate(np.ascontiguousarray(paired.T)):
                patterns.setdefault(rows.tobytes(), []).append(column)
            for columns in patterns.values():
                if (rows := paired[:, columns[0]]).sum() >= FEWEST_REPEATS:
                    cells = np.ix_(rows, columns)
                    agreement[columns] = icc(np.stack([own[cells], other[cells]], axis=1))
        least = -np.inf if self.threshold is None else self.threshold
        self.support_ = (self.icc_ < least).sum(axis=0) == 0
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        return own_contour(self, X, reset=False)[:, self.support_]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


class FeatureScreen(TransformerMixin, BaseEstimator):
    """Fill gaps with the training median, z-score, and blank the columns that cannot serve.

    A blanked column stays in place as zeros, so positions mean the same in every fold.

    Attributes
    ----------
    names_, medians_, means_, scales_ : one for each feature
    offered_ : the columns of `channel`, or all
    dropped_ : for each reason, the offered columns that were blanked
    kept_ : the rest
    imputed_ : how many training values of each feature were filled in
    """

    def __init__(
        self,
        least_icc: float | None = None,
        feature_names: Sequence[str] | None = None,
        channel: str | None = None,
    ) -> None:
        self.least_icc = least_icc
        self.feature_names = feature_names
        self.channel = channel

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        values = own_contour(self, X, reset=True)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(values.shape[1])])
        self.names_ = list(names if self.feature_names is None else self.feature_names)
        if len(self.names_) != len(names):
            raise ValueError(f"X has {len(names)} features, but {len(self.names_)} are named.")
        missing = np.isnan(values)
        self.imputed_ = missing.sum(axis=0)
        sparse = self.imputed_ > len(values) / 2
        ordered, known = np.sort(values.T.copy()), len(values) - self.imputed_  # NaN sorts last.
        middle = np.take_along_axis(ordered, np.column_stack([known - 1, known]) // 2, axis=1)
        self.medians_ = np.where(known, middle.mean(axis=1), 0)
        values = np.where(missing, self.medians_, values)
        self.means_, self.scales_ = values.mean(axis=0), values.std(axis=0)
        self.reproducible_ = ReproducibleFeatures(self.least_icc).fit(X)

        self.offered_ = self.kept_ = self._offered(values.shape[1])
        self.dropped_: dict[str, NDArray[np.intp]] = {}
        self._drop("mostly missing", sparse)
        self._drop("constant", self.scales_ <= 1e-12 * np.abs(self.means_))
        as_bytes = np.ascontiguousarray(values.T[self.kept_]).view(f"V{8 * len(values)}")
        first = self.kept_[np.unique(as_bytes, return_index=True)[1]]
        self._drop("duplicate", ~np.isin(np.arange(values.shape[1]), first))
        self._drop("not reproducible", ~self.reproducible_.support_)
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        values = own_contour(self, X, reset=False)
        gain = np.zeros(values.shape[1])
        gain[self.kept_] = 1 / self.scales_[self.kept_]
        return (np.where(np.isnan(values), self.medians_, values) - self.means_) * gain

    def _offered(self, n_features: int) -> NDArray[np.intp]:
        if self.channel is None:
            return np.arange(n_features)
        columns = np.flatnonzero([channel_of(name) == self.channel for name in self.names_])
        if not columns.size:
            raise ValueError(f"No feature's name starts with the channel {self.channel!r}.")
        return columns

    def _drop(self, reason: str, faulty: NDArray[np.bool_]) -> None:
        self.dropped_[reason] = self.kept_[faulty[self.kept_]]
        self.kept_ = self.kept_[~faulty[self.kept_]]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags
