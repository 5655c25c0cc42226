"""A linear score that separates rows from their copies: Fisher's discriminant with a ridge penalty.

The covariance is taken within each row's group of copies, so whatever a kernel cannot change adds no noise. A poor fit
costs width, never correctness.
"""

from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float32Array, Float64Array, Int64Array, UInt8Array
from samplercheck.stats.feature_bits import count_ones, find_distinct_features, normalize_polarity, unpack_features

_FEATURE_COUNTS = (0, 32, 256, 2048)
_MAX_COVARIANCE_ROWS = 1024
_RIDGE = 1.5
_MIN_VARIANCE = 0.01
# With at most 2048 features, all partial sums are integers that single precision holds exactly.
_MAX_COEFFICIENT = 2**12


class LinearScore(NamedTuple):
    """The default is the constant 0."""

    feature_indices: Int64Array = np.empty(0, np.int64)
    coefficients: Float32Array = np.empty(0, np.float32)
    """Integers, so that equal features get equal scores in whichever order the library adds them."""
    log_weight_coefficient: float = 0.0

    def compute_scores(self, features: UInt8Array, log_weights: Float64Array) -> Float64Array:
        """`features` is packed, as in `feature_bits`."""
        bits = unpack_features(features[self.feature_indices], len(log_weights))
        return self.coefficients @ bits + self.log_weight_coefficient * log_weights


def fit_discriminant(features: UInt8Array, log_weights: Float64Array) -> LinearScore:
    """Fit a score that is higher on group member 0, the row, than on the other members, its copies.

    `features` is indexed by [member, feature, byte] and `log_weights` by [member, row]; there are eight rows to a byte.
    The last quarter of the rows selects the number of features, so that noise does not dilute a few strong ones.
    """
    split = 3 * features.shape[2] // 4
    if not split:
        return LinearScore()
    candidates = _fit_candidates(features[:, :, :split], log_weights[:, : 8 * split], _FEATURE_COUNTS)
    effects = [_measure_effect(score, features[:, :, split:], log_weights[:, 8 * split :]) for score in candidates]
    return _fit_candidates(features, log_weights, (_FEATURE_COUNTS[np.argmax(effects)],))[0]


def _fit_candidates(
    features: UInt8Array, log_weights: Float64Array, feature_counts: tuple[int, ...]
) -> list[LinearScore]:
    """For each count, the discriminant on the log weight and on that many of the best features."""
    indices, differences = _rank_features(features, max(feature_counts))
    # Variable 0 is the log weight, in units of its standard deviation.
    deviations = log_weights - log_weights.mean(axis=0)
    unit = deviations.std() if deviations.std() > 1e-9 else np.inf
    differences = np.append((log_weights[0] - log_weights[1:]).mean() / unit, differences)
    row_count = min(log_weights.shape[1], _MAX_COVARIANCE_ROWS)
    samples = np.empty((len(indices) + 1, len(features), row_count), np.float32)
    samples[0] = deviations[:, :row_count] / unit
    for member, member_features in enumerate(features):
        samples[1:, member] = unpack_features(member_features[indices], row_count)
    samples -= samples.mean(axis=1, keepdims=True)
    matrix = samples.reshape(len(samples), -1)
    covariance = (matrix @ matrix.T).astype(np.float64) / matrix.shape[1]
    covariance[np.diag_indices_from(covariance)] += _RIDGE * (covariance.diagonal() + _MIN_VARIANCE)
    scores = []
    # Imported here, because scipy is slow to import and only the `mcmc` reference needs this.
    from scipy import linalg

    for count in feature_counts:
        solution = linalg.solve(covariance[: count + 1, : count + 1], differences[: count + 1], assume_a="pos")
        solution *= _MAX_COEFFICIENT / max(np.abs(solution).max(), 1e-12)
        scores.append(LinearScore(indices[:count], solution[1:].round().astype(np.float32), solution[0] / unit))
    return scores


def _rank_features(features: UInt8Array, count: int) -> tuple[Int64Array, Float64Array]:
    """The `count` distinct features that differ most between rows and copies, and their mean differences."""
    rows, copies = features[0], features[1:]
    pair_count = 8 * rows.shape[1] * len(copies)
    differences = sum(count_ones(rows) - count_ones(copy) for copy in copies) / pair_count
    change_rates = sum(count_ones(rows ^ copy) for copy in copies) / pair_count
    # Features that equal each other, or each other's negation, are kept once.
    distinct = find_distinct_features(normalize_polarity(np.hstack([rows[:, :64], copies[-1][:, :64]])))
    distinct = distinct[differences[distinct] != 0]
    effects = np.abs(differences[distinct]) / np.sqrt(change_rates[distinct])
    indices = distinct[np.argsort(-effects, kind="stable")[:count]]
    return indices, differences[indices]


def _measure_effect(score: LinearScore, features: UInt8Array, log_weights: Float64Array) -> float:
    """The mean advantage of a row over its copies, in standard deviations within a group."""
    scores = np.array([score.compute_scores(*member) for member in zip(features, log_weights, strict=True)])
    return float((scores[0] - scores[1:]).mean() / max((scores - scores.mean(axis=0)).std(), 1e-12))
