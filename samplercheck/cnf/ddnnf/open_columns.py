"""The columns that a circuit leaves open: those that take both values among its solutions of positive weight."""

import numpy as np

from samplercheck.cnf.ddnnf.circuit import Circuit, evaluate_literal_values
from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.core.bit_planes import ALL_BITS, NO_BITS
from samplercheck.core.subcube import Rows


def find_open_columns(circuit: Circuit, literal_weights: Float64Array, solutions: Rows) -> Rows:
    """Return a mask over the columns. `solutions` are one or more rows of positive weight; more save time.

    The test is Boolean, since a probability of 1e-30 is positive but below the rounding error of the marginals.
    """
    is_open = np.any(solutions != solutions[0], axis=0)
    is_allowed = literal_weights.ravel() > 0
    candidates = np.flatnonzero(~is_open)
    literal_indices = 2 * candidates + solutions[0, candidates]
    is_open[candidates] = _can_avoid_literals(circuit, is_allowed, literal_indices) & is_allowed[literal_indices ^ 1]
    return is_open


def _can_avoid_literals(circuit: Circuit, is_allowed: Rows, literal_indices: Int64Array) -> Rows:
    """For each literal, whether the circuit is satisfiable by the other allowed literals. One pass decides 64."""
    result = np.empty(len(literal_indices), np.bool_)
    for start in range(0, len(literal_indices), 64):
        indices = literal_indices[start : start + 64]
        bits = np.uint64(1) << np.arange(len(indices), dtype=np.uint64)
        literal_values = np.where(is_allowed, ALL_BITS, NO_BITS)
        literal_values[indices] &= ~bits
        result[start : start + 64] = (evaluate_literal_values(circuit, literal_values) & bits) != 0
    return result
