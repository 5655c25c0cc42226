"""Decide exactly whether the hidden variables that no gate defines can satisfy their clauses."""

from functools import cached_property
from typing import Any

import numpy as np
from pysat.solvers import Minisat22

from samplercheck.cnf.formula import CnfFormula
from samplercheck.cnf.mcmc.definitions import Definitions
from samplercheck.cnf.propagation import UnitPropagator
from samplercheck.core.bit_planes import BitPlanes, unpack_bit_planes
from samplercheck.core.subcube import Rows


class ResidualSolver:
    """Unit propagation, then an incremental SAT solver.

    The solver has no conflict limit, so an answer depends on the row alone and never on the earlier queries.
    """

    def __init__(self, formula: CnfFormula) -> None:
        self.boundary = formula.sampling_set
        """The inputs and gate outputs that occur in the residual clauses."""
        self.literal_count = len(formula.clauses)
        self._formula = formula

    @classmethod
    def from_definitions(cls, definitions: Definitions, variable_count: int) -> "ResidualSolver":
        clauses = np.array([literal for clause in definitions.residual_clauses for literal in (*clause, 0)], np.int32)
        known = [*definitions.inputs, *(abs(gate.literal) for gate in definitions.gates)]
        return cls(CnfFormula(variable_count, clauses, np.intersect1d(np.abs(clauses), known).astype(np.int32)))

    def __reduce__(self) -> tuple[Any, ...]:
        return ResidualSolver, (self._formula,)

    def find_satisfiable_rows(self, planes: BitPlanes, is_selected: Rows) -> Rows:
        """For each selected row of a circuit's `planes`, whether it extends to a model of the residual clauses."""
        if not self.literal_count:
            return np.ones(is_selected.sum(), np.bool_)
        rows = unpack_bit_planes(planes[self.boundary], len(is_selected)).T[is_selected]
        propagated = self._propagator.propagate_rows(rows)
        is_satisfiable = ~unpack_bit_planes(propagated.refuted, len(rows))
        is_undecided = is_satisfiable & ~unpack_bit_planes(propagated.satisfied, len(rows))
        if is_undecided.any():
            distinct_rows, inverse = np.unique(rows[is_undecided], axis=0, return_inverse=True)
            assumptions = np.where(distinct_rows, self.boundary, -self.boundary)
            answers = np.array([self._solver.solve(literals.tolist()) for literals in assumptions])
            is_satisfiable[is_undecided] = answers[inverse.ravel()]
        return is_satisfiable

    @cached_property
    def _propagator(self) -> UnitPropagator:
        return UnitPropagator(self._formula)

    @cached_property
    def _solver(self) -> Minisat22:
        return Minisat22(bootstrap_with=self._formula.list_clauses())
