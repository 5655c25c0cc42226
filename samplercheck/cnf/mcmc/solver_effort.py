"""Measures how hard a formula is for a SAT solver with random phases, without a clock."""

import numpy as np

from samplercheck.cnf.formula import CnfFormula
from samplercheck.cnf.mcmc.limited_solver import LimitedSolver

_MAX_SOLUTION_COUNT = 8


def measure_conflicts_per_solution(formula: CnfFormula) -> float:
    """Return the mean number of conflicts over a few seeded solves. XORs are ignored."""
    generator, variables = np.random.default_rng(0), np.arange(1, formula.variable_count + 1)
    solve_count = 0
    with LimitedSolver(formula) as solver:
        while solve_count < _MAX_SOLUTION_COUNT and not solver.is_exhausted():
            solver.set_phases((variables * generator.choice([-1, 1], len(variables))).tolist())
            solver.solve([])
            solve_count += 1
        return solver.count_conflicts() / max(1, solve_count)
