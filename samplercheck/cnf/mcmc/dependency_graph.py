"""Which gates and constraints of a circuit a set of inputs reaches, and what it costs to evaluate them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from samplercheck.cnf.mcmc.gate_circuit import GateCircuit
from samplercheck.core.arrays import Int32Array, Int64Array
from samplercheck.core.jit import jit_kernel

# Costs are counted in triples of literals evaluated. These are the overheads in that unit.
_INPUT_COST = 4
_GATE_COST = 2
_MIN_TOTAL_COST = 4_000_000
_TOTAL_COST_PER_TRIPLE = 16
_MAX_MOVE_COST_FACTOR = 64


class Cones(NamedTuple):
    nodes: csr_array
    """One row for each selected move, with the nodes that it reaches."""
    costs: Int64Array
    is_selected: NDArray[np.bool_]
    """For each candidate move."""


class DependencyGraph:
    """The nodes are the variables, then the gates, then the constraints. Of the variables, only inputs have edges."""

    def __init__(self, circuit: GateCircuit, excluded_variables: Int32Array) -> None:
        """No move that reaches one of `excluded_variables` will be selected."""
        first_gate, gate_count = len(circuit.log_odds), len(circuit.outputs)
        constraint_count = len(circuit.term_starts) - 1 - circuit.gate_starts[-1]
        self.first_constraint = first_gate + gate_count
        node_count = self.first_constraint + constraint_count
        variable_nodes = np.arange(first_gate)
        variable_nodes[circuit.outputs >> 1] = first_gate + np.arange(gate_count)
        term_counts = np.append(np.diff(circuit.gate_starts), np.ones(constraint_count, np.int32))
        triple_nodes = np.arange(first_gate, node_count).repeat(term_counts).repeat(np.diff(circuit.term_starts))
        sources, targets = variable_nodes[circuit.triples.ravel() >> 1], triple_nodes.repeat(3)
        edges = (sources[sources > 0], targets[sources > 0])
        successors = csr_array((np.ones(len(edges[0]), np.bool_), edges), shape=(node_count, node_count))
        self._starts, self._successors = successors.indptr.astype(np.int32), successors.indices.astype(np.int32)
        self._cost_limit = max(_MIN_TOTAL_COST, _TOTAL_COST_PER_TRIPLE * len(circuit.triples))
        self._costs = np.bincount(triple_nodes, minlength=node_count)
        self._costs[:first_gate] += _INPUT_COST
        self._costs[first_gate : self.first_constraint] += _GATE_COST
        self._costs[variable_nodes[excluded_variables]] = self._cost_limit + 1

    def select_cones(self, flips: Int32Array) -> Cones:
        """Select the cheapest moves, up to a total cost in proportion to the circuit's size.

        Each row of `flips` holds the inputs of a candidate move; it may repeat them.
        """
        graph, flips = (self._starts, self._successors, self._costs), np.ascontiguousarray(flips, np.int32)
        # Abandoning a traversal at this cost keeps the total time in proportion to the limit.
        move_limit = _MAX_MOVE_COST_FACTOR * self._cost_limit // max(_MAX_MOVE_COST_FACTOR, len(flips))
        costs = _traverse_cones(*graph, flips, move_limit, np.empty(0, np.int32))[0]
        order = np.argsort(costs, kind="stable")
        is_selected = np.zeros(len(flips), np.bool_)
        is_selected[order] = (np.cumsum(costs[order]) <= self._cost_limit) & (costs[order] <= move_limit)
        nodes = np.empty(costs[is_selected].sum(), np.int32)
        costs, starts = _traverse_cones(*graph, flips[is_selected], move_limit, nodes)
        shape = (len(costs), len(self._costs))
        matrix = csr_array((np.ones(starts[-1], np.bool_), nodes[: starts[-1]], starts.astype(np.int32)), shape)
        return Cones(matrix, costs, is_selected)


@jit_kernel()
def _traverse_cones(
    starts: Int32Array, successors: Int32Array, costs: Int64Array, flips: Int32Array, move_limit: int, nodes: Int32Array
) -> tuple[Int64Array, Int64Array]:
    """Return each move's cost, or any value above `move_limit`, and its offsets in `nodes`, which may be empty."""
    last_move, queue = np.zeros(len(costs), np.int64), np.zeros(len(costs), np.int64)
    move_costs, offsets = np.zeros(len(flips), np.int64), np.zeros(len(flips) + 1, np.int64)
    for move in range(len(flips)):
        head = tail = 0
        for node in flips[move]:
            if last_move[node] <= move:
                last_move[node], queue[tail] = move + 1, node
                move_costs[move] += costs[node]
                tail += 1
        while head < tail and move_costs[move] <= move_limit:
            for edge in range(starts[queue[head]], starts[queue[head] + 1]):
                node = successors[edge]
                if last_move[node] <= move:
                    last_move[node], queue[tail] = move + 1, node
                    move_costs[move] += costs[node]
                    tail += 1
            if len(nodes):
                nodes[offsets[move] + head] = queue[head]
            head += 1
        offsets[move + 1] = offsets[move] + tail
    return move_costs, offsets
