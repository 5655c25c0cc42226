"""Statistics of packed calls, arrays of shape (calls, batch, bytes), computed without unpacking all rows."""

from collections.abc import Callable

import numpy as np

from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.core.packed_rows import (
    PackedRows,
    compute_row_keys,
    find_key_indices,
    flatten_calls,
    pack_rows,
    unpack_rows,
)
from samplercheck.core.protocols import ExactDistribution
from samplercheck.core.subcube import Rows, Subcube

_BLOCK_CELLS = 2**22


def match_packed_subcube(calls: PackedRows, subcube: Subcube) -> Rows:
    """Return a mask of the rows that satisfy every literal of `subcube`."""
    is_member = np.ones(calls.shape[:-1], np.bool_)
    for literal in subcube:
        byte_index, bit_index = divmod(abs(literal) - 1, 8)
        is_member &= (calls[..., byte_index] >> (7 - bit_index) & 1) == (literal > 0)
    return is_member


def compute_hamming_weights(calls: PackedRows) -> Int64Array:
    return np.bitwise_count(calls).sum(axis=-1, dtype=np.int64)


def compute_call_frequencies(calls: PackedRows, dimensions: int) -> Float64Array:
    """Return the fraction of true values for each call and column, with shape (calls, `dimensions`)."""
    return _map_blocks(lambda rows: rows.mean(axis=1), calls, dimensions)


def compute_log_probabilities(exact: ExactDistribution, calls: PackedRows, dimensions: int) -> Float64Array:
    """Return the log-probability of each row under `exact`, with shape (calls, batch)."""
    return _map_blocks(
        lambda rows: exact.compute_log_probabilities(flatten_calls(rows)).reshape(rows.shape[:2]), calls, dimensions
    )


def find_solution_indices(calls: PackedRows, solutions: Rows) -> Int64Array:
    """Return each row's index in `solutions`, or `len(solutions)` for a row that is not among them."""
    solution_keys, row_keys = compute_row_keys(pack_rows(solutions)), compute_row_keys(calls)
    order = np.argsort(solution_keys)
    return np.append(order, len(solutions))[find_key_indices(solution_keys[order], row_keys)]


def draw_exact_rows(exact: ExactDistribution, row_count: int, dimensions: int, generator: np.random.Generator) -> Rows:
    """Draw `row_count` rows from `exact`, and return their first `dimensions` columns."""
    block_row_count = max(1, _BLOCK_CELLS // max(1, exact.draw((), 1, 0).shape[1]))
    block_sizes = [min(block_row_count, row_count - start) for start in range(0, row_count, block_row_count)]
    return np.concatenate(
        [exact.draw((), size, int(generator.integers(2**63)))[:, :dimensions].copy() for size in block_sizes]
    )


def _map_blocks(compute_statistic: Callable[[Rows], Float64Array], calls: PackedRows, dimensions: int) -> Float64Array:
    block_call_count = max(1, _BLOCK_CELLS // max(1, calls.shape[1] * dimensions))
    return np.concatenate(
        [
            compute_statistic(unpack_rows(calls[start : start + block_call_count], dimensions))
            for start in range(0, len(calls), block_call_count)
        ]
    )
