"""Decides which pairs of literals of the sampling set occur together in a solution."""

import numpy as np
from numpy.typing import NDArray
from pysat.solvers import Minisat22

from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.subcube import Rows

_MAX_CONFLICT_COUNT = 100_000
_MAX_OPERATION_COUNT = 10**8
"""Counts propagations and transferred literals, and not seconds, so that the result is reproducible."""
_OPERATIONS_PER_TRANSFER = 3


class _WorkLimitError(Exception):
    pass


def find_feasible_pairs(formula: CnfFormula) -> Rows | None:
    """Return the symmetric matrix of the pairs of literals that a solution of positive weight satisfies.

    Index 2 * column + value denotes a literal. The result is exact, or None if the solver reaches its work limit.
    """
    formula = formula.encode_xors_as_clauses()
    with Minisat22(bootstrap_with=formula.list_clauses()) as solver:
        try:
            return _PairSearch(formula, solver).decide_pairs()
        except _WorkLimitError:
            return None


class _PairSearch:
    """A model proves many pairs feasible. Unit propagation refutes most of the others, and a SAT call the rest."""

    def __init__(self, formula: CnfFormula, solver: Minisat22) -> None:
        self._solver = solver
        self._variable_count = formula.variable_count
        self._variables = formula.sampling_set
        self._literals = np.column_stack([-formula.sampling_set, formula.sampling_set]).ravel()
        self._feasible = np.zeros((len(self._literals), -(-len(self._literals) // 8)), np.uint8)
        self._is_refuted = np.zeros((len(self._literals), len(self._literals)), np.bool_)
        self._is_seen = np.zeros(len(self._literals), np.bool_)
        self._generator = np.random.default_rng(0)
        self._transfer_count = 0
        # Every variable must be declared to be part of a model.
        solver.add_clause([formula.variable_count + 1, -formula.variable_count - 1])
        if formula.weights is not None:
            for literal in self._literals[formula.weights.ravel() == 0].tolist():
                solver.add_clause([-literal])

    def decide_pairs(self) -> Rows:
        for index, literal in enumerate(self._literals.tolist()):
            if not self._is_seen[index] and not self._solve_with_literals([index], np.flatnonzero(~self._is_seen)):
                self._is_refuted[index] = self._is_refuted[:, index] = True
                self._solver.add_clause([-literal])
        for index in np.flatnonzero(~self._is_refuted.diagonal()).tolist():
            self._refute_by_propagation(index)
        for index in range(len(self._literals)):
            while len(
                undecided := np.flatnonzero(
                    ~self._unpack_literal_bits(self._feasible[index]) & ~self._is_refuted[index]
                )
            ):
                if not self._solve_with_literals([index, undecided[0]], undecided):
                    self._is_refuted[index, undecided[0]] = self._is_refuted[undecided[0], index] = True
        return self._unpack_literal_bits(self._feasible)

    def _refute_by_propagation(self, index: int) -> None:
        _, implied = self._solver.propagate([int(self._literals[index])])
        is_refuted = np.isin(-self._literals, implied)
        self._is_refuted[index, is_refuted] = self._is_refuted[is_refuted, index] = True

    def _solve_with_literals(self, indices: list[int], preferred_indices: NDArray[np.intp]) -> bool:
        """Return whether the literals `indices` are feasible together, and record the pairs of the model."""
        solver, counts = self._solver, self._solver.accum_stats()
        self._transfer_count += self._variable_count + len(self._literals)
        remaining_operation_count = (
            _MAX_OPERATION_COUNT - counts["propagations"] - _OPERATIONS_PER_TRANSFER * self._transfer_count
        )
        if min(remaining_operation_count, _MAX_CONFLICT_COUNT - counts["conflicts"]) <= 0:
            raise _WorkLimitError
        solver.conf_budget(_MAX_CONFLICT_COUNT - counts["conflicts"])
        solver.prop_budget(remaining_operation_count)
        phases = self._variables * self._generator.choice([-1, 1], len(self._variables))
        preferred_indices = self._generator.permutation(preferred_indices)
        phases[preferred_indices // 2] = self._literals[preferred_indices]
        solver.set_phases(phases.tolist())
        # PySAT requires distinct assumptions.
        is_satisfiable = solver.solve_limited(list(dict.fromkeys(self._literals[indices].tolist())))
        if is_satisfiable is None:
            raise _WorkLimitError
        if is_satisfiable:
            is_true = np.array(solver.get_model())[np.abs(self._literals) - 1] == self._literals
            self._feasible[is_true] |= np.packbits(is_true)
            self._is_seen |= is_true
        return bool(is_satisfiable)

    def _unpack_literal_bits(self, packed: NDArray[np.uint8]) -> Rows:
        return np.unpackbits(packed, axis=-1, count=len(self._literals)).view(np.bool_)
