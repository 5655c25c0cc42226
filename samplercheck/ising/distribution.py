"""An Ising model as an exact SUBCOND distribution."""

from functools import cached_property, lru_cache

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.ising import elimination
from samplercheck.ising.elimination import EliminationPlan, EliminationTables
from samplercheck.ising.mcmc.chains import collect_rows, create_random_streams, draw_from_tables
from samplercheck.ising.mcmc.kernels import LANE_COUNT, Spins
from samplercheck.ising.model import IsingModel

_MAX_CACHED_CELL_COUNT = 2**24
_MAX_ENUMERATED_STATE_COUNT = 2**18
_MAX_MARGINAL_CELL_COUNT = 10**9
"""Bounds the work of `compute_marginals`, which runs one elimination per spin."""


class IsingDistribution:
    """An `ExactDistribution` in which column i is spin i, and True is +1.

    If the plan eliminates the spins from last to first, one set of tables serves every prefix subcube. Any other
    subcube requires an elimination of the conditioned model, whose tables are stored in an LRU cache.
    """

    def __init__(self, model: IsingModel, plan: EliminationPlan) -> None:
        self.model = model
        self.plan = plan
        self._tables = elimination.compute_elimination_tables(model, plan)
        cache_size = min(1024, 1 + _MAX_CACHED_CELL_COUNT // (plan.cell_count + 8 * model.n))
        self._get_conditioned_tables = lru_cache(maxsize=cache_size)(self._compute_conditioned_tables)
        # For each entry of each scope: the spin of the table, the spin of the entry, and its bit in the table index.
        steps = np.repeat(np.arange(model.n), np.diff(plan.start))
        self._table_spins = plan.order[steps]
        self._scope_spins = plan.order[plan.scope]
        self._index_bits = 1 << (np.arange(len(steps)) - plan.start[steps])
        self._table_offsets = plan.offset[np.argsort(plan.order)]

    def __reduce__(self) -> tuple[object, tuple[IsingModel]]:
        # The tables can be large, so each process builds them once rather than receive them with every task.
        return build_ising_distribution, (self.model,)

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        fixed_spins = self.model.get_fixed_spins(subcube)
        tables = self._tables if self._has_fixed_scopes(fixed_spins) else self._get_conditioned_tables(subcube)
        spins = np.empty((self.model.n, LANE_COUNT), np.int8)
        streams = create_random_streams(np.random.default_rng(seed))

        def draw_lanes() -> Rows:
            draw_from_tables(tables, fixed_spins, spins, streams)
            return spins.T > 0

        return collect_rows(draw_lanes, fixed_spins, count)

    def compute_log_probabilities(self, rows: Rows) -> Float64Array:
        return self.model.compute_log_weights(rows) - self._tables.log_z

    def compute_log_mass(self, subcube: Subcube) -> float:
        model = self.model
        fixed_spins = model.get_fixed_spins(subcube)
        if self._has_fixed_scopes(fixed_spins):
            set_bits = self._index_bits * (fixed_spins[self._scope_spins] > 0)
            cell_indices = self._table_offsets + np.bincount(self._table_spins, set_bits, model.n).astype(int)
            return float(-np.logaddexp(0, -fixed_spins * self._tables.log_odds[cell_indices])[fixed_spins != 0].sum())
        log_fixed_weight = model.couplings @ fixed_spins[model.edges].prod(axis=1) + model.fields @ fixed_spins
        # The partition function of the conditioned model counts both values of each fixed spin.
        log_z = self._get_conditioned_tables(subcube).log_z - np.count_nonzero(fixed_spins) * np.log(2)
        return min(0.0, float(log_fixed_weight + log_z - self._tables.log_z))

    def find_open_columns(self) -> Rows:
        return np.ones(self.model.n, np.bool_)

    def compute_marginals(self) -> Float64Array | None:
        # Imported here, because sampling does not need the statistics modules.
        from samplercheck.stats.subcube_search import compute_subcube_mass

        spin_count = self.model.n
        if self._enumeration is not None:
            states, probabilities = self._enumeration
            return (probabilities @ states).clip(0, 1)
        if not self.model.fields.any():
            return np.full(spin_count, 0.5)
        if spin_count * (self.plan.cell_count + 100 * spin_count) > _MAX_MARGINAL_CELL_COUNT:
            return None
        return np.array([compute_subcube_mass(self, (literal,)) for literal in range(1, spin_count + 1)])

    def compute_hamming_distribution(self) -> Float64Array | None:
        if self._enumeration is None:
            return None
        states, probabilities = self._enumeration
        return np.bincount(states.sum(axis=1), probabilities).astype(float)

    def enumerate_outcomes(self, max_count: float) -> Rows | None:
        if 2**self.model.n > max_count or self._enumeration is None:
            return None
        return self._enumeration[0]

    @cached_property
    def _enumeration(self) -> tuple[Rows, Float64Array] | None:
        """All states and their probabilities, or None if there are more than `_MAX_ENUMERATED_STATE_COUNT`."""
        state_count = 2**self.model.n
        if state_count > _MAX_ENUMERATED_STATE_COUNT:
            return None
        states = (np.arange(state_count)[:, None] >> np.arange(self.model.n)) & 1 == 1
        return states, np.exp(self.compute_log_probabilities(states))

    def _has_fixed_scopes(self, fixed_spins: Spins) -> bool:
        """Return whether the table of every fixed spin depends only on fixed spins."""
        return bool(fixed_spins[self._scope_spins[fixed_spins[self._table_spins] != 0]].all())

    def _compute_conditioned_tables(self, subcube: Subcube) -> EliminationTables:
        conditioned_model = self.model.condition_on_spins(self.model.get_fixed_spins(subcube))
        plan = elimination.build_elimination_plan(conditioned_model.adjacency, self.plan.order)
        assert plan is not None, "removing edges never increases the elimination width"
        return elimination.compute_elimination_tables(conditioned_model, plan)


@lru_cache(maxsize=2)
def build_ising_distribution(model: IsingModel) -> IsingDistribution | None:
    """Return the exact distribution of `model`, or None if its elimination width exceeds the limit."""
    plan = elimination.build_elimination_plan(model.adjacency, np.arange(model.n)[::-1])
    if plan is None:
        plan = elimination.find_best_elimination_plan(model)
    return None if plan is None else IsingDistribution(model, plan)
