"""A gate's decision on one problem."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from samplercheck.core.errors import Interrupted
from samplercheck.core.seeds import derive_seed
from samplercheck.engine.audit_run import start_run
from samplercheck.engine.diagnosis.gate_witness import find_gate_witness
from samplercheck.engine.diagnosis.required_checks import run_required_checks
from samplercheck.engine.estimator_run import EstimatorRun, run_concurrently
from samplercheck.engine.gate import subcond_guard
from samplercheck.engine.gate.advice import format_advice
from samplercheck.engine.gate.dependence import Objection, find_dependence
from samplercheck.engine.gate.distance_test import Condition, DistanceTest
from samplercheck.engine.gate.plan import GatePlan
from samplercheck.engine.methods import MARGINAL_DISTANCE, OUTPUT_DISTANCE, SUBCOND_DISTANCE, select_estimator
from samplercheck.engine.record_builder import build_empty_distances, build_record
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.records.gate import GateResult, Increase, Verdict
from samplercheck.records.progress import ProgressCallback
from samplercheck.records.tv import Witness
from samplercheck.runtime.task_runner import RunStopped, TaskRunner
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.session.call_monitor import MIN_MONITORED_CALL_COUNT, RepeatedCallsError, create_monitors

_GUARD_DELTA_FRACTION = 0.1
"""For each of the auxiliary marginal distance and the two checks behind the SUBCOND distance."""
_REQUIRED_CHECK_DELTA_FRACTION = 0.2
_OUTPUT_GUARD_BUDGET_FRACTION = 0.1
_OUTPUT_GUARD_HALF_WIDTH = 0.025
_MARGINAL_GUARD_BUDGET_FRACTION = 0.25
_MARGINAL_GUARD_HALF_WIDTH = 0.005
_MARGINAL_SEARCH_WIDTH = 0.2
"""Below this width, the bounds on an increase are narrowed further only if its estimate is near the limit."""
_INITIAL_HALF_WIDTH = 0.1
_BASELINE_HALF_WIDTH = 0.02
"""A marginal distance that passes is narrowed this far, so that its report can be the next baseline."""


class GateEvaluation:
    """Narrows intervals until they decide the criterion. It fails only on evidence, and passes only on upper bounds."""

    def __init__(self, plan: GatePlan, max_samples: int, runner: TaskRunner) -> None:
        """Probe the samplers. Raises RunStopped if the deadline passes meanwhile."""
        self._plan = plan
        self._criterion = plan.criterion
        self._settings = replace(plan.settings, max_samples=max_samples)
        self._runner = runner
        audits = [
            replace(audit, runner=runner).replace_max_samples(max_samples // len(plan.audits)) for audit in plan.audits
        ]
        self._runs = [start_run(audit, require_response=False) for audit in audits]
        self._new_run = self._runs[0]
        self._remaining_delta = self._settings.delta
        self._tests: dict[str, DistanceTest] = {}
        self._displayed_estimators: list[EstimatorRun] = []
        self._objections: list[Objection] = []
        self._witness: Witness | None = None
        self._is_verified = False

    @property
    def is_repeatable(self) -> bool:
        """Whether a longer run would start with the same samples, and so is no second trial."""
        return all(handle.is_deterministic for run in self._runs for handle in run.comparison.sampler_handles)

    def evaluate(self, progress: ProgressCallback | None) -> GateResult:
        """Sample until the verdict is decided or a limit is reached. On Ctrl-C, Interrupted holds the result."""
        try:
            run_concurrently([self._run_until_decided], self._displayed_estimators, self._runner.deadline, progress)
        except KeyboardInterrupt:
            raise Interrupted(self._build_result()) from None
        return self._build_result()

    def _run_until_decided(self) -> None:
        try:
            with contextlib.suppress(RunStopped):
                for run in self._runs:
                    run.verifier.raise_probe_error()
                self._run_required_checks()
                self._run_marginal_guard()
                self._run_subcond_guards()
                fallback_delta = self._spend_delta(_GUARD_DELTA_FRACTION) if self._has_marginal_fallback() else None
                self._run_method_distance()
                if fallback_delta:
                    self._run_marginal_fallback(fallback_delta)
                self._verify_calls()
                self._is_verified = True
                self._find_witness()
        except RepeatedCallsError as error:
            if error.monitor is not self._new_run.sessions.monitors["test"]:
                raise
            self._objections.append(Objection("fail", f"its calls repeat each other: {error.evidence}"))
            for estimator in self._new_run.estimator_runs:
                estimator.discard_bounds(f"No interval is valid: {error.evidence}.")

    def _spend_delta(self, fraction: float) -> float:
        self._remaining_delta -= self._settings.delta * fraction
        return self._settings.delta * fraction

    def _run_required_checks(self) -> None:
        criterion, run = self._criterion, self._new_run
        if not criterion.required_checks:
            return
        settings = replace(
            run.settings,
            seed=derive_seed(run.settings.seed, "required checks"),
            delta=self._spend_delta(_REQUIRED_CHECK_DELTA_FRACTION),
            max_samples=run.settings.max_samples // 2,
        )
        ref = SamplerSpec.parse("mcmc") if run.comparison.reference.kind == "mcmc" else criterion.ref
        results = run_required_checks(run.problem, criterion.test, ref, settings, run.runner, criterion.required_checks)
        run.sessions.create_session("required checks", 0).counters.sample_count = results.sample_count
        for name, detail in results.failed.items():
            self._objections.append(Objection("fail", f"it fails the check {name}: {detail}"))
        for name, reason in results.undecided.items():
            self._objections.append(Objection("inconclusive", f"the required check {name} did not run: {reason}"))

    def _run_marginal_guard(self) -> None:
        """Test for an increase in the marginal distance, which has an upper bound for any number of solutions."""
        if self._criterion.max_increase is None or self._settings.method == MARGINAL_DISTANCE:
            return
        if self._plan.baseline and MARGINAL_DISTANCE not in self._plan.baseline.get_distances():
            return
        if self._has_marginal_estimator():
            self._test_marginal_distance(self._spend_delta(_GUARD_DELTA_FRACTION))

    def _has_marginal_estimator(self) -> bool:
        return not isinstance(select_estimator(MARGINAL_DISTANCE, self._new_run.comparison, self._settings), str)

    def _has_marginal_fallback(self) -> bool:
        return (
            self._settings.method == OUTPUT_DISTANCE
            and self._criterion.max_increase is None
            and self._new_run.comparison.has_recording
            and self._has_marginal_estimator()
        )

    def _run_marginal_fallback(self, delta: float) -> None:
        """Read an undecided recording again. The marginal distance bounds the output distance from below."""
        if not self._find_failure() and not self._tests[OUTPUT_DISTANCE].is_met:
            self._test_marginal_distance(delta)

    def _test_marginal_distance(self, delta: float) -> None:
        test = self._start_test(MARGINAL_DISTANCE, _INITIAL_HALF_WIDTH, delta, _MARGINAL_GUARD_BUDGET_FRACTION)
        for estimator in test.estimators:
            comparison = estimator.session.comparison
            if comparison.has_recording:
                # The rules on dependence apply only to the blocks that the distance of `--method` reads.
                estimator.session.monitors = create_monitors(comparison)
        self._narrow_intervals(
            test,
            _MARGINAL_GUARD_HALF_WIDTH,
            lambda condition: condition.bounds.width > _MARGINAL_SEARCH_WIDTH or condition.estimate > condition.limit,
        )

    def _run_subcond_guards(self) -> None:
        if self._settings.method != SUBCOND_DISTANCE:
            return
        delta = self._spend_delta(_GUARD_DELTA_FRACTION)
        test = self._start_test(OUTPUT_DISTANCE, _OUTPUT_GUARD_HALF_WIDTH, delta, _OUTPUT_GUARD_BUDGET_FRACTION)
        self._narrow_intervals(test, _OUTPUT_GUARD_HALF_WIDTH)
        delta = self._spend_delta(_GUARD_DELTA_FRACTION) / len(self._runs)
        for run in self._runs:
            if not self._find_failure():
                subcond_guard.check_self_reducibility(run, delta)
        if not self._find_failure() and not self._new_run.comparison.test.is_builtin:
            # The SUBCOND bound does not count collisions, so the test for repeated calls needs calls of its own.
            self._new_run.verifier.draw_monitored_calls(MIN_MONITORED_CALL_COUNT)

    def _run_method_distance(self) -> None:
        settings, criterion = self._settings, self._criterion
        # Two intervals start wide, and are narrowed in turn until their difference is decided.
        half_width = settings.epsilon if criterion.max_increase is None else _INITIAL_HALF_WIDTH
        test = self._start_test(settings.method, half_width, self._remaining_delta, 1.0)
        if self._plan.lacks_upper_bound and criterion.max_tv is None:
            # An increase can be neither shown nor usefully bounded without upper bounds.
            for estimator in test.estimators:
                estimator.stop_reason = "out of reach"
        self._narrow_intervals(test, settings.epsilon, narrow_for_baseline=settings.method == MARGINAL_DISTANCE)

    def _start_test(self, distance_name: str, half_width: float, delta: float, budget_fraction: float) -> DistanceTest:
        threshold = self._criterion.max_tv if self._criterion.max_increase is None else None
        target = PrecisionTarget(half_width, delta / len(self._runs), threshold)
        estimators = [
            run.start_estimator(distance_name, target, run.sessions.count_remaining_samples() * budget_fraction)
            for run in self._runs
        ]
        for estimator in estimators[1:]:
            estimator.display_name = f"old {distance_name}"
        self._displayed_estimators.extend(estimators)
        baseline = self._plan.baseline.get_distances().get(distance_name) if self._plan.baseline else None
        self._tests[distance_name] = DistanceTest(distance_name, self._criterion, estimators, baseline)
        return self._tests[distance_name]

    def _narrow_intervals(
        self,
        test: DistanceTest,
        epsilon: float,
        should_narrow: Callable[[Condition], bool] = lambda condition: True,
        *,
        narrow_for_baseline: bool = False,
    ) -> None:
        """Narrow the widest interval until `test` is decided. `narrow_for_baseline` continues after a pass."""
        while not self._find_failure():
            estimator = test.select_estimator(epsilon, should_narrow)
            if estimator is None and narrow_for_baseline and test.is_met:
                estimator = test.estimators[0]
                if estimator.stop_reason or estimator.bounds.width <= 2 * max(epsilon, _BASELINE_HALF_WIDTH):
                    break
            if estimator is None:
                break
            with self._runs[test.estimators.index(estimator)].sessions.translate_call_errors():
                estimator.update_bounds()
        is_decided = self._find_failure() or test.is_met
        for estimator in test.estimators:
            estimator.stop_reason = estimator.stop_reason or ("decided" if is_decided else "precision")

    def _verify_calls(self) -> None:
        if self._new_run.sessions.counters.invalid_count or self._find_objection("fail"):
            return
        for run in self._runs:
            run.verifier.verify_independent_calls()
        monitor = self._new_run.sessions.monitors["test"]
        while not self._find_failure() and self._find_dependence() and monitor.call_count < MIN_MONITORED_CALL_COUNT:
            call_count = monitor.call_count
            self._new_run.verifier.draw_monitored_calls(2 * call_count)
            if monitor.call_count == call_count:
                break

    def _find_witness(self) -> None:
        """A witness explains a failure. It has a delta of its own, since it has no part in the verdict."""
        if not self._find_failure() or self._new_run.sessions.counters.invalid_count:
            return
        old_run = self._runs[1] if len(self._runs) > 1 else None
        sample_budget = min(run.sessions.count_remaining_samples() for run in self._runs)
        self._witness = find_gate_witness(self._new_run, old_run, self._settings.delta, sample_budget)

    def _find_dependence(self) -> Objection | None:
        return find_dependence(self._new_run, allow_dependent=self._criterion.allow_dependent)

    def _find_objection(self, verdict: Verdict) -> Objection | None:
        objections = [*self._objections, self._find_dependence()]
        return next((objection for objection in objections if objection and objection.verdict == verdict), None)

    def _find_failure(self) -> str | None:
        if invalid_count := self._new_run.sessions.counters.invalid_count:
            return f"{invalid_count:,} {'sample breaks' if invalid_count == 1 else 'samples break'} the formula"
        for test in self._tests.values():
            if failure := test.find_failure():
                return failure
        objection = self._find_objection("fail")
        return objection.reason if objection else None

    def _get_verdict(self) -> tuple[Verdict, str]:
        if failure := self._find_failure():
            return "fail", failure
        test = self._tests.get(self._settings.method)
        if test is None or (test.is_met and not self._is_verified):
            has_timed_out = self._runner.deadline.remaining_seconds < 0
            return "inconclusive", "it needs a longer --timeout" if has_timed_out else "the run was interrupted"
        if self._is_verified and self._settings.method == SUBCOND_DISTANCE:
            output_test = self._tests[OUTPUT_DISTANCE]
            if subcond_reason := subcond_guard.find_inconclusive_reason(self._runs, self._plan.baseline, output_test):
                return "inconclusive", subcond_reason
        conditions = test.list_conditions()
        for condition in conditions:
            if not condition.is_met:
                advice = format_advice(condition, self._plan, self._settings.max_samples)
                return "inconclusive", f"{condition.subject} may lie on either side of {condition.limit:g}; {advice}"
        reason = ", and ".join(f"{condition.subject} is at most {condition.limit:g}" for condition in conditions)
        return self._find_objection("inconclusive") or ("pass", reason)

    def _build_increase(self) -> Increase | None:
        """Return the increase that failed the gate, or else that of the distance of `--method`."""
        if self._criterion.max_increase is None or not self._tests:
            return None
        increases = [test.build_increase() for test in self._tests.values()]
        return next(
            (increase for increase in increases if increase.lower > self._criterion.max_increase), increases[-1]
        )

    def _build_result(self) -> GateResult:
        record = replace(build_record(self._new_run), settings=self._settings, witness=self._witness)
        comparison = self._new_run.comparison
        if comparison.ref is None and comparison.test.recorded_call_count is not None:
            # The marginal distance and the witness read a recording again.
            call_count = min(record.calls, comparison.test.recorded_call_count)
            record = replace(record, calls=call_count, samples=call_count * comparison.test.batch_size)
        if not self._new_run.estimator_runs:
            record = replace(record, **build_empty_distances(self._settings))
        old_record = build_record(self._runs[1]) if len(self._runs) > 1 else self._plan.baseline
        verdict, reason = self._get_verdict()
        return GateResult(
            **vars(record), verdict=verdict, reason=reason, against=old_record, increase=self._build_increase()
        )
