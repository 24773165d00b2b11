"""The maximal correlation coefficient of a co-occurrence matrix.

It is the second-largest eigenvalue magnitude of P(i, j) / √(p(i) p(j)). The largest is 1, with
eigenvector √p. With that removed, a few Lanczos steps on the matrix's square find the next,
where a full decomposition would take longer than all other features together.
"""

import math

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import add_product, full, keep_loops_rolled, load, store
from somlvq.radiomics.kernel import at, loose_kernel

EPS = 2.0**-52
SETTLED = 1e-13  # a relative change in the eigenvalue that ends the search
LANES = 16
_RIPPLE = np.sin(np.arange(1, 252) ** 2.0)


def maximal_correlations(pairs: NDArray[np.float64], found: NDArray[np.float64]) -> None:
    """Write the coefficient of each symmetric matrix that is not empty."""
    n_levels = pairs.shape[1]
    present, matrix = np.empty(n_levels, np.intp), np.zeros(n_levels * n_levels + LANES)
    _search(pairs, present, matrix, np.empty((7, 2 * n_levels + LANES)), found)


@loose_kernel
def _search(
    pairs: NDArray[np.float64],
    present: NDArray[np.intp],
    matrix: NDArray[np.float64],
    vectors: NDArray[np.float64],
    found: NDArray[np.float64],
) -> None:
    keep_loops_rolled()
    scale, previous, current = vectors[0], vectors[1], vectors[2]
    diagonal, coupling = vectors[5], vectors[6]
    for direction in range(len(pairs)):
        n, total = 0, 0.0
        for i in range(len(present)):
            margin = 0.0
            for j in range(len(present)):
                margin += pairs[direction, i, at(j)]
            if margin > 0:
                present[n], scale[n] = i, math.sqrt(margin)
                total += margin
                n += 1
        if n == 0:
            continue

        norm = 0.0
        for i in range(n):
            previous[i] = 1 / scale[i]
        for i in range(n):
            row, inverse, share = at(present[i]), previous[i], scale[i] / total
            for j in range(n):
                weight = inverse * previous[at(j)]
                # PyRadiomics adds EPS to p(i) p(j), which tells for rare levels of large tumours.
                excess = EPS * (total * weight) * (total * weight)
                if excess > 1e-10:
                    weight /= math.sqrt(1 + excess)
                joint = pairs[direction, row, at(present[at(j)])] * weight
                matrix[at(i * n + j)] = joint - share * scale[at(j)]
            # Near the usual answer, a ramp, plus a ripple so that no eigenvector is missed.
            current[i] = 4 * (i / n - 0.5) * scale[i] / math.sqrt(total) + _RIPPLE[i % 251] / n
            norm += current[i] * current[i]

        largest, norm = 0.0, math.sqrt(norm)
        for step in range(len(diagonal) - 1):
            for i in range(n):
                current[at(i)] /= norm
            for source in range(2, 4):
                for i in range(0, n, LANES):
                    product = full(0.0, LANES)
                    for j in range(n):
                        entries = load(matrix, (j * n + i,), LANES)
                        product = add_product(product, vectors[at(source), at(j)], entries)
                    store(vectors, (source + 1, i), product)
            beta, alpha = norm if step else 0.0, 0.0
            for i in range(n):
                alpha += vectors[3, at(i)] * vectors[3, at(i)]
            norm = 0.0
            for i in range(n):
                residual = vectors[4, at(i)] - alpha * current[at(i)] - beta * previous[at(i)]
                previous[at(i)], current[at(i)] = current[at(i)], residual
                norm += residual * residual
            norm = math.sqrt(norm)
            diagonal[step], coupling[step] = alpha, beta * beta

            # Newton's method on the characteristic polynomial, down from an upper bound.
            half_gap = (largest - alpha) / 2
            root = alpha + half_gap + math.sqrt(half_gap * half_gap + beta * beta)
            while step:
                ratio = slope = 0.0
                growth = 0.0
                for k in range(step + 1):
                    pivot = root - diagonal[k] - coupling[k] * ratio
                    if pivot <= 0:
                        growth = np.inf
                        break
                    slope = 1 + coupling[k] * ratio * slope
                    ratio = 1 / pivot
                    slope *= ratio
                    growth += slope
                root -= 1 / growth
                if not 1 / growth > SETTLED * root / 10:
                    break
            change, largest = root - largest, root
            if change <= SETTLED * root or norm <= 1e-10 * root + 1e-30:
                break
        found[direction] = math.sqrt(largest)
