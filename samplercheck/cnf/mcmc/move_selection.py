"""Choose the moves of a kernel from the formula alone. The choice affects how fast it mixes, never its invariance.

A move flips a fixed set of inputs and evaluates the gates again, so it is its own inverse. There are three kinds:

- One input, with all that it defines: a circuit's fan-out, or a feature's mandatory subtree and group parent.
- Two inputs that share a constraint: a swap within an exactly-one group, a parent with its child, or a parity.
- A larger block that a SAT solver finds for an input that the other two kinds do not move.
"""

import numpy as np
from scipy.sparse import csr_array, vstack

from samplercheck.cnf.formula import CnfFormula
from samplercheck.cnf.mcmc.block_search import find_blocks
from samplercheck.cnf.mcmc.dependency_graph import Cones, DependencyGraph
from samplercheck.cnf.mcmc.gate_circuit import GateCircuit
from samplercheck.cnf.mcmc.local_moves import LocalMoves, build_move_table
from samplercheck.core.arrays import Int32Array

# In triples of literals evaluated for each row. A transition has at least one sweep, whatever that costs.
_TRANSITION_COST = 1_000_000
_WEIGHTED_MOVE_COST, _WEIGHTED_VARIABLE_COST = 300, 16
_MAX_SWEEPS = 8
_PAIRS_PER_INPUT = 8


def select_moves(formula: CnfFormula, circuit: GateCircuit, boundary: Int32Array) -> tuple[LocalMoves, Int32Array]:
    """Return the local moves, and the inputs that have none: they reach `boundary`, or too much of the circuit.

    `circuit` is that of `formula`, and `boundary` holds its variables that occur in residual clauses.
    """
    generator = np.random.default_rng(0)
    graph = DependencyGraph(circuit, boundary)
    singles = graph.select_cones(circuit.inputs[:, None])
    local_inputs = circuit.inputs[singles.is_selected]
    pairs = graph.select_cones(local_inputs[_choose_pairs(singles.nodes[:, graph.first_constraint :], generator)])
    moves = _schedule_moves(circuit, [singles, pairs], generator)
    blocks = graph.select_cones(find_blocks(formula, moves, local_inputs, generator))
    if len(blocks.costs):
        moves = _schedule_moves(circuit, [singles, pairs, blocks], generator)
    return moves, circuit.inputs[~singles.is_selected]


def _schedule_moves(circuit: GateCircuit, kinds: list[Cones], generator: np.random.Generator) -> LocalMoves:
    """Each sweep has every move of the first kind, and of each other kind as many as have the same total cost."""
    table = build_move_table(circuit, vstack([kind.nodes for kind in kinds], format="csr"))
    weighted_counts = np.diff(table.starts)[3::4]
    costs = np.concatenate([kind.costs for kind in kinds])
    costs += _WEIGHTED_MOVE_COST * (weighted_counts > 0) + _WEIGHTED_VARIABLE_COST * weighted_counts
    kind_moves = np.split(np.arange(len(costs)), np.cumsum([len(kind.costs) for kind in kinds[:-1]]))
    kind_cost = max(1, costs[kind_moves[0]].sum())
    sweep_count = min(max(_TRANSITION_COST // (2 * kind_cost), 1), _MAX_SWEEPS)
    parts = []
    for moves in kind_moves:
        sweep_size = min(len(moves), len(moves) * kind_cost // max(1, costs[moves].sum()))
        parts.append(np.resize(generator.permutation(moves), (sweep_count, sweep_size)))
    schedule = generator.permuted(np.hstack(parts), axis=1).ravel().astype(np.int32)
    return LocalMoves(circuit, table, schedule, int(costs[schedule].sum()))


def _choose_pairs(constraints: csr_array, generator: np.random.Generator) -> np.ndarray:
    """Pairs of rows of `constraints`, each found through a random column that both rows have."""
    first = np.flatnonzero(np.diff(constraints.indptr)).repeat(_PAIRS_PER_INPUT)
    second = _choose_neighbors(constraints.T.tocsr(), _choose_neighbors(constraints, first, generator), generator)
    return np.unique(np.sort(np.column_stack([first, second])[first != second]), axis=0)


def _choose_neighbors(adjacency: csr_array, nodes: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    return adjacency.indices[generator.integers(adjacency.indptr[nodes], adjacency.indptr[nodes + 1])]
