"""The sampling algorithms. Each runs a batch of LANE_COUNT independent chains on one model."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.ising.elimination import EliminationTables
from samplercheck.ising.mcmc import kernels
from samplercheck.ising.mcmc.kernels import LANE_COUNT, KernelWeights, RandomStreams, Spins
from samplercheck.ising.model import Adjacency, IsingModel

MAX_COUPLING_SWEEPS = 2**13
# Spins and edges that one compiled call visits: some tens of milliseconds, after which a run can be stopped.
_VISITS_PER_CALL = 2**21
_MAX_SWEEPS_PER_TRACE = 2**12


class CoalescenceError(Exception):
    """Coupling from the past did not coalesce within MAX_COUPLING_SWEEPS sweeps."""


def build_kernel_weights(model: IsingModel, graph: Adjacency, probe: IsingModel | None = None) -> KernelWeights:
    """`probe` is the function that the chains record. It shares the model's edges."""
    probe = probe or model
    parts = model.couplings[graph.edge], model.fields, probe.couplings[graph.edge], probe.fields
    return KernelWeights(graph.start, graph.split, graph.neighbour, *(part.astype(np.float32) for part in parts))


def create_random_streams(generator: np.random.Generator) -> RandomStreams:
    return generator.integers(1, 2**32, 4 * LANE_COUNT, np.uint32)


def draw_from_tables(tables: EliminationTables, fixed_spins: Spins, spins: Spins, streams: RandomStreams) -> None:
    """Overwrite `spins` with one exact sample per lane. Nonzero entries of `fixed_spins` are copied."""
    kernels.sample_elimination_tables(*tables.plan, tables.log_odds, fixed_spins, spins.ravel(), streams)


class ChainBatch(ABC):
    """Chains with uniformly random initial states. `check_deadline` runs between kernel calls, and raises to abort."""

    def __init__(
        self, model: IsingModel, weights: KernelWeights, seed: int, check_deadline: Callable[[], None] = lambda: None
    ):
        self.weights = weights
        self.check_deadline = check_deadline
        self.generator = np.random.default_rng(seed)
        self.streams = create_random_streams(self.generator)
        self.sweeps_per_call = max(1, _VISITS_PER_CALL // (model.n + len(weights.neighbour)))
        # One more spin, always +1, carries the fields in cluster updates.
        self._padded_spins = np.ones((model.n + 1, LANE_COUNT), np.int8)
        self.spins = self._padded_spins[:-1]
        self.randomize_spins()

    def randomize_spins(self) -> None:
        self.spins[:] = 2 * self.generator.integers(0, 2, self.spins.shape, np.bool_).view(np.int8) - 1

    @abstractmethod
    def run_step(self) -> None:
        """Move every chain to its next sample."""

    def run_steps(self, step_count: int) -> Float64Array:
        """Advance `step_count` steps, and return the trace as [step, probe or log weight, lane]."""
        trace = np.empty((step_count, 2 * LANE_COUNT))
        for step_index in range(step_count):
            self.check_deadline()
            self.run_step()
            kernels.run_glauber_sweeps(
                self.weights, self.spins.ravel(), self.streams, trace[step_index : step_index + 1], False
            )
        return trace.reshape(step_count, 2, LANE_COUNT)

    def get_rows(self) -> Rows:
        return self.spins.T > 0


class GlauberChains(ChainBatch):
    """Heat-bath updates in spin order."""

    def run_step(self) -> None:
        self.run_steps(1)

    def run_steps(self, step_count: int) -> Float64Array:
        trace = np.empty((step_count, 2 * LANE_COUNT))
        for step_index in range(0, step_count, self.sweeps_per_call):
            self.check_deadline()
            rows = trace[step_index : step_index + self.sweeps_per_call]
            kernels.run_glauber_sweeps(self.weights, self.spins.ravel(), self.streams, rows, True)
        return trace.reshape(step_count, 2, LANE_COUNT)


class SwendsenWangChains(ChainBatch):
    """Cluster updates. Valid for any signs, but quick to mix only without frustration."""

    def __init__(
        self, model: IsingModel, weights: KernelWeights, seed: int, check_deadline: Callable[[], None] = lambda: None
    ):
        super().__init__(model, weights, seed, check_deadline)
        field_indices = np.flatnonzero(model.fields)
        strengths = np.concatenate([model.couplings, model.fields[field_indices]])
        self._endpoints = np.concatenate(
            [model.edges, np.column_stack([field_indices, np.full_like(field_indices, model.n)])]
        )
        self._signs = np.sign(strengths).astype(np.int8)
        self._bond_thresholds = np.minimum(-np.expm1(-2 * np.abs(strengths)) * 2**32, 2**32 - 1).astype(np.uint32)

    def run_step(self) -> None:
        kernels.run_swendsen_wang_sweep(
            self._endpoints, self._signs, self._bond_thresholds, self._padded_spins.ravel(), self.streams
        )


class CftpChains(ChainBatch):
    """Independent exact samples, by a bounding chain for the heat-bath sweep."""

    _first_epoch_length = 2

    def run_step(self) -> None:
        # An earlier start replays the later epochs with the same random numbers. All lanes restart or fail
        # together, because retaining only the lanes that coalesce early would bias the samples.
        epochs: list[tuple[int, RandomStreams]] = []
        depth = 0
        while depth < MAX_COUPLING_SWEEPS:
            epochs.insert(0, (depth or self._first_epoch_length, create_random_streams(self.generator)))
            depth += epochs[0][0]
            self.spins[:] = 0
            for sweeps, initial_streams in epochs:
                streams = initial_streams.copy()
                for start in range(0, sweeps, self.sweeps_per_call):
                    self.check_deadline()
                    count = min(self.sweeps_per_call, sweeps - start)
                    kernels.run_bounding_sweeps(self.weights, self.spins.ravel(), streams, count)
            if self.spins.all():
                self._first_epoch_length = max(2, depth * 7 // 8)
                return
        raise CoalescenceError


class EliminationChains(ChainBatch):
    """Independent exact samples from elimination tables."""

    def __init__(
        self,
        model: IsingModel,
        weights: KernelWeights,
        seed: int,
        check_deadline: Callable[[], None],
        tables: EliminationTables,
    ) -> None:
        super().__init__(model, weights, seed, check_deadline)
        self.tables = tables
        self.fixed_spins = np.zeros(model.n, np.int8)

    def run_step(self) -> None:
        draw_from_tables(self.tables, self.fixed_spins, self.spins, self.streams)


def collect_rows(draw_batch: Callable[[], Rows], fixed_spins: Spins, count: int) -> Rows:
    """Return `count` rows from repeated calls of `draw_batch`, with the nonzero `fixed_spins` assigned."""
    rows = np.empty((count, len(fixed_spins)), bool)
    for start in range(0, count, LANE_COUNT):
        rows[start : start + LANE_COUNT] = draw_batch()[: count - start]
    rows[:, fixed_spins != 0] = fixed_spins[fixed_spins != 0] > 0
    return rows


def draw_glauber_rows(model: IsingModel, subcube: Subcube, count: int, seed: int, sweeps: int) -> Rows:
    """Return the states of `count` independent Glauber chains on `subcube`, `sweeps` sweeps after a uniform start."""
    return _draw_final_states(GlauberChains, model, subcube, count, seed, sweeps)


def draw_swendsen_wang_rows(model: IsingModel, subcube: Subcube, count: int, seed: int, sweeps: int) -> Rows:
    """As `draw_glauber_rows`, with Swendsen-Wang updates."""
    return _draw_final_states(SwendsenWangChains, model, subcube, count, seed, sweeps)


def _draw_final_states(
    chain_class: type[ChainBatch], model: IsingModel, subcube: Subcube, count: int, seed: int, sweeps: int
) -> Rows:
    fixed_spins = model.get_fixed_spins(subcube)
    conditioned_model = model.condition_on_spins(fixed_spins)
    chain_batch = chain_class(
        conditioned_model, build_kernel_weights(conditioned_model, conditioned_model.adjacency), seed
    )

    def draw_batch() -> Rows:
        chain_batch.randomize_spins()
        for start in range(0, sweeps, _MAX_SWEEPS_PER_TRACE):
            chain_batch.run_steps(min(_MAX_SWEEPS_PER_TRACE, sweeps - start))
        return chain_batch.get_rows()

    return collect_rows(draw_batch, fixed_spins, count)
