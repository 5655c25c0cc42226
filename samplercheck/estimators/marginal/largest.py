"""Bounds on the largest distance over all pairs of columns."""

import hashlib
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.estimators.base import WorstPair
from samplercheck.estimators.marginal.call_planes import ColumnPairs, Segment
from samplercheck.estimators.marginal.event_bound import EventLowerBound
from samplercheck.estimators.marginal.pair_distances import PairMoments, compute_pair_distances

_BLOCK_SIZE = 128
_MIN_SCANNED_COLUMN_COUNT = 64
_WORDS_PER_PAIR_OVERHEAD = 100
_WORST_PAIR_COUNT = 10


class _BlockResult(NamedTuple):
    upper_bound: float
    pairs: ColumnPairs
    """The most distant pair of each first column."""
    distances: Float64Array


class LargestDistanceBounds:
    """Guarantee: `lower` and `upper` always hold, except with probability `lower_delta` and `upper_delta`.

    The upper bound is the largest of all pairs' upper bounds. It needs no union bound: it fails only if the bound
    of the one truly worst event does. Assumes independent calls, and at least one column.
    """

    def __init__(self, lower_delta: float, upper_delta: float, check_deadline: Callable[[], None]) -> None:
        """`check_deadline` is called between blocks of pairs, and may raise to end the scan."""
        self.lower, self.upper = 0.0, 1.0
        self.worst_pairs: list[WorstPair] = []
        """The most distant first. No two share a column."""
        self._upper_delta, self._check_deadline = upper_delta, check_deadline
        self._lower_bound = EventLowerBound(lower_delta)
        self._segments: list[Segment] = []

    def add_segment(self, segment: Segment) -> None:
        self._segments.append(segment)
        self._lower_bound.add_segment(segment)

    def update_bounds(self, columns: PairMoments, max_word_operations: float = math.inf) -> None:
        """Scan the pairs, given the moments of the single `columns` on the same segments.

        If all pairs would take more than `max_word_operations`, scan only those among the columns of `worst_pairs`
        and the most biased columns, and leave `upper` as it is.
        """
        self.lower = max(self.lower, self._lower_bound.update_bound())
        column_moments = columns.compare_moments()
        distinct_columns = self._find_distinct_columns()
        word_count = sum(calls.estimate_word_operations() for segment in self._segments for calls in segment)
        max_column_count = math.sqrt(2 * max_word_operations / (word_count + _WORDS_PER_PAIR_OVERHEAD))
        scanned_count = int(min(len(distinct_columns), max(_MIN_SCANNED_COLUMN_COUNT, max_column_count)))
        priorities = np.abs(column_moments[0])
        priorities[[column for pair in self.worst_pairs for column in pair.columns]] += 1
        order = np.argsort(-priorities[distinct_columns], kind="stable")
        scanned_columns = np.sort(distinct_columns[order[:scanned_count]])
        result = self._scan_pairs(scanned_columns, column_moments, columns.tabulate_radii(self._upper_delta))
        if scanned_count == len(distinct_columns):
            self.upper = min(self.upper, result.upper_bound)
        worst_indices = _select_disjoint_pairs(result)
        worst = PairMoments(ColumnPairs(*np.array(result.pairs)[:, worst_indices].copy()), self._segments)
        self.worst_pairs = _describe_pairs(worst, columns, result.distances[worst_indices])
        selected = ColumnPairs(worst.pairs.first[:1], worst.pairs.second[:1])
        self._lower_bound.select_events(selected, column_moments[0], worst.compare_moments()[0, :1])

    def _find_distinct_columns(self) -> Int64Array:
        """Return one of each set of columns that are equal in every row so far, since their statistics are equal."""
        column_count = len(self._segments[0].test.planes) - 1
        columns_by_digest: dict[bytes, int] = {}
        for column in range(column_count):
            digest = hashlib.sha256()
            for calls in itertools.chain.from_iterable(self._segments):
                digest.update(calls.planes[column].data)
            columns_by_digest.setdefault(digest.digest(), column)
        if len(columns_by_digest) == 1:
            return np.array([0, column_count - 1])
        return np.array(list(columns_by_digest.values()))

    def _scan_pairs(self, columns: Int64Array, column_moments: Float64Array, radii: Float64Array) -> _BlockResult:
        blocks = [columns[start : start + _BLOCK_SIZE] for start in range(0, len(columns), _BLOCK_SIZE)]
        results = []
        for index, left in enumerate(blocks):
            row_results = []
            for right in blocks[index:]:
                self._check_deadline()
                row_results.append(_scan_block(self._segments, column_moments, radii, left, right))
            results.append(_merge_results(row_results))
        return _merge_results(results)


def _scan_block(
    segments: list[Segment], column_moments: Float64Array, radii: Float64Array, left: Int64Array, right: Int64Array
) -> _BlockResult:
    pairs = ColumnPairs(np.repeat(left, len(right)), np.tile(right, len(left)))
    xor_moments = PairMoments(pairs, segments).compare_moments()
    distances, upper_bounds, _ = compute_pair_distances(pairs, column_moments, xor_moments, radii)
    if left is right:
        distances[:: len(left) + 1] = -1
    best = distances.reshape(len(left), len(right)).argmax(axis=1) + len(right) * np.arange(len(left))
    return _BlockResult(float(upper_bounds.max()), ColumnPairs(left, pairs.second[best]), distances[best])


def _merge_results(results: list[_BlockResult]) -> _BlockResult:
    first, second = np.hstack([result.pairs for result in results])
    distances = np.concatenate([result.distances for result in results])
    order = np.argsort(-distances, kind="stable")
    best = order[np.unique(first[order], return_index=True)[1]]
    upper_bound = max(result.upper_bound for result in results)
    return _BlockResult(upper_bound, ColumnPairs(first[best], second[best]), distances[best])


def _select_disjoint_pairs(result: _BlockResult) -> list[int]:
    indices: list[int] = []
    used_columns: set[int] = set()
    for index in np.argsort(-result.distances, kind="stable").tolist():
        columns = {int(result.pairs.first[index]), int(result.pairs.second[index])}
        if len(indices) == _WORST_PAIR_COUNT or result.distances[index] < 0:
            break
        if used_columns.isdisjoint(columns):
            indices.append(index)
            used_columns |= columns
    return indices


def _describe_pairs(pairs: PairMoments, columns: PairMoments, distances: Float64Array) -> list[WorstPair]:
    tables = []
    for pair_side, column_side in ((pairs.test, columns.test), (pairs.ref, columns.ref)):
        first, second = column_side.compute_moments()[0][np.array(pairs.pairs)]
        both = (first + second - pair_side.compute_moments()[0]) / 2
        cells = np.column_stack([1 - first - second + both, second - both, first - both, both])
        tables.append(cells.clip(0, 1).tolist())
    return [
        WorstPair((int(first), int(second)), float(distance), tuple(observed), tuple(expected))
        for first, second, distance, observed, expected in zip(*pairs.pairs, distances, *tables, strict=True)
    ]
