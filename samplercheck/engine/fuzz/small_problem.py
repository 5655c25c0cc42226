"""A small formula as a `Problem` whose circuit is built in this process, in about a millisecond.

These circuits only guide the search. A reported interval rests on the verified circuit of the ordinary compiler.
"""

from functools import cache

import numpy as np

from samplercheck.cnf.ddnnf.circuit import Circuit
from samplercheck.cnf.ddnnf.distribution import CircuitDistribution
from samplercheck.cnf.formula import CnfFormula
from samplercheck.problems.cnf import CnfProblem
from samplercheck.runtime.task_runner import TaskRunner

DISPLAY_NAME = "a generated formula"

_Clauses = frozenset[frozenset[int]]


class SmallCnfProblem(CnfProblem):
    def __init__(self, formula: CnfFormula, circuit: Circuit, runner: TaskRunner) -> None:
        super().__init__(DISPLAY_NAME, "", formula, runner, compile_timeout=0.0)
        self.distribution = CircuitDistribution(circuit, formula.weights)

    def require_solution(self) -> None:
        """Do nothing: only a satisfiable formula has a circuit."""

    def compile_distribution(self) -> CircuitDistribution:
        return self.distribution

    def try_compile_distribution(self) -> CircuitDistribution:
        return self.distribution

    def get_log2_solution_count(self) -> float:
        return self.distribution.log2_solutions


def compile_small_formula(formula: CnfFormula) -> Circuit | None:
    """Return a decision diagram of `formula` on its sampling set, or None if it is unsatisfiable.

    It is the Shannon expansion, with a cache of residual formulas. Its worst case is exponential in the variable count.
    """
    column_by_variable = {variable: column for column, variable in enumerate(formula.sampling_set.tolist())}
    literal_count = 2 * formula.dimensions
    is_or: list[bool] = []
    starts, children = [0], list[int]()

    def add_gate(is_or_gate: bool, gate_children: list[int]) -> int:
        is_or.append(is_or_gate)
        children.extend(gate_children)
        starts.append(len(children))
        return literal_count + len(is_or) - 1

    true_slot = add_gate(False, [])

    @cache
    def expand_clauses(clauses: _Clauses) -> int | None:
        """Return the slot of `clauses`, or None if they are unsatisfiable."""
        if not clauses:
            return true_slot
        if frozenset() in clauses:
            return None
        variables = {abs(literal) for clause in clauses for literal in clause}
        unit_variables = {abs(literal) for clause in clauses if len(clause) == 1 for literal in clause}
        variable = min(unit_variables or variables & column_by_variable.keys() or variables)
        slots = [expand_clauses(_assign_literal(clauses, literal)) for literal in (-variable, variable)]
        branches = [(value, slot) for value, slot in enumerate(slots) if slot is not None]
        if not branches:
            return None
        if variable not in column_by_variable:
            # Either a unit clause leaves one branch, or no sampled variable is left and both branches are true.
            return branches[0][1]
        first_slot = 2 * column_by_variable[variable]
        return add_gate(True, [add_gate(False, [first_slot + value, slot]) for value, slot in branches])

    root_slot = expand_clauses(frozenset(map(frozenset, formula.encode_xors_as_clauses().list_clauses())))
    if root_slot is None:
        return None
    add_gate(False, [root_slot])
    return Circuit(literal_count, np.array(is_or), np.array(starts, np.int32), np.array(children, np.int32))


def _assign_literal(clauses: _Clauses, literal: int) -> _Clauses:
    return frozenset(clause - {-literal} for clause in clauses if literal not in clause)
