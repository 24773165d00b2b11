"""Where prototypes start. No random numbers are drawn."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_FAR_AWAY = 1e30  # Where the prototypes of a class with no rows stay, never to win.
_POWER_STEPS = 12


def starting_prototypes(maps: Array, members: Array, per_class: int) -> Array:
    """Prototypes (classes × per_class, features, fits) for 0/1 `members` (classes, rows, fits).

    One prototype starts at its class's mean. Several start at the means of equal slices of the
    class along its principal axis.
    """
    sizes = members.sum(axis=1, keepdims=True)
    means = maps.T @ members / np.maximum(sizes, 1)
    if per_class > 1:
        slices = _slices(maps, members, means, sizes, per_class)
        means = maps.T @ slices / np.maximum(slices.sum(axis=1, keepdims=True), 1e-9)
    if not sizes.all():
        means += np.repeat(sizes == 0, per_class, axis=0) * _FAR_AWAY
    return means


def _slices(maps: Array, members: Array, means: Array, sizes: Array, per_class: int) -> Array:
    """How much of each row falls in each slice; a row on a border is shared."""
    lengths = (maps**2).sum(axis=1)[:, None] - 2 * maps @ means
    farthest = np.where(members > 0, lengths, -np.inf).argmax(axis=1)
    axes = maps[farthest].transpose(0, 2, 1) - means
    for _ in range(_POWER_STEPS):
        places = (maps @ axes - (means * axes).sum(axis=1, keepdims=True)) * members
        axes = maps.T @ places
        axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-150)
    order = np.where(members > 0, places, np.inf).argsort(axis=1, kind="stable")
    ranks = order.argsort(axis=1)[:, None]
    borders = sizes[:, None] * np.arange(per_class + 1)[:, None, None] / per_class
    overlap = np.minimum(ranks + 1, borders[:, 1:]) - np.maximum(ranks, borders[:, :-1])
    return np.maximum(overlap, 0).reshape(-1, *members.shape[1:])
