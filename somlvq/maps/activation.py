"""From each tumour's voxels to its activation map."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from somlvq.errors import InputError
from somlvq.maps.nearest import NOT_FINITE, Match, Matcher, as_voxels
from somlvq.maps.som import SelfOrganizingMap
from somlvq.settings.classifier import STUDY_STEPS, SomSettings, check_parameters

Tumours = Sequence[ArrayLike]

_BLOCK = 32_768  # Voxels converted to float64 at a time.
_MOST_DRAWS = 1_000_000  # Longer training presents these again.
_ERROR_SAMPLES = 5_000
_NOVEL_DEVIATIONS = 5
_NOVEL_RATIOS = 1.75, 3.0  # Bounds on the limit over the median: few tumours gauge spread poorly.


class ActivationMapper(TransformerMixin, BaseEstimator):
    """Z-score the channels, train a SOM, and count each tumour's voxels per neuron.

    It sees no labels, and holds one tumour at a time.

    Parameters
    ----------
    som : SelfOrganizingMap, optional
        By default a study's: 9×9, decorrelated, 200,000 steps.
        With its "ordered" recipe every tumour weighs the same in the z-scores and in training.
        With "minisom" the voxels are pooled, as in the paper.
    scaling : "sqrt", "log", "fraction" or "max"
        The root, logarithm or plain value of each neuron's share of the voxels, or (the paper's)
        its count over the largest count. All lie between 0 and 1.
    smoothing : float
        Width, in neurons, of a Gaussian that spreads each count over its neighbours.

    Attributes
    ----------
    som_ : SelfOrganizingMap
        Fitted in z-scored units.
    mean_, scale_ : ndarray of shape (channels,)
    training_distances_ : ndarray of shape (tumours,)
        See `distances`.
    distance_limit_ : float
        The largest of those to be expected of a new tumour; see `novelty`.
    quantization_error_, topographic_error_ : float
    """

    def __init__(
        self, som: SelfOrganizingMap | None = None, scaling: str = "sqrt", smoothing: float = 0.0
    ) -> None:
        self.som = som
        self.scaling = scaling
        self.smoothing = smoothing

    def fit(self, X: Tumours, y: Any = None, also_scale_on: Tumours | None = None) -> Self:
        """Learn from (voxels, channels) arrays. `also_scale_on` joins in the z-scores only."""
        self.fit_hits(X, also_scale_on)
        return self

    def fit_transform(
        self, X: Tumours, y: Any = None, also_scale_on: Tumours | None = None
    ) -> NDArray[np.float64]:
        """As `fit` then `transform`, with one pass fewer."""
        return self.maps_from_hits(self.fit_hits(X, also_scale_on))

    def fit_hits(self, X: Tumours, also_scale_on: Tumours | None = None) -> NDArray[np.int64]:
        """As `fit` then `hits`, with one pass fewer."""
        som = clone(self.som or SelfOrganizingMap(n_steps=STUDY_STEPS, decorrelate=True))
        check_parameters(SomSettings, self.get_params(deep=False) | som.get_params())
        if len(X) == 0:
            raise InputError("There are no tumours to train on.")
        channels = as_voxels(next(iter(X))).shape[1]
        tumours = _each(X, channels)
        extra = _each(() if also_scale_on is None else also_scale_on, channels)
        if som.recipe == "minisom":
            samples = np.concatenate(list(_first_rows(tumours, som.n_steps)))
            self.mean_, self.scale_ = _moments(chain(_each(X, channels), extra))
        else:
            rng = np.random.default_rng(som.random_state)
            share = -(-min(som.n_steps, _MOST_DRAWS) // len(X))
            samples = np.concatenate(list(_draws(tumours, share, rng)))
            self.mean_, self.scale_ = _moments(chain([samples], _draws(extra, share, rng)))
        samples = (samples - self.mean_) / self.scale_
        self.som_ = som.fit(samples)
        stride = -(-len(samples) // _ERROR_SAMPLES)
        self.topographic_error_ = som.topographic_error(samples[::stride])
        hits, self.training_distances_ = self._survey(X)
        self.quantization_error_ = float(self.training_distances_.mean())
        self.distance_limit_ = _distance_limit(self.training_distances_)
        return hits

    def transform(self, X: Tumours) -> NDArray[np.float64]:
        """The activation maps, (tumours, neurons)."""
        return self.maps_from_hits(self.hits(X))

    def hits(self, X: Tumours) -> NDArray[np.int64]:
        """Voxels per neuron, (tumours, neurons)."""
        return self._survey(X)[0]

    def maps_from_hits(self, hits: ArrayLike) -> NDArray[np.float64]:
        """Smooth and scale counts of shape (..., neurons)."""
        counts = np.asarray(hits, np.float64)
        if self.smoothing:
            down, across = (_spreading(side, self.smoothing) for side in self.som_.shape)
            grids = counts.reshape(-1, *self.som_.shape)
            counts = (down.T @ grids @ across).reshape(counts.shape)
        if self.scaling == "max":
            return counts / counts.max(axis=-1, keepdims=True)
        shares = counts / counts.sum(axis=-1, keepdims=True)
        if self.scaling == "log":
            neurons = shares.shape[-1]  # The curve bends at an even share.
            return np.log1p(shares * neurons) / np.log1p(neurons)
        return np.sqrt(shares) if self.scaling == "sqrt" else shares

    def neurons(self, voxels: ArrayLike) -> NDArray[np.int32]:
        """Each voxel's neuron in one tumour, as a flat row-major index."""
        return self.match(voxels).neurons

    def match(self, voxels: ArrayLike) -> Match:
        """One tumour's `neurons`, `hits` and mean distance, from one pass."""
        return self._matcher()(voxels)

    def neuron_values(self) -> NDArray[np.float64]:
        """The SOM's weights in the voxels' own units, (rows, columns, channels)."""
        check_is_fitted(self)
        return self.som_.weights_ * self.scale_ + self.mean_

    def distances(self, X: Tumours) -> NDArray[np.float64]:
        """Each tumour's mean distance from a voxel to its neuron, in z-scored units."""
        return self._survey(X)[1]

    def novelty(self, X: Tumours) -> NDArray[np.float64]:
        """`distances` over the largest to be expected. Above 1, a tumour is unlike those seen."""
        return self.distances(X) / self.distance_limit_

    def _matcher(self) -> Matcher:
        check_is_fitted(self)
        return self.som_.matcher(self.mean_, self.scale_)

    def _survey(self, X: Tumours) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        matcher = self._matcher()
        hits = np.zeros((len(X), int(np.prod(self.som_.shape))), np.int64)
        distances = np.zeros(len(X))
        for row, voxels in enumerate(X):
            try:
                _, hits[row], distances[row] = matcher(voxels)
            except InputError as error:
                raise InputError(f"Tumour {row}: {error}") from None
        return hits, distances


def _each(tumours: Tumours, channels: int) -> Iterator[NDArray[Any]]:
    return (as_voxels(voxels, channels) for voxels in tumours)


def _draws(
    tumours: Iterable[NDArray[Any]], share: int, rng: np.random.Generator
) -> Iterator[NDArray[Any]]:
    """`share` voxels of each tumour, one from each of as many equal stretches of its rows."""
    for voxels in tumours:
        rows = (np.arange(share) + rng.random(share)) * (len(voxels) / share)
        yield voxels.take(rows.astype(np.intp), axis=0, mode="clip")


def _first_rows(tumours: Iterable[NDArray[Any]], count: int) -> Iterator[NDArray[Any]]:
    for voxels in tumours:
        yield voxels[:count].copy()
        count -= len(voxels)
        if count <= 0:
            return


def _moments(parts: Iterable[NDArray[Any]]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and standard deviation of all rows. A constant channel gets a deviation of 1."""
    count, origin, sums = 0, None, np.zeros((2, 1))
    for part in parts:
        if origin is None:
            origin = part[0].astype(np.float64)  # Sums about a real value do not cancel.
        for start in range(0, len(part), _BLOCK):
            block = part[start : start + _BLOCK].T.astype(np.float64, order="C")
            if not np.isfinite(block).all():
                raise InputError(NOT_FINITE)
            block -= origin[:, None]
            sums = sums + np.array([block.sum(axis=1), np.einsum("ij,ij->i", block, block)])
        count += len(part)
    mean, square = sums / count
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    return origin + mean, np.where(deviation > 0, deviation, 1.0)


def _distance_limit(distances: NDArray[np.float64]) -> float:
    """Some robust standard deviations above the median, on a log scale."""
    logs = np.log(np.maximum(distances, 1e-3))
    deviation = 1.4826 * np.median(np.abs(logs - np.median(logs)))
    ratio = np.clip(np.exp(_NOVEL_DEVIATIONS * deviation), *_NOVEL_RATIOS)
    return float(np.exp(np.median(logs)) * ratio)


def _spreading(side: int, width: float) -> NDArray[np.float64]:
    """Row `i` says where neuron `i`'s count goes along one axis; none is lost at the edge."""
    places = np.arange(side)
    shares = np.exp(-0.5 * ((places[:, None] - places) / width) ** 2)
    return shares / shares.sum(axis=1, keepdims=True)
