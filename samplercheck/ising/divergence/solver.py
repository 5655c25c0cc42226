"""Selects the solver for each divergence: an exact one where feasible, and otherwise Monte Carlo."""

import math
from typing import NamedTuple

from samplercheck.core.errors import InputError
from samplercheck.ising import elimination
from samplercheck.ising.divergence.definitions import Divergence
from samplercheck.ising.divergence.exact import MAX_ENUMERATED_SPIN_COUNT, EliminationSolver, EnumerationSolver
from samplercheck.ising.divergence.model_family import ModelFamily
from samplercheck.ising.divergence.model_pair import ModelPair
from samplercheck.ising.divergence.monte_carlo import MonteCarloSolver
from samplercheck.ising.divergence.result import DivergenceInterval
from samplercheck.ising.divergence.settings import MonteCarloSettings
from samplercheck.runtime.task_runner import RunStopped
from samplercheck.runtime.thread_pool import ThreadPool

# The squares of smaller differences underflow.
MIN_PARAMETER_DIFFERENCE = 1e-100
# The limit on table cells, summed over all sampled models: 1 GiB.
_MAX_TOTAL_CELL_COUNT = 2**27


class SolverResult(NamedTuple):
    intervals: dict[str, DivergenceInterval]
    sample_count: int = 0
    intermediate_model_count: int = 0


def compute_divergences(
    pair: ModelPair, divergences: list[Divergence], settings: MonteCarloSettings, thread_pool: ThreadPool
) -> SolverResult:
    """Compute `divergences` for `pair`. Any `settings.oracle` except "auto" forces Monte Carlo.

    A divergence that is unfinished when `thread_pool` times out is reported as unreliable.

    Raises:
        InputError: The models differ by less than MIN_PARAMETER_DIFFERENCE, or the oracle is "elimination" and the
            tables exceed their limit.
    """
    if pair.is_identical:
        return SolverResult(
            {divergence.name: DivergenceInterval.create_exact("identical", -math.inf) for divergence in divergences}
        )
    if pair.delta.max_local_field < MIN_PARAMETER_DIFFERENCE:
        raise InputError(f"the models differ, but by less than {MIN_PARAMETER_DIFFERENCE:g}, the limit")
    intervals: dict[str, DivergenceInterval] = {}
    try:
        if settings.oracle == "auto" and pair.mu.n <= MAX_ENUMERATED_SPIN_COUNT:
            enumeration_solver = EnumerationSolver(pair, thread_pool.raise_if_expired)
            for divergence in divergences:
                intervals[divergence.name] = enumeration_solver.compute_divergence(divergence)
            return SolverResult(intervals)
        plan = elimination.find_best_elimination_plan(pair.mu) if settings.oracle in ("auto", "elimination") else None
        elimination_solver = EliminationSolver(pair, plan, thread_pool.raise_if_expired) if plan else None
        for divergence in divergences:
            if (
                elimination_solver
                and settings.oracle == "auto"
                and (interval := elimination_solver.compute_divergence(divergence))
            ):
                intervals[divergence.name] = interval
    except RunStopped:
        timeout_interval = DivergenceInterval.create_unreliable(
            None, "--timeout ended the run before this was computed"
        )
        return SolverResult(
            {divergence.name: intervals.get(divergence.name, timeout_interval) for divergence in divergences}
        )
    remaining = [divergence for divergence in divergences if divergence.name not in intervals]
    if (
        plan
        and plan.cell_count * len({t for divergence in remaining for t in divergence.model_positions})
        > _MAX_TOTAL_CELL_COUNT
    ):
        elimination_solver = None
    if settings.oracle == "elimination" and elimination_solver is None:
        raise InputError("these models are too wide for --oracle elimination")
    if not remaining:
        return SolverResult(intervals)
    family = ModelFamily(pair, remaining, elimination_solver)
    intervals |= MonteCarloSolver(family, settings, thread_pool).estimate_divergences()
    return SolverResult(intervals, family.sample_count, len(family.models))
