"""Creates the sessions of one run, and totals their counters."""

import contextlib
import time
from dataclasses import replace

from samplercheck.core.errors import SamplerError
from samplercheck.core.seeds import derive_seed
from samplercheck.engine.builder import AuditPlan
from samplercheck.engine.failure_report import translate_call_errors
from samplercheck.runtime.executor import SharedValue
from samplercheck.session.call_monitor import create_monitors
from samplercheck.session.comparison import Comparison
from samplercheck.session.counters import CallCounters
from samplercheck.session.session import Session

_MIN_UNRESPONSIVE_SECONDS = 3.0


class SessionPool:
    def __init__(self, plan: AuditPlan) -> None:
        self.monitors = create_monitors(plan.comparison)
        self._plan = plan
        self._shared_comparison = SharedValue(plan.comparison)
        self._sessions: list[Session] = []
        self._start_time = time.monotonic()

    def __len__(self) -> int:
        return len(self._sessions)

    @property
    def comparison(self) -> Comparison:
        return self._shared_comparison.value

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    @property
    def counters(self) -> CallCounters:
        """The totals. Each invalid row of a recording counts once, whether it was scored twice or never."""
        counters = sum((session.counters for session in self._sessions), CallCounters())
        test_adapter, ref_adapter = (self._plan.samplers[role][1] for role in ("test", "ref"))
        if test_adapter.invalid_row_count is not None:
            counters.invalid_count = test_adapter.invalid_row_count
        if ref_adapter.invalid_row_count is not None:
            counters.invalid_ref_count = ref_adapter.invalid_row_count
        return counters

    def create_session(self, purpose: str, sample_budget: float) -> Session:
        """Return a new session. `purpose` determines its seeds, so changing that string changes the results."""
        seed = derive_seed(self._plan.settings.seed, purpose)
        session = Session(self._plan.runner, self._shared_comparison, seed, sample_budget, self.monitors)
        self._sessions.append(session)
        return session

    def count_remaining_samples(self) -> int:
        return self._plan.settings.max_samples - self.counters.sample_count

    def count_remaining_rows(self) -> float:
        """Return the remaining samples, scaled down by the surplus so far: a sampler may return extra rows."""
        counters = self.counters
        batch_size = min(handle.batch_size for handle in self.comparison.sampler_handles)
        surplus_factor = counters.sample_count / max(1, counters.call_count * batch_size)
        return self.count_remaining_samples() / max(1, surplus_factor)

    def set_deterministic(self, role: str, is_deterministic: bool) -> None:
        """Record, for later sessions, whether a sampler is a function of its seed."""
        handle = self.comparison.get_handle(role)
        if handle.is_deterministic != is_deterministic:
            comparison = self.comparison.replace_handle(replace(handle, is_deterministic=is_deterministic))
            self._shared_comparison = SharedValue(comparison)

    def translate_call_errors(self) -> contextlib.AbstractContextManager[None]:
        return translate_call_errors(self._plan.samplers)

    def require_response(self) -> None:
        """After a timeout, raise SamplerError if the sampler had time for a call and returned none."""
        handle, seconds = self.comparison.test, self.elapsed_seconds
        if not self.counters.call_count and not handle.is_exact and seconds > _MIN_UNRESPONSIVE_SECONDS:
            raise SamplerError(
                f"no call of {handle.name} returned in the {seconds:.0f} s before the "
                f"{self._plan.settings.timeout:g} s limit.\nIf it is only slow, raise --timeout or lower --batch."
            )
