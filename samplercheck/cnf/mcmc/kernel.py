"""The Markov kernel of a formula: it leaves the weighted distribution on the sampling set exactly invariant."""

from dataclasses import dataclass

import numpy as np

from samplercheck.cnf.formula import CnfFormula, Literals
from samplercheck.cnf.mcmc.definitions import find_definitions
from samplercheck.cnf.mcmc.equivalences import merge_equivalent_literals
from samplercheck.cnf.mcmc.gate_circuit import GateCircuit, build_circuit, evaluate_circuit
from samplercheck.cnf.mcmc.global_moves import GlobalMoves
from samplercheck.cnf.mcmc.local_moves import LocalMoves
from samplercheck.cnf.mcmc.move_selection import select_moves
from samplercheck.cnf.mcmc.residual_solver import ResidualSolver
from samplercheck.core.arrays import Float64Array
from samplercheck.core.bit_planes import ALL_BITS, NO_BITS, BitPlanes, pack_bit_planes, unpack_bit_planes
from samplercheck.core.jit import jit_kernel
from samplercheck.core.subcube import Rows

_BLOCK_ROWS = 2048


def build_kernel(formula: CnfFormula) -> "FormulaKernel":
    """A picklable kernel that depends on `formula` alone, never on a sampler's rows or on the clock.

    `formula` must have a solution of positive weight.
    """
    merged = merge_equivalent_literals(formula)
    definitions = find_definitions(merged.formula)
    circuit = build_circuit(definitions, merged.log_odds)
    residual = ResidualSolver.from_definitions(definitions, merged.formula.variable_count)
    local_moves, global_inputs = select_moves(merged.formula, circuit, residual.boundary)
    global_moves = GlobalMoves(circuit, residual, global_inputs)
    return FormulaKernel(merged.column_literals, circuit, residual, local_moves, global_moves)


@dataclass(frozen=True, eq=False)
class FormulaKernel:
    """A fixed sequence of Metropolis moves, each of which satisfies detailed balance.

    A valid row is determined by the circuit's inputs. A move flips a set of inputs that was chosen without regard to
    the row, so both of its ends propose each other equally often. It is rejected if the result is invalid, which is
    decided exactly, and is otherwise accepted with probability min(1, ratio of the weights). The time reversal of such
    a sequence is the sequence in the opposite order.

    The rows of a word share the sequence, which is not random, and no random bit. So they move independently, and
    copies of a row are exchangeable in whichever arrays they are generated.
    """

    column_literals: Literals
    """For each column, the literal of the circuit that has its value."""
    circuit: GateCircuit
    residual: ResidualSolver
    local_moves: LocalMoves
    global_moves: GlobalMoves

    def apply_transition(self, rows: Rows, seed: int, *, reverse: bool) -> Rows:
        """Return each row after one transition, or one of the time reversal. An invalid row stays as it is."""
        generator = np.random.default_rng(seed)
        result = np.empty(rows.shape, np.bool_)
        for start in range(0, len(rows), _BLOCK_ROWS):
            block, result_block = rows[start : start + _BLOCK_ROWS], result[start : start + _BLOCK_ROWS]
            planes, is_valid = self.encode_rows(block)
            if reverse:
                self.global_moves.apply_steps(planes, is_valid, generator)
                self.local_moves.apply_schedule(planes, generator, reverse=True)
            else:
                self.local_moves.apply_schedule(planes, generator, reverse=False)
                self.global_moves.apply_steps(planes, is_valid, generator)
            _unpack_rows(self.get_column_planes(planes), result_block)
            result_block[~is_valid] = block[~is_valid]
        return result

    def find_valid_rows(self, rows: Rows) -> Rows:
        """Which rows have positive probability: they extend to a model, and have no literal of weight 0."""
        is_valid = np.empty(len(rows), np.bool_)
        for start in range(0, len(rows), _BLOCK_ROWS):
            is_valid[start : start + _BLOCK_ROWS] = self.encode_rows(rows[start : start + _BLOCK_ROWS])[1]
        return is_valid

    def compute_log_weights(self, rows: Rows) -> Float64Array:
        """The log probability of each valid row, up to a constant. It is finite for every row."""
        if not self.circuit.log_odds.any():
            return np.zeros(len(rows))
        variables, columns = np.unique(np.abs(self.column_literals), return_index=True)
        coefficients = np.zeros(len(self.column_literals))
        coefficients[columns] = self.circuit.log_odds[variables] * np.sign(self.column_literals[columns])
        return np.einsum("ij,j->i", rows, coefficients)

    def estimate_row_cost(self) -> int:
        """Roughly the nanoseconds that a transition takes for each row, from operation counts alone."""
        global_cost = (self.global_moves.count_steps() + 1) * self.global_moves.estimate_step_cost()
        return (
            self.local_moves.cost // 48 + len(self.circuit.triples) // 3 + 2 * len(self.column_literals) + global_cost
        )

    def encode_rows(self, rows: Rows) -> tuple[BitPlanes, Rows]:
        """The planes of the circuit's variables, and which rows are valid."""
        columns = pack_bit_planes(np.ascontiguousarray(rows))
        planes = np.full((len(self.circuit.log_odds), columns.shape[1]), ALL_BITS)
        planes[np.abs(self.column_literals)] = columns ^ self._get_negation_masks()
        violated = evaluate_circuit(self.circuit, planes)
        violated |= np.bitwise_or.reduce(self.get_column_planes(planes) ^ columns)
        is_valid = ~unpack_bit_planes(violated, len(rows))
        is_valid[is_valid] = self.residual.find_satisfiable_rows(planes, is_valid)
        return planes, is_valid

    def get_column_planes(self, planes: BitPlanes) -> BitPlanes:
        """The planes of the sampling set, from those of the circuit's variables."""
        return planes[np.abs(self.column_literals)] ^ self._get_negation_masks()

    def _get_negation_masks(self) -> BitPlanes:
        return np.where(self.column_literals < 0, ALL_BITS, NO_BITS)[:, None]


@jit_kernel()
def _unpack_rows(planes: BitPlanes, rows: Rows) -> None:
    """The inverse of `pack_bit_planes`, into `rows`. Transposing bytes in numpy is many times slower."""
    words = np.empty(len(planes), np.uint64)
    for row in range(len(rows)):
        if row & 63 == 0:
            for column in range(len(planes)):
                words[column] = planes[column, row >> 6]
        values, mask = rows[row], np.uint64(1) << np.uint64(row & 63)
        for column in range(len(planes)):
            values[column] = words[column] & mask != 0
