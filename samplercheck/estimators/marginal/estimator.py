"""Estimates the marginal distances, from calls of its own or from those of another estimator."""

import contextlib
import math
from collections import deque

from samplercheck.core.packed_rows import PackedRows
from samplercheck.estimators.base import Bounds, DistanceEstimator, NamedBoundsGenerator, PrecisionTarget
from samplercheck.estimators.marginal.tracker import DISTANCE_NAMES, MarginalTracker
from samplercheck.estimators.output.scoring import draw_scored_calls, monitor_calls
from samplercheck.runtime.task_runner import RunStopped
from samplercheck.session.comparison import Comparison
from samplercheck.session.session import Session

_PILOT_CALL_COUNT = 16
_PILOT_FRACTION = 0.125
"""Of a small budget. The pilot only selects events, so it does not raise the lower bounds."""
_DOUBLING_CALL_COUNT = 256
_LOOK_GROWTH_FACTOR = 1.4
"""The calls double from look to look up to `_DOUBLING_CALL_COUNT`, and then grow by this factor."""
_CHEAP_WORD_OPERATIONS = 2e9
"""About half a second of counting pairs."""
_MIN_FULL_SCAN_CALL_COUNT = 128
"""Fewer calls give too wide an interval to justify a scan of all pairs, unless it is cheap."""
_MAX_STORED_BYTE_COUNT = 3 * 2**28
_MAX_BYPRODUCT_ROW_COUNT = 2**18
_MAX_BYPRODUCT_CELL_COUNT = 2**28


class MarginalDistanceEstimator(DistanceEstimator):
    """Bounds the largest and the mean distance between the joint distributions of two columns.

    Guarantee: all yielded bounds on both distances hold simultaneously with probability at least 1 - delta, in finite
    samples, for any number of solutions. Assumes only that calls are independent.
    """

    distance_names = DISTANCE_NAMES

    def get_skip_reason(self, comparison: Comparison) -> str | None:
        if comparison.reference.kind == "mcmc":
            return "the marginal distance needs an exact reference, or another sampler as --ref"
        return None

    def estimate_bounds(self, session: Session, target: PrecisionTarget) -> NamedBoundsGenerator:
        tracker = MarginalTracker(session, target)
        look_call_count = min(_PILOT_CALL_COUNT, math.ceil(_PILOT_FRACTION * session.count_remaining_calls()))
        while session.count_remaining_calls():
            while call_count := _count_next_calls(session, tracker, look_call_count):
                calls = draw_scored_calls(session, call_count, [])
                monitor_calls(session, calls)
                tracker.add_calls(calls.packed)
            is_full = tracker.stored_byte_count >= _MAX_STORED_BYTE_COUNT
            is_last = is_full or not session.count_remaining_calls()
            is_early = tracker.call_count < _MIN_FULL_SCAN_CALL_COUNT and not is_last
            bounds_by_name = tracker.compute_bounds(_CHEAP_WORD_OPERATIONS if is_early else math.inf)
            if is_full:
                note = f"The marginal distance stores at most {_MAX_STORED_BYTE_COUNT // 2**20} MiB of rows."
                yield {name: bounds._replace(note=note) for name, bounds in bounds_by_name.items()}
                return "no progress"
            yield {
                name: bounds._replace(forecast_sample_count=_forecast_sample_count(session, target, bounds))
                for name, bounds in bounds_by_name.items()
            }
            look_call_count = _get_next_look(tracker.call_count)
        return "budget"


class MarginalByproductEstimator(DistanceEstimator):
    """Runs another estimator unchanged, and bounds the marginal distances from its first unconditioned calls.

    The guarantee is that of `MarginalDistanceEstimator`, with a delta of its own. The work is limited, so with
    very many variables the upper bound on the largest distance remains 1.
    """

    def __init__(self, estimator: DistanceEstimator) -> None:
        self._estimator = estimator
        self.distance_names = (*estimator.distance_names, *DISTANCE_NAMES)

    def estimate_bounds(self, session: Session, target: PrecisionTarget) -> NamedBoundsGenerator:
        tracker, buffer = MarginalTracker(session, target), _CallBuffer(session.comparison)
        session.on_calls = buffer.add_calls
        generator = self._estimator.estimate_bounds(session, target)
        marginal_bounds = dict.fromkeys(DISTANCE_NAMES, Bounds())
        while True:
            try:
                other_bounds = next(generator)
            except StopIteration as stop:
                return stop.value
            # The other estimator's new bounds must be yielded even if the run stops here.
            with contextlib.suppress(RunStopped):
                while calls := buffer.take_calls(max(_PILOT_CALL_COUNT, 2 * tracker.call_count)):
                    tracker.add_calls(calls)
                    marginal_bounds = tracker.compute_bounds(_CHEAP_WORD_OPERATIONS)
            yield {
                **other_bounds,
                **{name: bounds._replace(is_byproduct=True) for name, bounds in marginal_bounds.items()},
            }


class _CallBuffer:
    """The calls that a tracker has not received yet, up to a limit on their total number."""

    def __init__(self, comparison: Comparison) -> None:
        row_count = min(_MAX_BYPRODUCT_ROW_COUNT, _MAX_BYPRODUCT_CELL_COUNT // max(1, comparison.column_count))
        self._capacity = row_count // comparison.test.batch_size
        self._chunks: deque[list[PackedRows]] = deque()

    def add_calls(self, calls_by_sampler: list[PackedRows]) -> None:
        if self._capacity > 0:
            self._chunks.append([calls[: self._capacity] for calls in calls_by_sampler])
            self._capacity -= len(calls_by_sampler[0])

    def take_calls(self, max_call_count: int) -> list[PackedRows]:
        """Remove and return the oldest calls of each sampler, or an empty list if there are none.

        Chunks are never merged: the size of a chunk can depend on earlier ones, and the bets depend on that size.
        """
        if not self._chunks:
            return []
        calls_by_sampler = self._chunks.popleft()
        if len(calls_by_sampler[0]) > max_call_count:
            self._chunks.appendleft([calls[max_call_count:] for calls in calls_by_sampler])
        return [calls[:max_call_count] for calls in calls_by_sampler]


def _count_next_calls(session: Session, tracker: MarginalTracker, look_call_count: int) -> int:
    if tracker.stored_byte_count >= _MAX_STORED_BYTE_COUNT:
        return 0
    return min(look_call_count - tracker.call_count, tracker.max_segment_call_count, session.count_remaining_calls())


def _get_next_look(call_count: int) -> int:
    return math.ceil(call_count * (2 if call_count < _DOUBLING_CALL_COUNT else _LOOK_GROWTH_FACTOR))


def _forecast_sample_count(session: Session, target: PrecisionTarget, bounds: Bounds) -> float:
    """Extrapolate the width. Its terms fall as 1 / calls and as 1 / sqrt(calls), so the exponent lies between."""
    half_width = target.get_target_half_width(bounds, bounds.point_estimate or 0.0)
    return session.counters.sample_count * max(1.0, bounds.width / (2 * half_width)) ** 1.5
