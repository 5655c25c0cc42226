"""Moves that evaluate the whole circuit and may query a SAT solver. Each row draws its own inputs to flip."""

from typing import NamedTuple

import numpy as np

from samplercheck.cnf.mcmc.gate_circuit import GateCircuit, evaluate_circuit
from samplercheck.cnf.mcmc.residual_solver import ResidualSolver
from samplercheck.core.arrays import Float64Array, Int32Array
from samplercheck.core.bit_planes import BitPlanes, pack_bit_planes, unpack_bit_planes
from samplercheck.core.subcube import Rows

_TRANSITION_COST = 400_000
_STEP_COST, _QUERY_COST = 300, 3_000
_MIN_STEPS, _MAX_STEPS = 2, 64
_FLIP_COUNT_PROBABILITIES = (0.7, 0.2, 0.1)


class GlobalMoves(NamedTuple):
    """Every step is the same mixture of reversible moves, so a sequence of steps is its own time reversal."""

    circuit: GateCircuit
    residual: ResidualSolver
    inputs: Int32Array
    """The inputs that these moves flip."""

    def count_steps(self) -> int:
        return min(max(_TRANSITION_COST // self.estimate_step_cost(), _MIN_STEPS), _MAX_STEPS, 2 * len(self.inputs))

    def estimate_step_cost(self) -> int:
        """In nanoseconds for each row, roughly."""
        solver_cost = _QUERY_COST + 3 * self.residual.literal_count // 2 if self.residual.literal_count else 0
        return _STEP_COST + solver_cost + len(self.circuit.triples) // 32

    def apply_steps(self, planes: BitPlanes, is_valid: Rows, generator: np.random.Generator) -> None:
        """Move the valid rows of `planes` in place."""
        max_flips = len(_FLIP_COUNT_PROBABILITIES)
        for _ in range(self.count_steps()):
            flip_counts = 1 + generator.choice(max_flips, (len(is_valid), 1), p=_FLIP_COUNT_PROBABILITIES)
            rows, _ = np.nonzero(np.arange(max_flips) < flip_counts)
            flips = np.zeros_like(planes)
            bits = np.uint64(1) << (rows & 63).astype(np.uint64)
            np.bitwise_xor.at(flips, (generator.choice(self.inputs, len(rows)), rows >> 6), bits)
            self.apply_step(planes, flips, is_valid, generator.random(len(is_valid)))

    def apply_step(self, planes: BitPlanes, flips: BitPlanes, is_valid: Rows, uniforms: Float64Array) -> None:
        """One Metropolis step in place: propose `planes ^ flips`, and accept by one uniform number for each row."""
        row_count, proposed = len(is_valid), planes ^ flips
        is_accepted = is_valid & ~unpack_bit_planes(evaluate_circuit(self.circuit, proposed), row_count)
        weighted = np.flatnonzero(self.circuit.log_odds)
        changes = unpack_bit_planes(proposed[weighted], row_count).astype(np.int8) - unpack_bit_planes(
            planes[weighted], row_count
        )
        log_ratios = np.einsum("i,ij->j", self.circuit.log_odds[weighted], changes)
        is_accepted &= uniforms < np.exp(np.minimum(log_ratios, 0))
        changed = planes ^ proposed
        needs_query = is_accepted & unpack_bit_planes(np.bitwise_or.reduce(changed[self.residual.boundary]), row_count)
        is_accepted[needs_query] = self.residual.find_satisfiable_rows(proposed, needs_query)
        planes ^= changed & pack_bit_planes(is_accepted[:, None])
