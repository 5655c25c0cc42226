"""Tests of the proportion of samples in an event (a set of outcomes). Most checks reduce to one."""

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.subcube import Rows
from samplercheck.stats.betting import BettingLowerBound, compute_predictable_bets

Event = TypeVar("Event")

# Exact masses come from floating-point sums.
ROUNDING_TOLERANCE = 1e-9
_PRIOR_VARIANCE = 0.05
_MIN_ASSUMED_PROPORTION = 0.01


class ProportionTestResult(NamedTuple, Generic[Event]):
    event: Event
    observed: float
    expected: float
    lower: float
    upper: float
    p_value: float
    is_significant: bool
    """The p-value is below the test's delta."""


def run_proportion_test(event: Event, is_member: Rows, expected: float, delta: float) -> ProportionTestResult[Event]:
    """Test whether `event` has probability `expected`. `is_member` marks its rows, with shape (calls, batch).

    Guarantee: if it does, the p-value is below any level with at most that probability. [lower, upper] contains the
    true probability with probability 1 - `delta`, and excludes `expected` if the p-value is below `delta`.

    Assumes independent calls that were not used to select `event`. The rows of a call may be dependent.
    """
    scores = is_member.mean(axis=1)
    variance = (expected * (1 - expected) + ROUNDING_TOLERANCE) / is_member.shape[1]
    # Each direction is a lower bound: on the event, and on its complement.
    event_lower, p_above = _run_one_sided_test(scores, expected, variance, delta / 2)
    complement_lower, p_below = _run_one_sided_test(1 - scores, 1 - expected, variance, delta / 2)
    p_value = min(1.0, 2 * min(p_above, p_below))
    return ProportionTestResult(
        event, float(scores.mean()), expected, event_lower, 1 - complement_lower, p_value, p_value < delta
    )


def compare_proportions(
    event: Event, is_member: Rows, is_ref_member: Rows, pilot_proportion: float, delta: float
) -> ProportionTestResult[Event]:
    """Test whether two samplers give `event` the same probability, from the rows of (calls, batch) that lie in it.

    Guarantee: if they do, the difference of the proportions in a pair of calls has mean zero, so the p-value is
    below any level with at most that probability. [lower, upper] holds the first sampler's probability with
    probability 1 - delta, and `expected` is the second sampler's observed proportion.

    Assumes independent calls that had no part in choosing `event` or `pilot_proportion`, which only sizes the bets.
    The two calls of a pair may depend on each other.
    """
    proportion = min(max(pilot_proportion, _MIN_ASSUMED_PROPORTION), 1 - _MIN_ASSUMED_PROPORTION)
    variance = proportion * (1 - proportion) * (1 / is_member.shape[1] + 1 / is_ref_member.shape[1]) / 4
    scores = (1 + is_member.mean(axis=1) - is_ref_member.mean(axis=1)) / 2
    _, p_above = _run_one_sided_test(scores, 0.5, variance, delta / 2)
    _, p_below = _run_one_sided_test(1 - scores, 0.5, variance, delta / 2)
    p_value = min(1.0, 2 * min(p_above, p_below))
    one_sample_result = run_proportion_test(event, is_member, proportion, delta)
    return one_sample_result._replace(
        expected=float(is_ref_member.mean()), p_value=p_value, is_significant=p_value < delta
    )


def run_directed_test(
    event: Event, is_member: Rows, pilot_count: int, expected: float | Rows, delta: float
) -> ProportionTestResult[Event]:
    """Test `event` on the calls after `pilot_count`, for rows that may have been drawn without replacement.

    Without replacement, an excess in the pilot causes a deficit in the holdout. So only the direction of the pilot's
    deviation is tested, and the other end of [lower, upper] is trivial. With no pilot, both directions are tested.

    Guarantee: against an exact probability, that of `run_proportion_test`, also for uniformly random distinct rows.
    Their scores are negatively associated and the bet is constant, so the expected wealth is at most 1.

    Args:
        is_member: Marks the rows in `event`, in the pilot and the holdout.
        expected: The exact probability, or the mask of the rows in `event` among the paired reference calls.
    """
    frequencies = is_member.mean(axis=1)
    if isinstance(expected, np.ndarray):
        scores, null_mean = (1 + frequencies - expected.mean(axis=1)) / 2, 0.5
        reference = float(expected[pilot_count:].mean())
    else:
        scores, null_mean, reference = frequencies, expected, expected
    pilot_deviation = scores[:pilot_count].sum() - pilot_count * null_mean
    directions = [1 if pilot_deviation >= 0 else -1] if pilot_count else [1, -1]
    p_value, bounds = 1.0, {1: 0.0, -1: 0.0}
    for direction in directions:
        offset, level = (1 - direction) / 2, delta / len(directions)
        # For a deficit, test the complement of the event.
        bound = _compute_constant_bet_bound(offset + direction * scores, pilot_count, is_member.shape[1], level)
        one_sided_p_value = compute_p_value(bound, offset + direction * null_mean + ROUNDING_TOLERANCE, level)
        p_value = min(p_value, len(directions) * one_sided_p_value)
        frequency_bound = _compute_constant_bet_bound(
            offset + direction * frequencies, pilot_count, is_member.shape[1], level
        )
        bounds[direction] = max(0.0, frequency_bound.value)
    observed = float(frequencies[pilot_count:].mean())
    return ProportionTestResult(event, observed, reference, bounds[1], 1 - bounds[-1], p_value, p_value < delta)


def _compute_constant_bet_bound(
    scores: Float64Array, pilot_count: int, batch_size: int, delta: float
) -> BettingLowerBound:
    """Bet on the scores after `pilot_count`, with one bet that is tuned to the variance of those before."""
    pilot_scores, holdout_scores = scores[:pilot_count], scores[pilot_count:]
    squared_error = pilot_count * pilot_scores.var() if pilot_count else 0.0
    variance = (0.25 / batch_size + squared_error) / (1 + pilot_count)
    bound = BettingLowerBound(delta)
    bound.add_scores(holdout_scores, math.sqrt(2 * math.log(1 / delta) / (len(holdout_scores) * variance)), 0.0)
    return bound


def select_most_significant(results: Sequence[ProportionTestResult[Event]]) -> ProportionTestResult[Event]:
    """Return the result with the smallest p-value, with Bonferroni's correction applied."""
    best = min(results, key=lambda result: (result.p_value, -abs(result.observed - result.expected)))
    return best._replace(p_value=min(1.0, len(results) * best.p_value))


def _compute_bets(scores: Float64Array, variance: float, delta: float) -> Float64Array:
    """Return the optimal bet for `variance`, reduced wherever the earlier scores have a larger variance."""
    scale = math.sqrt(_PRIOR_VARIANCE / variance)
    optimal_bet = math.sqrt(2 * math.log(1 / delta) / (len(scores) * variance))
    return np.minimum(optimal_bet, scale * compute_predictable_bets(scale * scores, delta))


def compute_p_value(bound: BettingLowerBound, candidate: float, delta: float) -> float:
    """Return the reciprocal of the wealth against `candidate`, which is a p-value by Markov's inequality."""
    return delta ** max(0.0, bound.compute_evidence(candidate))


def compute_effect_size(observed: Float64Array, expected: Float64Array) -> Float64Array:
    """Return the absolute value of Cohen's h. Its sampling variance is the same for rare and frequent events."""
    return 2 * abs(np.arcsin(np.sqrt(np.clip(observed, 0, 1))) - np.arcsin(np.sqrt(np.clip(expected, 0, 1))))


def _run_one_sided_test(scores: Float64Array, expected: float, variance: float, delta: float) -> tuple[float, float]:
    """Return a lower confidence bound on the mean score, and the p-value against a mean of at most `expected`."""
    bound = BettingLowerBound(delta)
    bound.add_scores(scores, _compute_bets(scores - expected, variance, delta), 0.0)
    return max(0.0, bound.value), compute_p_value(bound, expected + ROUNDING_TOLERANCE, delta)
