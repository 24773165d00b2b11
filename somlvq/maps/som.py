"""The self-organizing map."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from somlvq.errors import InputError
from somlvq.maps.axes import decorrelation, principal_plane
from somlvq.maps.nearest import NOT_FINITE, Matcher
from somlvq.maps.training import Stages, train_steps
from somlvq.settings.classifier import SomSettings, check_parameters

_FINAL_SIGMA = 0.67  # Narrower fits the voxels better, but lets the map fold.
_FINAL_RATE = 0.003
_STAGE_STEPS = 500  # The ordered recipe narrows in stages, each with one table of pulls.
_STAGE_LIMITS = 16, 256
_CHUNK = 32_768  # Steps gathered, or distances tabulated, at a time.


class SelfOrganizingMap(BaseEstimator):
    """A rectangular Kohonen map, trained online.

    Parameters
    ----------
    shape : (rows, columns)
    n_steps : int
        Samples presented.
    recipe : "ordered" or "minisom"
        "ordered" starts on the principal plane, draws from all rows, and shrinks the neighbourhood
        and the rate geometrically. "minisom" equals MiniSom's `train_random` with the same seed:
        random unit vectors, the first `n_steps` rows only, and decay by `1 / (1 + 2t/T)`.
    neighbourhood : "gaussian" or "bubble"
    sigma : float, optional
        Starting radius in neurons. By default 4/9 of the longer side, or 1 for "minisom".
    learning_rate : float
        Starting rate.
    decorrelate : bool
        Measure distances after standardising the channels and shrinking their correlations away.
        Otherwise near-copies, such as contrast phases, spend the neurons on what they share.
    random_state : int or None

    Attributes
    ----------
    weights_ : ndarray of shape (rows, columns, channels)
        In the samples' units.
    metric_ : ndarray of shape (channels, channels)
        The distance from a sample to a neuron is the length of `(sample - weight) @ metric_`.
        It is the identity unless `decorrelate`.
    """

    def __init__(
        self,
        shape: tuple[int, int] = (9, 9),
        n_steps: int = 1_000_000,
        *,
        recipe: str = "ordered",
        neighbourhood: str = "gaussian",
        sigma: float | None = None,
        learning_rate: float = 0.2,
        decorrelate: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.shape = shape
        self.n_steps = n_steps
        self.recipe = recipe
        self.neighbourhood = neighbourhood
        self.sigma = sigma
        self.learning_rate = learning_rate
        self.decorrelate = decorrelate
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        *,
        start: ArrayLike | None = None,
        order: ArrayLike | None = None,
    ) -> Self:
        """Train on `X` (samples, channels).

        `start` (rows, columns, channels) and `order` (`n_steps` row numbers) replace the recipe's.
        """
        check_parameters(SomSettings, self.get_params())
        samples = validate_data(self, X, dtype=[np.float64, np.float32], order="C")
        channels, ordered = samples.shape[1], self.recipe == "ordered"
        if ordered:
            rng = np.random.default_rng(self.random_state)
            rows = rng.integers(len(samples), size=self.n_steps)
        else:
            weights, rows = self._minisoms_start_and_order(samples)
        if order is not None:
            rows = _shaped(np.asarray(order), rows.shape, "order")
        probe = samples.take(rows[:_CHUNK], axis=0).T.astype(np.float64, order="C")
        covariance = np.atleast_2d(np.cov(probe - probe[:, :1], bias=True))
        metric = decorrelation(covariance) if self.decorrelate else np.eye(channels)
        origin, matrix = np.zeros(channels), metric
        if ordered:
            # Centred and of unit size, the samples lose nothing to float32, which is faster.
            origin = probe.mean(axis=1)
            matrix = metric / (np.sqrt(np.trace(metric.T @ covariance @ metric)) or 1)
            weights = origin + principal_plane(covariance, self.shape)
        if start is not None:
            weights = _shaped(np.asarray(start, np.float64), weights.shape, "start")
        weights = self._trained((weights - origin) @ matrix, samples, rows, origin, matrix)
        self.weights_, self.metric_ = weights @ np.linalg.inv(matrix) + origin, metric
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Each sample's nearest neuron, as a flat row-major index."""
        samples = self._samples(X)
        return self.matcher()(samples).neurons

    def matcher(self, mean: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Matcher:
        """Finds the neurons of `(voxels - mean) / scale`, without ever storing that."""
        return Matcher(self._codebook, mean, self.metric_ / np.reshape(scale, (-1, 1)))

    def quantization_error(self, X: ArrayLike) -> float:
        """The mean distance from a sample to its nearest neuron."""
        samples = self._samples(X)
        return self.matcher()(samples).distance

    def topographic_error(self, X: ArrayLike) -> float:
        """The share of samples whose two nearest neurons do not touch, even at a corner."""
        samples, codebook = self._samples(X), self._codebook
        if not np.isfinite(samples).all():
            raise InputError(NOT_FINITE)
        centre, columns = codebook.mean(axis=0), self.weights_.shape[1]
        centred = codebook - centre
        terms = np.vstack([-2 * centred.T, (centred**2).sum(axis=1)])
        apart, count = 0, 4 * _CHUNK // len(codebook)
        for block in np.split(samples, range(count, len(samples), count)):
            scores = np.column_stack([block @ self.metric_ - centre, np.ones(len(block))]) @ terms
            first = scores.argmin(axis=1)
            scores[np.arange(len(block)), first] = np.inf
            gaps = np.subtract(np.divmod(first, columns), np.divmod(scores.argmin(axis=1), columns))
            apart += int((np.abs(gaps) > 1).any(axis=0).sum())
        return apart / len(samples)

    @classmethod
    def from_minisom(cls, minisom: Any) -> Self:
        """A fitted map with the weights of a rectangular, Euclidean MiniSom."""
        weights = np.array(minisom.get_weights(), np.float64)
        probe = weights.mean(axis=(0, 1)) + 1
        euclidean = np.allclose(minisom.activate(probe), np.linalg.norm(weights - probe, axis=-1))
        if minisom.topology != "rectangular" or not euclidean:
            raise InputError("Only a rectangular MiniSom with Euclidean distance can be imported.")
        som = cls(weights.shape[:2], recipe="minisom")
        som.weights_, som.n_features_in_ = weights, weights.shape[2]
        som.metric_ = np.eye(weights.shape[2])
        return som

    def to_minisom(self) -> Any:
        """A MiniSom with these weights, and the same winners."""
        from minisom import MiniSom

        check_is_fitted(self)
        minisom = MiniSom(
            *self.weights_.shape,
            sigma=self._first_sigma,
            learning_rate=self.learning_rate,
            neighborhood_function=self.neighbourhood,
            activation_distance=partial(_distance, self.metric_)
            if self.decorrelate
            else "euclidean",
            random_seed=self.random_state,
        )
        minisom.get_weights()[:] = self.weights_
        return minisom

    @property
    def _codebook(self) -> NDArray[np.float64]:
        return self.weights_.reshape(-1, len(self.metric_)) @ self.metric_

    @property
    def _first_sigma(self) -> float:
        if self.sigma is not None:
            return self.sigma
        return 1.0 if self.recipe == "minisom" else max(max(self.shape) * 4 / 9, 1.0)

    def _samples(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        # The search finds NaN itself, which spares a pass over the samples.
        return validate_data(
            self, X, reset=False, dtype=[np.float64, np.float32], ensure_all_finite=False
        )

    def _minisoms_start_and_order(self, samples: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        legacy = np.random.RandomState(self.random_state)
        weights = legacy.rand(*self.shape, samples.shape[1]) * 2 - 1
        weights /= np.linalg.norm(weights, axis=-1, keepdims=True)
        return weights, legacy.permutation(np.arange(self.n_steps) % len(samples))

    def _trained(
        self,
        weights: NDArray[Any],
        samples: NDArray[Any],
        rows: NDArray[Any],
        origin: NDArray[np.float64],
        matrix: NDArray[np.float64],
    ) -> NDArray[Any]:
        """Present `(samples[rows] - origin) @ matrix`. Gathering ahead hides the cache misses."""
        precision = np.float32 if self.recipe == "ordered" else np.float64
        kind = np.result_type(samples, precision)
        offsets = np.tile((origin @ matrix).astype(kind), (min(len(rows), _CHUNK), 1))
        for first in range(0, len(rows), _CHUNK):
            chunk = samples.take(rows[first : first + _CHUNK], axis=0) @ matrix.astype(kind)
            chunk -= offsets[: len(chunk)]
            stages = self._stages(first, len(chunk))
            weights = train_steps(weights, chunk.astype(precision, copy=False), stages)
        return weights

    def _stages(self, first: int, count: int) -> Stages:
        """The schedule of `count` steps from step `first`."""
        if self.recipe == "minisom":
            ends = np.arange(1, count + 1)
            decay = 1 + (first + ends - 1) / (self.n_steps / 2)
            rates, sigmas = self.learning_rate / decay, self._first_sigma / decay
        else:
            stages = int(np.clip(self.n_steps // _STAGE_STEPS, *_STAGE_LIMITS))
            ends = np.arange(1, stages + 1) * self.n_steps // stages - first
            progress = np.linspace(0, 1, stages)
            sigmas = self._first_sigma * min(_FINAL_SIGMA / self._first_sigma, 1) ** progress
            rates = self.learning_rate * min(_FINAL_RATE / self.learning_rate, 1) ** progress
        offsets = np.arange(max(self.shape), dtype=np.float64)
        if self.neighbourhood == "bubble":
            reach = np.minimum(np.ceil(sigmas), len(offsets)).astype(np.intp)
            return Stages(ends, rates, reach - 1, np.tri(len(offsets)))
        falloffs = np.exp(-(offsets**2) / (2 * sigmas * sigmas)[:, None])
        # Subnormal products are slow on some processors.
        falloffs[falloffs < (1e-100 if self.recipe == "minisom" else 1e-10)] = 0
        return Stages(ends, rates, np.arange(len(ends)), falloffs)


def _shaped(array: NDArray[Any], shape: tuple[int, ...], name: str) -> NDArray[Any]:
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite and of shape {shape}; got shape {array.shape}.")
    return array


def _distance(metric: NDArray[Any], sample: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    return np.linalg.norm((sample - weights) @ metric, axis=-1)
