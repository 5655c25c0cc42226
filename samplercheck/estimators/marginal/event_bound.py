"""A lower bound on the mean distance of column pairs, from events that are chosen on earlier calls."""

import math

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.estimators.marginal.call_planes import ColumnPairs, Segment, compute_group_means
from samplercheck.stats.betting import BettingLowerBound, compute_predictable_bets

_MIN_GROUPS_PER_SEGMENT = 512


class EventLowerBound:
    """Bets on P(A) - Q(A), averaged over one event A for each selected pair.

    Guarantee: with probability 1 - delta, `update_bound` never exceeds a value that is at least the mean distance
    of the pairs of every selection. Assumes that each segment is drawn after the selection that scores it.
    """

    def __init__(self, delta: float) -> None:
        self._delta, self._bound = delta, BettingLowerBound(delta)
        self._terms: tuple[ColumnPairs, Float64Array] | None = None
        self._scores = np.empty(0)
        self._used_score_count = 0

    def select_events(
        self, pairs: ColumnPairs, column_differences: Float64Array, xor_differences: Float64Array
    ) -> None:
        """Choose for each pair the event in which the empirical P exceeds the empirical Q most."""
        differences = np.array([column_differences[pairs.first], column_differences[pairs.second], xor_differences])
        sizes = np.abs(differences)
        is_cell = sizes.sum(axis=0) / 2 > sizes.max(axis=0)
        # Up to a constant, each event's indicator is this combination of x_i, x_j and x_i xor x_j.
        weights = np.sign(differences) * np.where(is_cell, 0.5, np.arange(3)[:, None] == sizes.argmax(axis=0))
        column_count = len(column_differences)
        column_weights = np.bincount(np.concatenate(pairs), weights[:2].ravel(), column_count)
        terms = ColumnPairs(*np.hstack([ColumnPairs.for_single_columns(column_count), pairs]))
        self._terms = terms, np.append(column_weights, weights[2]) / len(xor_differences)

    def add_segment(self, segment: Segment) -> None:
        if self._terms is None:
            return
        # Where small calls are plentiful, a score covers a word of them, which saves time and costs little width.
        call_count = segment.test.call_count
        calls_per_group = max(1, min(math.ceil(64 / segment.test.batch_size), call_count // _MIN_GROUPS_PER_SEGMENT))
        test_means, ref_means = (
            compute_group_means(
                calls, call_count // calls_per_group, calls.row_count // call_count * calls_per_group, *self._terms
            )
            for calls in segment
        )
        self._scores = np.append(self._scores, np.clip(test_means - ref_means, -1, 1))

    def update_bound(self) -> float:
        start, self._used_score_count = self._used_score_count, len(self._scores)
        if start < len(self._scores):
            self._bound.add_scores(self._scores[start:], compute_predictable_bets(self._scores, self._delta)[start:])
        return max(0.0, self._bound.value)
