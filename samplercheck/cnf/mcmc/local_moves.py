"""Moves that evaluate only the gates and constraints that their flipped inputs reach: their cone."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from samplercheck.cnf.mcmc.gate_circuit import GateCircuit, MoveTable, apply_moves
from samplercheck.core.arrays import Int32Array
from samplercheck.core.bit_planes import BitPlanes

_CHUNK_STEPS = 16_384


class LocalMoves(NamedTuple):
    circuit: GateCircuit
    table: MoveTable
    schedule: Int32Array
    """The moves of `table` that one transition applies, in order."""
    cost: int
    """Of the whole schedule, in triples of literals evaluated for each row."""

    def apply_schedule(self, planes: BitPlanes, generator: np.random.Generator, *, reverse: bool) -> None:
        """Propose each move to each row with probability 1/2. Without weights, that is a Gibbs update."""
        schedule = self.schedule[::-1].copy() if reverse else self.schedule
        for start in range(0, len(schedule), _CHUNK_STEPS):
            chunk = schedule[start : start + _CHUNK_STEPS]
            proposals = generator.bit_generator.random_raw((len(chunk), planes.shape[1]))
            stream = np.uint64(generator.bit_generator.random_raw())
            apply_moves(self.circuit, self.table, chunk, planes, proposals, stream)


def build_move_table(circuit: GateCircuit, cones: csr_array) -> MoveTable:
    """`cones` has one row for each move, and one column for each node of the circuit's `DependencyGraph`."""
    variables = np.arange(len(circuit.log_odds))
    node_variables = np.append(variables, circuit.outputs >> 1)
    weighted_nodes = np.flatnonzero(circuit.log_odds[node_variables])
    constraints = np.arange(circuit.gate_starts[-1], len(circuit.term_starts) - 1)
    sections = [variables, np.arange(len(circuit.outputs)), constraints, node_variables[weighted_nodes]]
    matrix = hstack([cones, cones[:, weighted_nodes]], format="csr").sorted_indices()
    entry_sections = np.arange(4, dtype=np.int32).repeat([len(section) for section in sections])[matrix.indices]
    entry_moves = np.arange(cones.shape[0], dtype=np.int32).repeat(np.diff(matrix.indptr))
    counts = np.bincount(4 * entry_moves + entry_sections, minlength=4 * cones.shape[0])
    starts = np.append(0, np.cumsum(counts)).astype(np.int32)
    return MoveTable(starts, np.concatenate(sections).astype(np.int32)[matrix.indices])
