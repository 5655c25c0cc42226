"""Bounds the SUBCOND distance from below by the distance of the chain's first variables."""

import math

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.estimators.base import Bounds, BoundsGenerator, PrecisionTarget
from samplercheck.estimators.subcond.level_statistics import LevelStatistics
from samplercheck.estimators.subcond.path_scores import PathPlan, compute_bracket_scores, sample_path
from samplercheck.session.session import Session
from samplercheck.stats.betting import BettingLowerBound

_PATHS_PER_ITERATION = 8
_MIN_PATH_COUNT = 16
"""Fewer paths than this cannot give a useful bound."""
_TARGET_PATH_COUNT = 48
"""Paths get longer only while the budget covers this many."""
_MAX_PATH_COUNT = 128
_INITIAL_DEPTH = 4
_MAX_UNBIASED_DEPTH = 64
"""Paths get longer than this only if their mean low score is at least `_MIN_BIASED_SCORE`."""
_MIN_BIASED_SCORE = 0.1
_MAX_LEVELS_PER_DEPTH = 16
"""Limits the forced levels of a path, which need no call but condition the circuit."""
_MAX_SET_CALL_COUNT = 4
_PRIOR_SCORE_VARIANCE = 0.2


def estimate_prefix_lower_bound(
    session: Session,
    target: PrecisionTarget,
    forecast_sample_count: float,
    unbiased_estimator: BoundsGenerator | None = None,
) -> BoundsGenerator:
    """Yield lower bounds from truncated paths. The upper bound stays 1.

    Guarantee: all yielded bounds hold simultaneously with probability at least 1 - delta, in finite samples. The
    distance of the prefixes is at most that of the outcomes. Pilot paths select the depth and the set size, and
    their scores enter no bound. Assumes independent calls.

    Args:
        session: Draws the calls and tracks the budget.
        target: The precision and the error probability.
        forecast_sample_count: The samples that whole paths would need, for the report.
        unbiased_estimator: Runs instead, if the pilot paths show no bias.

    Returns:
        A generator of bounds, whose return value is the stop reason "not converging", or that of `unbiased_estimator`.
    """
    paths = _TruncatedPaths(session, target)
    bounds = Bounds(forecast_sample_count=forecast_sample_count, note=_format_note(forecast_sample_count, 0))
    yield bounds
    if paths.count_affordable_paths() < _MIN_PATH_COUNT:
        return "not converging"
    is_unbiased = paths.run_pilot()
    if is_unbiased and unbiased_estimator:
        return (yield from unbiased_estimator)
    lower = BettingLowerBound(target.delta)
    planned_path_count = min(_MAX_PATH_COUNT, paths.count_affordable_paths())
    low_scores = np.empty(0)
    while path_count := min(_PATHS_PER_ITERATION, paths.count_affordable_paths(), _MAX_PATH_COUNT - len(low_scores)):
        variance = (_PRIOR_SCORE_VARIANCE + (low_scores.var() * len(low_scores) if len(low_scores) else 0)) / (
            len(low_scores) + 1
        )
        bet = math.sqrt(2 * math.log(1 / target.delta) / (planned_path_count * variance))
        new_scores = paths.sample_scores(path_count)[:, 0]
        lower.add_scores(new_scores, bet)
        low_scores = np.append(low_scores, new_scores)
        bounds = bounds._replace(lower=max(0.0, lower.value))
        if target.threshold is None and bounds.width <= 2 * target.epsilon:
            yield Bounds(bounds.lower, basis="finite-sample", point_estimate=float(low_scores.mean()))
            continue
        yield bounds._replace(note=_format_note(forecast_sample_count, paths.max_level_count))
        is_tight = low_scores.mean() - bounds.lower < target.epsilon / 2
        if len(low_scores) >= _TARGET_PATH_COUNT and is_tight and low_scores.mean() < paths.decisive_score:
            break
    return "not converging"


class _TruncatedPaths:
    """Samples paths that end after `depth` levels with sampler calls."""

    def __init__(self, session: Session, target: PrecisionTarget) -> None:
        self.decisive_score = 1 - 2 * target.epsilon if target.threshold is None else target.threshold
        """A lower bound above this value ends the run."""
        self.max_level_count = 0
        self._session = session
        self._epsilon = target.epsilon
        self._statistics = LevelStatistics(session.comparison)
        self._depth = min(_INITIAL_DEPTH, max(1, session.count_remaining_calls() // (2 * _TARGET_PATH_COUNT)))
        self._set_call_count = 1

    def count_affordable_paths(self) -> int:
        return self._session.count_remaining_calls() // (2 * self._depth * self._set_call_count)

    def run_pilot(self) -> bool:
        """Increase the depth while that can raise the bound, and then the set size if noise lowers the scores.

        Returns:
            Whether the paths reached `_MAX_UNBIASED_DEPTH` or the last variable, and showed no bias.
        """
        column_count = self._session.comparison.column_count
        while self.count_affordable_paths() >= 1.25 * _TARGET_PATH_COUNT + _PATHS_PER_ITERATION:
            low_mean, high_mean = self.sample_scores(_PATHS_PER_ITERATION).mean(axis=0)
            if low_mean > (3 + self.decisive_score) / 4:
                return False
            if self._depth >= _MAX_UNBIASED_DEPTH and low_mean < _MIN_BIASED_SCORE:
                return True
            if self._depth == column_count:
                useful_call_count = min(_MAX_SET_CALL_COUNT, round((high_mean - low_mean) / self._epsilon))
                self._set_call_count = max(1, min(useful_call_count, self.count_affordable_paths() // _MAX_PATH_COUNT))
                return bool(low_mean < _MIN_BIASED_SCORE)
            affordable_depth = self._session.count_remaining_calls() // (2 * _TARGET_PATH_COUNT)
            self._depth = min(2 * self._depth, affordable_depth, column_count)
        return False

    def sample_scores(self, path_count: int) -> Float64Array:
        """Return a (low, high) row for each of `path_count` new paths."""
        session = self._session
        level_count = min(session.comparison.column_count, _MAX_LEVELS_PER_DEPTH * self._depth)
        call_counts = np.full(level_count, self._set_call_count)
        plan = PathPlan(call_counts, level_count, not self._statistics.has_forced_error, self._depth)
        paths = session.map_tasks(sample_path, [(plan, session.generate_task_seed()) for _ in range(path_count)])
        self.max_level_count = max(self.max_level_count, *(len(path.test) for path in paths))
        scores = []
        for path in paths:
            scores.append(compute_bracket_scores(path, level_count, self._statistics.fit_deviation_model(call_counts)))
            self._statistics.add_path(path, call_counts)
        return np.array(scores)


def _format_note(forecast_sample_count: float, level_count: int) -> str:
    # A forecast can be too low by a factor of 2, and a run stops at convergence.
    sample_count_text, budget_text = (
        f"{count:.0e}".replace("e+0", "e").replace("e+", "e")
        for count in (forecast_sample_count, 4 * forecast_sample_count)
    )
    source = f"has only a lower bound, from the first {level_count:,} variables" if level_count else "has no bounds"
    return (
        f"The SUBCOND distance {source}. Both bounds need roughly {sample_count_text} samples: "
        f"use --method subcond --max-samples {budget_text}, with a --timeout that allows them."
    )
