"""Supplies a `MarginalAccumulator` with a session's calls and with the reference's rows."""

import math

import numpy as np

from samplercheck.core.packed_rows import PackedRows, flatten_calls, pack_rows, unpack_rows
from samplercheck.core.subcube import Rows
from samplercheck.estimators.base import Bounds, PrecisionTarget, describe_upper_bound_refusals
from samplercheck.estimators.marginal.accumulator import MarginalAccumulator, MarginalInterval
from samplercheck.session.client import SamplerClient
from samplercheck.session.session import Session

DISTANCE_NAMES = ("marginal", "mean_marginal")

_MAX_SEGMENT_ROW_COUNT = 2**15
_MAX_SEGMENT_CELL_COUNT = 2**27
_CELLS_PER_TASK = 2**22
_EXACT_ROWS_PER_ROW = 2
_MIN_EXACT_ROW_COUNT = 4096
_MIN_PAIR_COUNT, _MAX_PAIR_COUNT = 2**16, 2**21
_PAIR_COUNT_FACTOR = 48
"""With this many pairs divided by epsilon squared, sampling them adds at most about epsilon / 4 to each side."""


class MarginalTracker:
    """Bounds both marginal distances from the calls that it is given. It makes no call itself.

    An exact reference is represented by exact draws, whose error the intervals include. They are not counted as
    samples, and leave the session's seeds as they are.
    """

    def __init__(self, session: Session, target: PrecisionTarget) -> None:
        self.call_count = 0
        self._session, self._target, self._comparison = session, target, session.comparison
        self._generator = session.generator.spawn(1)[0]
        self._accumulator: MarginalAccumulator | None = None

    @property
    def max_segment_call_count(self) -> int:
        """The number of calls that are processed at once."""
        row_count = min(_MAX_SEGMENT_ROW_COUNT, _MAX_SEGMENT_CELL_COUNT // max(1, self._comparison.column_count))
        return max(1, row_count // self._comparison.test.batch_size)

    @property
    def stored_byte_count(self) -> int:
        return self._accumulator.stored_byte_count if self._accumulator else 0

    def add_calls(self, calls_by_sampler: list[PackedRows]) -> None:
        """Add equally many calls of each sampler, which no earlier `compute_bounds` has seen."""
        for start in range(0, len(calls_by_sampler[0]), self.max_segment_call_count):
            segment = [calls[start : start + self.max_segment_call_count] for calls in calls_by_sampler]
            self.call_count += len(segment[0])
            if self._comparison.column_count:
                self._session.raise_if_expired()
                self._accumulator = self._accumulator or self._create_accumulator(segment)
                ref_calls = segment[1] if self._comparison.ref else self._draw_exact_rows(len(segment[0]))
                self._accumulator.add_calls(segment[0], ref_calls)

    def compute_bounds(self, max_word_operations: float) -> dict[str, Bounds]:
        """Return the bounds by report key, after at least one call. See `MarginalAccumulator.compute_result`."""
        if not self._accumulator:
            return dict.fromkeys(DISTANCE_NAMES, Bounds(0.0, 0.0, "finite-sample"))
        largest, mean, worst_pairs = self._accumulator.compute_result(max_word_operations)
        bounds = _convert_interval(largest)._replace(worst_pairs=tuple(worst_pairs)), _convert_interval(mean)
        return dict(zip(DISTANCE_NAMES, map(self._apply_refusals, bounds), strict=True))

    def _apply_refusals(self, bounds: Bounds) -> Bounds:
        """Withhold the upper bound if the blocks of a recording are not known to support one."""
        if note := describe_upper_bound_refusals(self._comparison):
            return bounds._replace(upper=1.0, basis="none", note=note)
        return bounds

    def _create_accumulator(self, calls_by_sampler: list[PackedRows]) -> MarginalAccumulator:
        rows = np.concatenate([flatten_calls(calls) for calls in calls_by_sampler])
        [is_open] = self._session.map_tasks(_find_open_columns, [(rows,)])
        pair_count = math.ceil(_PAIR_COUNT_FACTOR / self._target.epsilon**2)
        return MarginalAccumulator(
            self._comparison.column_count,
            np.flatnonzero(is_open),
            self._target.delta,
            min(_MAX_PAIR_COUNT, max(_MIN_PAIR_COUNT, pair_count)),
            self._generator,
            self._session.raise_if_expired,
        )

    def _draw_exact_rows(self, call_count: int) -> PackedRows:
        """Return exact draws for `call_count` calls, as calls of one row."""
        column_count, batch_size = self._comparison.column_count, self._comparison.test.batch_size
        min_row_count = min(_MIN_EXACT_ROW_COUNT, _CELLS_PER_TASK // column_count)
        row_count = call_count * max(_EXACT_ROWS_PER_ROW * batch_size, min_row_count // self.call_count)
        task_row_count = max(1, _CELLS_PER_TASK // column_count)
        tasks = [
            (min(task_row_count, row_count - start), int(self._generator.integers(2**63)))
            for start in range(0, row_count, task_row_count)
        ]
        return np.concatenate(self._session.map_tasks(_draw_packed_rows, tasks))[:, None]


def _convert_interval(interval: MarginalInterval) -> Bounds:
    basis = "finite-sample" if interval.upper < 1 else "none"
    return Bounds(interval.lower, interval.upper, basis, point_estimate=interval.point_estimate)


def _draw_packed_rows(client: SamplerClient, row_count: int, seed: int) -> PackedRows:
    return pack_rows(client.comparison.required_distribution.draw((), row_count, seed))


def _find_open_columns(client: SamplerClient, packed: PackedRows) -> Rows:
    """Return a mask of the columns that the reference's problem leaves open. The rows only save solver calls."""
    comparison = client.comparison
    if comparison.exact_distribution:
        return comparison.exact_distribution.find_open_columns()
    support, rows = comparison.get_handle("ref").support, unpack_rows(packed, comparison.column_count)
    solutions = rows[support.contains_rows(rows)]
    is_feasible = np.array([~solutions.all(axis=0), solutions.any(axis=0)])
    for value, column in np.argwhere(~is_feasible).tolist():
        is_feasible[value, column] = support.intersects_subcube((column + 1 if value else -column - 1,))
    return is_feasible[0] & is_feasible[1]
