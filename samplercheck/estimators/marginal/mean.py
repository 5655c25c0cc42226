"""Bounds on the mean distance over the pairs of a set of columns."""

import math

import numpy as np

from samplercheck.core.arrays import Int64Array
from samplercheck.estimators.marginal.call_planes import ColumnPairs, Segment
from samplercheck.estimators.marginal.event_bound import EventLowerBound
from samplercheck.estimators.marginal.pair_distances import PairMoments, compute_pair_distances, compute_radius

_PAIR_SAMPLING_FRACTION = 0.25
"""Of each delta, where the pairs are sampled."""
_BISECTION_COUNT = 40


class MeanDistanceBounds:
    """Guarantee: `lower` and `upper` always hold, except with probability `lower_delta` and `upper_delta`.

    If the columns have more than `max_pair_count` pairs, a random sample of that size stands for them, and
    Chernoff's bound accounts for its error. With one column the mean is that column's distance.
    Assumes independent calls, and at least one column.
    """

    def __init__(
        self,
        columns: Int64Array,
        lower_delta: float,
        upper_delta: float,
        max_pair_count: int,
        generator: np.random.Generator,
    ) -> None:
        self.lower, self.upper, self.point_estimate = 0.0, 1.0, 0.0
        self._max_divergences = [0.0, 0.0]
        if math.comb(len(columns), 2) > max_pair_count:
            first = np.sort(generator.integers(len(columns), size=max_pair_count))
            second = (first + generator.integers(1, len(columns), size=max_pair_count)) % len(columns)
            self._max_divergences = [
                -math.log(delta * _PAIR_SAMPLING_FRACTION) / max_pair_count for delta in (lower_delta, upper_delta)
            ]
            lower_delta *= 1 - _PAIR_SAMPLING_FRACTION
            upper_delta *= 1 - _PAIR_SAMPLING_FRACTION
        else:
            first, second = np.triu_indices(len(columns), min(1, len(columns) - 1))
        self._moments = PairMoments(ColumnPairs(columns[first], columns[second]))
        self._lower_bound, self._upper_delta = EventLowerBound(lower_delta), upper_delta

    def add_segment(self, segment: Segment) -> None:
        self._moments.add_segment(segment)
        self._lower_bound.add_segment(segment)

    def update_bounds(self, columns: PairMoments) -> None:
        """Narrow the bounds, given the moments of all single `columns` on the same segments."""
        pairs, xor_moments = self._moments.pairs, self._moments.compare_moments()
        column_moments = columns.compare_moments()
        result = compute_pair_distances(pairs, column_moments, xor_moments, columns.tabulate_radii(self._upper_delta))
        self.point_estimate = float(result.distances.mean())
        # The true mean is P - Q on one fixed score, the average indicator of each pair's worst event. The estimate
        # is at least the empirical P - Q on that score, whose deviation is at most the average of the pairs'.
        upper = self.point_estimate + sum(
            float(compute_radius(deviations.mean(), side.call_count, self._upper_delta / 2))
            for deviations, side in zip(result.deviations, (columns.test, columns.ref), strict=True)
        )
        lower = self._lower_bound.update_bound()
        self.lower = max(self.lower, _invert_divergence(lower, self._max_divergences[0], 0.0))
        self.upper = min(self.upper, _invert_divergence(min(1.0, upper), self._max_divergences[1], 1.0))
        self._lower_bound.select_events(pairs, column_moments[0], xor_moments[0])


def _invert_divergence(sample_mean: float, max_divergence: float, limit: float) -> float:
    """Return the mean nearest to `limit` whose Bernoulli divergence from `sample_mean` is at most `max_divergence`."""
    if not max_divergence:
        return sample_mean
    # Imported here, because scipy is slow to import and an exact reference does not need it.
    from scipy.special import rel_entr

    accepted, rejected = sample_mean, limit
    for _ in range(_BISECTION_COUNT):
        middle = (accepted + rejected) / 2
        if rel_entr(sample_mean, middle) + rel_entr(1 - sample_mean, 1 - middle) > max_divergence:
            rejected = middle
        else:
            accepted = middle
    return rejected
