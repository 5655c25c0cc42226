"""The pairs of literals that the solutions of a problem can cover."""

from samplercheck.core.subcube import Rows
from samplercheck.problems.base import Problem
from samplercheck.problems.cnf import CnfProblem
from samplercheck.runtime.task_runner import TaskRunner

_MAX_COLUMN_COUNT = 3000


def compute_feasible_pairs(problem: Problem, runner: TaskRunner) -> Rows | str | None:
    """Return the matrix of `pair_feasibility.find_feasible_pairs`, or why it is not computed.

    Returns None for a problem without constraints, in which every pair is feasible.
    """
    if not isinstance(problem, CnfProblem):
        return None
    if problem.boolean_skip_reason:
        return problem.boolean_skip_reason
    if not 2 <= problem.dimensions <= _MAX_COLUMN_COUNT:
        return f"it needs 2 to {_MAX_COLUMN_COUNT:,} sampled variables"
    # Imported here, so that other audits do not load PySAT.
    from samplercheck.cnf.pair_feasibility import find_feasible_pairs

    is_feasible = runner.run_task(find_feasible_pairs, problem.formula)
    return "the SAT solver did not decide every pair within its work limit" if is_feasible is None else is_feasible
