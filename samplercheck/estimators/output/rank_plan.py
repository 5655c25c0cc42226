"""The amount of work behind a lower bound by `--ref mcmc`. It depends on operation counts, never on the clock."""

import math
from typing import NamedTuple

import numpy as np

from samplercheck.core.protocols import MarkovKernel
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.session.comparison import Comparison

# The next four amounts apply at `_BASE_EPSILON` and above, and grow as 1 / epsilon^2 below it.
_BASE_EPSILON = 0.1
_RANKING_NANOSECONDS = 12e9
_MIN_ROW_COUNT = 2560
_MAX_ROW_COUNT = 16_384
_ROW_COUNT_TIMES_STEP_COST = 2e8
"""A sampler's time for a row is unknown, so the kernel's cost stands for it."""

_MAX_VALUE_COUNT = 10**8
"""Rows times columns. Beyond 40,000 columns this replaces `_MIN_ROW_COUNT`."""

MAX_ROWS_PER_CALL = 256
"""At most this many rows of a call are used."""
MIN_TASK_ROW_COUNT = 512
"""The fixed cost of a bit-parallel transition equals that of about this many rows."""

_MIN_CALL_COUNTS = {15: 40, 31: 48, 63: 72}
"""By copy count. Few calls and few copies both lower the bound, so they are reduced together."""
_MIN_STEPS_PER_COPY = 900
_PILOT_ROW_COUNT = 256
_CONVERGENCE_ROW_COUNT = 4096
_MIN_TRAINING_ROW_COUNT = 256
_MAX_TRAINING_ROW_COUNT = 2**15
_MAX_TRAINING_BIT_COUNT = 2**28
_MAX_ROUND_BIT_COUNT = 2**30


class RankPlan(NamedTuple):
    copy_count: int
    ranked_rows_per_call: int
    pilot_call_count: int
    """The first calls, which only train the score."""
    min_call_count: int
    """With fewer calls, a bound that seems to have converged could still gain from a better score."""
    max_call_count: int
    min_round_call_count: int
    max_round_call_count: int
    max_training_row_count: int

    def get_round_call_count(self, drawn_call_count: int) -> int:
        """Return the size of the next round. Rounds double the calls, and one of them ends at `max_call_count`."""
        call_count = min(max(self.min_round_call_count, drawn_call_count), self.max_round_call_count)
        remaining_call_count = self.max_call_count - drawn_call_count
        return remaining_call_count if 0 < remaining_call_count < 2 * call_count else call_count


def build_rank_plan(
    comparison: Comparison, kernel: MarkovKernel, target: PrecisionTarget, available_call_count: int
) -> RankPlan:
    """Return the plan for at most `available_call_count` calls, which must be at least 2."""
    batch_size, column_count = comparison.test.batch_size, max(1, comparison.column_count)
    scale = (_BASE_EPSILON / min(max(target.epsilon, 1e-6), _BASE_EPSILON)) ** 2
    # A step of a chain is two transitions and one evaluation of the features.
    feature_count = len(comparison.feature_function(np.zeros((0, comparison.column_count), np.bool_)))
    step_cost = max(1, 3 * kernel.estimate_row_cost() + feature_count)
    step_count = scale * _RANKING_NANOSECONDS / step_cost
    copy_count = max(
        (count for count in _MIN_CALL_COUNTS if count * _MIN_STEPS_PER_COPY <= step_count),
        default=min(_MIN_CALL_COUNTS),
    )
    row_count = scale * float(np.clip(_ROW_COUNT_TIMES_STEP_COST / step_cost, _MIN_ROW_COUNT, _MAX_ROW_COUNT))
    row_count = min(row_count, scale * _MAX_VALUE_COUNT / column_count)
    min_call_count = _MIN_CALL_COUNTS[copy_count] * math.sqrt(scale)
    call_count = min(math.ceil(max(row_count / batch_size, min_call_count)), available_call_count)
    ranked_rows_per_call = int(np.clip(step_count / copy_count / call_count, 1, min(batch_size, MAX_ROWS_PER_CALL)))
    # A gate can stop after any round, so its first rounds are small even where that is inefficient.
    efficient_call_count = min(call_count // 4, MIN_TASK_ROW_COUNT // ranked_rows_per_call)
    training_row_count = min(step_count / 28, _MAX_TRAINING_ROW_COUNT, _MAX_TRAINING_BIT_COUNT / column_count)
    return RankPlan(
        copy_count=copy_count,
        ranked_rows_per_call=ranked_rows_per_call,
        pilot_call_count=max(1, min(math.ceil(_PILOT_ROW_COUNT / batch_size), call_count // 5)),
        min_call_count=math.ceil(max(_CONVERGENCE_ROW_COUNT * math.sqrt(scale) / batch_size, min_call_count)),
        max_call_count=call_count,
        min_round_call_count=max(8, efficient_call_count if target.threshold is None else 0),
        max_round_call_count=max(8, min(call_count // 2, _MAX_ROUND_BIT_COUNT // (batch_size * column_count))),
        max_training_row_count=max(_MIN_TRAINING_ROW_COUNT, int(training_row_count)),
    )
