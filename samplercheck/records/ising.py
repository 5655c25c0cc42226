"""The result of `ising`."""

from dataclasses import dataclass
from typing import Literal

from samplercheck.records.display import DisplayableRecord

DivergenceBasis = Literal["exact", "iid", "mcmc", "unreliable"]
DivergenceRoute = Literal["identical", "enumeration", "elimination", "small-distance", "large-distance"]

RegimeStatus = Literal["tractable", "hard", "unknown"]


@dataclass(frozen=True)
class ModelInfo:
    """A model's source. `sha256` is the digest of the decompressed file, or of the arrays if there is no file."""

    path: str | None
    sha256: str
    format: str | None
    beta: float | None
    spins: int
    edges: int


@dataclass(frozen=True)
class DivergenceResult:
    """One divergence. A value outside the float range is None, but its log10 is set; if unreliable, both are None."""

    value: float | None
    log10: float | None
    lower: float | None
    upper: float | None
    basis: DivergenceBasis
    log10_lower: float | None
    log10_upper: float | None
    converged: bool
    """Whether the interval is within epsilon of the value."""
    reason: str | None
    """Why the result is unreliable or did not converge."""
    at_least: float
    """The paper's lower bound from the parameters alone."""
    definition: str
    route: DivergenceRoute | None
    oracles: tuple[str, ...]
    regime: RegimeStatus
    regime_reason: str


@dataclass(frozen=True)
class IsingResult(DisplayableRecord):
    """The divergences of `nu` from `mu`. `knots` is the number of intermediate models that were sampled."""

    schema: int
    version: str
    seed: int
    epsilon: float
    delta: float
    seconds: float
    nu: ModelInfo
    mu: ModelInfo
    parameter_distance: float
    marginal_bound: float | None
    log10_marginal_bound: float
    samples: int
    knots: int
    divergences: dict[str, DivergenceResult]

    @property
    def is_reliable(self) -> bool:
        return all(result.basis != "unreliable" for result in self.divergences.values())
