"""A black-box sampler with the settings of its calls."""

from dataclasses import dataclass

from samplercheck.core.protocols import Sampler, Support


@dataclass(frozen=True, eq=False)
class SamplerHandle:
    """Its distribution is that of a uniformly random row of one call for `batch_size` rows."""

    role: str
    """`test` or `ref`."""
    sampler: Sampler
    support: Support
    batch_size: int
    call_timeout: float = 600.0
    is_deterministic: bool = True
    """One seed gives one output. Only then is a retry the same call, and not a new draw."""
    is_rate_limited: bool = False
    """It seeds itself from the clock, so no two calls may start in the same second."""
    recorded_call_count: int | None = None
    """For a recording: its number of calls, which the seeds 1, 2, 3 and so on select."""
    is_builtin: bool = False
    """Known to use every bit of its seed, to keep no state between calls, and to return only solutions."""
    upper_bound_refusal: str = ""
    """Why its rows support no upper bound on the output distance, if so."""
    supports_conditioning: bool = True
    is_exact: bool = False
    """`sampler` is an `ExactDistribution` whose probabilities estimators may use."""
    name: str = ""
    """The spec, for messages."""
