import itertools

import numpy as np
import pytest

from samplercheck.cnf import sat_solvers
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.cnf.formula import CnfFormula
from samplercheck.cnf.solver_support import SolverSupport
from tests.cnf.brute_force import enumerate_rows, enumerate_solutions, generate_random_formula


@pytest.fixture(autouse=True)
def hide_pycryptosat(monkeypatch):
    monkeypatch.setattr(sat_solvers, "_has_pycryptosat", lambda: False)


def test_pysat_decisions_match_brute_force():
    for seed in range(100):
        formula = generate_random_formula(np.random.default_rng(seed))
        expected = enumerate_solutions(formula)[0]
        assert sat_solvers.check_satisfiability(formula, 60) == expected.any()
        assert (SolverSupport(formula).contains_rows(enumerate_rows(formula.dimensions)) == expected).all()


def test_timeout_gives_no_answer():
    # The pigeonhole principle takes a CDCL solver exponential time.
    variables = np.arange(1, 16 * 15 + 1).reshape(16, 15)
    clauses = [*variables, *(pair for column in -variables.T for pair in itertools.combinations(column, 2))]
    literals = np.array([literal for clause in clauses for literal in (*clause, 0)], np.int32)
    assert sat_solvers.check_satisfiability(CnfFormula(variables.size, literals, variables.ravel()), 0.05) is None


@pytest.mark.parametrize(("xor", "expected"), [("x-500 900", True), ("x500 900", False)])
def test_satisfiability_ignores_unused_variables(xor, expected):
    formula = parse_dimacs(f"p cnf 1000 3\nc ind 900 7 500 0\n500 0\n-500 900 0\n{xor} 0\n")
    reduced, columns = formula.remove_unused_variables()
    assert (reduced.variable_count, reduced.sampling_set.tolist(), columns.tolist()) == (2, [2, 1], [0, 2])
    assert sat_solvers.check_satisfiability(formula, 10) is expected
