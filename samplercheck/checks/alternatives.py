"""`projection` and `weights`: tests for bias toward the output distribution of a known fault."""

from abc import abstractmethod

from samplercheck.checks.base import Check, Unavailable, require_exact_reference
from samplercheck.checks.context import CheckContext
from samplercheck.checks.formatting import format_subcube
from samplercheck.core.formatting import format_percent, format_proportions
from samplercheck.problems.base import AlternativeUnavailableError, Fault
from samplercheck.records.explain import CheckRecord
from samplercheck.runtime.task_runner import TaskRunner
from samplercheck.stats.call_statistics import compute_call_frequencies
from samplercheck.stats.subcube_search import run_alternative_test

_MAX_COMPILE_SECONDS = 20.0
_WEIGHTS_TOLERANCE = 0.25


class _AlternativeCheck(Check):
    fault: Fault
    fault_description: str
    alternative_description: str

    @abstractmethod
    def get_build_runner(self, context: CheckContext) -> TaskRunner:
        """Return the runner that builds the alternative distribution."""

    @abstractmethod
    def matches_fault(self, position: float) -> bool:
        """`position` is 0 at the exact distribution and 1 at the alternative."""

    def get_skip_reason(self, context: CheckContext) -> Unavailable | None:
        if reason := context.problem.get_alternative_skip_reason(self.fault):
            return Unavailable(reason, is_applicable=False)
        return require_exact_reference(context)

    def run_check(self, context: CheckContext, delta: float) -> CheckRecord | Unavailable:
        if self.name not in context.alternatives:
            compile_timeout = min(context.compile_timeout, _MAX_COMPILE_SECONDS)
            try:
                context.alternatives[self.name] = context.problem.build_alternative(
                    self.fault,
                    context.comparison.required_distribution,
                    self.get_build_runner(context),
                    compile_timeout,
                )
            except AlternativeUnavailableError as error:
                return Unavailable(str(error))
        alternative = context.alternatives[self.name]
        if isinstance(alternative, str):
            return Unavailable(alternative, is_applicable=False)
        calls = context.samples.calls
        marginals = compute_call_frequencies(calls, context.comparison.column_count).mean(axis=0)
        proportion, alternative_mass, position = context.analysis_runner.run_task(
            run_alternative_test,
            alternative,
            context.samples,
            marginals,
            context.comparison.required_distribution,
            delta,
        )
        detail = (
            f"{format_subcube(context.problem, proportion.event)}: "
            f"{format_proportions(proportion.observed, proportion.expected)}; "
            f"{self.alternative_description} gives {format_percent(alternative_mass)}"
        )
        p_value = proportion.p_value if self.matches_fault(position) else 1.0
        if p_value < delta:
            detail = f"it {self.fault_description}. {detail}"
        elif proportion.p_value < delta:
            detail = f"biased, but not by this mistake. {detail}"
        return CheckRecord(
            p_value >= delta, detail, p_value, proportion.observed, proportion.expected, context.reference_name
        )


class ProjectionCheck(_AlternativeCheck):
    name = "projection"
    fault = "projection"
    fault_description = "counts full assignments, not those of the sampling set"
    alternative_description = "counting full assignments"

    def get_build_runner(self, context: CheckContext) -> TaskRunner:
        # The compilation must respect the deadline of the run.
        return context.runner

    def matches_fault(self, position: float) -> bool:
        return position > 0.5


class WeightsCheck(_AlternativeCheck):
    name = "weights"
    fault = "weights"
    fault_description = "does not follow the weights"
    alternative_description = "ignoring the weights"

    def get_build_runner(self, context: CheckContext) -> TaskRunner:
        return context.analysis_runner

    def matches_fault(self, position: float) -> bool:
        # Weights can be applied too weakly or too strongly.
        return abs(position) > _WEIGHTS_TOLERANCE
