"""The exact routes: enumeration of every state, and variable elimination."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.ising import elimination
from samplercheck.ising.divergence.definitions import Divergence
from samplercheck.ising.divergence.model_pair import ModelPair
from samplercheck.ising.divergence.result import DivergenceInterval
from samplercheck.ising.elimination import EliminationPlan
from samplercheck.ising.model import IsingModel
from samplercheck.ising.numerics import LN2, compute_log_abs_expm1, compute_log_exp_remainder, compute_log_sum_exp
from samplercheck.records.ising import DivergenceRoute

MAX_ENUMERATED_SPIN_COUNT = 24
# Below this, intermediate probabilities and squares may have underflowed.
MIN_RESOLVABLE_VALUE = 1e-280
_CHUNK_SIZE = 2**16
# An alternating sum may lose this factor of its precision and still count as exact.
_MAX_CANCELLATION = 1e4

DeadlineCheck = Callable[[], None]


class EnumerationSolver:
    """Computes any divergence, exact up to rounding, from all 2^n states. `check_deadline` raises on timeout."""

    def __init__(self, pair: ModelPair, check_deadline: DeadlineCheck) -> None:
        self._check_deadline = check_deadline
        self._log_p = _enumerate_log_weights(pair.mu)
        self._log_p -= self._log_p.max()
        self._log_p -= compute_log_sum_exp(self._log_p)
        probabilities = np.exp(self._log_p)
        self._log_r = _enumerate_log_weights(pair.delta)
        # Centering on the mode first makes its value exactly 0, which preserves the terms of improbable states.
        self._log_r -= self._log_r[probabilities.argmax()]
        self._log_r -= np.sum(probabilities * self._log_r)
        self._log_r -= np.logaddexp(0, self._compute_log_mean(compute_log_exp_remainder))

    def compute_divergence(self, divergence: Divergence) -> DivergenceInterval:
        log_mean = self._compute_log_mean(divergence.log_f)
        order = divergence.order
        if order and divergence.needs_moment(log_mean):
            return _build_exact_interval(
                "enumeration", divergence.convert_log_moment(self._compute_log_mean(lambda log_r: order * log_r))
            )
        return _build_exact_interval("enumeration", divergence.convert_log_mean(log_mean))

    def _compute_log_mean(self, log_f: Callable[[Float64Array], Float64Array]) -> float:
        sums = []
        for start in range(0, len(self._log_p), _CHUNK_SIZE):
            self._check_deadline()
            sums.append(
                compute_log_sum_exp(
                    self._log_p[start : start + _CHUNK_SIZE] + log_f(self._log_r[start : start + _CHUNK_SIZE])
                )
            )
        return float(compute_log_sum_exp(np.array(sums)))


class EliminationSolver:
    """Computes the divergences that are functions of partition functions, exact up to rounding."""

    def __init__(self, pair: ModelPair, plan: EliminationPlan, check_deadline: DeadlineCheck) -> None:
        self.pair = pair
        self.plan = plan

        @cache
        def compute_cumulant(model: IsingModel, order: float) -> tuple[float, float]:
            check_deadline()
            return elimination.compute_cumulant(model, plan, pair.delta, order)

        self._compute_cumulant = compute_cumulant

    @property
    def log_z_ratio(self) -> float:
        """ln Z_nu - ln Z_mu."""
        return sum(self._compute_cumulant(self.pair.mu, 1))

    def compute_log_moment(self, order: float) -> float:
        """Return K(order) = ln E_mu r^order."""
        if order in (0, 1):
            return 0.0
        # Under mu, K is a difference of terms as large as KL(mu || nu); under nu, as large as KL(nu || mu).
        _, reverse_kl = self._compute_cumulant(self.pair.mu, 1)
        _, forward_kl = self._compute_cumulant(self.pair.nu, -1)
        if abs(order) * reverse_kl <= 4 * abs(order - 1) * forward_kl:
            return self._compute_cumulant(self.pair.mu, order)[1] - order * reverse_kl
        return self._compute_cumulant(self.pair.nu, order - 1)[1] + (order - 1) * forward_kl

    def compute_divergence(self, divergence: Divergence) -> DivergenceInterval | None:
        """Return None for a divergence that depends on the whole distribution of r."""
        if divergence.name in ("kl", "reverse-kl"):
            model, order = (self.pair.nu, -1) if divergence.name == "kl" else (self.pair.mu, 1)
            _, value = self._compute_cumulant(model, order)
            return _build_exact_interval("elimination", math.log(value) if value > 0 else -math.inf)
        if divergence.order is not None:
            return _build_exact_interval(
                "elimination", divergence.convert_log_moment(self.compute_log_moment(divergence.order))
            )
        if divergence.power and divergence.power % 2 == 0:
            return self._compute_even_chi(divergence.power)
        return None

    def _compute_even_chi(self, power: int) -> DivergenceInterval | None:
        """Sum the binomial expansion of (r - 1)^power. None if cancellation is excessive, as for close pairs."""
        log_terms = np.array(
            [
                math.log(math.comb(power, k)) + compute_log_abs_expm1(self.compute_log_moment(k))
                for k in range(2, power + 1)
            ]
        )
        if log_terms.max() == -math.inf:
            return _build_exact_interval("elimination", -math.inf)
        terms = np.exp(log_terms - log_terms.max())
        total = terms[::2].sum() - terms[1::2].sum()
        if total * _MAX_CANCELLATION < terms.sum():
            return None
        return _build_exact_interval("elimination", float(log_terms.max()) + math.log(total) - LN2)


def _build_exact_interval(route: DivergenceRoute, log_value: float) -> DivergenceInterval:
    if log_value < math.log(MIN_RESOLVABLE_VALUE):
        return DivergenceInterval.create_unreliable(
            route, f"the value is above 0 but below {MIN_RESOLVABLE_VALUE:g}, the least that can be resolved"
        )
    return DivergenceInterval.create_exact(route, log_value)


def _enumerate_log_weights(model: IsingModel) -> Float64Array:
    """Return the log weight of every state. Bit v of the index is spin v. The cost is O(2^n) for any edge count."""
    matrix = np.zeros((model.n, model.n))
    matrix[*model.edges.T] = model.couplings
    log_weights = np.zeros(1)
    for spin_index in range(model.n):
        field = model.fields[spin_index : spin_index + 1]
        for coupling in matrix[:spin_index, spin_index]:
            field = np.concatenate([field - coupling, field + coupling])
        log_weights = np.concatenate([log_weights - field, log_weights + field])
    return log_weights
