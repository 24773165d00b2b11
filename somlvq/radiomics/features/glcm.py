"""Features of the grey-level co-occurrence matrix."""

import math

import numpy as np
from numpy.typing import NDArray

from somlvq.lanes import keep_loops_rolled, kernel
from somlvq.radiomics.features.entropy import count_bits
from somlvq.radiomics.features.mcc import EPS, maximal_correlations
from somlvq.radiomics.kernel import at

N_FEATURES = 23  # and MCC, which comes last
IMC1, IMC2 = 13, 14
FAINT = 2e-6  # mutual information so small that PyRadiomics' epsilon shows in its sixth digit


def glcm_features(pairs: NDArray[np.float64], with_mcc: bool) -> NDArray[np.float64]:
    """The features of each symmetric matrix, a row each; NaN for one that is empty."""
    features = np.empty((len(pairs), N_FEATURES + 1))
    features.fill(np.nan)
    is_faint = np.zeros(len(pairs), np.bool_)
    _describe(pairs, np.empty((3, 2 * pairs.shape[1])), features, is_faint)
    for row in is_faint.nonzero()[0]:
        features[row, [IMC1, IMC2]] = _faint_information(pairs[row])
    if with_mcc:
        maximal_correlations(pairs, features[:, -1])
    return features


def _faint_information(counts: NDArray[np.float64]) -> tuple[float, float]:
    """Imc1 and Imc2 term by term, with the epsilon inside each logarithm."""
    joint = counts / counts.sum()
    margin = joint.sum(axis=0)
    independent = np.outer(margin, margin)
    surprise = -np.log2(independent + EPS)
    hx = -np.sum(margin * np.log2(margin + EPS))
    hxy = -np.sum(joint * np.log2(joint + EPS))
    hxy1, hxy2 = np.sum(joint * surprise), np.sum(independent * surprise)
    return (hxy - hxy1) / hx, math.sqrt(max(1 - math.e ** (-2 * (hxy2 - hxy)), 0))


@kernel
def _describe(
    pairs: NDArray[np.float64],
    scratch: NDArray[np.float64],
    features: NDArray[np.float64],
    is_faint: NDArray[np.bool_],
) -> None:
    keep_loops_rolled()
    n = pairs.shape[1]
    margin, by_sum, by_gap = scratch[0], scratch[1], scratch[2]
    for direction in range(len(pairs)):
        for k in range(2 * n):
            margin[k] = by_sum[k] = by_gap[k] = 0.0
        total = squares = peak = bits = 0.0
        for i in range(n):
            row_total = row_squares = row_bits = 0.0
            for j in range(i):
                count = pairs[direction, i, at(j)]
                margin[at(j)] += count
                by_sum[at(i + j)] += 2 * count
                by_gap[at(i - j)] += 2 * count
                row_total += count
                row_squares += count * count
                row_bits += count_bits(count)
                peak = count if count > peak else peak
            count = pairs[direction, i, i]
            margin[i] += row_total + count
            by_sum[2 * i] += count
            by_gap[0] += count
            total += 2 * row_total + count
            squares += 2 * row_squares + count * count
            bits += 2 * row_bits + count_bits(count)
            peak = count if count > peak else peak
        if total == 0:
            continue

        mean = mean_gap = margin_bits = gap_bits = rarity = 0.0
        for k in range(n):
            mean += (k + 1) * (margin[k] / total)
            mean_gap += k * (by_gap[k] / total)
            margin_bits += count_bits(margin[k])
            gap_bits += count_bits(by_gap[k])
            rarity += total / margin[k] if margin[k] else 0.0
        variance = contrast = gap_variance = inverse_variance = 0.0
        inverse = inverse_moment = inverse_normalised = inverse_moment_normalised = 0.0
        for k in range(n):
            share = by_gap[k] / total
            variance += (k + 1 - mean) * (k + 1 - mean) * margin[k] / total
            contrast += k * k * share
            gap_variance += (k - mean_gap) * (k - mean_gap) * share
            inverse += share / (1 + k)
            inverse_moment += share / (1 + k * k)
            inverse_normalised += share * n / (n + k)
            inverse_moment_normalised += share * n * n / (n * n + k * k)
            inverse_variance += share / (k * k) if k else 0.0
        tendency = shade = prominence = sum_bits = 0.0
        for k in range(2 * n):
            deviation = k + 2 - 2 * mean
            term = deviation * deviation * by_sum[k] / total
            tendency += term
            shade += term * deviation
            prominence += term * deviation * deviation
            sum_bits += count_bits(by_sum[k])

        total_bits = count_bits(total)
        joint_entropy = (total_bits - bits) / total
        margin_entropy = (total_bits - margin_bits) / total
        information = 2 * margin_entropy - joint_entropy
        imc2 = math.sqrt(1 - math.exp(-2 * information)) if information > 0 else 0.0
        # Through rare levels, the epsilon moves the information by up to EPS × rarity.
        is_faint[direction] = variance > 0 and information < FAINT + 1e7 * EPS * rarity
        covariance = (tendency - contrast) / 4
        values = (
            covariance + mean * mean,
            prominence,
            shade,
            tendency,
            contrast,
            covariance / (variance + EPS) if variance > 0 else 1.0,
            mean_gap,
            (total_bits - gap_bits) / total,
            gap_variance,
            inverse,
            inverse_moment,
            inverse_moment_normalised,
            inverse_normalised,
            -information / margin_entropy if variance > 0 else 0.0,
            imc2,
            inverse_variance,
            mean,
            squares / (total * total),
            joint_entropy,
            peak / total,
            2 * mean,
            (total_bits - sum_bits) / total,
            variance,
        )
        for column in range(N_FEATURES):
            features[direction, column] = values[column]
