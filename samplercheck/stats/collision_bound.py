"""An upper confidence limit on a weighted squared distance, from collisions between different calls."""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array, Int64Array

MIN_EFFECTIVE_PAIR_COUNT = 50
_PROBE_VECTOR_COUNT = 8
_POWER_ITERATION_COUNT = 5


class UpperLimit(NamedTuple):
    point_estimate: float
    upper: float
    sampling_error: float
    """The two-sided part of the margin: `point_estimate` could also be too high by this amount."""


def compute_collision_bound(
    linear_terms: Float64Array,
    sampler_indices: Sequence[Iterable[Int64Array]],
    weights: Float64Array,
    *,
    variance_floor: float,
    delta: float,
    duplicate_weight: float = 0.0,
) -> UpperLimit | None:
    """Bound E[linear_terms] + sum_x weights[x] d(x)^2, where d is one distribution or the difference of two.

    With d_s the frequencies in call s, W[s, t] = sum weights d_s d_t is unbiased for the second term if s != t.

    The limit is a normal approximation whose variance is the jackknife over calls. It has these guards:
    - The margin is never below that of an exact sampler.
    - Along the top eigenvector of W the estimate is a square, whose jackknife shrinks whenever the estimate does.
      The exact limit for a square exceeds the normal one by (z^2 + 1) times that eigenvalue, which is added.
    - A class of calls too rare to be observed could move the distance by ln(1 / delta) / call_count, which is added.
    - Pairs of equal calls may be too rare to be observed, as under a truncated seed. The margin covers any rate.

    Args:
        linear_terms: One value for each call.
        sampler_indices: For each of one or two samplers, chunks of (calls, batch) indices into `weights`.
        weights: The non-negative weight of each outcome.
        variance_floor: The variance of the estimate for an exact sampler.
        delta: The error probability.
        duplicate_weight: W[s, t] for a pair of equal calls.

    Returns:
        The limit, or None if the effective number of call pairs is below `MIN_EFFECTIVE_PAIR_COUNT`.
    """
    call_count = len(linear_terms)
    has_weight = weights > 0
    frequencies = [_build_frequency_matrix(index_chunks, has_weight) for index_chunks in sampler_indices]
    if len(frequencies) == 1:
        signed = unsigned = _PairMatrix(frequencies[0], weights[has_weight])
    else:
        signed = _PairMatrix(frequencies[0] - frequencies[1], weights[has_weight])
        unsigned = _PairMatrix(frequencies[0] + frequencies[1], weights[has_weight])
    probe_vectors = np.random.default_rng(0).choice([-1.0, 1.0], (call_count, _PROBE_VECTOR_COUNT))
    if call_count < 3 or _count_effective_pairs(unsigned, probe_vectors) < MIN_EFFECTIVE_PAIR_COUNT:
        return None
    row_means = signed.multiply(np.ones((call_count, 1)))[:, 0] / (call_count - 1)
    point_estimate = float(linear_terms.mean() + row_means.mean())
    jackknife_variance = (
        float(np.var(linear_terms + 2 * row_means * (call_count - 1) / (call_count - 2), ddof=1)) / call_count
    )
    z_score = -NormalDist().inv_cdf(delta)
    observed_margin = (
        z_score * math.sqrt(jackknife_variance)
        + (z_score**2 + 1) * _compute_top_eigenvalue(signed, probe_vectors) / call_count**2
    )
    margin = max(observed_margin, z_score * _compute_min_standard_error(variance_floor))
    sampling_error = margin + _compute_unseen_call_margin(call_count, delta)
    duplicate_margin = compute_duplicate_margin(margin / z_score, duplicate_weight / math.comb(call_count, 2), delta)
    return UpperLimit(point_estimate, point_estimate + sampling_error + duplicate_margin, sampling_error)


def compute_duplicate_margin(standard_error: float, pair_weight: float, delta: float) -> float:
    """Return what to add to a normal margin, if each pair of equal calls would add `pair_weight` to the estimate.

    With k such pairs expected, none occurs with probability exp(-k), and the estimate is then k * `pair_weight` too
    low. The normal error may use delta * exp(k) in that case. The result covers the worst k.
    """
    expected_counts = np.linspace(0, math.log(0.999 / delta), 24)
    quantiles = np.array([-NormalDist().inv_cdf(delta * math.exp(count)) for count in expected_counts])
    return float((expected_counts * pair_weight + (quantiles - quantiles[0]) * standard_error).max())


class _PairMatrix:
    """W with a zero diagonal, as a linear operator. Its call_count^2 entries are never materialized."""

    def __init__(self, frequencies: Any, weights: Float64Array) -> None:
        self._frequencies, self._weights = frequencies, weights[:, None]
        self._diagonal = frequencies.power(2) @ self._weights

    def multiply(self, vectors: Float64Array) -> Float64Array:
        return self._frequencies @ (self._weights * (self._frequencies.T @ vectors)) - self._diagonal * vectors

    @property
    def rounding_tolerance(self) -> float:
        """The floating-point error that subtracting the diagonal can leave in an entry that is zero."""
        return 1e-12 * float(self._diagonal.sum())


def _build_frequency_matrix(index_chunks: Iterable[Int64Array], has_weight: np.ndarray) -> Any:
    from scipy.sparse import csr_array, vstack

    column_indices = np.cumsum(has_weight, dtype=np.int32) - 1
    blocks = []
    for indices in index_chunks:
        is_included = has_weight[indices]
        row_offsets = np.append(0, np.cumsum(is_included.sum(axis=1))).astype(np.int32)
        entries = np.full(row_offsets[-1], 1 / indices.shape[1]), column_indices[indices[is_included]], row_offsets
        blocks.append(csr_array(entries, (len(indices), int(has_weight.sum()))))
        blocks[-1].sum_duplicates()
    return vstack(blocks, format="csr")


def _count_effective_pairs(matrix: _PairMatrix, probe_vectors: Float64Array) -> float:
    """Return (sum W)^2 / sum W^2 over unordered pairs.

    The denominator is Hutchinson's estimate from `probe_vectors`, which is accurate where W is sparse.
    """
    total = float(matrix.multiply(np.ones((len(probe_vectors), 1))).sum())
    if total <= matrix.rounding_tolerance:
        return 0.0
    return total**2 / (2 * float((matrix.multiply(probe_vectors) ** 2).sum(axis=0).mean()) + 1e-300)


def _compute_top_eigenvalue(matrix: _PairMatrix, probe_vectors: Float64Array) -> float:
    """Return the spectral radius of the double-centred W, by subspace iteration."""
    vectors = probe_vectors - probe_vectors.mean(axis=0)
    for _ in range(_POWER_ITERATION_COUNT):
        basis = np.linalg.qr(vectors)[0]
        vectors = matrix.multiply(basis - basis.mean(axis=0))
        vectors -= vectors.mean(axis=0)
    return float(np.linalg.norm(vectors, 2))


def _compute_min_standard_error(variance_floor: float) -> float:
    return math.sqrt(variance_floor)


def _compute_unseen_call_margin(call_count: int, delta: float) -> float:
    return math.log(1 / delta) / call_count
