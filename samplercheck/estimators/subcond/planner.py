"""Selects the call counts and bets of the SUBCOND estimator's paths from earlier paths."""

import math
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.estimators.base import Bounds, PrecisionTarget
from samplercheck.estimators.subcond.level_statistics import LevelStatistics
from samplercheck.estimators.subcond.path_scores import PathPlan, SampledPath, compute_bracket_scores
from samplercheck.stats.betting import BettingInterval, compute_kelly_bet

MIN_PATHS_PER_ITERATION = 4
_MAX_BRACKET_GAP = 1.1
"""The mean of high - low, in half-widths, above which larger sets are more efficient than more paths."""
_GAP_STANDARD_ERRORS = 1.8
_BET_GAP_FACTOR = 1.5
"""A run ends when its wealth is above average, so bets for a larger gap than the planned one end it sooner."""
_MIN_PATHS_FOR_HEAD = 8
_MAX_HEAD_PATHS_PER_PATH = 3.0
_PRIOR_SCORE_VARIANCE = 0.1


class _ScoreMoments(NamedTuple):
    mean: float
    variance: float
    standard_error: float


class _RecentScores:
    """The moments of one score. Scores from smaller sets count as at most `MIN_PATHS_PER_ITERATION` new ones."""

    def __init__(self) -> None:
        self._count = self._sum = self._squared_sum = 0.0

    def add_score(self, score: float) -> None:
        self._count += 1
        self._sum += score
        self._squared_sum += score**2

    def discount_scores(self) -> None:
        factor = min(1.0, MIN_PATHS_PER_ITERATION / self._count)
        self._count, self._sum, self._squared_sum = self._count * factor, self._sum * factor, self._squared_sum * factor

    def compute_moments(self) -> _ScoreMoments:
        if not self._count:
            return _ScoreMoments(0.5, _PRIOR_SCORE_VARIANCE, math.inf)
        mean = self._sum / self._count
        variance = (self._squared_sum - self._sum * mean + _PRIOR_SCORE_VARIANCE) / self._count
        return _ScoreMoments(mean, variance, math.sqrt(variance / self._count))


class PathPlanner:
    """Selects set sizes and bets. These affect the sample count, but not the coverage of the bounds."""

    def __init__(self, statistics: LevelStatistics, target: PrecisionTarget) -> None:
        self._statistics = statistics
        self._target = target
        self._call_count_scale = 1.0
        self._half_width = target.epsilon
        self._distance_estimate = 0.5
        self._low_scores, self._high_scores = _RecentScores(), _RecentScores()
        self._gaps_at_scale: list[float] = []

    def update_target(self, bounds: Bounds) -> float:
        """Select the half-width for the current `bounds`. Return the upper bound that an accurate sampler needs."""
        self._distance_estimate = min(max(self.get_point_estimate(), bounds.lower), bounds.upper)
        self._half_width = self._target.get_target_half_width(bounds, self._distance_estimate)
        return self._target.threshold if self._target.threshold is not None else 2 * self._half_width

    def create_plan(self) -> PathPlan:
        """Return the plan of the next whole paths. Enlarges the sets if the gap between the scores is too wide."""
        statistics, gaps = self._statistics, np.array(self._gaps_at_scale)
        if len(gaps) >= MIN_PATHS_PER_ITERATION:
            min_gap = gaps.mean() - _GAP_STANDARD_ERRORS * math.sqrt(gaps.var(ddof=1) / len(gaps))
            if min_gap > _MAX_BRACKET_GAP * self._half_width:
                self._call_count_scale *= 4 if min_gap > 4 * self._half_width else 2
                self._gaps_at_scale = []
                self._low_scores.discount_scores()
                self._high_scores.discount_scores()
        relative_noise = statistics.estimate_noise_variances() / statistics.independent_noise
        call_counts = np.maximum(1, np.round(self._call_count_scale * np.sqrt(relative_noise))).astype(np.int64)
        head_level_count = len(call_counts)
        if statistics.path_count >= _MIN_PATHS_FOR_HEAD:
            head_level_count = statistics.select_head_level_count(call_counts)
        return PathPlan(call_counts, head_level_count, not statistics.has_forced_error)

    def compute_head_path_ratio(self, plan: PathPlan) -> float:
        """Return how many paths that end with the head, and have only a low score, to add to each whole path."""
        lower_target, _ = self._get_targets()
        if lower_target <= 0 or self._distance_estimate < lower_target:
            return 0.0
        level_costs = self._statistics.estimate_open_rates() * plan.call_counts
        cost_ratio = level_costs[plan.head_level_count :].sum() / level_costs[: plan.head_level_count].sum()
        # This minimizes the sum of two widths that are each proportional to 1 / sqrt(score count).
        return float(np.clip(cost_ratio ** (2 / 3) - 1, 0, _MAX_HEAD_PATHS_PER_PATH))

    def bet_on_path(self, interval: BettingInterval, path: SampledPath, plan: PathPlan, *, is_whole: bool) -> None:
        """Bet on the scores of `path`, and only then add it to the statistics. `is_whole` enables the high score."""
        model = self._statistics.fit_deviation_model(plan.call_counts)
        low, high = compute_bracket_scores(path, plan.head_level_count, model)
        bets = self._compute_bets(interval.get_cell_edges()[:-1])
        interval.add_bracket_scores(low, high, bets if is_whole else np.maximum(bets, 0))
        self._statistics.add_path(path, plan.call_counts)
        if path.has_forced_error:
            return
        self._low_scores.add_score(low)
        if is_whole:
            self._high_scores.add_score(high)
            self._gaps_at_scale.append(high - low)

    def get_point_estimate(self) -> float:
        return (self._low_scores.compute_moments().mean + self._high_scores.compute_moments().mean) / 2

    def forecast_path_count(self, interval: BettingInterval) -> float:
        """Return the number of additional paths that `interval` is forecast to need to reach the target."""
        lower_target, upper_target = self._get_targets()
        low, high = self._low_scores.compute_moments(), self._high_scores.compute_moments()

        def forecast_side(candidate: float, gap: float, variance: float) -> float:
            gap = max(gap, self._half_width / 3)
            growth_rate = gap * min(0.7, compute_kelly_bet(gap, variance) / 2)
            return interval.get_missing_log_wealth(candidate) / growth_rate

        lower_path_count = forecast_side(lower_target, low.mean - lower_target, low.variance)
        upper_path_count = forecast_side(upper_target, upper_target - high.mean, high.variance)
        if self._target.threshold is not None:
            return upper_path_count if self._distance_estimate <= self._target.threshold else lower_path_count
        if lower_target <= 0:
            return upper_path_count
        if upper_target >= 1:
            return lower_path_count
        return (lower_path_count + upper_path_count) / 2

    def _compute_bets(self, candidates: Float64Array) -> Float64Array:
        """Return a bet for each candidate: positive on the low score, and negative on the high score.

        Its size is Kelly's for the gap at which the run is planned to end, or for a clearly larger one. It shrinks
        to 0 where earlier scores do not show on which side of the distance the candidate lies.
        """
        low, high = self._low_scores.compute_moments(), self._high_scores.compute_moments()
        half_gap = (high.mean - low.mean) / 2
        planned_gap = _BET_GAP_FACTOR * max(self._half_width - max(half_gap, 0), self._half_width / 3)

        def compute_side_bets(gaps: Float64Array, moments: _ScoreMoments) -> Float64Array:
            z_scores = np.maximum(gaps + min(half_gap, self._half_width / 2), 0) / moments.standard_error
            # Within 0.02 of erf, which numpy lacks. Importing scipy.special would take a tenth of a small audit.
            confidence = np.tanh(1.2 * z_scores)
            gaps = np.maximum(gaps - moments.standard_error, planned_gap)
            return confidence * gaps / (moments.variance + gaps**2)

        return compute_side_bets(low.mean - candidates, low) - compute_side_bets(candidates - high.mean, high)

    def _get_targets(self) -> tuple[float, float]:
        """Return the target values of the lower and the upper bound."""
        if self._target.threshold is not None:
            return self._target.threshold, self._target.threshold
        lower_target = max(0.0, min(self._distance_estimate - self._half_width, 1 - 2 * self._half_width))
        return lower_target, lower_target + 2 * self._half_width
