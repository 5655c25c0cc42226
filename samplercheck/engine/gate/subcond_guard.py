"""The SUBCOND distance describes the output only if a sampler is self-reducible, so a gate looks for evidence."""

from samplercheck.checks.reducibility_search import FULL_TEST_CALL_COUNT
from samplercheck.engine.audit_run import AuditRun
from samplercheck.engine.gate.distance_test import DistanceTest
from samplercheck.engine.record_builder import build_record
from samplercheck.records.tv import TvRecord
from samplercheck.session.call_monitor import MIN_MONITORED_CALL_COUNT

_MAX_REDUCIBILITY_BUDGET_FRACTION = 0.4


def check_self_reducibility(run: AuditRun, delta: float) -> None:
    """Run the complete test, or none if it would take too much of the budget."""
    sample_budget = FULL_TEST_CALL_COUNT * run.comparison.rows_per_call
    if sample_budget <= run.settings.max_samples * _MAX_REDUCIBILITY_BUDGET_FRACTION:
        with run.sessions.translate_call_errors():
            run.check_self_reducibility(delta, sample_budget)


def find_inconclusive_reason(runs: list[AuditRun], baseline: TvRecord | None, output_test: DistanceTest) -> str | None:
    """Return why the SUBCOND distance cannot pass the sampler, if so."""
    rows_per_call = max(run.comparison.rows_per_call for run in runs)
    required_count = len(runs) * (FULL_TEST_CALL_COUNT * rows_per_call / _MAX_REDUCIBILITY_BUDGET_FRACTION + 1)
    requirement = f"a --max-samples of at least {required_count:,.0f}"
    for run, role in zip(runs, ("sampler", "--against sampler"), strict=False):
        self_reducible = build_record(run).self_reducible
        if self_reducible == "refuted":
            return f"the {role} is not self-reducible, so the SUBCOND distance does not describe its output"
        if self_reducible == "untested":
            return f"self-reducibility was not tested, which needs {requirement}"
    if baseline and baseline.self_reducible != "not refuted":
        return f"in the baseline, self-reducibility is {baseline.self_reducible}"
    for condition in output_test.list_conditions():
        if not condition.is_met and condition.estimate > condition.limit:
            return f"{condition.subject} is estimated above {condition.limit:g}"
        if not condition.is_met and condition.bounds.residual_upper_bound > condition.limit:
            return "its plain output repeats too often for its SUBCOND distance to describe it"
    monitored_count = runs[0].sessions.monitors["test"].call_count
    if not runs[0].comparison.test.is_builtin and monitored_count < MIN_MONITORED_CALL_COUNT:
        return f"its calls were not tested for repeats, which needs {requirement}"
    return None
