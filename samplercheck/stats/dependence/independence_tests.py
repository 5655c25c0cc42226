"""Independence tests for rows within a call and across calls. They do not require the reference distribution.

Each test compares the similarity of two related pairs, (x, y) and (u, v), with that of the swapped pairs, (x, v) and
(u, y). Under independence the difference is symmetric about zero, for any bias of the sampler.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.packed_rows import PackedRows, compute_row_keys
from samplercheck.stats.call_statistics import compute_call_frequencies

SimilarityFunction = Callable[[PackedRows, PackedRows], Float64Array]

_TILTS = np.geomspace(0.01, 1000, 80)


class DependenceTestResult(NamedTuple):
    kind: str
    """`rows` of one call, `neighbours` in one call, rows at one `position` of two calls, or adjacent `seeds`."""
    is_positive: bool
    """The similarity is above, not below, that of independent rows."""
    p_value: float


def find_strongest_dependence(
    plain: PackedRows, adjacent: PackedRows | None, generator: np.random.Generator
) -> DependenceTestResult:
    """Run the swap tests, and return the one with the smallest Bonferroni-corrected p-value.

    Guarantee: if all rows are independent and identically distributed, the p-value is valid in finite samples.

    Args:
        plain: Calls with unrelated seeds.
        adjacent: Calls in pairs with the seeds s and s + 1, or None to skip the tests of seeds.
        generator: Splits the rows of a call into halves.
    """
    tests: list[tuple[str, SimilarityFunction, tuple[PackedRows, ...]]] = []
    if half_size := plain.shape[1] // 2:
        first_calls, second_calls = _split_round_robin(plain, 2)
        first_half, second_half = generator.permutation(plain.shape[1])[: 2 * half_size].reshape(2, half_size)
        halves = (
            first_calls[:, first_half],
            first_calls[:, second_half],
            second_calls[:, first_half],
            second_calls[:, second_half],
        )
        even, odd = slice(0, 2 * half_size, 2), slice(1, None, 2)
        tests += [("rows", _count_equal_pairs, halves), ("rows", _count_common_true_values, halves)]
        tests += [
            (
                "neighbours",
                _compute_negated_hamming_distance,
                (first_calls[:, even], first_calls[:, odd], second_calls[:, even], second_calls[:, odd]),
            )
        ]
        tests += [
            (
                "position",
                _compute_negated_hamming_distance,
                (first_calls[:, even], second_calls[:, even], first_calls[:, odd], second_calls[:, odd]),
            )
        ]
    if adjacent is not None:
        tests += [
            ("seeds", similarity, _split_round_robin(adjacent, 4))
            for similarity in (_count_equal_pairs, _count_common_true_values, _compute_negated_hamming_distance)
        ]
    results = []
    for kind, similarity, (x, y, u, v) in tests:
        differences = (similarity(x, y) + similarity(u, v)) - (similarity(x, v) + similarity(u, y))
        p_value = min(1.0, len(tests) * compute_sign_flip_p_value(differences))
        results.append(DependenceTestResult(kind, bool(differences.sum() > 0), p_value))
    return min(results, key=lambda dependence: dependence.p_value)


def compute_sign_flip_p_value(differences: Float64Array) -> float:
    """Return a two-sided p-value, by Chernoff's bound, for independent differences symmetric about zero."""
    if not differences.any():
        return 1.0
    tilted = np.outer(_TILTS, differences / np.linalg.norm(differences))
    log_bounds = (np.logaddexp(tilted, -tilted) - math.log(2)).sum(axis=1) - abs(tilted.sum(axis=1))
    return min(1.0, 2 * math.exp(min(0.0, log_bounds.min())))


class DuplicateCallTestResult(NamedTuple):
    distinct_call_count: int
    p_value: float


def run_duplicate_call_test(calls: PackedRows, log_probs: Float64Array | None) -> DuplicateCallTestResult:
    """Test whether calls with different seeds are identical more often than independent calls would be.

    Guarantee: the p-value is valid for independent exact rows: k given calls are equal with probability at most the
    mass of the first one's distinct rows to the power k - 1, and a union bound covers the choice of k and of the calls.
    An oversampled row counts at its observed frequency, so that a bias is not attributed to the seed.
    """
    keys = compute_row_keys(calls)
    _, first_indices, multiplicities = np.unique(keys, axis=0, return_index=True, return_counts=True)
    outcomes, counts = np.unique(keys, return_counts=True)
    log_p_value = 0.0
    for call_index, multiplicity in zip(
        first_indices[multiplicities > 1], multiplicities[multiplicities > 1], strict=True
    ):
        distinct_keys, row_indices = np.unique(keys[call_index], return_index=True)
        row_log_probabilities = np.log(counts[np.searchsorted(outcomes, distinct_keys)] / keys.size)
        if log_probs is not None:
            row_log_probabilities = np.maximum(
                log_probs[call_index, row_indices], row_log_probabilities if multiplicity < len(keys) else -math.inf
            )
        log_subset_count = (
            math.lgamma(len(keys) + 1) - math.lgamma(multiplicity + 1) - math.lgamma(len(keys) - multiplicity + 1)
        )
        log_p_value = min(
            log_p_value, math.log(len(keys)) + log_subset_count + (multiplicity - 1) * row_log_probabilities.sum()
        )
    return DuplicateCallTestResult(len(first_indices), math.exp(log_p_value))


def _split_round_robin(calls: PackedRows, group_count: int) -> tuple[PackedRows, ...]:
    return tuple(
        calls[group_index : len(calls) // group_count * group_count : group_count] for group_index in range(group_count)
    )


def _count_equal_pairs(first: PackedRows, second: PackedRows) -> Float64Array:
    sorted_keys = np.sort(compute_row_keys(first), axis=1)
    pairs = zip(sorted_keys, compute_row_keys(second), strict=True)
    return np.array(
        [
            (first_keys.searchsorted(second_keys, "right") - first_keys.searchsorted(second_keys)).sum()
            for first_keys, second_keys in pairs
        ],
        float,
    )


def _count_common_true_values(first: PackedRows, second: PackedRows) -> Float64Array:
    """Count the columns true in both rows, over all row pairs. Counts are integers, so a tie is exactly zero."""
    first_counts, second_counts = (
        np.rint(compute_call_frequencies(calls, 8 * calls.shape[2]) * calls.shape[1]) for calls in (first, second)
    )
    return (first_counts * second_counts).sum(axis=1)


def _compute_negated_hamming_distance(first: PackedRows, second: PackedRows) -> Float64Array:
    """Return for each call the negated Hamming distance between the rows at equal indices."""
    return -np.bitwise_count(first ^ second).sum(axis=(1, 2), dtype=float)
