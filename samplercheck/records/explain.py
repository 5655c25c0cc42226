"""The result of `explain`."""

from dataclasses import dataclass, field

from samplercheck.core.formatting import format_proportions
from samplercheck.records.tv import Marginal, TvRecord

UNIFORMITY_CHECK_NAMES = ("variable_frequency", "hamming_weight", "parity", "modbit", "birthday", "goodness_of_fit")
"""The keys of `ExplainRecord.checks` that are tests of Zeyen et al."""


def format_copy_proportions(observed: float, expected: float) -> str:
    """Format an event's frequency among the samples, and among the copies that a Markov kernel made from them."""
    return format_proportions(observed, expected).replace("should be ", "") + " of their copies"


@dataclass(frozen=True)
class CheckRecord:
    passed: bool
    detail: str
    p_value: float | None = None
    """Corrected for the number of tests. None where the check gives only a verdict."""
    observed: float | None = None
    expected: float | None = None
    reference: str | None = None
    """The spec of the reference, for a check that compares with it."""


@dataclass(frozen=True)
class VariableFrequency(Marginal):
    lower: float = 0.0
    upper: float = 1.0
    """`lower` and `upper` bound the sampler's probability that the variable is true, for all variables at once."""
    equivalent_to: int | None = None
    """A literal of an earlier variable that has this variable's value in every row of the sampler and the reference."""


@dataclass(frozen=True)
class Coverage:
    """For each of `row_counts`, the fraction of the feasible pairs of literals that so many rows cover."""

    row_counts: list[int]
    test: list[float]
    ref: list[float] | None
    """None if the reference is a Markov kernel."""
    feasible_pairs: int


@dataclass(frozen=True)
class EffectiveBeta:
    """The factor on the model's parameters that fits the samples best, with an asymptotic 1 - delta interval."""

    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True, kw_only=True)
class ExplainRecord(TvRecord):
    variables: list[VariableFrequency] = field(default_factory=list)  # type: ignore[assignment]
    checks: dict[str, CheckRecord | None]
    """None for a check that did not run. Empty if only one subcube was tested."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The skip reason of each check that did not run."""
    stopped: str | None = None
    """The stop reason of an incomplete run: timeout or interrupted."""
    coverage: Coverage | None = None
    coverage_skip_reason: str | None = None
    """Why a formula has no `coverage`."""
    effective_beta: EffectiveBeta | None = None
