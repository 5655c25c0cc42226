"""Evaluates a gate on every problem of a suite, within one time limit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from samplercheck.core.errors import Interrupted
from samplercheck.engine.gate.advice import format_reach_advice
from samplercheck.engine.gate.criterion import GateCriterion
from samplercheck.engine.gate.decision import GateEvaluation
from samplercheck.engine.gate.plan import GatePlan, build_gate_plan
from samplercheck.engine.record_builder import build_timeout_record
from samplercheck.problems.base import Problem
from samplercheck.records.gate import GateResult
from samplercheck.records.progress import ProgressCallback
from samplercheck.records.settings import Settings
from samplercheck.runtime.task_runner import Deadline, RunStopped, TaskRunner

_MAX_SAMPLES_AFTER_FAILURE = 50_000
"""The budget of each remaining problem, once the suite has failed."""
_MIN_RETRY_TIME_FACTOR = 2


class SuiteCase(NamedTuple):
    problem: Problem
    criterion: GateCriterion
    settings: Settings


class SuiteRunner:
    """Gives each problem an equal part of the remaining time, so that none starves the rest.

    Problems that timed out are retried with the same seed in the time that remains at the end.
    """

    def __init__(
        self, runner: TaskRunner, progress: ProgressCallback | None, notify: Callable[[str], None] | None
    ) -> None:
        self._runner = runner
        self._progress = progress
        self._notify = notify
        self._results: dict[int, GateResult] = {}
        self._expired_timeouts: dict[int, float] = {}
        """For each problem that may be retried, the time that was too short."""

    def evaluate_cases(self, cases: Sequence[SuiteCase]) -> list[GateResult]:
        """Return one result for each case. On Ctrl-C, Interrupted holds the results so far."""
        try:
            plans = self._build_plans(cases)
            for index, plan in enumerate(plans):
                self._evaluate_plan(index, plan, self._runner.deadline.remaining_seconds / (len(plans) - index))
            retries = list(self._expired_timeouts.items())
            for retry_number, (index, expired_timeout) in enumerate(retries):
                timeout = self._runner.deadline.remaining_seconds / (len(retries) - retry_number)
                timeout = min(timeout, plans[index].settings.timeout)
                if timeout > _MIN_RETRY_TIME_FACTOR * expired_timeout and not self._has_failed():
                    self._evaluate_plan(index, plans[index], timeout)
        except RunStopped:
            pass
        except KeyboardInterrupt:
            raise Interrupted([result for _, result in sorted(self._results.items())]) from None
        return [self._results.get(index) or _build_unevaluated_result(case) for index, case in enumerate(cases)]

    def _build_plans(self, cases: Sequence[SuiteCase]) -> list[GatePlan]:
        """All are built first, so that a sampler that refuses one problem does so before any is audited."""
        for case in cases:
            case.problem.require_solution()
        plans = []
        for case in cases:
            plan = build_gate_plan(*case, self._runner)
            if plan.lacks_upper_bound and self._notify:
                notice = "the output distance can fail this gate but not pass it"
                self._notify(f"{plan.problem.path}: {notice}, because {format_reach_advice(plan)}")
            plans.append(plan)
        return plans

    def _evaluate_plan(self, index: int, plan: GatePlan, timeout: float) -> None:
        self._runner.deadline.raise_if_expired()
        timeout = min(timeout, plan.settings.timeout)
        max_samples = min(plan.settings.max_samples, _MAX_SAMPLES_AFTER_FAILURE if self._has_failed() else math.inf)
        runner = TaskRunner(self._runner.executor, Deadline(timeout))
        try:
            evaluation = GateEvaluation(plan, int(max_samples), runner)
            self._results[index] = evaluation.evaluate(self._progress)
        except RunStopped:
            self._expired_timeouts[index] = timeout
        except Interrupted as interrupt:
            self._results[index] = interrupt.record
            raise
        else:
            has_timed_out = runner.deadline.remaining_seconds < 0 and self._results[index].verdict == "inconclusive"
            if has_timed_out and evaluation.is_repeatable:
                self._expired_timeouts[index] = timeout

    def _has_failed(self) -> bool:
        return any(result.verdict == "fail" for result in self._results.values())


def _build_unevaluated_result(case: SuiteCase) -> GateResult:
    record = build_timeout_record(case.problem, case.criterion.test, case.criterion.ref, case.settings)
    fields = vars(replace(record, seconds=0.0))
    return GateResult(**fields, verdict="inconclusive", reason="not run: it needs a longer --timeout")
