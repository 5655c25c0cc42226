"""The budget of the checks, and its division. No count depends on a sample or on the clock."""

from collections.abc import Callable
from typing import NamedTuple

from samplercheck.checks import self_reducibility
from samplercheck.engine.diagnosis.reference_calls import limit_sample_count
from samplercheck.session.comparison import Comparison
from samplercheck.session.packed_calls import get_max_stored_call_count

MIN_PLAIN_CALL_COUNT = 8
"""Fewer unconditioned calls are not analysed."""

_DEFAULT_SAMPLE_COUNT = 100_000
_MIN_DEFAULT_CALL_COUNT, _MAX_DEFAULT_CALL_COUNT = 800, 5000
_UNIT_CALL_COUNT = 16
_MAX_RERUN_COUNT = 32
"""If one call in ten ignores its seed, 32 pairs of calls all agree with probability 0.002."""
_MAX_REDUCIBILITY_FRACTION = 0.7
_ADJACENT_FRACTION, _MIN_ADJACENT_CALL_COUNT = 0.1, 64
_MAX_CHECKPOINT_ROW_COUNT = 200_000
"""Bounds the time of the analysis that follows a timeout."""


class CallBudget(NamedTuple):
    total_count: int
    unit_count: int
    rerun_seed_count: int
    """Each seed costs two calls."""
    reducibility_count: int


def compute_default_budget(comparison: Comparison) -> int:
    """Return the number of samples that lets every check run, or that covers a recording under test."""
    rows_per_call = comparison.rows_per_call
    if comparison.test.recorded_call_count is not None:
        # A live reference sampler is called anew for the distance, so the checks get only part of the budget.
        return comparison.test.recorded_call_count * rows_per_call * (1 if comparison.ref is None else 2)
    max_call_count = _MIN_DEFAULT_CALL_COUNT if comparison.test.is_rate_limited else _MAX_DEFAULT_CALL_COUNT
    sample_count = min(_DEFAULT_SAMPLE_COUNT, max_call_count * rows_per_call)
    return limit_sample_count(comparison, max(_MIN_DEFAULT_CALL_COUNT * rows_per_call, sample_count))


def allocate_calls(call_count: int, is_pending: Callable[[str], bool], *, needs_plain_calls: bool) -> CallBudget:
    """Divide `call_count` among the pending checks that call the sampler. The rest is for unconditioned calls."""
    max_unit_count = call_count // 2 if needs_plain_calls else call_count
    unit_count = _UNIT_CALL_COUNT if is_pending("units") and max_unit_count >= _UNIT_CALL_COUNT else 0
    remaining_count = call_count - unit_count
    rerun_count = min(_MAX_RERUN_COUNT, remaining_count // 8) if is_pending("seed") else 0
    reducibility_count = max(self_reducibility.MIN_CALL_COUNT, remaining_count // 2)
    max_fraction = _MAX_REDUCIBILITY_FRACTION if needs_plain_calls else 1.0
    if not is_pending("self_reducible") or reducibility_count > remaining_count * max_fraction:
        reducibility_count = 0
    return CallBudget(call_count, unit_count, rerun_count, reducibility_count)


def count_adjacent_seed_pairs(available_count: int, comparison: Comparison) -> int:
    """Return the even number of pairs of calls with the seeds s and s + 1, or 0 if `available_count` is too small."""
    usable_count = min(available_count, get_max_stored_call_count(comparison))
    pair_count = max(_MIN_ADJACENT_CALL_COUNT, int(usable_count * _ADJACENT_FRACTION)) // 4 * 2
    return pair_count if 2 * pair_count <= usable_count / 3 else 0


def list_checkpoints(max_call_count: int, comparison: Comparison) -> list[int]:
    """Return the call counts 8, 12, 16, 24, 32 and so on that may be analysed after a timeout."""
    limit = min(max_call_count, _MAX_CHECKPOINT_ROW_COUNT // comparison.rows_per_call)
    counts = [factor << exponent for exponent in range(2, 18) for factor in (2, 3)]
    return [count for count in counts if count <= max(limit, MIN_PLAIN_CALL_COUNT)]
