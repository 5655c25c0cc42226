"""Gate a PySAT-based sampler from a test suite: pytest examples/test_pysat_sampler.py"""

import random

import pytest
from pysat.formula import CNF
from pysat.solvers import Solver

import samplercheck

FORMULA = CNF(from_clauses=[[1, 2, 3], [-1, 4], [-2, -3, 5]])


def sample_by_rejection(cnf, count, seed):
    """Uniform: keep the random assignments that the solver accepts."""
    generator = random.Random(seed)
    rows = []
    with Solver(bootstrap_with=cnf.clauses) as solver:
        while len(rows) < count:
            literals = [generator.choice((variable, -variable)) for variable in cnf.sampling_set]
            if solver.solve(assumptions=literals):
                rows.append(literals)
    return rows


def sample_by_random_phases(cnf, count, seed):
    """Fast, but biased: the solver repairs an assignment that is not a solution."""
    generator = random.Random(seed)
    rows = []
    with Solver(bootstrap_with=cnf.clauses) as solver:
        for _ in range(count):
            solver.set_phases([generator.choice((variable, -variable)) for variable in cnf.sampling_set])
            solver.solve()
            rows.append(solver.get_model())
    return rows


def test_rejection_sampler_is_uniform():
    samplercheck.assert_close(FORMULA, sample_by_rejection, max_tv=0.1, seed=1)


def test_random_phases_are_not_uniform():
    with pytest.raises(AssertionError, match="fail"):
        samplercheck.assert_close(FORMULA, sample_by_random_phases, max_tv=0.05, seed=1)
