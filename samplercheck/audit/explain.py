"""`explain`: which faults a sampler has, and where its bias is."""

import time
from collections.abc import Sequence
from dataclasses import replace

from samplercheck.audit.arguments import build_settings, validate_keywords
from samplercheck.audit.workers import open_task_runner
from samplercheck.checks.registry import CHECKS
from samplercheck.core.errors import InputError
from samplercheck.engine.builder import AuditPlan, ProblemSource, SamplerSource, build_plan, read_problem
from samplercheck.engine.diagnosis.check_budget import compute_default_budget
from samplercheck.engine.diagnosis.check_runner import TIMEOUT_REASON
from samplercheck.engine.diagnosis.explanation import retest_witness, run_diagnosis
from samplercheck.engine.fallback import allows_fallback, resolve_compile_timeout, run_beside_compiler
from samplercheck.engine.record_builder import build_timeout_record
from samplercheck.records.explain import ExplainRecord
from samplercheck.records.progress import ProgressCallback
from samplercheck.records.settings import Method
from samplercheck.runtime.executor import Executor
from samplercheck.runtime.task_runner import RunStopped, TaskRunner
from samplercheck.samplers.registry import resolve_sampler

_MIN_CALL_COUNT = 64


@validate_keywords
def explain(
    formula: ProblemSource,
    test: SamplerSource,
    *,
    ref: SamplerSource = "waps",
    witness: Sequence[int | str] | None = None,
    method: Method | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    seed: int | None = None,
    batch: int | None = None,
    max_samples: int | None = None,
    timeout: float | None = None,
    call_timeout: float | None = None,
    compile_timeout: float | None = None,
    pace: bool | None = None,
    beta: float | None = None,
    format: str | None = None,
    sampling_set: str | Sequence[int | str] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: ProgressCallback | None = None,
) -> ExplainRecord:
    """Check the sampler `test` for known faults, test its uniformity, and find where its bias is.

    An exact sampler with independent rows fails a check, or gets a witness, with probability at most delta. The
    arguments that are not listed, and the exceptions, are those of `tv`.

    Args:
        witness: Signed literals. If given, only the proportion of samples in their subcube is tested.
        method: With `output`, the default, that distance gets a fifth of the budget. `both` estimates the distances
            as `tv` does.

    Returns:
        The record of `tv`, with the checks and the location of the bias.
    """
    method = method or "output"
    settings = build_settings(locals())
    start_time = time.monotonic()
    validate_explain_method(method)
    test_spec, ref_spec = resolve_sampler(test), resolve_sampler(ref)
    has_fallback = allows_fallback(ref_spec, [test_spec], method)
    settings = resolve_compile_timeout(settings, compile_timeout, has_fallback=has_fallback)

    def run_audit(runner: TaskRunner, uses_fallback: bool) -> ExplainRecord:
        try:
            plan = build_plan(problem, test_spec, ref_spec, settings, runner, None, uses_fallback)
            if max_samples is None and method == "output":
                plan = plan.replace_max_samples(compute_default_budget(plan.comparison))
            _validate_budget(plan)
            record = run_diagnosis(plan, progress) if witness is None else retest_witness(plan, witness)
        except RunStopped:
            skipped = dict.fromkeys(CHECKS if witness is None else (), TIMEOUT_REASON)
            fields = vars(build_timeout_record(problem, test_spec, ref_spec, settings))
            return ExplainRecord(**fields, checks=dict.fromkeys(skipped), skipped=skipped, stopped="timeout")
        return replace(record, seconds=round(time.monotonic() - start_time, 3))

    with open_task_runner(executor, jobs, settings.timeout) as runner:
        problem = read_problem(formula, settings, runner)
        if not problem.dimensions:
            raise InputError(f"{problem.path} samples no variables, so there is nothing to explain")
        if has_fallback:
            return run_beside_compiler(problem, settings.compile_timeout, runner, run_audit)
        return run_audit(runner, uses_fallback=False)


def validate_explain_method(method: str) -> None:
    if method not in ("output", "both"):
        raise InputError("for explain, method must be output or both")


def _validate_budget(plan: AuditPlan) -> None:
    min_sample_count = _MIN_CALL_COUNT * plan.comparison.rows_per_call
    if plan.settings.max_samples < min_sample_count and not plan.comparison.has_recording:
        raise InputError(
            f"explain needs {_MIN_CALL_COUNT} calls or more, which are {min_sample_count:,} samples here. "
            "Raise --max-samples or lower --batch."
        )
