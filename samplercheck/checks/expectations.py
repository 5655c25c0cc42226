"""The marginals, Hamming weights and outcome probabilities of the reference."""

from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.packed_rows import PackedRows, compute_row_keys, flatten_calls, unpack_rows
from samplercheck.core.protocols import ExactDistribution
from samplercheck.core.subcube import Rows
from samplercheck.runtime.task_runner import TaskRunner
from samplercheck.session.comparison import Comparison
from samplercheck.stats.call_statistics import compute_call_frequencies, compute_hamming_weights
from samplercheck.stats.sample_split import SampleSplit

_MAX_OUTCOME_COUNT = 2**18
_MAX_ENUMERATION_COST = 10**10
"""Bounds the number of outcomes times the squared column count."""


class Expectations(NamedTuple):
    """A field is None if it is too expensive to compute. `masses` holds the probabilities of `solutions`."""

    marginals: Float64Array | None = None
    hamming_distribution: Float64Array | None = None
    solutions: Rows | None = None
    masses: Float64Array | None = None


def compute_exact_expectations(exact: ExactDistribution | None, column_count: int, row_count: int) -> Expectations:
    """Compute them from `exact`. Solutions are enumerated only if there are at most `row_count` / 2."""
    if exact is None:
        return Expectations()
    max_outcome_count = min(_MAX_OUTCOME_COUNT, row_count / 2, _MAX_ENUMERATION_COST / max(1, column_count) ** 2)
    solutions = exact.enumerate_outcomes(max_outcome_count)
    masses = None if solutions is None else np.exp(exact.compute_log_probabilities(solutions))
    return Expectations(exact.compute_marginals(), exact.compute_hamming_distribution(), solutions, masses)


def estimate_expectations(reference_calls: PackedRows, column_count: int) -> Expectations:
    """Estimate them from calls of a reference sampler. Outcomes are listed only if each occurs about four times."""
    rows = flatten_calls(reference_calls)
    marginals = compute_call_frequencies(reference_calls, column_count).mean(axis=0)
    hamming_distribution = np.bincount(compute_hamming_weights(rows), minlength=column_count + 1) / len(rows)
    _, first_indices, counts = np.unique(compute_row_keys(rows), return_index=True, return_counts=True)
    if len(counts) > len(rows) / 4:
        return Expectations(marginals, hamming_distribution)
    return Expectations(
        marginals, hamming_distribution, unpack_rows(rows[first_indices], column_count), counts / len(rows)
    )


def compute_expectations(runner: TaskRunner, comparison: Comparison, samples: SampleSplit) -> Expectations:
    """Return exact values, or estimates from the pilot if there are reference calls."""
    if samples.ref_pilot is not None:
        return estimate_expectations(samples.ref_pilot, comparison.column_count)
    return runner.run_task(
        compute_exact_expectations,
        comparison.exact_distribution,
        comparison.column_count,
        samples.pilot_count * comparison.test.batch_size,
    )
