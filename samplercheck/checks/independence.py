"""`independent`: rows depend on each other neither within a call nor across calls."""

import numpy as np

from samplercheck.checks.base import Check, Unavailable, report_too_few_calls
from samplercheck.checks.context import CheckContext, may_be_without_replacement
from samplercheck.core.seeds import derive_seed
from samplercheck.records.explain import CheckRecord
from samplercheck.stats.dependence.independence_tests import find_strongest_dependence

_MIN_CALL_COUNT = 32
_DESCRIPTIONS = {
    "rows": "the rows of a call are {} alike than rows of different calls",
    "neighbours": "neighbouring rows of a call are {} alike than independent ones",
    "position": "different calls are {} alike at equal positions than at others",
    "seeds": "calls with the seeds s and s + 1 are {} alike than other calls",
}


class IndependenceCheck(Check):
    name = "independent"

    def get_skip_reason(self, context: CheckContext) -> Unavailable | None:
        if context.is_recording and context.comparison.test.batch_size == 1:
            return Unavailable("it compares rows within a block, and each block has one row; pass --batch 8")
        return None

    def run_check(self, context: CheckContext, delta: float) -> CheckRecord | Unavailable:
        calls, adjacent_calls = context.samples.calls, context.adjacent_seed_calls
        scopes = []
        if context.comparison.test.batch_size > 1 and len(calls) >= _MIN_CALL_COUNT:
            scopes.append("within a call")
        if adjacent_calls is not None:
            scopes.append("across calls")
        if not scopes:
            context.runner.deadline.raise_if_expired()
            return report_too_few_calls(context)
        generator = np.random.default_rng(derive_seed(context.seed, self.name))
        dependence = context.analysis_runner.run_task(find_strongest_dependence, calls, adjacent_calls, generator)
        if dependence.p_value >= delta:
            return CheckRecord(True, f"no dependence seen {' or '.join(scopes)}", dependence.p_value)
        if not dependence.is_positive and may_be_without_replacement([context.comparison.test]):
            return Unavailable("the recording lacks repeats, which makes its rows less alike than independent ones")
        detail = _DESCRIPTIONS[dependence.kind].format("more" if dependence.is_positive else "less")
        return CheckRecord(False, detail, dependence.p_value)
