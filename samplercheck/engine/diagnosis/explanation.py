"""The two forms of `explain`: all checks and the distances, or the test of one given subcube."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from samplercheck.checks.base import Unavailable
from samplercheck.checks.context import may_be_without_replacement
from samplercheck.core.errors import InputError, Interrupted
from samplercheck.core.seeds import derive_seed
from samplercheck.engine.audit_run import AuditRun, start_run
from samplercheck.engine.builder import AuditPlan
from samplercheck.engine.diagnosis.bias_location import build_witness
from samplercheck.engine.diagnosis.check_budget import compute_default_budget
from samplercheck.engine.diagnosis.check_runner import TIMEOUT_REASON, CheckRunner, start_diagnosis_run
from samplercheck.engine.diagnosis.coverage import measure_coverage
from samplercheck.engine.diagnosis.effective_beta import estimate_effective_beta
from samplercheck.engine.diagnosis.reference_calls import draw_compared_calls
from samplercheck.engine.diagnosis.variable_table import build_variable_table
from samplercheck.engine.distances import estimate_distances
from samplercheck.engine.methods import OUTPUT_DISTANCE, SUBCOND_DISTANCE
from samplercheck.engine.record_builder import build_record
from samplercheck.records.explain import CheckRecord, ExplainRecord, VariableFrequency
from samplercheck.records.progress import Progress, ProgressCallback
from samplercheck.records.tv import InvalidExample, TvRecord
from samplercheck.runtime.task_runner import RunStopped
from samplercheck.session.call_monitor import DependentCallsError
from samplercheck.session.packed_calls import get_max_stored_call_count
from samplercheck.stats.sample_split import split_calls
from samplercheck.stats.subcube_search import AlternativeDistribution

_OUTPUT_BUDGET_FRACTION = 0.2


def run_diagnosis(
    plan: AuditPlan,
    progress: ProgressCallback | None = None,
    alternatives: dict[str, AlternativeDistribution | str] | None = None,
) -> ExplainRecord:
    """Probe the samplers, run the checks, and then estimate the distances.

    Args:
        alternatives: A cache that runs on one problem can share.

    Raises:
        RunStopped: The deadline passed during the seed probe.
        Interrupted: On Ctrl-C. It holds the record.
    """
    run = start_diagnosis_run(plan)
    check_runner = CheckRunner(run, alternatives=alternatives)
    summary: dict[str, Any] = {}
    try:
        distance_budget = _run_checks(run, check_runner, progress)
        _summarize_samples(run, check_runner, summary)
        _estimate_distances(run, check_runner, distance_budget, progress)
        _summarize_coverage(run, check_runner, summary)
    except KeyboardInterrupt:
        check_runner.stop_reason = "interrupted"
        raise Interrupted(_build_explain_record(run, check_runner, summary)) from None
    return _build_explain_record(run, check_runner, summary)


def retest_witness(plan: AuditPlan, literals: Sequence[int | str]) -> ExplainRecord:
    """Test only the proportion of samples in the subcube of `literals`, or under these conditions on fields."""
    event, comparison = plan.problem.parse_event(literals), plan.comparison
    if not event:
        raise InputError("a witness needs one literal or more, such as '3 -17', or for fields a condition")
    run = start_run(plan)
    run.verifier.raise_probe_error()
    session = run.sessions.create_session("witness", run.sessions.count_remaining_rows())
    call_count = min(session.count_remaining_calls(), get_max_stored_call_count(comparison))
    if call_count == 0:
        raise InputError(f"--max-samples is less than one call, which is {comparison.rows_per_call:,} samples here")
    with run.sessions.translate_call_errors():
        samples = split_calls(
            draw_compared_calls(session, call_count),
            0.0,
            may_be_without_replacement=may_be_without_replacement(comparison.sampler_handles),
        )
    seed = derive_seed(plan.settings.seed, "witness reference")
    proportion = plan.problem.measure_event(event, samples, comparison.exact_distribution, plan.settings.delta, seed)
    source: Literal["fresh", "recording"] = "recording" if comparison.has_recording else "fresh"
    witness = build_witness(plan.problem, proportion, call_count * comparison.test.batch_size, source)
    return ExplainRecord(**vars(replace(build_record(run), witness=witness)), checks={})


def _run_checks(run: AuditRun, check_runner: CheckRunner, progress: ProgressCallback | None) -> float:
    """Return the sample budget of the distances. All budgets are fixed, so that no result depends on timing."""
    sample_budget = run.sessions.count_remaining_rows()
    estimates_both = run.settings.method == "both"
    if all(handle.recorded_call_count is not None for handle in run.comparison.sampler_handles):
        # The checks and the distances read the same rows, so each has the whole budget.
        check_budget = distance_budget = sample_budget
    else:
        check_budget = sample_budget * (1 - _OUTPUT_BUDGET_FRACTION)
        if estimates_both:
            check_budget = min(sample_budget / 2, compute_default_budget(run.comparison))
        distance_budget = sample_budget - check_budget

    def show_check_progress(_: Sequence[Progress]) -> None:
        if progress:
            sample_count, seconds = run.sessions.counters.sample_count, run.sessions.elapsed_seconds
            progress([Progress("checks, then distance", 0.0, 1.0, sample_count, seconds, None, None)])

    run.run_concurrently([partial(check_runner.run_checks, check_budget)], show_check_progress)
    return distance_budget


def _summarize_samples(run: AuditRun, check_runner: CheckRunner, summary: dict[str, Any]) -> None:
    """Add the fields of the record that describe the unconditioned calls to `summary`."""
    context = check_runner.context
    if context.sample_split is None:
        return
    with contextlib.suppress(RunStopped):
        marginals = check_runner.location.get("variables", [])
        summary["variables"] = build_variable_table(context, marginals, run.settings.delta)
        summary["effective_beta"] = estimate_effective_beta(context, run.settings.delta)


def _summarize_coverage(run: AuditRun, check_runner: CheckRunner, summary: dict[str, Any]) -> None:
    """This step comes last, so that its SAT calls take no time from the checks and the distances."""
    if check_runner.context.sample_split is None:
        return
    try:
        coverage = measure_coverage(check_runner.context, run.plan.samplers["test"][1].leading_rows)
    except RunStopped:
        coverage = TIMEOUT_REASON
    summary["coverage_skip_reason" if isinstance(coverage, str) else "coverage"] = coverage


def _estimate_distances(
    run: AuditRun, check_runner: CheckRunner, distance_budget: float, progress: ProgressCallback | None
) -> None:
    estimates_both = run.settings.method == "both"
    if check_runner.dependence_reason:
        return
    distance_names = [OUTPUT_DISTANCE]
    if estimates_both and check_runner.has_passed("units") and run.comparison.reference.kind != "mcmc":
        distance_names.append(SUBCOND_DISTANCE)
    try:
        estimate_distances(run, distance_names, distance_budget, progress)
    except DependentCallsError as error:
        check_runner.report_dependent_calls(error)
        run.estimator_runs.clear()


def _build_explain_record(run: AuditRun, check_runner: CheckRunner, summary: dict[str, Any]) -> ExplainRecord:
    run.refutation = check_runner.context.refutation
    if run.refutation:
        run.self_reducible = "refuted"
    elif check_runner.has_passed("self_reducible"):
        run.self_reducible = "not refuted"
    record = replace(build_record(run), **check_runner.location)
    results = check_runner.get_results()
    if record.invalid_example and isinstance(validity := results["valid"], CheckRecord):
        results["valid"] = replace(validity, detail=validity.detail + _format_invalid_example(record.invalid_example))
    fields: dict[str, Any] = vars(_count_recorded_rows_once(record, run, check_runner.plain_call_count)) | {
        "variables": [VariableFrequency(**vars(marginal)) for marginal in record.variables]
    }
    return ExplainRecord(
        **(fields if check_runner.dependence_reason else fields | summary),
        checks={name: result if isinstance(result, CheckRecord) else None for name, result in results.items()},
        skipped={name: result.reason for name, result in results.items() if isinstance(result, Unavailable)},
        stopped=check_runner.stop_reason,
    )


def _format_invalid_example(example: InvalidExample) -> str:
    """Return the continuation of the detail of `valid`."""
    facts = []
    if example.line is not None:
        facts.append(f"is on line {example.line:,}")
    elif example.call_seed is not None:
        facts.append(f"is in the call with seed {example.call_seed}")
    if example.constraint:
        facts.append(f"violates {example.constraint}")
    return f"; the first {' and '.join(facts)}" if facts else ""


def _count_recorded_rows_once(record: TvRecord, run: AuditRun, check_call_count: int) -> TvRecord:
    """The checks and the output distance both read a recording from its first block. Subtract the overlap."""
    if record.output is None:
        return record
    handles = run.comparison.sampler_handles
    recordings = [handle for handle in handles if handle.recorded_call_count is not None]
    overlap_count = min(check_call_count, record.output.calls // len(handles))
    return replace(
        record,
        samples=record.samples - overlap_count * sum(handle.batch_size for handle in recordings),
        calls=record.calls - overlap_count * len(recordings),
    )
