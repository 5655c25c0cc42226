"""Decides which variables are functions of others, and computes the sampled columns that a table lacks."""

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from samplercheck.cnf.formula import CnfFormula, Literals
from samplercheck.cnf.propagation import UnitPropagator
from samplercheck.cnf.sat_solvers import create_pysat_solver
from samplercheck.core.bit_planes import unpack_bit_planes
from samplercheck.core.subcube import Rows

_CONFLICT_LIMIT = 100_000
_CONFLICTS_PER_ATTEMPT, _MAX_INCONCLUSIVE_ATTEMPTS = 500, 40
_MAX_CHUNK_BITS = 2**26


def find_undetermined_columns(formula: CnfFormula, is_given: Rows) -> list[int]:
    """Return the indices of the missing columns that are not proved to be functions of the given columns."""
    formula = formula.encode_xors_as_clauses()
    solver, copy_numbers = _create_padoa_solver(formula, formula.sampling_set[is_given])
    missing_columns = np.flatnonzero(~is_given)
    variables = formula.sampling_set[missing_columns]
    is_constrained = np.isin(variables, np.abs(formula.clauses))
    is_undetermined = ~is_constrained
    for index, variable in enumerate(variables.tolist()):
        if is_undetermined[index]:
            continue
        solver.conf_budget(_CONFLICT_LIMIT)
        is_satisfiable = solver.solve_limited([variable, -int(copy_numbers[variable])])
        is_undetermined[index] = is_satisfiable is not False
        if is_satisfiable:
            values = np.array([0, *solver.get_model()]) > 0
            is_undetermined |= values[variables] != values[copy_numbers[variables]]
    return missing_columns[is_undetermined].tolist()


def prove_unsampled_variables_determined(formula: CnfFormula) -> bool:
    """Return True if the sampling set determines all other variables, and False if not or if the proof is too hard."""
    formula = formula.encode_xors_as_clauses()
    solver, copy_numbers = _create_padoa_solver(formula, formula.sampling_set)
    pending_variables = deque(np.setdiff1d(np.arange(1, formula.variable_count + 1), formula.sampling_set).tolist())
    attempt_count = _MAX_INCONCLUSIVE_ATTEMPTS
    with solver:
        while pending_variables and attempt_count:
            variable = pending_variables.popleft()
            copy = int(copy_numbers[variable])
            solver.conf_budget(_CONFLICTS_PER_ATTEMPT)
            is_satisfiable = solver.solve_limited([variable, -copy])
            if is_satisfiable:
                return False
            if is_satisfiable is None:
                pending_variables.append(variable)
                attempt_count -= 1
            else:
                # By symmetry the copies are equal, which makes the proof easy for the gates that read this variable.
                solver.append_formula([[-variable, copy], [variable, -copy]])
    return not pending_variables


def _create_padoa_solver(formula: CnfFormula, shared_variables: Literals) -> tuple[Any, Literals]:
    """Return a solver of two copies of `formula` that share `shared_variables`, and each variable's copy.

    The shared variables determine a variable exactly if it equals its copy in every solution (Padoa's method).
    """
    copy_numbers = np.arange(formula.variable_count + 1, dtype=np.int32) + np.int32(formula.variable_count)
    copy_numbers[shared_variables] = shared_variables
    copied_clauses = np.sign(formula.clauses) * copy_numbers[np.abs(formula.clauses)]
    doubled = replace(
        formula, variable_count=2 * formula.variable_count, clauses=np.append(formula.clauses, copied_clauses)
    )
    return create_pysat_solver(doubled), copy_numbers


def fill_determined_columns(formula: CnfFormula, rows: Rows, is_given: Rows) -> Rows:
    """Return a copy of `rows` with the missing columns filled. The given columns must determine them.

    A row whose given values extend to no solution gets arbitrary values, and so remains invalid.
    """
    given_variables, missing_variables = formula.sampling_set[is_given], formula.sampling_set[~is_given]
    # The propagator accepts prefixes of rows, so the given columns come first.
    reordered = replace(formula, sampling_set=np.append(given_variables, missing_variables), weights=None)
    propagator = UnitPropagator(reordered)
    residual = propagator.build_residual_formula()
    missing_plane_indices = residual.sampling_set[len(given_variables) :] - 1
    solver = create_pysat_solver(formula)
    completed = rows.copy()
    chunk_size = max(512, _MAX_CHUNK_BITS // residual.variable_count)
    for start in range(0, len(rows), chunk_size):
        given_values = rows[start : start + chunk_size, is_given]
        row_count = len(given_values)
        result = propagator.propagate_rows(given_values, features=True)
        missing_values = unpack_bit_planes(result.features[missing_plane_indices], row_count).T
        # An unassigned variable reads as false, so the candidate row is verified by a second propagation.
        is_solution = propagator.propagate_rows(np.hstack([given_values, missing_values])).satisfied
        is_decided = unpack_bit_planes(is_solution | result.refuted, row_count)
        for index in np.flatnonzero(~is_decided):
            assumptions = np.where(given_values[index], given_variables, -given_variables).tolist()
            if solver.solve(assumptions):
                missing_values[index] = np.array(solver.get_model())[missing_variables - 1] > 0
        completed[start : start + chunk_size, ~is_given] = missing_values
    return completed
