"""One run of an `AuditPlan`: its sessions, and the estimators that have started."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Literal

from samplercheck.checks import reducibility_search
from samplercheck.core.errors import InputError
from samplercheck.engine.batch_size import reduce_slow_batch_size
from samplercheck.engine.builder import AuditPlan
from samplercheck.engine.call_verification import CallVerifier
from samplercheck.engine.estimator_run import EstimatorRun, run_concurrently
from samplercheck.engine.methods import select_estimator
from samplercheck.engine.session_pool import SessionPool
from samplercheck.engine.size_limits import SELF_REDUCIBILITY, compute_sample_limits
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.records.progress import ProgressCallback
from samplercheck.runtime.task_runner import RunStopped
from samplercheck.session.comparison import Comparison
from samplercheck.session.counters import CallCounters
from samplercheck.session.session import Session


class AuditRun:
    """Accumulates results. `record_builder.build_record` can read them at any time, also after a timeout."""

    def __init__(self, plan: AuditPlan, sessions: SessionPool, verifier: CallVerifier) -> None:
        self.plan = plan
        self.problem = plan.problem
        self.settings = plan.settings
        self.runner = plan.runner
        self.sessions = sessions
        self.verifier = verifier
        self.estimator_runs: list[EstimatorRun] = []
        self.self_reducible: Literal["refuted", "not refuted", "untested"] = "untested"
        self.refutation: reducibility_search.Refutation | None = None
        self.cost_limited_purposes: set[str] = set()
        """The sessions whose budget is a limit of `size_limits`."""
        self._sample_limits = compute_sample_limits(plan)

    @property
    def comparison(self) -> Comparison:
        return self.sessions.comparison

    def start_estimator(self, distance_name: str, target: PrecisionTarget, sample_budget: float) -> EstimatorRun:
        """Start the method's estimator for one distance. Raises InputError if none applies."""
        estimator = select_estimator(distance_name, self.comparison, self.settings)
        if isinstance(estimator, str):
            raise InputError(estimator)
        session = self._create_limited_session(distance_name, sample_budget)
        if not self.estimator_runs:
            # Attribute the seed probe's samples to the first estimator, and raise its budget by the same count.
            for probe_session in self.verifier.probe_sessions:
                session.sample_budget += probe_session.counters.sample_count
                session.counters += probe_session.counters
                probe_session.counters = CallCounters()
        self.estimator_runs.append(EstimatorRun(distance_name, estimator, session, target))
        return self.estimator_runs[-1]

    def run_concurrently(self, functions: Sequence[Callable[[], object]], progress: ProgressCallback | None) -> None:
        with self.sessions.translate_call_errors():
            run_concurrently(functions, self.estimator_runs, self.runner.deadline, progress)

    def check_self_reducibility(self, delta: float, sample_budget: float) -> None:
        """Test self-reducibility with a false alarm rate of `delta`. It stays `untested` if the budget is too small."""
        session = self._create_limited_session(SELF_REDUCIBILITY, sample_budget)
        if not self.comparison.supports_conditioning or self.comparison.test.is_exact:
            return
        if session.count_remaining_calls() < reducibility_search.MIN_CALL_COUNT:
            return
        with contextlib.suppress(RunStopped):
            self.refutation = reducibility_search.refute_self_reducibility(session, delta)
            self.self_reducible = "refuted" if self.refutation else "not refuted"

    def _create_limited_session(self, purpose: str, sample_budget: float) -> Session:
        sample_limit = self._sample_limits.get(purpose, math.inf)
        if sample_limit < sample_budget:
            self.cost_limited_purposes.add(purpose)
        return self.sessions.create_session(purpose, min(sample_budget, sample_limit))


def start_run(plan: AuditPlan, *, probe_deterministic: bool = False, require_response: bool = True) -> AuditRun:
    """Probe the samplers' speed and seeds, and return the run. `run.verifier.raise_probe_error` rejects bad seeding.

    Raises:
        RunStopped: The deadline passed during the probe.
        SamplerError: A call failed or, with `require_response`, none returned before the deadline.
    """
    sessions = SessionPool(plan)
    try:
        if (reduced_plan := reduce_slow_batch_size(plan)) is not plan:
            plan, sessions = reduced_plan, SessionPool(reduced_plan)
        verifier = CallVerifier(sessions, plan.settings.max_samples, probe_deterministic=probe_deterministic)
    except RunStopped:
        if require_response:
            sessions.require_response()
        raise
    return AuditRun(plan, sessions, verifier)
