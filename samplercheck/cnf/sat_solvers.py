"""Creates SAT solvers for a formula.

pycryptosat is optional, and pyganak's wheel overwrites it with another version. So it only decides satisfiability,
on which all solvers agree. Models, cores and answers under a conflict limit come from PySAT.
"""

import importlib.util
import threading
from collections.abc import Callable
from typing import Any

from samplercheck.cnf.formula import CnfFormula


def load_into_solver(solver: Any, formula: CnfFormula) -> Any:
    """Add `formula` to a pycryptosat or pycmsgen `solver`, and return the solver."""
    if formula.variable_count:
        # These solvers create variables on first use. A tautology on the last variable creates all of them.
        solver.add_clause([formula.variable_count, -formula.variable_count])
    solver.add_clauses(formula.clauses)
    for variables, parity in formula.list_parity_constraints():
        solver.add_xor_clause(variables, parity)
    return solver


def create_pysat_solver(formula: CnfFormula) -> Any:
    """Return a PySAT solver of `formula`. Index v - 1 of its models holds the literal of variable v."""
    # Imported here, so that an audit with pycryptosat and a circuit does not load PySAT.
    from pysat.solvers import Glucose4

    formula = formula.encode_xors_as_clauses()
    solver = Glucose4(bootstrap_with=formula.list_clauses())
    # Every variable must be declared to be part of a model.
    solver.add_clause([formula.variable_count + 1, -formula.variable_count - 1])
    return solver


def create_satisfiability_oracle(formula: CnfFormula) -> Callable[[list[int]], bool]:
    """Return a function that decides whether `formula` is satisfiable under a list of assumptions."""
    if not _has_pycryptosat():
        pysat_solver = create_pysat_solver(formula)
        # PySAT requires distinct assumptions.
        return lambda assumptions: pysat_solver.solve(list(dict.fromkeys(assumptions)))
    solver = _create_pycryptosat_solver(formula)
    return lambda assumptions: bool(solver.solve(assumptions)[0])


def check_satisfiability(formula: CnfFormula, timeout: float) -> bool | None:
    """Return whether `formula` is satisfiable, or None if `timeout` seconds elapse."""
    # A solver allocates about 500 bytes for each variable, also for one in no constraint.
    formula, _ = formula.remove_unused_variables()
    if _has_pycryptosat():
        return _create_pycryptosat_solver(formula, time_limit=timeout).solve()[0]
    with create_pysat_solver(formula) as solver:
        timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), solver.interrupt)
        timer.start()
        try:
            return solver.solve_limited(expect_interrupt=True)
        finally:
            timer.cancel()
            timer.join()


def _has_pycryptosat() -> bool:
    """It is preferred because it reads clauses from an array, and solves XORs by Gaussian elimination."""
    return importlib.util.find_spec("pycryptosat") is not None


def _create_pycryptosat_solver(formula: CnfFormula, **options: float) -> Any:
    import pycryptosat

    return load_into_solver(pycryptosat.Solver(**options), formula)
