"""Slow, obvious versions of the LVQ rules, and maps to try them on."""

import numpy as np
from scipy.special import expit


def cohort(sizes, features=12, effect=0.5, seed=0):
    """Maps that vary mostly in three directions, as real ones do, and shuffled labels."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    traits = rng.normal(effect * rng.normal(size=(len(sizes), 3))[labels])
    return rng.normal(traits @ rng.normal(size=(3, features)), 0.3), labels


def class_means(maps, labels):
    return np.array([maps[labels == label].mean(axis=0) for label in np.unique(labels)])


def online(maps, labels, start, owners, rates, epochs, method="lvq1"):
    prototypes = start.copy()
    lessons = list(zip(maps, labels, np.broadcast_to(rates, len(maps)), strict=True))
    for row, label, rate in lessons * epochs:
        gaps = row - prototypes
        squares = (gaps**2).sum(axis=1)
        first, second = squares.argsort(kind="stable")[:2]
        moved = [first]
        if method == "lvq2.1":
            one_is_right = (owners[first] == label) != (owners[second] == label)
            inside = squares[first] > squares[second] * 0.7 / 1.3
            moved = [first, second] if one_is_right and inside else []
        for k in moved:
            prototypes[k] += (rate if owners[k] == label else -rate) * gaps[k]
    return prototypes


def glvq_cost(maps, labels, prototypes, owners, steepness, weights=None):
    squares = ((maps[:, None] - prototypes) ** 2).sum(axis=2)
    own = np.where(labels[:, None] == owners, squares, np.inf).min(axis=1)
    rival = np.where(labels[:, None] != owners, squares, np.inf).min(axis=1)
    return np.average(expit(steepness * (own - rival) / (own + rival)), weights=weights)
