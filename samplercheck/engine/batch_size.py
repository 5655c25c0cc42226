"""Reduces the default batch size of a sampler whose calls are too slow."""

import time
from dataclasses import replace

from samplercheck.core.seeds import derive_seed, reduce_to_sampler_seed
from samplercheck.engine.builder import AuditPlan
from samplercheck.engine.failure_report import translate_call_errors
from samplercheck.runtime.executor import SharedValue
from samplercheck.runtime.worker_process import WorkerExitError
from samplercheck.samplers.builtin.cmsgen import CMSGen
from samplercheck.samplers.builtin.random_phases import RandomPhaseSampler
from samplercheck.samplers.builtin.unigen import UniGen
from samplercheck.session.client import SamplerClient
from samplercheck.session.errors import SamplerCallError
from samplercheck.session.sampler_handle import SamplerHandle
from samplercheck.session.session import Session

_MAX_CALL_SECONDS = 10.0
_MAX_CALL_TIMEOUT_FRACTION = 0.25
_MAX_GROWTH_FACTOR = 4


def reduce_slow_batch_size(plan: AuditPlan) -> AuditPlan:
    """Time a call of each sampler. If one is slow, return `plan` as if the user had set a smaller `batch`.

    A `batch` that the user set is never changed. The rows of the timed calls are neither scored nor counted.

    Raises:
        SamplerError: A slow sampler failed a smaller call.
        RunStopped: The deadline passed.
    """
    settings, comparison = plan.settings, plan.comparison
    if settings.batch is not None:
        return plan
    max_seconds = min(_MAX_CALL_SECONDS, _MAX_CALL_TIMEOUT_FRACTION * settings.call_timeout)
    session = Session(plan.runner, SharedValue(comparison), settings.seed, 0)
    seed = reduce_to_sampler_seed(derive_seed(settings.seed, "batch size"))
    batch_sizes = []
    for handle in comparison.sampler_handles:
        adapter = plan.samplers[handle.role][1]
        # The other built-in samplers start no solver, and their first call would time numba's compiler.
        has_unknown_speed = isinstance(adapter, CMSGen | RandomPhaseSampler | UniGen) or not handle.is_builtin
        if not has_unknown_speed or handle.recorded_call_count is not None or handle.batch_size == 1:
            continue
        if not _is_call_slow(session, handle.role, seed, max_seconds):
            continue
        with translate_call_errors(plan.samplers):
            [batch_size] = session.map_tasks(_search_batch_size, [(handle.role, seed, max_seconds)])
        if batch_size < handle.batch_size:
            batch_sizes.append(batch_size)
            adapter.note = (
                f"{adapter.note} A call of {handle.name} for {handle.batch_size} rows took more than "
                f"{max_seconds:g} s, so the batch size was reduced to {batch_size}. With --batch, no clock decides it."
            ).strip()
    if not batch_sizes:
        return plan
    for handle in comparison.sampler_handles:
        if handle.recorded_call_count is None:
            comparison = comparison.replace_handle(replace(handle, batch_size=min(batch_sizes)))
    return replace(plan, settings=replace(settings, batch=min(batch_sizes)), comparison=comparison)


def _is_call_slow(session: Session, role: str, seed: int, max_seconds: float) -> bool:
    """Make a call of the default size. A smaller one would hide that two processes replay the same calls."""
    start_time = time.monotonic()
    try:
        return session.map_tasks(_time_default_call, [(role, seed, max_seconds)])[0] > max_seconds
    except (SamplerCallError, WorkerExitError):
        # A failure other than the timeout recurs in the run's own calls, which report it.
        return time.monotonic() - start_time > max_seconds


def _time_default_call(client: SamplerClient, role: str, seed: int, timeout: float) -> float:
    return _time_call(client, replace(client.comparison.get_handle(role), call_timeout=timeout), seed)


def _search_batch_size(client: SamplerClient, role: str, seed: int, max_seconds: float) -> int:
    """Increase the size from 1 while a call takes at most `max_seconds`, or spends half its time starting."""
    handle = client.comparison.get_handle(role)
    batch_size = 1
    seconds = _time_call(client, replace(handle, batch_size=1), seed)
    if seconds > max_seconds:
        # The first call in a process can include imports.
        seconds = _time_call(client, replace(handle, batch_size=1), seed)
    max_seconds = min(max(max_seconds, 2 * seconds), handle.call_timeout / 2)
    while batch_size < handle.batch_size and seconds <= max_seconds:
        growth_factor = min(_MAX_GROWTH_FACTOR, int(max_seconds / max(seconds, 1e-9)))
        next_batch_size = min(handle.batch_size, max(2, growth_factor) * batch_size)
        seconds = _time_call(client, replace(handle, batch_size=next_batch_size), seed)
        if seconds <= max_seconds:
            batch_size = next_batch_size
    return batch_size


def _time_call(client: SamplerClient, handle: SamplerHandle, seed: int) -> float:
    start_time = time.monotonic()
    client.draw_raw_call(replace(handle, is_deterministic=False), (), seed)
    return time.monotonic() - start_time
