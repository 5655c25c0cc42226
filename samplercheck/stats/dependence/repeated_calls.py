"""Tests whether calls equal earlier calls more often than the frequencies of their rows explain."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.packed_rows import RowKeys
from samplercheck.core.splitmix64 import mix_bits

_SIGNIFICANCE_LEVEL = 1e-6
_SAFETY_FACTOR = 2.0
"""On the expected number of duplicates, because row probabilities are estimated."""


class RepeatedCalls(NamedTuple):
    call_count: int
    duplicate_count: int
    """The calls that equal an earlier call."""

    def format_summary(self) -> str:
        return f"{self.duplicate_count:,} of {self.call_count:,} calls with different seeds repeat an earlier call"


class CallHashes(NamedTuple):
    """For each call, hashes of all its rows, a surplus included."""

    sequences: RowKeys
    multisets: RowKeys


def hash_calls(keys: RowKeys) -> CallHashes:
    """Hash the row keys along the last axis, in their order and regardless of it."""
    row_hashes = mix_bits(keys + np.uint64(1))
    position_hashes = mix_bits(np.arange(1, keys.shape[-1] + 1, dtype=np.uint64))
    return CallHashes(mix_bits(row_hashes ^ position_hashes).sum(axis=-1), row_hashes.sum(axis=-1))


def find_repeated_calls(keys: RowKeys, call_hashes: CallHashes) -> RepeatedCalls | None:
    """Return the duplicates among the calls if chance does not explain them, else None.

    `keys` has shape (calls, batch). Calls are compared as sequences and as multisets. The expected number of
    duplicates allows for rows that are sorted, repeated or cycled within a call, so that dependence within a call is
    not mistaken for dependence between calls.
    """
    is_subsampled = hash_calls(keys).sequences != call_hashes.sequences
    tests: list[tuple[RowKeys, Callable[[RowKeys, Float64Array], Float64Array]]] = [
        (call_hashes.sequences, partial(_bound_sequence_log_probability, is_subsampled=is_subsampled)),
        (call_hashes.multisets, _bound_multiset_log_probability),
    ]
    for hashes, bound_log_probability in tests:
        duplicate_count = len(hashes) - len(np.unique(hashes))
        if not duplicate_count:
            continue
        _, outcome_indices, outcome_counts = np.unique(keys, return_inverse=True, return_counts=True)
        frequencies = outcome_counts[outcome_indices.reshape(keys.shape)] / keys.size
        later_call_counts = np.arange(len(keys))[::-1]
        probabilities = np.exp(np.minimum(0, bound_log_probability(keys, frequencies)))
        expected_count = _SAFETY_FACTOR * float(probabilities @ later_call_counts)
        if _bound_poisson_tail(duplicate_count, expected_count) < _SIGNIFICANCE_LEVEL:
            return RepeatedCalls(len(hashes), duplicate_count)
    return None


def _bound_sequence_log_probability(
    keys: RowKeys, frequencies: Float64Array, is_subsampled: np.ndarray
) -> Float64Array:
    """For each call, bound the log-probability that another call has the same rows in the same order."""
    sorted_frequencies, is_first = _sort_by_key(keys, frequencies)
    is_transition = keys[:, 1:] != keys[:, :-1]
    # A transition that occurred earlier in the call may be part of a cycle, and so is no new draw.
    transitions = np.where(is_transition, mix_bits(keys[:, :-1]) + keys[:, 1:], 0)
    transition_frequencies, is_new = _sort_by_key(transitions, np.where(is_transition, frequencies[:, 1:], 1))
    unsorted_log_probability = np.log(transition_frequencies, where=is_new, out=np.zeros(is_new.shape)).sum(axis=1)

    # Where equal rows are adjacent, or the order is lost, the call may have been sorted after drawing.
    positions = np.arange(1, keys.shape[1] + 1)
    copy_numbers = positions - np.maximum.accumulate(is_first * (positions - 1), axis=1)
    all_rows_log_probability = np.log(sorted_frequencies * positions / copy_numbers).sum(axis=1)
    distinct_rows_log_probability = (np.log(sorted_frequencies * is_first.cumsum(axis=1)) * is_first).sum(axis=1)
    is_grouped = is_transition.sum(axis=1) + 1 == is_first.sum(axis=1)
    return np.where(
        is_grouped | is_subsampled,
        np.maximum(all_rows_log_probability, distinct_rows_log_probability),
        unsorted_log_probability,
    )


def _bound_multiset_log_probability(keys: RowKeys, frequencies: Float64Array) -> Float64Array:
    """For each call, bound the log-probability of its set of rows, even if they are drawn without replacement."""
    sorted_frequencies, is_first = _sort_by_key(keys, frequencies)
    descending_frequencies = -np.sort(-sorted_frequencies * is_first, axis=1)
    remaining_mass = np.maximum(1 - descending_frequencies.cumsum(axis=1) + descending_frequencies, 1e-12)
    factors = np.arange(1, keys.shape[1] + 1) * descending_frequencies / remaining_mass
    return np.log(np.where(descending_frequencies > 0, factors, 1)).sum(axis=1)


def _sort_by_key(keys: RowKeys, values: Float64Array) -> tuple[Float64Array, np.ndarray]:
    """Sort each call's values by key, and mark the first position of each key."""
    order = keys.argsort(axis=1)
    sorted_keys = np.take_along_axis(keys, order, axis=1)
    is_first = np.ones(keys.shape, np.bool_)
    is_first[:, 1:] = sorted_keys[:, 1:] != sorted_keys[:, :-1]
    return np.take_along_axis(values, order, axis=1), is_first


def _bound_poisson_tail(count: int, mean: float) -> float:
    """Return Chernoff's bound on the probability of at least `count` events."""
    if count <= mean:
        return 1.0
    return math.exp(count - mean + count * math.log(max(mean, 1e-300) / count))
