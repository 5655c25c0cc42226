"""A gate's rules on dependence: no repeated calls, and a limit on the design effect of a call."""

from typing import NamedTuple

from samplercheck.engine.audit_run import AuditRun
from samplercheck.records.gate import Verdict
from samplercheck.stats.dependence.design_effect import DesignEffect

_MAX_DESIGN_EFFECT = 20.0
"""Equivalent to a relative effective sample size of 0.05. That of `sts` is about 0.14 on 34 free variables."""
_SMALL_BATCH, _MIN_EFFECTIVE_ROW_COUNT = 50, 3.0
"""A design effect cannot exceed the row count, so smaller calls need this effective sample size."""
_MAX_DUPLICATE_DESIGN_EFFECT = 4.0
_ALWAYS_ACCEPTED_DESIGN_EFFECT = 1.5


class Objection(NamedTuple):
    """Why a sampler cannot pass, whatever its distance."""

    verdict: Verdict
    reason: str


def find_dependence(run: AuditRun, *, allow_dependent: bool) -> Objection | None:
    """Return `fail` where the monitored calls prove dependence, and `inconclusive` where they only suggest it.

    The blocks of a recording need not be its sampler's calls, so dependence within them never fails a gate.
    """
    if repeated_calls := run.verifier.find_repeated_calls("test"):
        return Objection("fail", f"its calls repeat each other: {repeated_calls.format_summary()}")
    if allow_dependent:
        return None
    sampler = run.comparison.test
    effects = run.sessions.monitors["test"].estimate_design_effects(run.settings.delta)
    limit = _MAX_DESIGN_EFFECT
    if sampler.batch_size < _SMALL_BATCH:
        limit = max(_ALWAYS_ACCEPTED_DESIGN_EFFECT, sampler.batch_size / _MIN_EFFECTIVE_ROW_COUNT)
    limits = (effects.variables, limit), (effects.outcomes, min(limit, _MAX_DUPLICATE_DESIGN_EFFECT))
    if sampler.recorded_call_count is None:
        for effect, limit in limits:
            if effect.lower > limit:
                return Objection("fail", _format_reason(sampler.batch_size, effect))
    for effect, limit in limits:
        if effect.estimate > limit:
            return Objection("inconclusive", _format_reason(sampler.batch_size, effect))
    return None


def _format_reason(batch: int, effect: DesignEffect) -> str:
    return (
        f"its rows depend on each other: {batch:,} consecutive rows are worth about {batch / effect.estimate:.1f} "
        "independent ones. Pass --allow-dependent to accept that"
    )
