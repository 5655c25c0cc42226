"""Mixing diagnostics for Markov chains. They can refute mixing, but cannot prove it."""

from typing import NamedTuple

import numpy as np
from scipy import special

from samplercheck.core.arrays import Float64Array

# Chains whose indices are equal modulo this have the same kind of initial state.
INITIAL_STATE_PERIOD = 8
_INITIAL_STATE_SIGNIFICANCE = 1e-6


class MixingDiagnostics(NamedTuple):
    variance_ratio: float
    """The variance between half-chains over that within them: about the autocorrelation time over their length."""
    depends_on_initial_state: bool

    @property
    def r_hat(self) -> float:
        return float(np.sqrt(1 + self.variance_ratio))


def compute_mixing_diagnostics(delta: Float64Array, log_weight: Float64Array) -> MixingDiagnostics:
    """Return the worst diagnostics of Delta, its absolute deviation and the log weight. Traces are [step, chain].

    The log weight reveals metastable chains, such as those with a domain wall, even if Delta is insensitive to them.
    """
    variance_ratio = 0.0
    depends_on_initial_state = False
    for series in delta, np.abs(delta - delta.mean()), log_weight:
        half_length = len(series) // 2
        # Subtracting one value makes a constant series exactly 0, not rounding noise.
        halves = (series[: 2 * half_length] - series[0, 0]).reshape(2, half_length, -1)
        means = halves.mean(axis=1, dtype=float)
        variance_ratio = max(
            variance_ratio, _divide_variances(means.var(ddof=1), halves.var(axis=1, dtype=float).mean())
        )
        depends_on_initial_state = depends_on_initial_state or _depends_on_initial_state(means.mean(axis=0))
    return MixingDiagnostics(variance_ratio, depends_on_initial_state)


def _depends_on_initial_state(chain_means: Float64Array) -> bool:
    """A one-way analysis of variance between the kinds of initial state."""
    groups = chain_means.reshape(-1, INITIAL_STATE_PERIOD)
    statistic = _divide_variances(len(groups) * groups.mean(axis=0).var(ddof=1), groups.var(axis=0, ddof=1).mean())
    return bool(
        special.fdtrc(INITIAL_STATE_PERIOD - 1, groups.size - INITIAL_STATE_PERIOD, statistic)
        < _INITIAL_STATE_SIGNIFICANCE
    )


def _divide_variances(between: float, within: float) -> float:
    if within > 0:
        return float(between / within)
    return np.inf if between > 0 else 0.0
