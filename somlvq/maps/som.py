"""The self-organizing map."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from somlvq.errors import InputError
from somlvq.maps.nearest import nearest_neurons
from somlvq.maps.training import train_steps
from somlvq.settings.classifier import SomSettings, check_parameters

_FINAL_SIGMA = 0.62  # Narrower fits the voxels better, but lets the map fold.
_FINAL_RATE = 0.005
_STAGES = 256  # The ordered recipe narrows in this many stages, each with one table of pulls.
_CHUNK = 16_384
_NOISE_FLOOR = 0.2  # Of a channel's variance. Thinner axes are mostly noise: stretch them less.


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
        weights, rows = self._start_and_order(samples)
        if start is not None:
            weights = _shaped(np.asarray(start, np.float64), weights.shape, "start")
        if order is not None:
            rows = _shaped(np.asarray(order), rows.shape, "order")
        metric = np.eye(samples.shape[1])
        if self.decorrelate:
            metric = _decorrelation(samples[rows[:_CHUNK]].astype(np.float64))
        weights = weights @ metric
        for steps in _chunks(self.n_steps):
            chunk = samples.take(rows[steps], axis=0) @ metric
            weights = train_steps(weights, chunk, *self._schedule(steps))
        self.weights_, self.metric_ = weights @ np.linalg.inv(metric), metric
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Each sample's nearest neuron, as a flat row-major index."""
        return self.match(self._samples(X))[0]

    def match(
        self, voxels: ArrayLike, mean: ArrayLike = 0.0, scale: ArrayLike = 1.0
    ) -> tuple[NDArray[np.int32], float]:
        """`predict` and `quantization_error` of `(voxels - mean) / scale`, which is never stored."""
        matrix = self.metric_ / np.reshape(scale, (-1, 1))
        return nearest_neurons(voxels, self._codebook, mean, matrix)

    def quantization_error(self, X: ArrayLike) -> float:
        """The mean distance from a sample to its nearest neuron."""
        return self.match(self._samples(X))[1]

    def topographic_error(self, X: ArrayLike) -> float:
        """The share of samples whose two nearest neurons do not touch, even at a corner."""
        samples, codebook = self._samples(X) @ self.metric_, self._codebook
        winners = nearest_neurons(samples, codebook)[0]
        if len(codebook) == 1:
            return 0.0
        places = np.column_stack(np.divmod(np.arange(len(codebook)), self.weights_.shape[1]))
        ends = np.cumsum(np.bincount(winners))
        apart = 0
        for winner, rows in enumerate(np.split(np.argsort(winners), ends[:-1])):
            if len(rows):
                others = np.delete(np.arange(len(codebook)), winner)
                seconds = others[nearest_neurons(samples[rows], codebook[others])[0]]
                apart += int((np.abs(places[seconds] - places[winner]).max(axis=1) > 1).sum())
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

    def _start_and_order(self, samples: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        if self.recipe == "minisom":
            legacy = np.random.RandomState(self.random_state)
            weights = legacy.rand(*self.shape, samples.shape[1]) * 2 - 1
            weights /= np.linalg.norm(weights, axis=-1, keepdims=True)
            return weights, legacy.permutation(np.arange(self.n_steps) % len(samples))
        rows = np.random.default_rng(self.random_state).integers(len(samples), size=self.n_steps)
        return _principal_plane(samples[rows[:_CHUNK]].astype(np.float64), self.shape), rows

    def _schedule(self, chunk: slice) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Each step's rate, the falloffs along one axis, and which of them each step uses."""
        steps = np.arange(chunk.start, chunk.stop)
        if self.recipe == "minisom":
            decay = 1 + steps / (self.n_steps / 2)
            rates, sigmas, stages = self.learning_rate / decay, self._first_sigma / decay, steps
        else:
            stages = steps * _STAGES // self.n_steps
            progress = np.arange(stages[0], stages[-1] + 1) / (_STAGES - 1)
            sigmas = self._first_sigma * min(_FINAL_SIGMA / self._first_sigma, 1) ** progress
            rates = self.learning_rate * min(_FINAL_RATE / self.learning_rate, 1) ** progress
            rates = rates[stages - stages[0]]
        stages = stages - stages[0]
        offsets = np.arange(max(self.shape), dtype=np.float64)
        if self.neighbourhood == "bubble":
            reach = np.minimum(np.ceil(sigmas), len(offsets)).astype(np.intp)
            return rates, np.tri(len(offsets)), reach[stages] - 1
        falloffs = np.exp(-(offsets**2) / (2 * sigmas * sigmas)[:, None])
        falloffs[falloffs < 1e-100] = 0  # Subnormal products are slow on some processors.
        return rates, falloffs, stages


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, min(start + _CHUNK, count)) for start in range(0, count, _CHUNK))


def _shaped(array: NDArray[Any], shape: tuple[int, ...], name: str) -> NDArray[Any]:
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite and of shape {shape}; got shape {array.shape}.")
    return array


def _distance(metric: NDArray[Any], sample: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    return np.linalg.norm((sample - weights) @ metric, axis=-1)


def _decorrelation(samples: NDArray[np.float64]) -> NDArray[np.float64]:
    """Regularised ZCA whitening, which only standardises channels that are already uncorrelated."""
    deviations = np.where(np.ptp(samples, axis=0) > 0, samples.std(axis=0), 1.0)
    scores = (samples - samples.mean(axis=0)) / deviations
    variances, axes = np.linalg.eigh(scores.T @ scores / len(scores))
    stretches = np.sqrt((1 + _NOISE_FLOOR) / (variances + _NOISE_FLOOR))
    return (axes * stretches) @ axes.T / deviations[:, None]


def _principal_plane(samples: NDArray[np.float64], shape: tuple[int, int]) -> NDArray[np.float64]:
    """A grid on the two leading axes, so that maps from other seeds and folds face the same way."""
    mean = samples.mean(axis=0)
    variances, axes = np.linalg.eigh((samples - mean).T @ (samples - mean) / len(samples))
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    spans = (axes * np.sqrt(np.maximum(variances, 0))).T[::-1]
    grid = np.meshgrid(*((np.arange(side) + 0.5) * 2 / side - 1 for side in shape), indexing="ij")
    longer_first = grid if shape[0] >= shape[1] else grid[::-1]
    return mean + sum(at[..., None] * span for at, span in zip(longer_first, spans, strict=False))
