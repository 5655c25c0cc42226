"""The interface of a check, and the reasons to skip one."""

from dataclasses import dataclass
from typing import Protocol

from samplercheck.checks.context import CheckContext
from samplercheck.records.explain import CheckRecord

TOO_FEW_CALLS = "too few calls; raise --max-samples or lower --batch"
TOO_FEW_RECORDED_CALLS = "the recording holds too few rows"
RECORDING_CANNOT_RUN = "recorded samples cannot be run again"


@dataclass(frozen=True)
class Unavailable:
    """Why a check has no result."""

    reason: str
    is_applicable: bool = True
    """False if the fault cannot exist here, as `weights` on an unweighted formula."""


class Check(Protocol):
    """An exact sampler with independent rows fails a check with probability at most its `delta`."""

    name: str
    prerequisites: tuple[str, ...] = ()
    """The checks that must pass first."""
    uses_delta: bool = True
    """False if the check has no false positives, and so is excluded from the Bonferroni correction."""
    uses_plain_calls: bool = True
    """True if the check reads `context.samples`. It then runs after all calls are drawn, also after a timeout."""

    def get_skip_reason(self, context: CheckContext) -> Unavailable | None:
        """Return why the check cannot run on this problem and these samplers. Draws no samples."""
        return None

    def run_check(self, context: CheckContext, delta: float) -> CheckRecord | Unavailable:
        """Return the result, with a false positive probability of at most `delta`.

        The p-value is that of this check alone. The runner corrects it for the number of checks.
        """


def require_conditioning(context: CheckContext) -> Unavailable | None:
    """Return a skip reason if a sampler cannot be conditioned on a subcube."""
    if context.is_recording:
        return Unavailable(RECORDING_CANNOT_RUN, is_applicable=False)
    if not context.can_condition:
        return Unavailable("a sampler here takes no problem as input, so it cannot be conditioned", is_applicable=False)
    return None


def require_exact_reference(context: CheckContext) -> Unavailable | None:
    """Return a skip reason if the reference is a sampler or a Markov kernel."""
    kind = context.comparison.reference.kind
    if kind == "exact":
        return None
    description = (
        "the Markov kernel gives no probabilities" if kind == "mcmc" else f"{context.reference_name} is a sampler"
    )
    return Unavailable(f"it needs an exact reference, and {description}")


def report_too_few_calls(context: CheckContext) -> Unavailable:
    return Unavailable(TOO_FEW_RECORDED_CALLS if context.is_recording else TOO_FEW_CALLS)
