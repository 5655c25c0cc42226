"""Finds the constraint that an invalid row violates."""

from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np

from samplercheck.cnf.formula import CnfFormula
from samplercheck.cnf.sat_solvers import create_pysat_solver
from samplercheck.core.subcube import Rows

_CONFLICT_LIMIT = 100_000


class ViolatedConstraint(NamedTuple):
    literals: list[int]
    clause_index: int | None
    """The index among the formula's clauses, or None for an XOR."""


def find_violated_constraint(formula: CnfFormula, row: Rows) -> ViolatedConstraint | None:
    """Return a clause or an XOR that is false under `row` and unit propagation, or None if there is none.

    A constraint that is false without propagation takes precedence.
    """
    clauses = formula.list_clauses()
    constraints = [*clauses, *map(list, formula.xors)]
    true_literals = set(_list_row_literals(formula, row))
    constraint_indices = defaultdict(list)
    for index, literals in enumerate(constraints):
        for literal in literals:
            constraint_indices[abs(literal)].append(index)
    # Implied literals wait in `pending_literals`, so the first pass over the constraints sees only the row.
    pending_literals: deque[int] = deque()
    indices = list(range(len(constraints)))
    while True:
        for index in indices:
            literals, is_xor = constraints[index], index >= len(clauses)
            true_count = sum(literal in true_literals for literal in literals)
            if true_count and not is_xor:
                continue
            unassigned = {literal for literal in literals if true_literals.isdisjoint((literal, -literal))}
            if not unassigned and true_count % 2 == 0:
                return ViolatedConstraint(literals, None if is_xor else index)
            if len(unassigned) == 1:
                pending_literals.append(-unassigned.pop() if true_count % 2 else unassigned.pop())
        if not pending_literals:
            return None
        literal = pending_literals.popleft()
        indices = []
        if true_literals.isdisjoint((literal, -literal)):
            true_literals.add(literal)
            indices = constraint_indices[abs(literal)]


def find_conflicting_literals(formula: CnfFormula, row: Rows) -> list[int]:
    """Return literals of `row` that no solution has together, or an empty list if the solver finds none."""
    with create_pysat_solver(formula) as solver:
        solver.conf_budget(_CONFLICT_LIMIT)
        if solver.solve_limited(_list_row_literals(formula, row)) is not False:
            return []
        return sorted(solver.get_core() or [], key=abs)


def _list_row_literals(formula: CnfFormula, row: Rows) -> list[int]:
    return np.where(row, formula.sampling_set, -formula.sampling_set).tolist()
