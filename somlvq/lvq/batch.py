"""Many LVQ fits to one set of maps, each with its own labels and rows.

A single fit, the leave-out search, inner folds and permutations all run through here. Their labels
are class numbers of shape (rows, fits), with `LEFT_OUT` for a row that a fit must not see.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import padded
from somlvq.lvq.gradient import train_by_gradient
from somlvq.lvq.online import train_online
from somlvq.lvq.start import starting_prototypes

Array = NDArray[np.float64]
Codes = NDArray[np.integer]

LEFT_OUT = -1
ONLINE_METHODS = ("lvq1", "lvq2.1")
_CHUNK_VALUES = 50_000  # Fits go in chunks whose arrays stay in the processor's cache.


@dataclass(frozen=True)
class Rule:
    """How to train: the parameters of `LVQClassifier`."""

    method: str
    learning_rate: float
    epochs: int
    prototypes_per_class: int
    balanced: bool
    steepness: float
    relevance_penalty: float


@dataclass(frozen=True, eq=False)
class Frame:
    """Coordinates for the space that the maps span, which training never leaves."""

    origin: Array
    axes: Array | None  # (features, maps), orthonormal; None keeps the features.

    @classmethod
    def of(cls, maps: Array, reduce: bool) -> "Frame":
        origin = maps.mean(axis=0)
        if reduce and len(maps) < maps.shape[1]:
            return cls(origin, np.linalg.qr((maps - origin).T)[0])
        return cls(origin, None)

    def enter(self, maps: Array) -> Array:
        return maps - self.origin if self.axes is None else (maps - self.origin) @ self.axes

    def leave(self, points: Array) -> Array:
        return self.origin + (points if self.axes is None else points @ self.axes.T)


def train(
    rule: Rule, points: Array, codes: Codes, classes: int, start: Array | None = None
) -> tuple[Array, Array | None]:
    """Prototypes (prototypes, features, fits) and GMLVQ's maps (fits, features, features)."""
    members = (codes == np.arange(classes)[:, None, None]).astype(np.float64)
    if start is None:
        start = starting_prototypes(points, members, rule.prototypes_per_class)
    owners = np.repeat(np.arange(classes), rule.prototypes_per_class)
    if rule.balanced:
        # The rarest class keeps weight 1, so that no step exceeds the learning rate.
        sizes = members.sum(axis=1, keepdims=True)
        sizes[sizes == 0] = np.inf
        members *= sizes.min(axis=0) / sizes
    weights = members.sum(axis=0)
    if rule.method in ONLINE_METHODS:
        rates, paired = weights * rule.learning_rate, rule.method == "lvq2.1"
        return train_online(points, codes, rates, start, owners, rule.epochs, paired), None
    penalty = rule.relevance_penalty if rule.method == "gmlvq" else None
    return train_by_gradient(
        points, codes, weights, start, owners, rule.epochs, rule.steepness, penalty
    )


def class_distances(
    rule: Rule, maps: Array, codes: Codes, classes: int, queries: Array
) -> Iterator[Array]:
    """Squared distances from `queries` to each class's nearest prototype.

    They come a chunk of fits at a time, each (classes, queries, fits).
    """
    frame = Frame.of(maps, reduce=True)
    points, asked = frame.enter(maps), frame.enter(queries)
    outside = ((queries - frame.leave(asked)) ** 2).sum(axis=1)[:, None]
    per_fit = classes * rule.prototypes_per_class * max(len(maps), len(queries))
    if rule.method == "gmlvq":
        per_fit *= points.shape[1]
    chunk = padded(_CHUNK_VALUES // per_fit + 1)
    for first in range(0, codes.shape[1], chunk):
        prototypes, metrics = train(rule, points, codes[:, first : first + chunk], classes)
        if metrics is None:
            squares = (-2 * asked) @ prototypes
            squares += np.einsum("kjf,kjf->kf", prototypes, prototypes)[:, None]
            squares += (asked**2).sum(axis=1)[:, None] + outside
        else:
            moved = np.einsum("kjf,fjl->kfl", prototypes, metrics)[:, :, None]
            squares = (((asked @ metrics - moved) ** 2).sum(axis=3)).transpose(0, 2, 1) + outside
        yield squares.reshape(classes, -1, *squares.shape[1:]).min(axis=1)


def score_unit(distances: Array) -> Array:
    """From training rows' squared distances (classes, rows, ...), a usual `own + rival`."""
    return np.maximum(2 * distances.mean(axis=(0, 1)), np.finfo(np.float64).tiny)


def class_scores(distances: Array, unit: Array | float) -> Array:
    """From squared distances (classes, ...), how much nearer each class is than the best other.

    Dividing by each row's own `own + rival`, as GLVQ's cost does, would mix in how unusual the row
    is, which says nothing of its class.
    """
    least, second = distances[0], np.full_like(distances[0], np.inf)
    for other in distances[1:]:
        least, second = np.minimum(least, other), np.minimum(second, np.maximum(least, other))
    rivals = np.where(distances == least, second, least)
    return (rivals - distances) / unit


def as_decisions(scores: Array) -> Array:
    """Scores (classes, ...) in scikit-learn's shape: classes last, or the second of two alone."""
    return scores[1] if len(scores) == 2 else np.moveaxis(scores, 0, -1)
