"""The result of a solver for one divergence."""

from dataclasses import dataclass

from samplercheck.records.ising import DivergenceBasis, DivergenceRoute


@dataclass(frozen=True)
class DivergenceInterval:
    """`log_interval` is the natural logarithm of (value, lower bound, upper bound), or None if unreliable."""

    basis: DivergenceBasis
    route: DivergenceRoute | None
    log_interval: tuple[float, float, float] | None = None
    converged: bool = False
    reason: str | None = None
    oracles: tuple[str, ...] = ()

    @classmethod
    def create_exact(cls, route: DivergenceRoute, log_value: float) -> "DivergenceInterval":
        return cls("exact", route, (log_value,) * 3, converged=True)

    @classmethod
    def create_unreliable(cls, route: DivergenceRoute | None, reason: str) -> "DivergenceInterval":
        return cls("unreliable", route, reason=reason)
