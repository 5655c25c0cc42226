"""Stores a sampler's calls as chunks of packed rows, and finds repeated outcomes among them.

Operations process one chunk or one partition of the keys at a time, so peak memory stays near the size of the packed
rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Int64Array
from samplercheck.core.integer_parser import find_unique_values
from samplercheck.core.packed_rows import PackedRows, RowKeys, compute_row_keys, find_key_indices, flatten_calls
from samplercheck.core.splitmix64 import mix_bits

_MAX_ROWS_PER_SORT = 2**20
_MAX_PASS_COUNT = 8


class CallStore(NamedTuple):
    chunks: tuple[PackedRows, ...] = ()
    """Each has shape (calls, rows per call, bytes per row)."""

    @property
    def call_count(self) -> int:
        return sum(map(len, self.chunks))

    @property
    def row_count(self) -> int:
        return sum(len(flatten_calls(chunk)) for chunk in self.chunks)

    def append_chunks(self, *new_chunks: PackedRows) -> "CallStore":
        return CallStore((*self.chunks, *new_chunks))

    def select_random_rows(self, max_row_count: int, generator: np.random.Generator) -> PackedRows:
        """Return the rows of random whole calls, grouped by call: at most `max_row_count`, but at least one call."""
        call_shape = self.chunks[0].shape[1:]
        call_indices = generator.permutation(self.call_count)[: max(1, max_row_count // call_shape[0])]
        selected_calls = np.empty((len(call_indices), *call_shape), np.uint8)
        for chunk in self.chunks:
            is_in_chunk = (call_indices >= 0) & (call_indices < len(chunk))
            selected_calls[is_in_chunk] = chunk[call_indices[is_in_chunk]]
            call_indices = call_indices - len(chunk)
        return flatten_calls(selected_calls)

    def iterate_key_indices(self, keys: RowKeys) -> Iterator[Int64Array]:
        """Yield, for each chunk, each row's index in the sorted `keys`, or `len(keys)` if its key is absent."""
        return (find_key_indices(keys, compute_row_keys(chunk)) for chunk in self.chunks)

    def count_keys(self, keys: RowKeys) -> Int64Array:
        """Return the number of rows that have each of the sorted `keys`."""
        counts = np.zeros(len(keys) + 1, np.int64)
        for key_indices in self.iterate_key_indices(keys):
            np.add.at(counts, key_indices.ravel(), 1)
        return counts[:-1]

    def count_within_call_pairs(self, keys: RowKeys) -> Int64Array:
        """Return, for each key, the number of ordered pairs of rows within one call that both have it."""
        pair_counts = np.zeros(len(keys) + 1, np.int64)
        for key_indices in self.iterate_key_indices(keys):
            key_indices.sort(axis=1)
            is_run_start = np.diff(key_indices, axis=1, prepend=-1) != 0
            run_lengths = np.diff(np.flatnonzero(is_run_start), append=key_indices.size)
            np.add.at(pair_counts, key_indices[is_run_start], run_lengths * (run_lengths - 1))
        return pair_counts[:-1]

    def find_keys(self, *, repeated_only: bool) -> RowKeys:
        """Return the distinct keys, sorted; with `repeated_only`, those that occur at least twice.

        Each pass sorts one hash partition of the keys.
        """
        pass_count = np.uint64(min(_MAX_PASS_COUNT, 1 + self.row_count // _MAX_ROWS_PER_SORT))
        partition_keys = []
        for partition_index in range(pass_count):
            sorted_keys = np.concatenate(
                [keys[mix_bits(keys) % pass_count == partition_index] for keys in map(compute_row_keys, self.chunks)]
            )
            sorted_keys.sort()
            partition_keys.append(
                find_unique_values(
                    sorted_keys[1:][sorted_keys[1:] == sorted_keys[:-1]] if repeated_only else sorted_keys
                )
            )
        return np.sort(np.concatenate(partition_keys))

    def find_rows_by_key(self, keys: RowKeys) -> PackedRows:
        """Return one row for each of the sorted `keys`."""
        rows = np.zeros((len(keys), self.chunks[0].shape[-1]), np.uint8)
        for chunk, key_indices in zip(self.chunks, self.iterate_key_indices(keys), strict=True):
            is_match = key_indices < len(keys)
            rows[key_indices[is_match]] = chunk[is_match]
        return rows
