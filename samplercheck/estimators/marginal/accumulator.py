"""Both marginal distances of a growing sequence of calls."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Int64Array
from samplercheck.core.packed_rows import PackedRows
from samplercheck.estimators.base import WorstPair
from samplercheck.estimators.marginal.call_planes import CallPlanes, ColumnPairs, Segment
from samplercheck.estimators.marginal.largest import LargestDistanceBounds
from samplercheck.estimators.marginal.mean import MeanDistanceBounds
from samplercheck.estimators.marginal.pair_distances import PairMoments

_LARGEST_DELTA_FRACTIONS = 0.2, 0.4
_MEAN_DELTA_FRACTIONS = 0.15, 0.25
"""Of delta, for the lower and the upper bound. The four sum to 1."""


class MarginalInterval(NamedTuple):
    lower: float
    upper: float
    point_estimate: float


class MarginalResult(NamedTuple):
    largest: MarginalInterval
    mean: MarginalInterval
    worst_pairs: list[WorstPair]


class MarginalAccumulator:
    """Guarantee: with probability 1 - delta, both intervals of every `compute_result` hold, in finite samples.

    The largest distance is over all columns, and the mean over the pairs of `open_columns`; it is 0 if there are
    none. Assumes independent calls, whose rows may depend on each other in any way, and at least one column.
    """

    def __init__(
        self,
        column_count: int,
        open_columns: Int64Array,
        delta: float,
        max_pair_count: int,
        generator: np.random.Generator,
        check_deadline: Callable[[], None] = lambda: None,
    ) -> None:
        self.stored_byte_count = 0
        self._column_count = column_count
        self._columns = PairMoments(ColumnPairs.for_single_columns(column_count))
        lower_delta, upper_delta = (delta * fraction for fraction in _LARGEST_DELTA_FRACTIONS)
        self._largest = LargestDistanceBounds(lower_delta, upper_delta, check_deadline)
        self._mean: MeanDistanceBounds | None = None
        if len(open_columns):
            lower_delta, upper_delta = (delta * fraction for fraction in _MEAN_DELTA_FRACTIONS)
            self._mean = MeanDistanceBounds(open_columns, lower_delta, upper_delta, max_pair_count, generator)

    @property
    def call_count(self) -> int:
        return self._columns.test.call_count

    def add_calls(self, test_calls: PackedRows, ref_calls: PackedRows) -> None:
        """Add fresh calls, as arrays of (calls, batch, bytes). Exact draws are calls of one row.

        The number of `ref_calls` must be a multiple of that of `test_calls`.
        """
        segment = Segment(*(CallPlanes.from_packed(calls, self._column_count) for calls in (test_calls, ref_calls)))
        self.stored_byte_count += sum(calls.planes.nbytes for calls in segment)
        self._columns.add_segment(segment)
        self._largest.add_segment(segment)
        if self._mean:
            self._mean.add_segment(segment)

    def compute_result(self, max_word_operations: float = math.inf) -> MarginalResult:
        """Update the intervals, and select the events on which later calls raise the lower bounds.

        The upper bound on the largest distance stays as it is if it would take more than `max_word_operations`.
        """
        largest, mean = self._largest, self._mean
        largest.update_bounds(self._columns, max_word_operations)
        mean_interval = MarginalInterval(0.0, 0.0, 0.0)
        if mean:
            mean.update_bounds(self._columns)
            mean_interval = MarginalInterval(mean.lower, min(mean.upper, largest.upper), mean.point_estimate)
        lower = max(largest.lower, mean_interval.lower)
        return MarginalResult(
            MarginalInterval(lower, largest.upper, largest.worst_pairs[0].distance), mean_interval, largest.worst_pairs
        )
