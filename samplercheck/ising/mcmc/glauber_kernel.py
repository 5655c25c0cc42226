"""The Markov kernel of an Ising model of any width."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.core.jit import jit_kernel
from samplercheck.core.splitmix64 import generate_uniform
from samplercheck.core.subcube import Rows
from samplercheck.ising.model import IsingModel

_BLOCK_ROWS = 64
_TRANSITION_UPDATES = 2_000
_MAX_SWEEPS = 8


def build_kernel(model: IsingModel) -> "GlauberKernel":
    """A kernel with as many sweeps as fit into a fixed number of spin updates, and at least one."""
    return GlauberKernel(model, min(max(_TRANSITION_UPDATES // model.n, 1), _MAX_SWEEPS))


@dataclass(frozen=True, eq=False)
class GlauberKernel:
    """Heat-bath sweeps in spin order. Each update is reversible, so the time reversal is the opposite order.

    Rows share no random numbers. The probabilities are computed in double precision, unlike those of `glauber`, whose
    approximation is adequate for a sampler but would bias a test.
    """

    model: IsingModel
    sweep_count: int

    def apply_transition(self, rows: Rows, seed: int, *, reverse: bool) -> Rows:
        """Return each row after one transition, or one of the time reversal. True is +1."""
        adjacency, generator = self.model.adjacency, np.random.default_rng(seed)
        couplings = self.model.couplings[adjacency.edge]
        order = np.tile(np.arange(self.model.n)[:: -1 if reverse else 1], self.sweep_count)
        result = np.empty(rows.shape, np.bool_)
        for start in range(0, len(rows), _BLOCK_ROWS):
            spins = rows[start : start + _BLOCK_ROWS].T.copy()
            stream = np.uint64(generator.bit_generator.random_raw())
            update_spins(adjacency.start, adjacency.neighbour, couplings, self.model.fields, order, spins, stream)
            result[start : start + _BLOCK_ROWS] = spins.T
        return result

    def find_valid_rows(self, rows: Rows) -> Rows:
        """Every row has positive probability."""
        return np.ones(len(rows), np.bool_)

    def compute_log_weights(self, rows: Rows) -> Float64Array:
        """The log probability of each row, up to a constant."""
        log_weights = np.empty(len(rows))
        for start in range(0, len(rows), _BLOCK_ROWS):
            log_weights[start : start + _BLOCK_ROWS] = self.model.compute_log_weights(rows[start : start + _BLOCK_ROWS])
        return log_weights

    def estimate_row_cost(self) -> int:
        """Roughly the nanoseconds that a transition takes for each row, from operation counts alone."""
        return self.sweep_count * (12 * self.model.n + len(self.model.edges))


@jit_kernel()
def update_spins(
    starts: Int64Array,
    neighbors: Int64Array,
    couplings: Float64Array,
    fields: Float64Array,
    order: Int64Array,
    spins: NDArray[np.bool_],
    stream: np.uint64,
) -> None:
    """Draw each spin in `order` from its conditional distribution, in place. `spins` is indexed by [spin, row]."""
    row_count = spins.shape[1]
    local_fields = np.empty(row_count)
    for step in range(len(order)):
        spin = order[step]
        for row in range(row_count):
            local_fields[row] = fields[spin]
        for edge in range(starts[spin], starts[spin + 1]):
            coupling, values = couplings[edge], spins[neighbors[edge]]
            for row in range(row_count):
                local_fields[row] += coupling if values[row] else -coupling
        for row in range(row_count):
            spins[spin, row] = generate_uniform(stream, step * row_count + row) < 1 / (
                1 + math.exp(-2 * local_fields[row])
            )
