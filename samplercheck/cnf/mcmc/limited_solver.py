"""An incremental SAT solver with a limit on its total work, counted in operations so that results are reproducible."""

from typing import Self

from pysat.solvers import Glucose4

from samplercheck.cnf.formula import CnfFormula

_MAX_CONFLICTS = 20_000
_MAX_OPERATIONS = 10_000_000


class LimitedSolver:
    """For preprocessing only. Its answers depend on earlier queries, so it must never decide a move."""

    def __init__(self, formula: CnfFormula) -> None:
        """`formula` has no XORs."""
        self._solver = Glucose4(bootstrap_with=formula.list_clauses())
        # Every variable must be declared to be part of a model.
        self._solver.add_clause([formula.variable_count + 1, -formula.variable_count - 1])
        self._variable_count = formula.variable_count
        self._transferred_literals = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._solver.delete()

    def is_exhausted(self) -> bool:
        return min(self._get_remaining_budgets()) <= 0

    def count_conflicts(self) -> int:
        return int(self._solver.accum_stats()["conflicts"])

    def solve(self, assumptions: list[int]) -> bool | None:
        """None once a limit is reached."""
        conflicts, operations = self._get_remaining_budgets()
        if min(conflicts, operations) <= 0:
            return None
        self._transferred_literals += len(assumptions)
        self._solver.conf_budget(conflicts)
        self._solver.prop_budget(operations)
        return self._solver.solve_limited(assumptions)

    def get_model(self) -> list[int]:
        """One literal for each variable, in order, after `solve` returned True."""
        self._transferred_literals += 8 * self._variable_count
        return self._solver.get_model()[: self._variable_count]

    def get_core(self) -> list[int]:
        """Assumptions that contradict each other, after `solve` returned False."""
        return self._solver.get_core() or []

    def set_phases(self, literals: list[int]) -> None:
        self._solver.set_phases(literals)

    def add_unit_clause(self, literal: int) -> None:
        self._solver.add_clause([literal])

    def _get_remaining_budgets(self) -> tuple[int, int]:
        counts = self._solver.accum_stats()
        operations = counts["propagations"] + self._transferred_literals
        return _MAX_CONFLICTS - counts["conflicts"], _MAX_OPERATIONS - operations
