"""Combines an adapter with the settings of a run."""

from samplercheck.core.errors import InputError
from samplercheck.engine.methods import METHODS
from samplercheck.records.settings import Settings
from samplercheck.samplers.adapter import Adapter, Request
from samplercheck.session.sampler_handle import SamplerHandle

_MAX_CELLS_PER_CALL = 2**28
_MAX_DEFAULT_CELLS_PER_CALL = 2**26


def build_sampler_handle(role: str, request: Request, adapter: Adapter, settings: Settings) -> SamplerHandle:
    """Return the handle through which sessions call `adapter`. Raises InputError if one call would be too large."""
    batch_size = settings.batch or METHODS[settings.method].default_batch_size or adapter.batch
    if settings.batch is None and adapter.recorded_call_count is None:
        batch_size = min(batch_size, _MAX_DEFAULT_CELLS_PER_CALL // max(1, request.problem.dimensions))
    if batch_size * request.problem.dimensions > _MAX_CELLS_PER_CALL:
        raise InputError(f"batch times the sampled variables must be at most {_MAX_CELLS_PER_CALL:,}")
    return SamplerHandle(
        role,
        adapter,
        request.problem.get_support(weighted=request.spec.name in ("waps", "exact")),
        batch_size,
        call_timeout=settings.call_timeout,
        is_deterministic=adapter.is_deterministic,
        is_rate_limited=not adapter.is_deterministic and (settings.pace or adapter.is_rate_limited),
        recorded_call_count=adapter.recorded_call_count,
        is_builtin=adapter.is_builtin,
        upper_bound_refusal=adapter.upper_bound_refusal,
        supports_conditioning=adapter.supports_conditioning,
        name=str(request.spec),
    )
