"""The audits that a gate needs on one problem. Building them draws no samples."""

import math
from dataclasses import dataclass, replace

from samplercheck.engine.builder import AuditPlan, build_plan
from samplercheck.engine.fallback import allows_fallback, try_compile
from samplercheck.engine.gate.criterion import GateCriterion
from samplercheck.engine.methods import OUTPUT_DISTANCE, list_estimated_distances
from samplercheck.problems.base import Problem
from samplercheck.records.settings import Settings
from samplercheck.records.tv import TvRecord
from samplercheck.runtime.task_runner import TaskRunner

_MIN_SAMPLES_PER_ROOT_SOLUTION = 5
"""No upper bound on the output distance exists below this multiple of sqrt(solutions) samples."""


@dataclass(frozen=True)
class GatePlan:
    criterion: GateCriterion
    audits: list[AuditPlan]
    """That of the new release, and under `--against` that of the old one."""
    baseline: TvRecord | None

    @property
    def problem(self) -> Problem:
        return self.audits[0].problem

    @property
    def settings(self) -> Settings:
        return self.audits[0].settings

    @property
    def lacks_upper_bound(self) -> bool:
        """Whether the distance of `--method` is known in advance to get no upper bound."""
        if self.settings.method != OUTPUT_DISTANCE:
            return False
        log2_solution_count = self.problem.get_log2_solution_count()
        if self.audits[0].comparison.exact_distribution is None or log2_solution_count is None:
            return True
        max_log2_count = 2 * math.log2(self.settings.max_samples / _MIN_SAMPLES_PER_ROOT_SOLUTION)
        return self.problem.is_uniform and log2_solution_count > max(max_log2_count, 40)


def build_gate_plan(problem: Problem, criterion: GateCriterion, settings: Settings, runner: TaskRunner) -> GatePlan:
    """Raises InputError if a sampler refuses the problem, the method does not apply, or the baseline does not match."""
    tested = [criterion.test, criterion.against] if criterion.against else [criterion.test]
    uses_fallback = allows_fallback(criterion.ref, tested, settings.method) and not try_compile(
        problem, settings.compile_timeout
    )
    audits = [
        build_plan(
            problem, spec, criterion.ref, replace(settings, seed=settings.seed + index), runner, None, uses_fallback
        )
        for index, spec in enumerate(tested)
    ]
    for audit in audits:
        list_estimated_distances(audit.comparison, settings)
    return GatePlan(criterion, audits, criterion.baseline.find_record(audits[0]) if criterion.baseline else None)
