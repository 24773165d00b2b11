"""The ways to leave out a few rows without dividing a patient."""

import random
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Splits:
    """Every set of whole patients that holds `size` rows, numbered in lexicographic order.

    `size` is `n_out` if patients can add up to it; else the nearest below, or the smallest patient.
    """

    def __init__(self, patients: NDArray[np.intp], n_out: int) -> None:
        self._sizes = np.bincount(patients)
        self._rows = patients.argsort(kind="stable")
        most = max(n_out, int(self._sizes.min()))
        huge = comb(len(patients), min(most, len(patients) // 2)) >= 2**62
        # ways[rows, p]: the sets that patients p onwards can form with that many rows.
        self._ways = np.zeros((most + 1, len(self._sizes) + 1), object if huge else np.int64)
        self._ways[0] = 1
        for rows in range(1, most + 1):
            fits = np.flatnonzero(self._sizes <= rows)
            self._ways[rows, fits] = self._ways[rows - self._sizes[fits], fits + 1]
            self._ways[rows] = self._ways[rows, ::-1].cumsum()[::-1]
        self.size = int(np.flatnonzero(self._ways[:, 0])[-1])
        self.count = int(self._ways[self.size, 0])

    def choose(self, limit: int, seed: int | None) -> NDArray[np.intp]:
        """Row numbers (splits, size) of every split, or of `limit` drawn without replacement."""
        if self.count <= limit:
            return self._rows_of(np.arange(self.count))
        rng = random.Random(None if seed is None else int(seed))
        numbers: set[int] = set()
        while len(numbers) < limit:  # numpy cannot draw past 2^63.
            numbers.add(rng.randrange(self.count))
        return self._rows_of(np.array(sorted(numbers), self._ways.dtype))

    def _rows_of(self, numbers: NDArray[Any]) -> NDArray[np.intp]:
        """Fill the columns in turn. `after` counts the sets from this one to the last."""
        after = self.count - numbers
        starts = self._sizes.cumsum() - self._sizes
        places = np.empty((self.size, len(numbers)), np.intp)
        next_column = np.zeros(len(numbers), np.intp)
        for column in range(self.size):
            places[column] = places[column - 1] + 1  # Where a patient's rows run on.
            begins, ways = next_column == column, self._ways[self.size - column]
            due = slice(None) if begins.all() else np.flatnonzero(begins)
            patient = len(self._sizes) - np.searchsorted(ways[::-1], after[due])
            after[due] -= ways[patient + 1]
            places[column, due] = starts[patient]
            next_column[due] += self._sizes[patient]
        return self._rows[places.T]
