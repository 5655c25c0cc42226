"""Tests the assumption behind every interval: that a sampler's calls are independent."""

import math
import time

from samplercheck.core.errors import SamplerError
from samplercheck.engine.session_pool import SessionPool
from samplercheck.estimators.output.scoring import draw_scored_calls, monitor_calls
from samplercheck.session.call_monitor import DependentCallsError
from samplercheck.session.seed_probe import SeedBehavior, probe_seed_behavior, reproduces_probe
from samplercheck.session.session import Session
from samplercheck.stats.dependence.repeated_calls import RepeatedCalls

_DETERMINISTIC_CALL_COUNT = 160
"""The calls after which a sampler must still reproduce the outputs of its seed probe."""
_NONDETERMINISTIC_CALL_COUNT = 1024
_NONDETERMINISTIC_TIMEOUT = 4.0
"""Limits on the calls that only test whether a sampler that ignores its seed keeps state."""
_PROBE_BUDGET_FRACTION = 0.1
_MIN_STEP_CALL_COUNT = 8


class CallVerifier:
    """Probes the seeds on construction, so that no run has unprobed samplers."""

    def __init__(self, sessions: SessionPool, max_samples: int, *, probe_deterministic: bool) -> None:
        """With `probe_deterministic`, samplers that are declared to follow their seed are probed too."""
        self.seed_behaviors: dict[str, SeedBehavior] = {}
        self.probe_sessions: list[Session] = []
        self.dependence_error: DependentCallsError | None = None
        """Dependence between calls that the probe found."""
        self._sessions = sessions
        for handle in sessions.comparison.sampler_handles:
            if handle.recorded_call_count is None and (probe_deterministic or not handle.is_deterministic):
                self._probe_seeds(handle.role)
        if not any(behavior.is_clock_seeded for behavior in self.seed_behaviors.values()):
            try:
                self._monitor_nondeterministic_calls(max_samples * _PROBE_BUDGET_FRACTION)
            except DependentCallsError as error:
                self.dependence_error = error

    def raise_probe_error(self) -> None:
        """Raise SamplerError if the probe found a sampler that is seeded by the clock, or has dependent calls."""
        for role, behavior in self.seed_behaviors.items():
            if behavior.is_clock_seeded:
                raise SamplerError(
                    f"{self._sessions.comparison.get_handle(role).name} seeds itself from the clock: calls within a "
                    "second return the same samples, and any interval would be wrong.\n"
                    "Make it use the seed, or pass --pace for one call a second."
                )
        if self.dependence_error:
            raise self.dependence_error

    def verify_independent_calls(self) -> None:
        """Before an interval is final, test on enough calls that no sampler keeps state between them.

        It spends only what is left of `max_samples`.

        Raises:
            DependentCallsError: A sampler keeps state.
        """
        for handle in self._sessions.comparison.sampler_handles:
            behavior = self.seed_behaviors.get(handle.role)
            if behavior and handle.is_deterministic and not handle.is_rate_limited:
                self.draw_monitored_calls(_DETERMINISTIC_CALL_COUNT)
                session = self._create_session()
                if session.count_remaining_calls() >= len(behavior.fingerprints):
                    with self._sessions.translate_call_errors():
                        self._sessions.set_deterministic(handle.role, reproduces_probe(session, handle.role, behavior))
        self._monitor_nondeterministic_calls(math.inf)

    def draw_monitored_calls(self, call_count: float, timeout: float = math.inf) -> None:
        """Draw until the monitors have `call_count` calls, `max_samples` is spent, or `timeout` seconds have passed."""
        monitors, deadline = self._sessions.monitors, time.monotonic() + timeout
        while (monitored_count := monitors["test"].call_count) < call_count and time.monotonic() < deadline:
            session = self._create_session()
            missing_count = math.ceil(call_count - monitored_count)
            step_count = min(missing_count, max(_MIN_STEP_CALL_COUNT, monitored_count), session.count_remaining_calls())
            if not step_count:
                return
            with self._sessions.translate_call_errors():
                monitor_calls(session, draw_scored_calls(session, step_count, []))

    def find_repeated_calls(self, role: str) -> RepeatedCalls | None:
        """Return the duplicates among a sampler's monitored calls, if chance does not explain them."""
        if role not in self._sessions.monitors or self._sessions.comparison.get_handle(role).is_builtin:
            return None
        return self._sessions.monitors[role].find_repeated_calls()

    def _probe_seeds(self, role: str) -> None:
        session = self._sessions.create_session(f"{role} seeding", math.inf)
        self.probe_sessions.append(session)
        with self._sessions.translate_call_errors():
            self.seed_behaviors[role] = probe_seed_behavior(session, role)
        self._sessions.set_deterministic(role, self.seed_behaviors[role].is_deterministic)

    def _monitor_nondeterministic_calls(self, sample_budget: float) -> None:
        comparison = self._sessions.comparison
        if any(not handle.is_deterministic and not handle.is_rate_limited for handle in comparison.sampler_handles):
            call_count = min(_NONDETERMINISTIC_CALL_COUNT, sample_budget / comparison.rows_per_call)
            self.draw_monitored_calls(call_count, _NONDETERMINISTIC_TIMEOUT)

    def _create_session(self) -> Session:
        """Return a session for what is left of `max_samples`. A recording has no unused calls."""
        sessions = self._sessions
        sample_budget = 0 if sessions.comparison.has_recording else sessions.count_remaining_samples()
        return sessions.create_session(f"monitor {len(sessions)}", sample_budget)
