"""Simultaneous confidence intervals for the probability that each column is true."""

import math

import numpy as np

from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.core.jit import jit_kernel

_WEALTH_FRACTIONS = np.array([0.99, 0.75, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64, 1 / 256])
_BISECTION_COUNT = 20


def compute_frequency_intervals(call_frequencies: Float64Array, delta: float) -> tuple[Float64Array, Float64Array]:
    """Return the lower and the upper bound of each column's mean. `call_frequencies` has shape (calls, columns).

    Guarantee: all intervals hold simultaneously with probability at least 1 - `delta`, in finite samples. Each bound
    inverts a mixture of constant bets, and a union bound covers the columns.

    Assumes independent calls, whose rows may depend on each other, or rows drawn uniformly without replacement.
    """
    column_count = call_frequencies.shape[1]
    log_threshold = math.log(2 * column_count / delta)
    lower, upper = np.empty((2, column_count))
    for column in range(column_count):
        values, counts = np.unique(call_frequencies[:, column], return_counts=True)
        lower[column] = _compute_lower_bound(values, counts, log_threshold)
        upper[column] = 1 - _compute_lower_bound(1 - values, counts, log_threshold)
    return lower, upper


@jit_kernel()
def _compute_lower_bound(values: Float64Array, counts: Int64Array, log_threshold: float) -> float:
    """Return the largest rejected mean. The wealth against a candidate mean decreases with that mean."""
    # With `sum`, loading the kernel would import scipy.linalg.
    total, total_count = 0.0, 0
    for index in range(len(values)):
        total += values[index] * counts[index]
        total_count += counts[index]
    rejected, accepted = 0.0, total / total_count
    if accepted == 0:
        return 0.0
    for _ in range(_BISECTION_COUNT):
        candidate = (rejected + accepted) / 2
        relative_wealth = 0.0
        for fraction in _WEALTH_FRACTIONS:
            log_wealth = 0.0
            for index in range(len(values)):
                log_wealth += counts[index] * math.log(1 - fraction + fraction * values[index] / candidate)
            relative_wealth += math.exp(min(log_wealth - log_threshold, 100.0))
        if relative_wealth >= len(_WEALTH_FRACTIONS):
            rejected = candidate
        else:
            accepted = candidate
    return rejected
