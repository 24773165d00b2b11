"""Several kinds of activation map side by side, for tuning to choose among."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from somlvq.maps.activation import ActivationMapper, Tumours


class MapBank(TransformerMixin, BaseEstimator):
    """Each of `variants` (scaling and smoothing) of each of `mappers`' counts.

    Attributes
    ----------
    mappers_ : list of list of ActivationMapper
        For each mapper, its variants, which share its SOM. Their maps are joined in this order.
    """

    def __init__(
        self, mappers: Sequence[ActivationMapper], variants: Sequence[dict[str, Any]]
    ) -> None:
        self.mappers = mappers
        self.variants = variants

    def fit(self, X: Tumours, y: Any = None, also_scale_on: Tumours | None = None) -> Self:
        """Train one SOM for each mapper."""
        self.fit_transform(X, y, also_scale_on)
        return self

    def fit_transform(
        self, X: Tumours, y: Any = None, also_scale_on: Tumours | None = None
    ) -> NDArray[np.float64]:
        """As `fit` then `transform`, with one pass fewer."""
        mappers = [clone(mapper) for mapper in self.mappers]
        hits = [mapper.fit_hits(X, also_scale_on) for mapper in mappers]
        self.mappers_ = [
            [copy(mapper).set_params(**variant) for variant in self.variants] for mapper in mappers
        ]
        return self._join(hits)

    def transform(self, X: Tumours) -> NDArray[np.float64]:
        """All the maps of each tumour in one row."""
        check_is_fitted(self)
        return self._join([variants[0].hits(X) for variants in self.mappers_])

    def _join(self, hits: list[NDArray[np.int64]]) -> NDArray[np.float64]:
        pairs = zip(self.mappers_, hits, strict=True)
        return np.hstack([one.maps_from_hits(counts) for kinds, counts in pairs for one in kinds])
