"""`valid` and `units`: one row that violates a clause proves the fault, so neither has false positives."""

import math

from samplercheck.checks.base import Check, Unavailable, report_too_few_calls, require_conditioning
from samplercheck.checks.context import CheckContext
from samplercheck.checks.formatting import format_subcube
from samplercheck.checks.unit_clauses import check_unit_clauses
from samplercheck.records.explain import CheckRecord


class ValidityCheck(Check):
    """Covers every call of the run, and every row of a recording."""

    name = "valid"
    uses_delta = False
    uses_plain_calls = False

    def get_skip_reason(self, context: CheckContext) -> Unavailable | None:
        if reason := context.problem.validity_skip_reason:
            return Unavailable(reason, is_applicable=False)
        return None

    def run_check(self, context: CheckContext, delta: float) -> CheckRecord:
        invalid_count = context.count_invalid_rows()
        if invalid_count == 0:
            return CheckRecord(True, "every sample is a solution")
        subject = "1 sample breaks" if invalid_count == 1 else f"{invalid_count:,} samples break"
        return CheckRecord(False, f"{subject} the formula")


class UnitClauseCheck(Check):
    name = "units"
    uses_delta = False
    uses_plain_calls = False

    def get_skip_reason(self, context: CheckContext) -> Unavailable | None:
        return require_conditioning(context)

    def run_check(self, context: CheckContext, delta: float) -> CheckRecord | Unavailable:
        call_count = context.call_budgets[self.name]
        if call_count == 0:
            return report_too_few_calls(context)
        violations = check_unit_clauses(context.open_session("unit clauses", math.inf), call_count)
        condition_name = context.problem.condition_name
        if violations is None:
            return Unavailable(f"it gave no solution to take {condition_name}s from")
        if violations.unit_violation_count == 0:
            return CheckRecord(True, f"all {violations.row_count:,} samples under {condition_name}s honour them")
        example = format_subcube(context.problem, violations.example_subcube)
        return CheckRecord(
            False,
            f"{violations.unit_violation_count:,} of {violations.row_count:,} "
            f"samples ignore their {condition_name}s, such as {example}",
        )
