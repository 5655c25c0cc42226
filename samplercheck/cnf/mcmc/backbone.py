"""Literals that hold in every model. In a formula made from a program, they are most of the variables."""

import numpy as np

from samplercheck.cnf.formula import CnfFormula, Literals
from samplercheck.cnf.mcmc.limited_solver import LimitedSolver


def find_backbone(formula: CnfFormula) -> Literals:
    """The part of the backbone that a SAT solver proves within its limits. `formula` has no XORs."""
    backbone = []
    with LimitedSolver(formula) as solver:
        model = solver.get_model() if solver.solve([]) else []
        candidates = set(model)
        solver.set_phases([-literal for literal in model])
        for literal in model:
            if literal not in candidates:
                continue
            is_satisfiable = solver.solve([-literal])
            if is_satisfiable is None:
                break
            if is_satisfiable:
                candidates.intersection_update(solver.get_model())
                solver.set_phases([-candidate for candidate in candidates])
            else:
                backbone.append(literal)
                solver.add_unit_clause(literal)
    return np.array(backbone, np.int32)
