"""A lower bound on the output distance from the rank of each row among exchangeable copies.

This is the serial method of Besag and Clifford (1989). P is the sampler's distribution, and Q the one that a kernel
leaves invariant. A row takes a uniformly random index in a chain of m + 1 states, and the kernel generates the m
others. If the row is from Q, the chain is stationary and independent of that index, whether or not the kernel mixes.
For any score fixed beforehand, with ties broken at random, the row is then among the top k with probability exactly
k / (m + 1). Generating copies cannot raise a distance, so

    output distance >= P(the row is among the top k, or invalid) - k / (m + 1).

Each call gives an unbiased estimate of the right side, however its rows depend on each other.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.protocols import FeatureFunction, MarkovKernel
from samplercheck.core.subcube import Rows
from samplercheck.stats.betting import BettingLowerBound
from samplercheck.stats.discriminant import LinearScore, fit_discriminant

_PRIOR_ROW_COUNT = 4
_TRAINING_COPIES = 7
_MAX_TRAINING_BYTES = 2**27
_MAX_BLOCK_BYTES = 2**25
_MAX_BLOCK_ROWS = 2048


class Mobility(NamedTuple):
    """How far a kernel moved valid rows. Where either fraction is low, a low bound says little about the sampler."""

    copy_count: int
    moved_copy_count: int
    has_true: Rows
    """For each column, whether it is true in a valid row."""
    has_false: Rows
    has_moved: Rows
    """For each column, whether a copy differs from its row there."""

    @classmethod
    def create_empty(cls, column_count: int) -> "Mobility":
        return cls(0, 0, *np.zeros((3, column_count), np.bool_))

    def merge(self, other: "Mobility") -> "Mobility":
        return Mobility(
            self.copy_count + other.copy_count,
            self.moved_copy_count + other.moved_copy_count,
            self.has_true | other.has_true,
            self.has_false | other.has_false,
            self.has_moved | other.has_moved,
        )

    @property
    def moved_copy_fraction(self) -> float:
        """The fraction of the copies that differ from their row; 0 without copies."""
        return self.moved_copy_count / max(1, self.copy_count)

    @property
    def moved_column_fraction(self) -> float:
        """The fraction that moved, of the columns seen with both values in rows or copies; 0 without such columns."""
        return int(self.has_moved.sum()) / max(1, int((self.has_true & self.has_false | self.has_moved).sum()))


class CallRanks(NamedTuple):
    excess: Float64Array
    """Indexed by [call, k], for k from 0 to m: the fraction of rows that are in the top k or invalid, less k / (m + 1).

    For any fixed k, its mean is at most the output distance, and it is 0 for an exact sampler.
    """
    mobility: Mobility


class RankLowerBound:
    """An anytime-valid lower bound on the output distance, by betting on each call's `CallRanks.excess`.

    A call's k and its bet depend on earlier calls only, so its score has a conditional mean of at most the distance.
    """

    def __init__(self, delta: float, call_count: int, rows_per_call: int, threshold: float | None = None) -> None:
        """The bets are tuned for `call_count` calls of `rows_per_call` ranked rows, or to pass `threshold` early."""
        self._bound = BettingLowerBound(delta)
        self._log_wealth_per_call = math.log(1 / delta) / max(1, call_count)
        self._rows_per_call = rows_per_call
        self._threshold = math.inf if threshold is None else threshold
        self._excess_totals: Float64Array | float = 0.0
        self._scores = np.empty(0)

    @property
    def value(self) -> float:
        return max(0.0, self._bound.value)

    def add_calls(self, excess: Float64Array) -> Float64Array:
        """Update `value` with the `excess` of new calls, and return their scores."""
        top_fractions = np.arange(excess.shape[1]) / excess.shape[1]
        totals = self._excess_totals + np.cumsum(np.vstack([np.zeros_like(top_fractions), excess]), axis=0)
        self._excess_totals = totals[-1]
        # The prior keeps k from the extremes while few rows have been ranked.
        prior = _PRIOR_ROW_COUNT / self._rows_per_call * (np.sqrt(top_fractions) - top_fractions)
        top_counts = (totals[:-1] + prior).argmax(axis=1)
        scores = excess[np.arange(len(excess)), top_counts]
        self._scores = np.append(self._scores, scores)
        self._bound.add_scores(scores, self._compute_bets()[-len(scores) :], -top_fractions[top_counts])
        return scores

    def _compute_bets(self) -> Float64Array:
        """One bet for each score so far, from the mean and the variance of the scores before it."""
        counts = np.arange(len(self._scores))
        means = np.append(0.0, np.cumsum(self._scores)[:-1]) / np.maximum(counts, 1)
        squared_errors = np.append(0.25 / self._rows_per_call, (self._scores - means)[:-1] ** 2)
        squared_errors[1:2] = squared_errors[0]
        variances = np.cumsum(squared_errors) / (counts + 1)
        gaps = np.maximum(np.sqrt(2 * self._log_wealth_per_call * variances), means - self._threshold)
        return gaps / (variances + gaps**2)


def generate_copies(kernel: MarkovKernel, rows: Rows, copy_count: int, seed: int) -> Iterator[Rows]:
    """Yield `copy_count` arrays, each with one copy of every row. Do not modify them.

    A step of the chain is a transition followed by one of its time reversal. That product is its own time reversal, so
    the states before a row and those after it are two runs of the same step, and all rows advance in one array.
    """
    generator = np.random.default_rng(seed)
    chain_indices = generator.integers(copy_count + 1, size=len(rows))
    states = rows
    for step in range(copy_count):
        states = states.copy()
        states[chain_indices == step] = rows[chain_indices == step]
        for reverse in False, True:
            states = kernel.apply_transition(states, int(generator.integers(2**63)), reverse=reverse)
        yield states


def fit_score(kernel: MarkovKernel, feature_function: FeatureFunction, rows: Rows, seed: int) -> LinearScore:
    """Learn a score from `rows`, which must not be ranked with it. Only as many are used as fit into fixed memory."""
    feature_count = len(feature_function(rows[:0]))
    rows = rows[: max(64, _MAX_TRAINING_BYTES // max(1, feature_count))]
    rows = rows[kernel.find_valid_rows(rows)]
    row_count = len(rows) // 8 * 8
    features = np.empty((_TRAINING_COPIES + 1, feature_count, row_count // 8), np.uint8)
    log_weights = np.empty((_TRAINING_COPIES + 1, row_count))
    for start, block, block_seed in _split_rows(rows[:row_count], seed):
        for member, states in enumerate(chain([block], generate_copies(kernel, block, _TRAINING_COPIES, block_seed))):
            features[member, :, start // 8 : (start + len(block)) // 8] = feature_function(states)[:, : len(block) // 8]
            log_weights[member, start : start + len(block)] = kernel.compute_log_weights(states)
    return fit_discriminant(features, log_weights)


def rank_calls(
    kernel: MarkovKernel, feature_function: FeatureFunction, score: LinearScore, calls: Rows, copy_count: int, seed: int
) -> CallRanks:
    """Rank each row among `copy_count` copies.

    `calls` is indexed by [call, row, column]. Any fixed number of uniformly chosen rows of each call will do.
    """
    call_count, call_size, column_count = calls.shape
    rows = calls.reshape(call_count * call_size, column_count)
    top_probabilities = np.ones((len(rows), copy_count + 1))
    mobility = Mobility.create_empty(column_count)
    for start, block, block_seed in _split_rows(rows, seed):
        valid_indices = np.flatnonzero(kernel.find_valid_rows(block))
        valid_rows = block[valid_indices]
        row_scores = score.compute_scores(feature_function(valid_rows), kernel.compute_log_weights(valid_rows))
        copy_scores = np.empty((copy_count, len(valid_rows)))
        has_true, has_false = np.logical_or.reduce(valid_rows), ~np.logical_and.reduce(valid_rows)
        for index, copies in enumerate(generate_copies(kernel, valid_rows, copy_count, block_seed)):
            copy_scores[index] = score.compute_scores(feature_function(copies), kernel.compute_log_weights(copies))
            differs = copies != valid_rows
            has_moved = differs.any(axis=1)
            # A copy that equals its row must tie with it, however the log weights were rounded.
            copy_scores[index, ~has_moved] = row_scores[~has_moved]
            moved_count = int(has_moved.sum())
            mobility = mobility.merge(Mobility(len(copies), moved_count, has_true, has_false, differs.any(axis=0)))
        top_probabilities[start + valid_indices] = compute_top_probabilities(row_scores, copy_scores)
    fractions = top_probabilities.reshape(call_count, call_size, copy_count + 1).mean(axis=1)
    return CallRanks(fractions - np.arange(copy_count + 1) / (copy_count + 1), mobility)


def compute_top_probabilities(row_scores: Float64Array, copy_scores: Float64Array) -> Float64Array:
    """Indexed by [row, k], for k from 0 to m: the probability that random tie-breaking puts the row in the top k.

    `copy_scores` is indexed by [copy, row].
    """
    higher_counts = (copy_scores > row_scores).sum(axis=0)[:, None]
    tie_counts = (copy_scores == row_scores).sum(axis=0)[:, None]
    return np.clip((np.arange(len(copy_scores) + 1) - higher_counts) / (tie_counts + 1), 0, 1)


def _split_rows(rows: Rows, seed: int) -> Iterator[tuple[int, Rows, int]]:
    """Blocks of bounded memory, each with its first index and a seed."""
    generator = np.random.default_rng(seed)
    block_size = max(64, min(_MAX_BLOCK_ROWS, _MAX_BLOCK_BYTES // max(1, rows.shape[1])) // 64 * 64)
    for start in range(0, len(rows), block_size):
        yield start, rows[start : start + block_size], int(generator.integers(2**63))
