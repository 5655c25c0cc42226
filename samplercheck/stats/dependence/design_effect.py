"""The design effect of a call: its row count divided by its effective sample size."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array

_BET_FRACTIONS = np.array([0.9, 0.3, 0.1, 0.03, 0.01, 0.003])[:, None]
_BISECTION_COUNT = 16


class DesignEffect(NamedTuple):
    estimate: float
    lower: float
    upper: float


def compute_pair_moments(frequencies: np.ndarray) -> Float64Array:
    """From the column frequencies of an even number of calls, return two moments for each consecutive pair.

    Averaged over the columns, the first is unbiased for the variance of a call's frequency, and the second for the
    variance of one row. They satisfy 0 <= first <= second <= 1/2.
    """
    first, second = frequencies[0::2].astype(float), frequencies[1::2].astype(float)
    column_count = max(1, frequencies.shape[1])
    moments = (first - second) ** 2, first * (1 - second) + second * (1 - first)
    return np.column_stack([moment.sum(axis=1) / (2 * column_count) for moment in moments])


def estimate_design_effect(pair_moments: Float64Array, batch: int, delta: float) -> DesignEffect:
    """Bound `batch` times the ratio of the two means of `compute_pair_moments`. Values below 1 are reported as 1.

    Guarantee: the interval holds with probability 1 - delta at any stopping time. For each candidate ratio, a mixture
    of constant bets is a supermartingale that is monotone in the candidate. Assumes independent calls.
    """
    call_variances, row_variances = pair_moments.T

    def is_rejected(scores: Float64Array) -> bool:
        log_wealth = np.log1p(_BET_FRACTIONS * scores).sum(axis=1)
        return bool(np.logaddexp.reduce(log_wealth) >= math.log(2 * len(_BET_FRACTIONS) / delta))

    lower = _find_furthest_rejected(
        1.0, batch, lambda effect: is_rejected(2 * (call_variances * batch / effect - row_variances))
    )
    upper = _find_furthest_rejected(
        batch, 1.0, lambda effect: is_rejected(2 * (row_variances * effect / batch - call_variances))
    )
    estimate = batch * call_variances.sum() / row_variances.sum() if row_variances.any() else 1.0
    return DesignEffect(max(1.0, float(estimate)), lower, max(lower, upper))


def estimate_frequency_design_effect(call_frequencies: Float64Array, batch: int) -> float:
    """Return the between-call variance of the column frequencies over that for independent rows, at least 1.

    `call_frequencies` has shape (calls, columns), and each call has `batch` rows.
    """
    marginals = call_frequencies.mean(axis=0)
    independent_variance = (marginals * (1 - marginals)).sum() / batch
    if not independent_variance:
        return 1.0
    return max(1.0, call_frequencies.var(axis=0).sum() / independent_variance)


def estimate_collision_design_effect(
    row_count: int, call_count: int, within_call_pair_count: float, between_call_pair_count: float
) -> float:
    """Return the design effect of outcome counts, at least 1, from the numbers of ordered pairs of equal rows.

    Collisions within calls increase it as far as they exceed the rate of collisions between calls.
    """
    expected_pair_count = between_call_pair_count / max(1, call_count - 1)
    return max(1.0, (row_count + within_call_pair_count - expected_pair_count) / row_count)


def _find_furthest_rejected(start: float, end: float, is_rejected: Callable[[float], bool]) -> float:
    """Return the rejected value that is furthest from `start` toward `end`, or `start` if none is."""
    for _ in range(_BISECTION_COUNT):
        midpoint = math.sqrt(start * end)
        start, end = (midpoint, end) if is_rejected(midpoint) else (start, midpoint)
    return float(start)
