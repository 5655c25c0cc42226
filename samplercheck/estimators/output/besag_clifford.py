"""A lower bound on the output distance with no exact reference."""

import math

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.packed_rows import PackedRows, flatten_calls, unpack_rows
from samplercheck.core.protocols import MarkovKernel
from samplercheck.estimators.base import (
    Bounds,
    BoundsGenerator,
    DistanceEstimator,
    NamedBoundsGenerator,
    PrecisionTarget,
    name_bounds,
)
from samplercheck.estimators.output.rank_plan import MAX_ROWS_PER_CALL, MIN_TASK_ROW_COUNT, build_rank_plan
from samplercheck.estimators.output.scoring import draw_scored_calls, monitor_calls
from samplercheck.session.client import SamplerClient
from samplercheck.session.comparison import Comparison
from samplercheck.session.session import Session
from samplercheck.stats.discriminant import LinearScore
from samplercheck.stats.exchangeable_rank import CallRanks, Mobility, RankLowerBound, fit_score, rank_calls

_REFIT_GROWTH_FACTOR = 1.4
_GATE_EXTENSION_FACTOR = 4
"""A gate whose estimate is above its threshold may make this multiple of the planned calls."""
_MIN_GATE_ROW_COUNT = 2048
_TASKS_PER_ROUND = 16
_LOW_MOBILITY_FRACTION = 0.5


class BesagCliffordEstimator(DistanceEstimator):
    """Ranks each row among exchangeable copies that the reference's Markov kernel generates from it.

    Guarantee: all yielded lower bounds hold simultaneously with probability at least 1 - delta, in finite samples,
    whether or not the kernel mixes. The upper bound is always 1. Assumes that calls are independent, and nothing about
    the rows within a call. The stop reason is "lower bound only", "budget", or "decided" above a gate's threshold.
    """

    distance_names = ("output",)

    def get_skip_reason(self, comparison: Comparison) -> str | None:
        return None if comparison.reference.kernel else "it needs --ref mcmc"

    def estimate_bounds(self, session: Session, target: PrecisionTarget) -> NamedBoundsGenerator:
        return name_bounds(self.distance_names, _estimate_lower_bound(session, target))


def _estimate_lower_bound(session: Session, target: PrecisionTarget) -> BoundsGenerator:
    if session.count_remaining_calls() < 2:
        return "budget"
    return (yield from _RankRounds(session, target).iterate_bounds())


class _RankRounds:
    """Each round fits the score to earlier calls, then draws new calls, ranks their rows and bets on the ranks."""

    def __init__(self, session: Session, target: PrecisionTarget) -> None:
        self._session, self._target = session, target
        comparison = session.comparison
        self._plan = plan = build_rank_plan(
            comparison, _get_kernel(comparison), target, session.count_remaining_calls()
        )
        self._bound = RankLowerBound(
            target.delta, plan.max_call_count - plan.pilot_call_count, plan.ranked_rows_per_call, target.threshold
        )
        self._call_count = 0
        self._training_calls: list[PackedRows] = []
        self._fitted_row_count = 0
        self._score = LinearScore()
        self._mobility = Mobility.create_empty(comparison.column_count)

    def iterate_bounds(self) -> BoundsGenerator:
        self._draw_calls(self._plan.pilot_call_count)
        while remaining_call_count := self._session.count_remaining_calls():
            self._update_score()
            calls = self._draw_calls(min(remaining_call_count, self._plan.get_round_call_count(self._call_count)))
            scores = self._bound.add_calls(self._rank_calls(calls))
            stop_reason = self._get_stop_reason(scores)
            yield self._build_bounds(scores, is_final=bool(stop_reason) or not self._session.count_remaining_calls())
            if stop_reason:
                return stop_reason
        return "budget"

    def _build_bounds(self, scores: Float64Array, *, is_final: bool) -> Bounds:
        lower = self._bound.value
        if not is_final and self._target.threshold is None:
            # The few remaining calls still raise the bound substantially.
            lower = self._target.cap_lower_bound(lower)
        return Bounds(lower=lower, note=format_mobility(self._mobility), point_estimate=max(0.0, float(scores.mean())))

    def _draw_calls(self, call_count: int) -> PackedRows:
        """Return a uniformly random subset of each new call's rows, in random order."""
        scored_calls = draw_scored_calls(self._session, call_count, [])
        monitor_calls(self._session, scored_calls)
        generator = self._session.generator
        calls = np.array(
            [call[generator.permutation(len(call))[:MAX_ROWS_PER_CALL]] for call in scored_calls.packed[0]]
        )
        if self._call_count < self._plan.max_training_row_count:
            self._training_calls.append(calls[:, : -(-self._plan.max_training_row_count // call_count)].copy())
        self._call_count += call_count
        return calls

    def _update_score(self) -> None:
        """Refit if there are substantially more training rows. They come from as many calls as possible."""
        max_row_count = self._plan.max_training_row_count
        rows_per_call = -(-max_row_count // self._call_count)
        rows = np.concatenate([flatten_calls(calls[:, :rows_per_call]) for calls in self._training_calls])
        rows = rows[:max_row_count]
        if len(rows) >= _REFIT_GROWTH_FACTOR * self._fitted_row_count:
            self._fitted_row_count = len(rows)
            [self._score] = self._session.map_tasks(_fit_score, [(rows, self._session.generate_task_seed())])

    def _rank_calls(self, calls: PackedRows) -> Float64Array:
        """Return `CallRanks.excess`. The division into tasks does not depend on the number of workers."""
        calls = calls[:, : self._plan.ranked_rows_per_call]
        task_count = min(len(calls), _TASKS_PER_ROUND, max(1, len(flatten_calls(calls)) // MIN_TASK_ROW_COUNT))
        tasks = [
            (self._score, chunk, self._plan.copy_count, self._session.generate_task_seed())
            for chunk in np.array_split(calls, task_count)
        ]
        results = self._session.map_tasks(_rank_calls, tasks)
        for ranks in results:
            self._mobility = self._mobility.merge(ranks.mobility)
        return np.vstack([ranks.excess for ranks in results])

    def _get_stop_reason(self, scores: Float64Array) -> str | None:
        """Decide from the latest round's `scores`, whose mean estimates what the bound would converge to."""
        plan, threshold, epsilon = self._plan, self._target.threshold, self._target.epsilon
        estimate, standard_error = float(scores.mean()), float(scores.std()) / math.sqrt(len(scores))
        max_call_count = plan.max_call_count
        if threshold is None:
            is_finished = self._call_count >= plan.min_call_count and estimate - self._bound.value <= epsilon / 4
        elif self._bound.value > threshold:
            return "decided"
        else:
            row_count = self._call_count * self._session.comparison.test.batch_size
            has_enough_calls = row_count >= _MIN_GATE_ROW_COUNT and len(scores) >= 16
            is_finished = has_enough_calls and estimate + 3 * standard_error < threshold / 2
            if estimate + standard_error > threshold:
                max_call_count *= _GATE_EXTENSION_FACTOR
        if is_finished or (self._call_count >= max_call_count and self._session.count_remaining_calls()):
            return "lower bound only"
        return None


def format_mobility(mobility: Mobility) -> str:
    """Return the note that says how far the kernel moved, and what a low bound therefore means."""
    if not mobility.copy_count:
        return "No ranked row satisfies the formula, so the Markov kernel did not run."
    if not mobility.moved_copy_count:
        return (
            "The Markov kernel cannot move from any sampled row, so the bound counts invalid rows only, and says "
            "nothing else about the sampler."
        )
    summary = (
        f"The Markov kernel moved {mobility.moved_copy_fraction:.0%} of its copies and "
        f"{mobility.moved_column_fraction:.0%} of the varying variables."
    )
    if min(mobility.moved_copy_fraction, mobility.moved_column_fraction) < _LOW_MOBILITY_FRACTION:
        return f"{summary} It can barely move here, so a low bound says little about the sampler."
    return f"{summary} A low bound does not show that the distance is small."


def _get_kernel(comparison: Comparison) -> MarkovKernel:
    assert comparison.reference.kernel is not None
    return comparison.reference.kernel


def _fit_score(client: SamplerClient, packed: PackedRows, seed: int) -> LinearScore:
    comparison = client.comparison
    rows = unpack_rows(packed, comparison.column_count)
    return fit_score(_get_kernel(comparison), comparison.feature_function, rows, seed)


def _rank_calls(client: SamplerClient, score: LinearScore, packed: PackedRows, copy_count: int, seed: int) -> CallRanks:
    comparison = client.comparison
    calls = unpack_rows(packed, comparison.column_count)
    return rank_calls(_get_kernel(comparison), comparison.feature_function, score, calls, copy_count, seed)
