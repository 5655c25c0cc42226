"""Decides whether sweeps are the cheaper way to an upper bound, and selects their set sizes."""

import math

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.arrays import Float64Array
from samplercheck.estimators.subcond.level_statistics import LevelStatistics
from samplercheck.estimators.subcond.path_scores import SampledPath
from samplercheck.estimators.subcond.sweep import (
    MAX_QUADRATIC_COST,
    SweepPlan,
    compute_curvature,
    compute_max_cost,
    compute_sweep_bet,
    compute_sweep_log_returns,
)
from samplercheck.stats.betting import BettingInterval

_SMOOTHING_FACTOR = 1.2
"""The smoothing constant, as a multiple of the target upper bound."""
_MAX_UPPER_TARGET = 0.5
_MAX_COST_FRACTION = 0.65
"""Paths are cheaper if the mean costs take more than this fraction of the margin to the target."""
_COST_STANDARD_ERRORS = 2
_MIN_CLIP_STANDARD_DEVIATIONS = 3.2
"""Sets are large enough that noise is clipped only beyond this, since the part clipped off biases the cost."""
_MAX_LOG_WEALTH_LOSS = 2.5
_MIN_GROWTH_FRACTION = 0.15
"""Sweeps end if their log wealth falls `_MAX_LOG_WEALTH_LOSS` behind this fraction of a perfect sampler's."""
_SET_COUNTS = np.arange(2, 257)


class SweepPlanner:
    """Plans sweeps against an exact reference. This affects the sample count, but not the coverage of the bounds."""

    def __init__(self, statistics: LevelStatistics) -> None:
        self._statistics = statistics
        self._upper_target = 0.0
        # Estimates of the sum over levels of (p - q)^2 / (q (1 - q)), weighted by their inverse variances.
        self._chi_square_sum = self._chi_square_weight = 0.0
        self._excess_log_wealth = 0.0

    def create_plan(self, upper_target: float) -> SweepPlan | None:
        """Return the plan for an upper bound of `upper_target`, or None if sweeps are not forecast to reach it."""
        if upper_target != self._upper_target:
            self._upper_target, self._excess_log_wealth = upper_target, 0.0
        if not self._chi_square_weight or not 0 < upper_target < _MAX_UPPER_TARGET:
            return None
        smoothing = _SMOOTHING_FACTOR * upper_target
        curvature = compute_curvature(smoothing)
        if (
            curvature * self._estimate_chi_square(-_COST_STANDARD_ERRORS) > _MAX_COST_FRACTION * self._get_margin()
            or self._excess_log_wealth < -_MAX_LOG_WEALTH_LOSS
        ):
            return None
        max_set_variance = MAX_QUADRATIC_COST / curvature / _MIN_CLIP_STANDARD_DEVIATIONS**2
        call_counts = np.ceil(self._statistics.estimate_noise_variances() / max_set_variance).astype(np.int64)
        plan = SweepPlan(smoothing, call_counts, 2)
        growth_per_set = self._forecast_growth_rates(plan, _SET_COUNTS) / _SET_COUNTS
        return plan._replace(set_count=int(_SET_COUNTS[growth_per_set.argmax()]))

    def record_path(self, path: SampledPath, call_counts: NDArray[np.int64]) -> None:
        """Update the estimate of the costs from a whole path."""
        levels = np.flatnonzero(path.has_two_sets)
        first, second = (path.test - path.ref)[levels].T
        bernoulli_variances = (path.ref * (1 - path.ref))[levels, 0]
        # A deviation at a nearly forced variable has a cost that is linear, and not quadratic.
        terms = np.minimum(first * second / (bernoulli_variances + 1e-9), abs(first) + abs(second))
        set_variances = self._statistics.estimate_noise_variances() / call_counts
        self._add_chi_square(terms.sum(), float(self._statistics.estimate_open_rates() @ set_variances**2))

    def bet_on_sweep(self, interval: BettingInterval, costs: Float64Array, plan: SweepPlan) -> None:
        """Multiply the wealth of the candidates near and above the target by the sweep's return."""
        candidates = interval.get_cell_edges()[:-1]
        log_returns = compute_sweep_log_returns(costs, plan.smoothing, candidates)
        interval.add_log_returns(np.where(candidates >= self._upper_target - self._get_margin() / 2, log_returns, 0))
        [log_return] = compute_sweep_log_returns(costs, plan.smoothing, np.array([self._upper_target]))
        min_growth_rate = _MIN_GROWTH_FRACTION * compute_sweep_bet(plan.smoothing) * self._get_margin()
        self._excess_log_wealth += log_return - min_growth_rate
        curvature = compute_curvature(plan.smoothing)
        variance = self._estimate_pair_variance(plan) / math.comb(plan.set_count, 2)
        self._add_chi_square(costs.sum() / curvature, variance / curvature**2)

    def forecast_sweep_count(self, interval: BettingInterval, plan: SweepPlan) -> float:
        """Return the number of additional sweeps that the upper bound is forecast to need to reach the target."""
        [growth_rate] = self._forecast_growth_rates(plan, np.array([plan.set_count]))
        return interval.get_missing_log_wealth(self._upper_target) / max(growth_rate, 1e-9)

    def _get_margin(self) -> float:
        """Return the target minus the bound that a perfect sampler would get from infinitely many sweeps."""
        return self._upper_target * (1 - _SMOOTHING_FACTOR / 4)

    def _add_chi_square(self, chi_square: float, variance: float) -> None:
        weight = 1 / (variance + 1e-9)
        self._chi_square_sum += weight * chi_square
        self._chi_square_weight += weight

    def _estimate_chi_square(self, standard_error_count: float) -> float:
        weight = self._chi_square_weight
        return max(0.0, self._chi_square_sum / weight + standard_error_count / math.sqrt(weight))

    def _estimate_pair_variance(self, plan: SweepPlan) -> float:
        """Return the variance that noise gives the sum of a sweep's costs, with two sets at each node."""
        set_variances = self._statistics.estimate_noise_variances() / plan.call_counts
        visit_probability = compute_max_cost(0.5, plan.smoothing) / compute_max_cost(0.0, plan.smoothing)
        node_variances = (compute_curvature(plan.smoothing) * set_variances) ** 2 / visit_probability
        return float(self._statistics.estimate_open_rates() @ node_variances)

    def _forecast_growth_rates(self, plan: SweepPlan, set_counts: NDArray[np.int64]) -> Float64Array:
        """Return the mean log return of a sweep at the target, for each of `set_counts`."""
        cost = compute_curvature(plan.smoothing) * self._estimate_chi_square(-1)
        gap = max(self._get_margin() - cost, (1 - _MAX_COST_FRACTION) * self._get_margin())
        bet = compute_sweep_bet(plan.smoothing)
        return bet * gap - bet**2 * self._estimate_pair_variance(plan) / (set_counts * (set_counts - 1))
