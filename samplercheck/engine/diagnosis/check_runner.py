"""Runs checks within a budget: cheap and decisive calls first, then the analysis of what was drawn."""

import math
from collections.abc import Collection
from dataclasses import replace

from samplercheck.checks.base import Unavailable, report_too_few_calls
from samplercheck.checks.context import CheckContext, may_be_without_replacement
from samplercheck.checks.formatting import format_subcube
from samplercheck.checks.registry import CHECKS
from samplercheck.checks.seeding import find_irreproducibility
from samplercheck.core.errors import SamplerError
from samplercheck.core.packed_rows import PackedRows
from samplercheck.core.seeds import reduce_to_sampler_seed
from samplercheck.engine.audit_run import AuditRun, start_run
from samplercheck.engine.builder import AuditPlan
from samplercheck.engine.diagnosis.bias_location import BiasLocation, estimate_ratios, locate_bias
from samplercheck.engine.diagnosis.check_budget import (
    MIN_PLAIN_CALL_COUNT,
    CallBudget,
    allocate_calls,
    count_adjacent_seed_pairs,
    list_checkpoints,
)
from samplercheck.engine.diagnosis.reference_calls import append_kernel_copies
from samplercheck.estimators.output.scoring import draw_scored_calls, monitor_calls
from samplercheck.records.explain import CheckRecord
from samplercheck.runtime.executor import InProcessExecutor
from samplercheck.runtime.task_runner import Deadline, RunStopped, TaskRunner
from samplercheck.session.call_monitor import DependentCallsError
from samplercheck.session.errors import UnitViolationError
from samplercheck.session.packed_calls import draw_packed_calls, get_max_stored_call_count
from samplercheck.stats.sample_split import join_chunks, split_calls
from samplercheck.stats.subcube_search import AlternativeDistribution

TIMEOUT_REASON = "the time limit (--timeout) passed"

_CLOCK_REASON = "calls within a second are the same, so no statistic holds; pass --pace"
_IRREPRODUCIBLE_DETAIL = "the same seed gave different samples"
_DEPENDENCE_REASON = "its calls are not independent"
_FIRST_PLAIN_CALL_COUNT = 96
_TIMEOUT_DELTA_FRACTION = 0.1


class CheckRunner:
    """Runs the checks in `names`, and their prerequisites, on the samplers of a run.

    Guarantee: an exact sampler with independent rows fails any check, or gets a witness, with probability at most
    `settings.delta`. A run that reaches no time limit is a pure function of the seed. After a timeout, the number of
    calls may depend on their values, so the analysis uses one of a fixed list of call counts, with a union bound.
    """

    def __init__(
        self,
        run: AuditRun,
        names: Collection[str] = tuple(CHECKS),
        *,
        locates_bias: bool = True,
        alternatives: dict[str, AlternativeDistribution | str] | None = None,
    ) -> None:
        self.location = BiasLocation()
        self.stop_reason: str | None = None
        self.dependence_reason: str | None = None
        """Set if the calls depend on each other, so that no statistic and no distance is valid."""
        self._run, self._locates_bias = run, locates_bias
        prerequisites = {prerequisite for name in names for prerequisite in CHECKS[name].prerequisites}
        self._checks = {name: check for name, check in CHECKS.items() if name in names or name in prerequisites}
        test_count = sum(check.uses_delta for check in self._checks.values()) + int(locates_bias)
        self._delta_per_test = run.settings.delta / max(1, test_count)
        self._session = run.sessions.create_session("checks", math.inf)
        self._chunks: list[list[PackedRows]] = []
        self._checkpoints: list[int] = []
        self._results: dict[str, CheckRecord | Unavailable] = {}
        self.context = CheckContext(
            problem=run.problem,
            comparison=run.comparison,
            reference_name="mcmc" if run.comparison.reference.kind == "mcmc" else str(run.plan.samplers["ref"][0].spec),
            seed=run.settings.seed,
            can_condition=run.comparison.supports_conditioning,
            compile_timeout=run.settings.compile_timeout,
            runner=run.runner,
            analysis_runner=run.runner,
            open_session=run.sessions.create_session,
            count_invalid_rows=lambda: run.sessions.counters.invalid_count,
            alternatives={} if alternatives is None else alternatives,
        )
        for name, check in self._checks.items():
            if skip_reason := check.get_skip_reason(self.context):
                self._results[name] = skip_reason

    @property
    def plain_call_count(self) -> int:
        return sum(len(chunk[0]) for chunk in self._chunks)

    def has_passed(self, name: str) -> bool:
        result = self._results.get(name)
        return isinstance(result, CheckRecord) and result.passed

    def run_checks(self, sample_budget: float) -> None:
        """Spend at most `sample_budget` samples. A timeout or an interrupt sets `stop_reason`."""
        call_count = min(
            self._session.count_remaining_calls(), max(0, int(sample_budget)) // self._run.comparison.rows_per_call
        )
        try:
            self._read_seed_probe()
            self._draw_calls(allocate_calls(call_count, self._is_pending, needs_plain_calls=self._needs_plain_calls()))
            self._analyse_calls(self.plain_call_count, self._delta_per_test * (1 - _TIMEOUT_DELTA_FRACTION))
            if self._locates_bias and self.context.sample_split:
                self.location["ratios"] = estimate_ratios(self._session, self.context.samples)
        except RunStopped as stop:
            self.stop_reason = str(stop)
            if self.stop_reason == "timeout":
                self._analyse_last_checkpoint()

    def get_results(self) -> dict[str, CheckRecord | Unavailable]:
        """Return every check's result so far. `valid` covers all calls up to now, those of the distances too."""
        unfinished = Unavailable(TIMEOUT_REASON if self.stop_reason == "timeout" else "the run was interrupted")
        results = {name: self._results.get(name, unfinished) for name in self._checks}
        if self._is_pending("valid") and (self._run.sessions.counters.call_count or self.context.is_recording):
            results["valid"] = CHECKS["valid"].run_check(self.context, 0.0)
        if "seed" in results and self.has_passed("seed"):
            # The monitors have seen later calls than the check.
            if not self._run.comparison.test.is_deterministic:
                results["seed"] = CheckRecord(False, _IRREPRODUCIBLE_DETAIL)
            elif repeated_calls := self._run.verifier.find_repeated_calls("test"):
                results["seed"] = CheckRecord(False, repeated_calls.format_summary())
        return results

    def report_dependent_calls(self, error: DependentCallsError) -> None:
        """Fail `independent`, and discard the results that assume independent calls. Raises for the reference."""
        if error.monitor.role != "test":
            raise error
        self._discard_statistics(_DEPENDENCE_REASON)
        self._report_failure("independent", f"its calls depend on each other: {error.evidence}")

    def _read_seed_probe(self) -> None:
        behavior = self._run.verifier.seed_behaviors.get("test")
        if behavior is None:
            return
        if behavior.is_clock_seeded:
            self._discard_statistics(_CLOCK_REASON)
            self._report_failure("seed", "it seeds itself from the clock: calls within a second are the same")
        elif not behavior.is_deterministic:
            self._report_failure("seed", _IRREPRODUCIBLE_DETAIL)
        if self._run.verifier.dependence_error:
            self.report_dependent_calls(self._run.verifier.dependence_error)

    def _draw_calls(self, budget: CallBudget) -> None:
        """Draw first the calls that decide a check most cheaply, in case of a timeout."""
        self.context.call_budgets = {"units": budget.unit_count, "self_reducible": budget.reducibility_count}
        available_count = budget.total_count - budget.unit_count - 2 * budget.rerun_seed_count
        guaranteed_count = available_count - budget.reducibility_count
        self._checkpoints = list_checkpoints(available_count, self.context.comparison)

        self._draw_plain_calls(min(_FIRST_PLAIN_CALL_COUNT, guaranteed_count // 2))
        self._run_check("units", 0.0)
        if budget.rerun_seed_count and self._is_pending("seed"):
            failure = find_irreproducibility(self.context, budget.rerun_seed_count)
            if failure:
                self._report_failure("seed", failure.detail)
        self._draw_plain_calls(guaranteed_count // 2)
        available_count -= self._check_self_reducibility(budget.reducibility_count)
        available_count -= self._draw_adjacent_seed_calls(available_count)
        self._draw_plain_calls(available_count)

    def _draw_plain_calls(self, total_count: int) -> None:
        """Draw until there are `total_count` calls, and keep them at each checkpoint."""
        total_count = min(total_count, get_max_stored_call_count(self.context.comparison))
        for target_count in [*(count for count in self._checkpoints if count < total_count), total_count]:
            if target_count > self.plain_call_count and self._needs_plain_calls():
                drawn = draw_scored_calls(self._session, target_count - self.plain_call_count, [])
                self._chunks.append(append_kernel_copies(self._session, drawn.packed))
                # The output distance reads the same rows of a recording, and the monitors must see them once.
                if not self._run.comparison.has_recording:
                    try:
                        monitor_calls(self._session, drawn)
                    except DependentCallsError as error:
                        self.report_dependent_calls(error)

    def _check_self_reducibility(self, max_call_count: int) -> int:
        """Return the number of calls spent."""
        initial_count = self._run.sessions.counters.call_count
        try:
            self._run_check("self_reducible", self._delta_per_test)
        except UnitViolationError as error:
            assert error.call is not None
            clause = format_subcube(self.context.problem, error.call.subcube)
            self._report_failure("units", f"it ignores the {self.context.problem.condition_name} {clause}")
            self._run_check("self_reducible", self._delta_per_test)
            # The calls of the failed task were not counted.
            return max_call_count
        return self._run.sessions.counters.call_count - initial_count

    def _draw_adjacent_seed_calls(self, available_count: int) -> int:
        """Return the number of calls spent."""
        pair_count = count_adjacent_seed_pairs(available_count, self.context.comparison)
        if self.context.is_recording or not self._is_pending("independent") or not pair_count:
            return 0
        seeds = self._session.generate_call_seeds(self.context.comparison.test, pair_count)
        requests = [((), call_seed) for seed in seeds for call_seed in (seed, reduce_to_sampler_seed(seed))]
        self.context.adjacent_seed_calls = draw_packed_calls(self._session, requests)
        return len(requests)

    def _analyse_calls(self, call_count: int, delta: float) -> None:
        """Run the pending checks on the first `call_count` plain calls, each with a false positive rate of `delta`."""
        if self.dependence_reason:
            return
        names = [name for name, check in self._checks.items() if check.uses_plain_calls and self._is_pending(name)]
        if call_count < MIN_PLAIN_CALL_COUNT:
            self._results |= dict.fromkeys(names, report_too_few_calls(self.context))
            return
        self.context.sample_split = split_calls(
            [calls[:call_count] for calls in join_chunks(self._chunks)],
            may_be_without_replacement=may_be_without_replacement(self.context.comparison.sampler_handles),
        )
        for name in names:
            try:
                self._run_check(name, delta)
            except RunStopped:
                # After a timeout, only a check that needs further calls or a compilation is stopped.
                if self.stop_reason is None:
                    raise
        if self._locates_bias and not self.location:
            context = self.context
            self.location = locate_bias(
                self._run, context.analysis_runner, context.samples, context.expectations, delta
            )

    def _analyse_last_checkpoint(self) -> None:
        reached = [count for count in self._checkpoints if count <= self.plain_call_count]
        if not reached:
            return
        # The timeout killed the workers. `replace` also drops the cached statistics.
        self.context = replace(
            self.context, analysis_runner=TaskRunner(InProcessExecutor(), Deadline()), adjacent_seed_calls=None
        )
        self._analyse_calls(reached[-1], self._delta_per_test * _TIMEOUT_DELTA_FRACTION / len(self._checkpoints))

    def _run_check(self, name: str, delta: float) -> None:
        if not self._is_pending(name):
            return
        check = self._checks[name]
        unmet = [prerequisite for prerequisite in check.prerequisites if not self.has_passed(prerequisite)]
        if unmet:
            self._results[name] = Unavailable(f"it needs the check {unmet[0]} to pass")
        else:
            self._results[name] = self._correct_p_value(check.run_check(self.context, delta), delta)

    def _correct_p_value(self, result: CheckRecord | Unavailable, delta: float) -> CheckRecord | Unavailable:
        """Scale the p-value, so that a check fails if its p-value is below the run's delta."""
        if isinstance(result, Unavailable) or result.p_value is None:
            return result
        return replace(result, p_value=min(1.0, result.p_value * self._run.settings.delta / delta))

    def _report_failure(self, name: str, detail: str) -> None:
        self._results[name] = CheckRecord(False, detail)

    def _discard_statistics(self, reason: str) -> None:
        self.dependence_reason, self.location = reason, BiasLocation()
        self.context.sample_split = self.context.refutation = None
        for name, check in self._checks.items():
            result = self._results.get(name)
            is_inapplicable = isinstance(result, Unavailable) and not result.is_applicable
            is_seed_failure = name == "seed" and isinstance(result, CheckRecord) and not result.passed
            if check.uses_delta and not is_inapplicable and not is_seed_failure:
                self._results[name] = Unavailable(reason)

    def _is_pending(self, name: str) -> bool:
        return name in self._checks and name not in self._results

    def _needs_plain_calls(self) -> bool:
        if self.dependence_reason:
            return False
        pending = [check for name, check in self._checks.items() if self._is_pending(name)]
        return self._locates_bias or any(check.uses_plain_calls or check.name == "valid" for check in pending)


def start_diagnosis_run(plan: AuditPlan) -> AuditRun:
    """Probe the seeding of both samplers. A fault of the reference is a SamplerError; one of the other is a finding."""
    run = start_run(plan, probe_deterministic=True)
    ref_behavior = run.verifier.seed_behaviors.get("ref")
    if ref_behavior and ref_behavior.is_clock_seeded:
        raise SamplerError(f"the reference seeds itself from the clock: {_CLOCK_REASON}")
    return run
