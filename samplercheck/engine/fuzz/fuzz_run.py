"""One run of `fuzz`: it alternates between search and confirmation until it has a find or the budget ends."""

import contextlib
import time
from collections.abc import Callable, Sequence

from samplercheck.core.errors import InputError, SamplerError
from samplercheck.engine.fuzz.candidate import Candidate
from samplercheck.engine.fuzz.confirmation import Confirmation, render_dimacs
from samplercheck.engine.fuzz.defects import Defect, classify_failure
from samplercheck.engine.fuzz.evaluation import LARGE_SAMPLE, SMALL_SAMPLE, Evaluation, Evaluator
from samplercheck.engine.fuzz.families import FAMILIES
from samplercheck.engine.fuzz.features import resolve_features
from samplercheck.engine.fuzz.score import Score
from samplercheck.engine.fuzz.search import FormulaSearch
from samplercheck.engine.fuzz.shrinking import shrink_formula
from samplercheck.records.fuzz import Find, FuzzRecord
from samplercheck.records.settings import Settings
from samplercheck.records.tv import SamplerInfo, TvRecord
from samplercheck.runtime.task_runner import RunStopped, TaskRunner
from samplercheck.samplers.adapter import Adapter
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.version import __version__

_CONTROL_CANDIDATES = [
    Candidate(3, ((1, 2, 3),), family="random clauses"),
    Candidate(3, ((1, 2), (-2, 3)), family="random clauses"),
    Candidate(4, ((1, -2, 3), (-1, 2, -4), (2, 3, 4), (-2, -3, -4), (1, -3, 4)), family="random clauses"),
]
"""A sampler that fails on all of these cannot run at all."""

_DISTANCE_MARGIN = 0.025
"""The excess of a conservative estimate over `max_tv` that ends the search, and that shrinking preserves."""
_MAX_EARLY_AUDIT_COUNT = 4
_SEARCH_TIME_FRACTION = 0.5
_SHRINKING_TIME_FRACTION = 0.4
"""Fractions of the remaining time, so that `timeout` leaves time for the confirmation."""


class FuzzRun:
    def __init__(
        self, spec: SamplerSpec, max_tv: float, settings: Settings, runner: TaskRunner, notify: Callable[[str], None]
    ) -> None:
        self._spec, self._max_tv, self._settings, self._runner, self._notify = spec, max_tv, settings, runner, notify
        self._evaluator = Evaluator(spec, settings, runner)
        self._confirmation = Confirmation(spec, settings, runner, max_tv)
        self._control: Evaluation | None = None
        """Calls that did not fail."""
        self._last_audit: TvRecord | None = None
        self._stop_reason = "budget"
        self._notes: list[str] = []

    def execute(self, requested_features: str | Sequence[str] | None) -> FuzzRecord:
        """Search, shrink and confirm.

        Raises:
            InputError: The sampler takes no formula, or does not support a requested feature.
            SamplerError: It cannot run at all, a call timed out, or its calls are dependent.
            RunStopped: The deadline passed before a formula was audited to the end.
        """
        start_time = time.monotonic()
        adapter = self._build_adapter()
        features = resolve_features(self._spec, adapter, requested_features)
        find = self._confirm_first_defect(self._run_controls()) or self._search_formulas(features)
        tested_families = {candidate.family for candidate in self._evaluator.evaluated_candidates}
        return FuzzRecord(
            version=__version__,
            verdict="found" if find else "not found",
            test=SamplerInfo(str(self._spec), adapter.version, self._settings.batch),
            max_tv=self._max_tv,
            delta=self._settings.delta,
            seed=self._settings.seed,
            features=features,
            families=[name for name in FAMILIES if name in tested_families],
            formulas=len(self._evaluator.evaluated_candidates),
            confirmations=self._confirmation.audit_count,
            samples=self._evaluator.sample_count + self._confirmation.sample_count,
            seconds=round(time.monotonic() - start_time, 3),
            stopped="found" if find else self._stop_reason,
            find=find,
            audit=self._last_audit,
            notes=list(dict.fromkeys(self._notes)),
        )

    def _build_adapter(self) -> Adapter:
        if self._spec.name != "file":
            adapter = self._evaluator.require_plan(_CONTROL_CANDIDATES[0]).samplers["test"][1]
            if adapter.supports_conditioning or self._spec.name not in ("cmd", "py"):
                return adapter
        raise InputError(
            f"fuzz gives the sampler its own formulas, and {self._spec} takes none. "
            "Use a command with {cnf}, or a function of (formula, count, seed)."
        )

    def _run_controls(self) -> list[Evaluation]:
        """Return the evaluations of the control formulas that show a defect. Raises SamplerError if all crash."""
        evaluations: list[Evaluation] = []
        for candidate in _CONTROL_CANDIDATES:
            evaluations += self._evaluator.evaluate_candidates([candidate], SMALL_SAMPLE)
            defect = evaluations[-1].defect
            if not defect or not defect.failed_call:
                self._control = evaluations[-1]
                return [evaluation for evaluation in evaluations if evaluation.defect]
            failed_call = defect.failed_call
        summary = "the sampler failed on each of three trivial formulas, so nothing was searched"
        try:
            self._evaluator.require_successful_call(_CONTROL_CANDIDATES[-1], failed_call.call_seed)
        except SamplerError as error:
            raise SamplerError(f"{summary}.\n{error}") from None
        raise SamplerError(f"{summary}.\n{self._spec} {failed_call.reason}, but not when the call was repeated.")

    def _search_formulas(self, features: list[str]) -> Find | None:
        search, evaluator = FormulaSearch(self._evaluator, features, self._max_tv), self._evaluator
        search_end_time = time.monotonic() + _SEARCH_TIME_FRACTION * self._runner.deadline.remaining_seconds
        remaining_sample_count = self._settings.max_samples
        while remaining_sample_count > 0:
            evaluator.set_timeout(search_end_time - time.monotonic())
            previous_sample_count = evaluator.sample_count
            try:
                defective = search.run_round()
            except RunStopped:
                self._stop_reason = "timeout"
                break
            remaining_sample_count -= evaluator.sample_count - previous_sample_count
            if find := self._confirm_first_defect(defective):
                return find
            best_score = search.ranking[0].score if search.ranking else Score()
            self._notify(
                f"{len(evaluator.evaluated_candidates):,} formulas tried; "
                f"the largest unconfirmed estimate is {max(0.0, best_score.estimate):.2f}"
            )
            is_promising = best_score.conservative_estimate > self._max_tv + _DISTANCE_MARGIN
            should_audit = is_promising and self._confirmation.audit_count < _MAX_EARLY_AUDIT_COUNT
            if should_audit and (find := self._confirm_distance(search.ranking.pop(0))):
                return find
        if find := self._confirm_first_defect(evaluator.list_invalid_evaluations()):
            return find
        if search.ranking:
            # Shrinking for the distance can reveal an invalid row too.
            find = self._confirm_distance(search.ranking[0])
            return find or self._confirm_first_defect(evaluator.list_invalid_evaluations())
        if self._stop_reason == "timeout":
            raise RunStopped("timeout")
        if self._last_audit is None:
            raise SamplerError(" ".join([f"no formula could be measured with {self._spec}.", *self._notes[:1]]))
        return None

    def _shrink_formula(self, start: Evaluation, min_distance: float = 0.0) -> Evaluation:
        self._notify(f"Shrinking a formula of {start.candidate.variable_count} variables")
        self._evaluator.set_timeout(_SHRINKING_TIME_FRACTION * self._runner.deadline.remaining_seconds)
        return shrink_formula(self._evaluator, start, min_distance, self._settings.max_samples)

    def _confirm_distance(self, original: Evaluation) -> Find | None:
        """Audit the shrunk formula and, if that is no find, the original one."""
        evaluations = [original]
        if original.score.conservative_estimate > self._max_tv + _DISTANCE_MARGIN:
            shrunk = self._shrink_formula(original, self._max_tv + _DISTANCE_MARGIN)
            if shrunk is not original:
                evaluations.insert(0, shrunk)
        for evaluation in evaluations:
            candidate = evaluation.candidate
            self._notify(f"Auditing a formula of {candidate.variable_count} variables on fresh seeds")
            try:
                audit = self._last_audit = self._confirmation.audit_candidate(candidate, evaluation.score.estimate)
            except SamplerError as error:
                # The error was translated for the user, and its context is the failed call.
                defect = classify_failure(error.__context__)
                if defect and self._is_crash_confirmed(candidate, defect):
                    return self._build_find(candidate, original.candidate, defect)
                raise
            assert audit.output is not None
            if audit.invalid_example:
                defect = Defect("invalid row", invalid_example=audit.invalid_example)
                return self._build_find(candidate, original.candidate, defect)
            if audit.output.lower > self._max_tv:
                return self._build_find(candidate, original.candidate, Defect("distance"))
            if audit.output.stopped == "timeout" and audit.output.upper > self._max_tv:
                raise RunStopped("timeout")
        return None

    def _confirm_first_defect(self, defective: list[Evaluation]) -> Find | None:
        """Return the first defect that is confirmed. A rare one can fail to recur, so each kind gets one attempt."""
        attempted_signatures = set()
        for original in defective:
            assert original.defect is not None
            if original.defect.signature in attempted_signatures:
                continue
            attempted_signatures.add(original.defect.signature)
            shrunk = self._shrink_formula(original)
            candidate, defect = shrunk.candidate, shrunk.defect
            assert defect is not None
            if not defect.failed_call:
                # The row is its own proof, so it stands even if the sampler has no valid interval.
                self._last_audit = None
                with contextlib.suppress(SamplerError, RunStopped):
                    self._last_audit = self._confirmation.audit_candidate(candidate, estimated_distance=1.0)
                return self._build_find(candidate, original.candidate, defect)
            if self._is_crash_confirmed(candidate, defect):
                return self._build_find(candidate, original.candidate, defect)
        return None

    def _is_crash_confirmed(self, candidate: Candidate, defect: Defect) -> bool:
        """Return whether the crash recurs, on fresh seeds or else on its own. Raises SamplerError if all calls fail."""
        evaluator, failed_call = self._evaluator, defect.failed_call
        assert failed_call is not None and self._control is not None
        evaluator.set_timeout(self._runner.deadline.remaining_seconds)
        [fresh] = evaluator.evaluate_candidates([candidate], LARGE_SAMPLE)
        if not (
            defect.matches(fresh.defect) or defect.matches(evaluator.repeat_call(candidate, failed_call.call_seed))
        ):
            self._notes.append(f"A call {failed_call.reason}, but that did not recur, so it is no find.")
            return False
        # If a formula that worked now fails too, then the environment has changed.
        evaluator.require_successful_call(self._control.candidate, self._control.call_seeds[0])
        self._last_audit = None
        return True

    def _build_find(self, candidate: Candidate, original: Candidate, defect: Defect) -> Find:
        return Find(
            kind=defect.kind,
            family=candidate.family,
            variables=candidate.variable_count,
            clauses=candidate.constraint_count,
            original_variables=original.variable_count,
            original_clauses=original.constraint_count,
            dimacs=render_dimacs(candidate),
            batch=self._evaluator.require_plan(candidate).comparison.test.batch_size,
            invalid_example=defect.invalid_example,
            failed_call=defect.failed_call,
        )
