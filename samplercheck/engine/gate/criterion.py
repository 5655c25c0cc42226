"""What a gate requires of a sampler."""

from collections.abc import Sequence
from typing import NamedTuple

from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.engine.diagnosis.required_checks import CHECK_NAMES
from samplercheck.engine.gate.baseline import Baseline
from samplercheck.samplers.spec import SamplerSpec


class GateCriterion(NamedTuple):
    test: SamplerSpec
    ref: SamplerSpec
    against: SamplerSpec | None
    baseline: Baseline | None
    max_tv: float | None
    max_increase: float | None
    allow_dependent: bool
    required_checks: tuple[str, ...]

    def validate_limits(self) -> None:
        """Raise InputError unless the limits are in range and fit the old release, if there is one."""
        if self.against and self.baseline:
            raise InputError("give either --against SPEC or --baseline REPORT, not both")
        has_old_release = bool(self.against or self.baseline)
        if has_old_release != (self.max_increase is not None) or not (has_old_release or self.max_tv is not None):
            raise InputError("give --max-tv X, or --against SPEC or --baseline REPORT with --max-increase X, or both")
        for name, limit in (("max-tv", self.max_tv), ("max-increase", self.max_increase)):
            if limit is not None and not (isinstance(limit, int | float) and 0 <= limit < 1):
                raise InputError(f"{name} must be at least 0 and below 1")


def resolve_check_names(require: Sequence[str]) -> tuple[str, ...]:
    """Expand `all` and lists with commas. Raises InputError for an unknown check."""
    entries = [require] if isinstance(require, str) else require
    names = [name.strip().lower().replace("-", "_") for entry in entries for name in entry.split(",")]
    for name in names:
        if name not in (*CHECK_NAMES, "all"):
            suggestion = suggest_close_match(name, CHECK_NAMES)
            raise InputError(f"unknown check {name!r}.{suggestion} Use all, or: {', '.join(CHECK_NAMES)}")
    return tuple(name for name in CHECK_NAMES if name in names or "all" in names)
