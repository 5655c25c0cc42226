"""Estimates the SUBCOND distance by an adaptive DistEstimate: earlier paths determine the plan of later ones."""

from samplercheck.estimators.base import (
    Bounds,
    BoundsGenerator,
    DistanceEstimator,
    NamedBoundsGenerator,
    PrecisionTarget,
    find_unconditionable_sampler,
    name_bounds,
)
from samplercheck.estimators.subcond.forecast import forecast_budget_shortfall
from samplercheck.estimators.subcond.level_statistics import LevelStatistics
from samplercheck.estimators.subcond.path_scores import sample_path
from samplercheck.estimators.subcond.planner import MIN_PATHS_PER_ITERATION, PathPlanner
from samplercheck.estimators.subcond.prefix_bound import estimate_prefix_lower_bound
from samplercheck.estimators.subcond.sweep import SweepPlan, sample_sweep
from samplercheck.estimators.subcond.sweep_planner import SweepPlanner
from samplercheck.session.comparison import Comparison
from samplercheck.session.session import Session
from samplercheck.stats.betting import BettingInterval

_MAX_TASKS_PER_ITERATION = 256


class SubcondDistanceEstimator(DistanceEstimator):
    distance_names = ("subcond",)

    def get_skip_reason(self, comparison: Comparison) -> str | None:
        return find_unconditionable_sampler(comparison)

    def estimate_bounds(self, session: Session, target: PrecisionTarget) -> NamedBoundsGenerator:
        return name_bounds(self.distance_names, estimate_subcond_distance(session, target))


def estimate_subcond_distance(session: Session, target: PrecisionTarget) -> BoundsGenerator:
    """Bound the TV distance between the chain distributions, which draw each variable given the preceding ones.

    Guarantee: all yielded bounds hold simultaneously with probability at least 1 - delta, in finite samples.

    Assumes independent calls; the rows of one call may be dependent. A variable that the formula forces gets one call
    on each path, and a path on which that call contradicts it gets the extreme scores. Later paths then estimate
    forced variables like any other.

    If whole paths are forecast to need far more than the budget, it gives a lower bound from truncated paths. That is
    decided by calls that enter no bound, so either method has all of delta.

    Returns:
        A generator of bounds, whose return value is the stop reason: "budget", "not converging" or "precision".
    """
    if not session.comparison.column_count:
        yield Bounds(0.0, 0.0, "finite-sample")
        return "precision"
    if shortfall := forecast_budget_shortfall(session, target):
        unbiased_estimator = _estimate_both_bounds(session, target) if shortfall.allows_sweeps else None
        return (yield from estimate_prefix_lower_bound(session, target, shortfall.sample_count, unbiased_estimator))
    return (yield from _estimate_both_bounds(session, target))


def _estimate_both_bounds(session: Session, target: PrecisionTarget) -> BoundsGenerator:
    """Run iterations of paths, or of sweeps while the sampler seems accurate. All bet with the same wealth."""
    interval = BettingInterval(target.delta)
    statistics = LevelStatistics(session.comparison)
    path_planner, sweep_planner = PathPlanner(statistics, target), SweepPlanner(statistics)
    bounds = Bounds()
    total_task_count = 0
    remaining_task_count = 0.0
    while True:
        upper_target = path_planner.update_target(bounds)
        sweep_plan = sweep_planner.create_plan(upper_target) if bounds.lower < upper_target / 4 else None
        previous_sample_count = session.counters.sample_count
        task_count = _select_task_count(total_task_count, remaining_task_count)
        if sweep_plan:
            task_count = _run_sweeps(session, interval, sweep_planner, sweep_plan, task_count)
            remaining_task_count = sweep_planner.forecast_sweep_count(interval, sweep_plan)
        else:
            task_count = _run_paths(session, interval, path_planner, sweep_planner, task_count)
            remaining_task_count = path_planner.forecast_path_count(interval)
        if not task_count:
            return "budget"
        total_task_count += task_count
        sample_count = session.counters.sample_count
        remaining_sample_count = remaining_task_count * (sample_count - previous_sample_count) / task_count
        bounds = Bounds(
            interval.lower,
            interval.upper,
            "finite-sample",
            forecast_sample_count=sample_count + remaining_sample_count,
            point_estimate=0.0 if sweep_plan else path_planner.get_point_estimate(),
        )
        yield bounds


def _select_task_count(total_task_count: int, remaining_task_count: float) -> int:
    """Return the even size of the next iteration: large enough for the workers, but rarely past the target."""
    task_count = max(
        MIN_PATHS_PER_ITERATION, min(total_task_count / 2, remaining_task_count / 3), total_task_count / 16
    )
    return 2 * round(min(_MAX_TASKS_PER_ITERATION, task_count) / 2)


def _run_paths(
    session: Session, interval: BettingInterval, planner: PathPlanner, sweep_planner: SweepPlanner, path_count: int
) -> int:
    """Bet on at most `path_count` whole paths, and on paths that end with the head. Return the count of the former."""
    plan = planner.create_plan()
    head_plan = plan._replace(call_counts=plan.call_counts[: plan.head_level_count])
    path_call_count, head_call_count = 2 * int(plan.call_counts.sum()), 2 * int(head_plan.call_counts.sum())
    path_count = min(path_count, session.count_remaining_calls() // path_call_count)
    head_path_count = min(
        round(path_count * planner.compute_head_path_ratio(plan)),
        (session.count_remaining_calls() - path_count * path_call_count) // head_call_count,
    )
    plans = [plan] * path_count + [head_plan] * head_path_count
    paths = session.map_tasks(sample_path, [(path_plan, session.generate_task_seed()) for path_plan in plans])
    for path in paths[:path_count]:
        planner.bet_on_path(interval, path, plan, is_whole=True)
    for path in paths[path_count:]:
        planner.bet_on_path(interval, path, head_plan, is_whole=False)
    # A forced error has an unknown rate, which the next iteration estimates.
    if session.comparison.ref is None and not any(path.has_forced_error for path in paths):
        for path in paths[:path_count]:
            sweep_planner.record_path(path, plan.call_counts)
    return path_count


def _run_sweeps(
    session: Session, interval: BettingInterval, planner: SweepPlanner, plan: SweepPlan, sweep_count: int
) -> int:
    """Bet on at most `sweep_count` sweeps, and return how many the budget allowed."""
    sweep_count = min(sweep_count, session.count_remaining_calls() // (plan.set_count * int(plan.call_counts.sum())))
    for costs in session.map_tasks(sample_sweep, [(plan, session.generate_task_seed()) for _ in range(sweep_count)]):
        planner.bet_on_sweep(interval, costs, plan)
    return sweep_count
