"""The empirical distances of column pairs, with confidence radii that take the call as the unit."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.core.jit import jit_helper, jit_kernel
from samplercheck.estimators.marginal.call_planes import ColumnPairs, Segment, XorMoments
from samplercheck.stats.alpha_spending import compute_delta_fraction

_BETS = np.array([0.9, 0.65, *0.4 * 0.5 ** np.arange(12)])
_BET_FRACTIONS = np.array([compute_delta_fraction(step, 2) for step in range(1, len(_BETS) + 1)])
_TABLE_STEPS = 4096


def compute_radius(deviation: Float64Array | float, call_count: float, delta: float) -> Float64Array:
    """Return how far the mean of independent scores in [0, 1] can exceed their sample mean.

    `deviation` is at least their empirical standard deviation s. Guarantee: with probability 1 - delta the radius
    holds at every `call_count` at once. For a bet v and a mean m that is d above the sample mean, the martingale
    prod(1 + v (m - score)) is at least ((1 + v d) exp(-psi s^2))^call_count, with psi = -ln(1 - v) - v (Fan, Grama
    and Liu, 2015). Ville's inequality bounds it, for each bet of a fixed grid.
    """
    psi = -np.log1p(-_BETS) - _BETS
    exponents = np.multiply.outer(np.square(deviation), psi) - np.log(delta * _BET_FRACTIONS) / call_count
    return (np.expm1(np.minimum(exponents, 1)) / _BETS).min(axis=-1)


class PairMoments:
    """The `XorMoments` of both distributions."""

    def __init__(self, pairs: ColumnPairs, segments: Iterable[Segment] = ()) -> None:
        self.pairs, self.test, self.ref = pairs, XorMoments(pairs), XorMoments(pairs)
        for segment in segments:
            self.add_segment(segment)

    def add_segment(self, segment: Segment) -> None:
        self.test.add_calls(segment.test)
        self.ref.add_calls(segment.ref)

    def compare_moments(self) -> Float64Array:
        """Return an array of (3, pairs): the difference of the means, and the deviations of `test` and `ref`."""
        test, ref = self.test.compute_moments(), self.ref.compute_moments()
        return np.array([test[0] - ref[0], test[1], ref[1]])

    def tabulate_radii(self, delta: float) -> Float64Array:
        """Return for each distribution the radii on a grid of deviations. Both hold with probability 1 - delta."""
        deviations = np.linspace(0, 0.5, _TABLE_STEPS + 1)
        return np.array([compute_radius(deviations, side.call_count, delta / 2) for side in (self.test, self.ref)])


class PairDistances(NamedTuple):
    """Arrays with a last axis over the pairs."""

    distances: Float64Array
    upper_bounds: Float64Array
    """Each holds on its own, with the probability of the radii."""
    deviations: Float64Array
    """For `test` and for `ref`, a bound on the deviation of the frequency of every event of the pair."""


def compute_pair_distances(
    pairs: ColumnPairs, columns: Float64Array, xors: Float64Array, radii: Float64Array
) -> PairDistances:
    """Combine the compared moments of all single `columns` and of the pairs' `xors` with a table of `radii`."""
    pair_count = len(pairs.first)
    result = PairDistances(np.empty(pair_count), np.empty(pair_count), np.empty((2, pair_count)))
    _combine_moments(*pairs, columns, xors, radii, *result)
    return result


@jit_helper()
def _get_radius(radii: Float64Array, test_deviation: float, ref_deviation: float) -> float:
    test_index = min(_TABLE_STEPS, int(2 * _TABLE_STEPS * test_deviation) + 1)
    ref_index = min(_TABLE_STEPS, int(2 * _TABLE_STEPS * ref_deviation) + 1)
    return radii[0, test_index] + radii[1, ref_index]


@jit_kernel(lambda first, *_: 10 * len(first), allocates=False)
def _combine_moments(
    first: Int64Array,
    second: Int64Array,
    columns: Float64Array,
    xors: Float64Array,
    radii: Float64Array,
    distances: Float64Array,
    upper_bounds: Float64Array,
    deviations: Float64Array,
) -> None:
    for pair in range(len(first)):
        i, j = first[pair], second[pair]
        a, b, c = abs(columns[0, i]), abs(columns[0, j]), abs(xors[0, pair])
        # A cell's indicator is half a signed sum of the three, so Minkowski's inequality bounds its deviation.
        test_cell = (columns[1, i] + columns[1, j] + xors[1, pair]) / 2
        ref_cell = (columns[2, i] + columns[2, j] + xors[2, pair]) / 2
        distances[pair] = max(a, b, c, (a + b + c) / 2)
        upper_bounds[pair] = max(
            a + _get_radius(radii, columns[1, i], columns[2, i]),
            b + _get_radius(radii, columns[1, j], columns[2, j]),
            c + _get_radius(radii, xors[1, pair], xors[2, pair]),
            (a + b + c) / 2 + _get_radius(radii, test_cell, ref_cell),
        )
        deviations[0, pair] = min(0.5, max(test_cell, columns[1, i], columns[1, j], xors[1, pair]))
        deviations[1, pair] = min(0.5, max(ref_cell, columns[2, i], columns[2, j], xors[2, pair]))
