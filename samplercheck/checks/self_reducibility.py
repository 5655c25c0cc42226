"""`self_reducible`: a unit clause gives the sampler's output distribution, conditioned on that literal."""

from samplercheck.checks import reducibility_search
from samplercheck.checks.base import Check, Unavailable, report_too_few_calls, require_conditioning
from samplercheck.checks.context import CheckContext
from samplercheck.core.formatting import format_percent
from samplercheck.records.explain import CheckRecord

MIN_CALL_COUNT = reducibility_search.MIN_CALL_COUNT + 96
"""With only its first round of calls, the test has almost no power."""


class SelfReducibilityCheck(Check):
    """Raises UnitViolationError if the sampler ignores a unit clause that `units` did not try."""

    name = "self_reducible"
    prerequisites = ("units",)
    uses_plain_calls = False

    def get_skip_reason(self, context: CheckContext) -> Unavailable | None:
        return require_conditioning(context)

    def run_check(self, context: CheckContext, delta: float) -> CheckRecord | Unavailable:
        call_count = context.call_budgets[self.name]
        if call_count < MIN_CALL_COUNT:
            return report_too_few_calls(context)
        session = context.open_session("self-reducibility", call_count * context.comparison.rows_per_call)
        refutation = reducibility_search.refute_self_reducibility(session, delta)
        context.refutation = refutation
        condition_name = context.problem.condition_name
        if refutation is None:
            return CheckRecord(True, f"not refuted: {condition_name}s were not seen to shift its samples")
        describe_literal = context.problem.describe_literal
        return CheckRecord(
            False,
            f"given {describe_literal(refutation.literal)}, {describe_literal(refutation.column)} is true in "
            f"{format_percent(refutation.unconditioned_frequency)} of samples; "
            f"with that {condition_name}, in {format_percent(refutation.conditioned_frequency)}",
            observed=refutation.conditioned_frequency,
            expected=refutation.unconditioned_frequency,
        )
