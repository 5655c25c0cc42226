"""Confidence bounds on the mean of bounded scores, by betting (Waudby-Smith and Ramdas, 2024)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from samplercheck.core.arrays import Float64Array

_MAX_WEALTH_FRACTION = 0.95
_BISECTION_COUNT = 24
_MIN_CELL_COUNT = 512
_MIN_CELL_WIDTH = 1e-9


class BettingUpperBound:
    """An anytime-valid upper bound on a parameter in [-1, 1] that is at most every score's conditional mean.

    Guarantee: with probability at least 1 - delta, `value` is at or above the parameter at all times. For a
    candidate m, the wealth prod(1 + bet * (m - score)) is a supermartingale if the parameter is at least m, and
    it increases with m, so Ville's inequality applies to all candidates simultaneously.

    Assumes that each score is at most its `max_score`, and that its bet was fixed before the score was observed.
    """

    def __init__(self, delta: float) -> None:
        self.value = 1.0
        self._log_wealth_threshold = math.log(1 / delta)
        self._history = np.empty((3, 0))

    def add_scores(self, scores: ArrayLike, bets: ArrayLike, max_score: ArrayLike = 1.0) -> None:
        """Append `scores` and update `value`. `bets` and `max_score` are scalars or have one entry for each score."""
        self._history = np.append(self._history, np.array(np.broadcast_arrays(scores, bets, max_score)), axis=1)
        accepted, rejected = -1.0, self.value
        for _ in range(_BISECTION_COUNT):
            midpoint = (accepted + rejected) / 2
            if self.compute_evidence(midpoint) >= 1:
                rejected = midpoint
            else:
                accepted = midpoint
        self.value = rejected

    def compute_evidence(self, candidate: float) -> float:
        """Return the log wealth against a parameter >= `candidate`, scaled so that 1 rejects it."""
        scores, bets, max_scores = self._history
        capped_bets = np.minimum(bets, _MAX_WEALTH_FRACTION / np.maximum(max_scores - candidate, 1e-12))
        return float(np.log1p(capped_bets * (candidate - scores)).sum()) / self._log_wealth_threshold


class BettingLowerBound:
    """`BettingUpperBound` applied to negated scores. Assumes that each score is at least its `min_score`."""

    def __init__(self, delta: float) -> None:
        self._negated_bound = BettingUpperBound(delta)

    @property
    def value(self) -> float:
        return -self._negated_bound.value

    def add_scores(self, scores: ArrayLike, bets: ArrayLike, min_score: ArrayLike = -1.0) -> None:
        self._negated_bound.add_scores(-np.asarray(scores, float), bets, -np.asarray(min_score, float))

    def compute_evidence(self, candidate: float) -> float:
        return self._negated_bound.compute_evidence(-candidate)


class BettingInterval:
    """An anytime-valid interval for a parameter in [0, 1], with one wealth for each candidate value.

    Guarantee: with probability at least 1 - delta, the parameter is between `lower` and `upper` at all times. Only the
    true value's wealth matters, and it is a supermartingale whichever side each bet takes, so the two bounds do not
    split delta. Candidates are grouped in cells, whose wealth is at most that of any value in them. A cell is rejected
    once its wealth reaches 1 / delta. If all are, `lower` exceeds `upper`.
    """

    def __init__(self, delta: float) -> None:
        self.lower, self.upper = 0.0, 1.0
        self._log_wealth_threshold = math.log(1 / delta)
        self._edges = np.linspace(0, 1, 2 * _MIN_CELL_COUNT + 1)
        self._log_wealth = np.zeros(2 * _MIN_CELL_COUNT)

    def get_cell_edges(self) -> Float64Array:
        """Return the ascending edges of the current cells. Each update can change them."""
        return self._edges

    def get_missing_log_wealth(self, candidate: float) -> float:
        """Return how much more log wealth would reject `candidate`."""
        if not self.lower <= candidate <= self.upper:
            return 0.0
        cell_index = np.searchsorted(self._edges[1:-1], candidate)
        return max(0.0, self._log_wealth_threshold - float(self._log_wealth[cell_index]))

    def add_bracket_scores(self, low: float, high: float, bets: Float64Array) -> None:
        """Bet on scores with `low` >= -1, `high` <= 1 and E[low] <= parameter <= E[high].

        `bets` has one entry for each cell, fixed before the scores were observed. A positive one bets that `low`
        exceeds the cell, and a negative one that `high` is below it.
        """
        lower_edges, upper_edges = self._edges[:-1], self._edges[1:]
        low_bets = np.clip(bets, 0, _MAX_WEALTH_FRACTION / (1 + upper_edges))
        high_bets = np.clip(-bets, 0, _MAX_WEALTH_FRACTION / (1 - lower_edges))
        self.add_log_returns(np.log1p(low_bets * (low - upper_edges) + high_bets * (lower_edges - high)))

    def add_log_returns(self, log_returns: Float64Array) -> None:
        """Multiply each cell's wealth by a return whose conditional mean is at most 1 if the parameter is in it."""
        log_wealth = self._log_wealth + log_returns
        log_wealth[log_wealth >= self._log_wealth_threshold] = math.inf
        retained_indices = np.flatnonzero(log_wealth < math.inf)
        if not len(retained_indices):
            self.lower, self.upper, self._log_wealth = float(self._edges[-1]), float(self._edges[0]), log_wealth
            return
        start, stop = retained_indices[0], retained_indices[-1] + 1
        self._edges, self._log_wealth = self._edges[start : stop + 1], log_wealth[start:stop]
        self.lower, self.upper = float(self._edges[0]), float(self._edges[-1])
        while len(self._log_wealth) < _MIN_CELL_COUNT and self._edges[1] - self._edges[0] > _MIN_CELL_WIDTH:
            self._log_wealth = self._log_wealth.repeat(2)
            self._edges = np.linspace(self.lower, self.upper, len(self._log_wealth) + 1)


def compute_kelly_bet(gap: float, variance: float) -> float:
    """Return the bet that maximizes the growth of log wealth against a candidate at distance `gap` from the mean."""
    return gap / (variance + gap**2)


def compute_predictable_bets(scores: Float64Array, delta: float) -> Float64Array:
    """Return one bet for each score, tuned for the sample size `len(scores)`. Each depends only on earlier scores."""
    score_counts = np.arange(1, len(scores) + 1)
    means = np.append(0.0, np.cumsum(scores)[:-1]) / np.maximum(score_counts - 1, 1)
    squared_errors = np.append(0.05, (scores - means)[:-1] ** 2)
    squared_errors[1:2] = 0.0
    return np.sqrt(2 * math.log(1 / delta) * score_counts / (len(scores) * np.cumsum(squared_errors)))


def compute_mean_interval(scores: Float64Array, delta: float, min_score: float = 0.0) -> tuple[float, float]:
    """Return a 1 - `delta` confidence interval for the mean of `scores`.

    Assumes independent scores in [`min_score`, 1], and a sample size fixed in advance.
    """
    lower = BettingLowerBound(delta / 2)
    upper = BettingUpperBound(delta / 2)
    bets = compute_predictable_bets(scores, delta / 2)
    lower.add_scores(scores, bets, min_score)
    upper.add_scores(scores, bets)
    return max(min_score, lower.value), upper.value
