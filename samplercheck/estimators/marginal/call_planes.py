"""Calls as bit planes, and the kernels that count the rows in which two planes differ."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.core.bit_planes import count_bits, pack_bit_planes, unpack_bit_planes
from samplercheck.core.jit import jit_helper, jit_kernel
from samplercheck.core.packed_rows import PackedRows, flatten_calls, unpack_rows

_CELLS_PER_CHUNK = 2**22
_MAX_SMALL_BATCH_SIZE = 4
_MAX_COUNTED_SMALL_CALL_COUNT = 1024
_WORD_OPERATIONS_PER_GROUP = 3
_MAX_UNPACKED_BIT_COUNT = 2**24
_MAX_UNPACKED_PLANE_COUNT = 32
"""Within both limits numpy takes milliseconds, and importing numba would dominate a small audit."""


class CallPlanes(NamedTuple):
    """Independent calls of `batch_size` rows, one after another."""

    planes: NDArray[np.uint64]
    """One bit plane for each column, then a plane of zeros. Each ends in a word that is not full."""
    call_count: int
    batch_size: int

    @classmethod
    def from_packed(cls, calls: PackedRows, column_count: int) -> "CallPlanes":
        """Transpose an array of (calls, batch, bytes)."""
        rows = flatten_calls(calls)
        planes = np.zeros((column_count + 1, len(rows) // 64 + 1), np.uint64)
        word_count = max(8, _CELLS_PER_CHUNK // (64 * max(1, column_count)))
        for word in range(0, planes.shape[1], word_count):
            chunk = pack_bit_planes(unpack_rows(rows[64 * word : 64 * (word + word_count)], column_count))
            planes[:-1, word : word + chunk.shape[1]] = chunk
        return cls(planes, *calls.shape[:2])

    @property
    def row_count(self) -> int:
        return self.call_count * self.batch_size

    @property
    def is_counted_by_call(self) -> bool:
        """If not, the variance is bounded by that of calls of equal rows: many small calls are too slow to count."""
        is_small = self.batch_size <= _MAX_SMALL_BATCH_SIZE and self.call_count > _MAX_COUNTED_SMALL_CALL_COUNT
        return self.batch_size > 1 and not is_small

    def estimate_word_operations(self) -> int:
        """Return the approximate cost of the moments of one pair."""
        has_groups = self.is_counted_by_call and self.batch_size != 64
        return self.planes.shape[1] + (_WORD_OPERATIONS_PER_GROUP * self.call_count if has_groups else 0)


class Segment(NamedTuple):
    """Fresh calls of both distributions. The rows of `ref` divide evenly among the calls of `test`."""

    test: CallPlanes
    ref: CallPlanes


class ColumnPairs(NamedTuple):
    first: Int64Array
    second: Int64Array

    @classmethod
    def for_single_columns(cls, column_count: int) -> "ColumnPairs":
        """Pair each column with the plane of zeros, from which it differs where it is true."""
        return cls(np.arange(column_count), np.full(column_count, column_count))


class XorMoments:
    """For each pair, the mean and standard deviation across calls of the fraction of rows in which it differs."""

    def __init__(self, pairs: ColumnPairs) -> None:
        self.call_count = 0
        self._pairs, self._batch_size = pairs, 1
        self._sums, self._square_sums = np.zeros((2, len(pairs.first)))

    def add_calls(self, calls: CallPlanes) -> None:
        """Add calls, which must have the batch of the earlier ones."""
        self.call_count += calls.call_count
        self._batch_size = calls.batch_size
        if _is_small_input(calls, self._pairs):
            differences = _xor_planes(calls, self._pairs)
            totals = np.bitwise_count(differences).sum(axis=1)
            self._sums += totals
            if calls.is_counted_by_call:
                counts = _count_unpacked_groups(differences, calls.call_count, calls.batch_size)
                self._square_sums += np.square(counts, dtype=np.float64).sum(axis=1)
            else:
                self._square_sums += calls.batch_size * totals
            return
        _add_moments(
            calls.planes,
            calls.call_count,
            calls.batch_size,
            calls.is_counted_by_call,
            *self._pairs,
            self._sums,
            self._square_sums,
            *_allocate_scratch_arrays(calls, calls.call_count),
        )

    def compute_moments(self) -> Float64Array:
        """Return an array of (2, pairs): the means, and upper bounds on the empirical standard deviations."""
        means = self._sums / (self.call_count * self._batch_size)
        variances = self._square_sums / (self.call_count * self._batch_size**2) - means**2
        return np.array([means, np.sqrt(np.maximum(variances, 0))])


def compute_group_means(
    calls: CallPlanes, group_count: int, group_size: int, pairs: ColumnPairs, weights: Float64Array
) -> Float64Array:
    """Return the mean of sum(weight * (first xor second)) over each group of `group_size` consecutive rows."""
    if _is_small_input(calls, pairs):
        counts = _count_unpacked_groups(_xor_planes(calls, pairs), group_count, group_size)
        return (weights[:, None] * counts).sum(axis=0) / group_size
    sums = np.zeros(group_count)
    _sum_groups(calls.planes, group_size, *pairs, weights, sums, *_allocate_scratch_arrays(calls, group_count))
    return sums / group_size


def _is_small_input(calls: CallPlanes, pairs: ColumnPairs) -> bool:
    bit_count = len(pairs.first) * calls.row_count
    return len(calls.planes) <= _MAX_UNPACKED_PLANE_COUNT and bit_count <= _MAX_UNPACKED_BIT_COUNT


def _xor_planes(calls: CallPlanes, pairs: ColumnPairs) -> NDArray[np.uint64]:
    return calls.planes[pairs.first] ^ calls.planes[pairs.second]


def _count_unpacked_groups(planes: NDArray[np.uint64], group_count: int, group_size: int) -> Int64Array:
    """Return an array of (planes, groups): the set bits in each group of `group_size` rows."""
    bits = unpack_bit_planes(planes, group_count * group_size)
    return np.einsum("ijk->ij", bits.reshape(len(planes), group_count, group_size), dtype=np.int64)


def _allocate_scratch_arrays(calls: CallPlanes, group_count: int) -> tuple[Int64Array, Int64Array]:
    """Return `prefix_sums` and `counts` for `_count_groups`."""
    return np.empty(calls.planes.shape[1], np.int64), np.empty(group_count, np.int64)


@jit_helper()
def _count_groups(left: np.ndarray, right: np.ndarray, size: int, prefix_sums: Int64Array, counts: Int64Array) -> None:
    """Write to `counts` the differing bits in each group of `size`. `prefix_sums` is scratch space."""
    if size == 64:
        for group in range(len(counts)):
            counts[group] = count_bits(left[group] ^ right[group])
        return
    total = 0
    for word in range(len(left)):
        prefix_sums[word] = total
        total += count_bits(left[word] ^ right[word])
    previous, end = 0, np.uint64(0)
    for group in range(len(counts)):
        end += np.uint64(size)
        index, mask = end >> np.uint64(6), (np.uint64(1) << (end & np.uint64(63))) - np.uint64(1)
        current = prefix_sums[index] + count_bits((left[index] ^ right[index]) & mask)
        counts[group], previous = current - previous, current


@jit_kernel(allocates=False)
def _add_moments(
    planes: np.ndarray,
    call_count: int,
    batch_size: int,
    is_counted_by_call: bool,
    first: Int64Array,
    second: Int64Array,
    sums: Float64Array,
    square_sums: Float64Array,
    prefix_sums: Int64Array,
    counts: Int64Array,
) -> None:
    for pair in range(len(first)):
        left, right, total, square_total = planes[first[pair]], planes[second[pair]], 0, 0
        if not is_counted_by_call:
            for word in range(len(left)):
                total += count_bits(left[word] ^ right[word])
            square_total = batch_size * total
        elif batch_size == 64:
            for word in range(call_count):
                count = count_bits(left[word] ^ right[word])
                total += count
                square_total += count * count
        else:
            _count_groups(left, right, batch_size, prefix_sums, counts)
            for call in range(call_count):
                total += counts[call]
                square_total += counts[call] * counts[call]
        sums[pair] += total
        square_sums[pair] += square_total


@jit_kernel(allocates=False)
def _sum_groups(
    planes: np.ndarray,
    group_size: int,
    first: Int64Array,
    second: Int64Array,
    weights: Float64Array,
    sums: Float64Array,
    prefix_sums: Int64Array,
    counts: Int64Array,
) -> None:
    for pair in range(len(first)):
        weight = weights[pair]
        if weight:
            _count_groups(planes[first[pair]], planes[second[pair]], group_size, prefix_sums, counts)
            for group in range(len(sums)):
                sums[group] += weight * np.int32(counts[group])
