"""GLCM and GLRLM features, averaged over directions or taken from their weighted sum."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import keep_loops_rolled, kernel
from somlvq.radiomics.features.emphasis import emphasis_features
from somlvq.radiomics.features.glcm import glcm_features
from somlvq.radiomics.features.lattice import Lattice
from somlvq.radiomics.features.pairs import pair_matrices

Matrices = NDArray[np.float64]

CELLS_AT_ONCE = 2**18  # with many grey levels, directions are taken a few at a time
NORMS = {"euclidean": 2, "manhattan": 1, "infinity": np.inf}


def directional_features(
    lattice: Lattice,
    n_levels: int,
    spacing: tuple[float, ...],
    weighting: str | None,
    with_mcc: bool,
    glcm: NDArray[np.float64],
    glrlm: NDArray[np.float64],
) -> None:
    """Write the features into `glcm` and `glrlm`. NaN where no direction has any."""
    runs: list[Matrices] = []
    pairs: Iterable[Matrices] = _count(lattice, n_levels, runs)
    if weighting:
        weights = _weights(lattice.moves * spacing, weighting, decaying=True)
        pairs = [_merged(pairs, weights, (n_levels, n_levels))]
    _average(np.concatenate([glcm_features(batch, with_mcc) for batch in pairs]), glcm)

    if weighting:
        weights = _weights(lattice.unit_moves * spacing, weighting, decaying=False)
        runs = [_merged(runs, weights * lattice.has_lines, (n_levels, max(lattice.shape)))]
    rows = np.concatenate([emphasis_features(batch) for batch in runs])
    _average(rows if weighting else rows.compress(lattice.has_lines, axis=0), glrlm)


def _count(lattice: Lattice, n_levels: int, runs: list[Matrices]) -> Iterator[Matrices]:
    """Yield the co-occurrence matrices in batches, and add the run matrices to `runs`."""
    size = max(CELLS_AT_ONCE // (n_levels * n_levels), 1)
    same_steps = lattice.moves is lattice.unit_moves
    for start in range(0, len(lattice.unit_steps), size):
        pairs, batch = pair_matrices(lattice, n_levels, lattice.unit_steps[start : start + size])
        runs.append(batch)
        if same_steps:
            yield pairs
    if not same_steps:
        for start in range(0, len(lattice.steps), size):
            yield pair_matrices(lattice, n_levels, lattice.steps[start : start + size])[0]


def _weights(
    moves_mm: NDArray[np.floating], weighting: str, *, decaying: bool
) -> NDArray[np.float64]:
    if weighting == "no_weighting":
        return np.ones(len(moves_mm))
    lengths = np.linalg.norm(moves_mm, NORMS[weighting], axis=1)
    return np.exp(-(lengths**2)) if decaying else lengths


def _merged(
    batches: Iterable[Matrices], weights: NDArray[np.float64], shape: tuple[int, int]
) -> Matrices:
    total = np.zeros(shape)
    matrices = (matrix for batch in batches for matrix in batch)
    for matrix, weight in zip(matrices, weights, strict=True):
        total[:, : matrix.shape[1]] += weight * matrix
    return total[None]


@kernel
def _average(rows: Matrices, out: NDArray[np.float64]) -> None:
    """Each column's mean, leaving out NaN."""
    keep_loops_rolled()
    for column in range(len(out)):
        total = n = 0.0
        for row in range(len(rows)):
            if rows[row, column] == rows[row, column]:
                total += rows[row, column]
                n += 1
        out[column] = total / n
