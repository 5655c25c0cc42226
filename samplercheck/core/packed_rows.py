"""Bit-packed rows, and 64-bit row keys for finding duplicates by sorting."""

import math

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.arrays import Int64Array
from samplercheck.core.jit import jit_kernel
from samplercheck.core.splitmix64 import mix_bits
from samplercheck.core.subcube import Rows

PackedRows = NDArray[np.uint8]
RowKeys = NDArray[np.uint64]

_ROWS_PER_CHUNK = 2**12


def pack_rows(rows: Rows) -> PackedRows:
    # Packing one flat array is many times faster than packing along an axis.
    byte_count = -(-rows.shape[-1] // 8)
    padded = np.zeros((*rows.shape[:-1], 8 * byte_count), np.bool_)
    padded[..., : rows.shape[-1]] = rows
    return np.packbits(padded).reshape(*rows.shape[:-1], byte_count)


def unpack_rows(packed: PackedRows, dimensions: int) -> Rows:
    return np.unpackbits(packed, axis=-1, count=dimensions).view(np.bool_)


def flatten_calls(calls: np.ndarray) -> np.ndarray:
    """Merge the first two axes of `calls`, (calls, rows per call), into one axis of rows."""
    return calls.reshape(calls.shape[0] * calls.shape[1], *calls.shape[2:])


def compute_row_keys(packed: PackedRows) -> RowKeys:
    """Return one 64-bit key per row.

    Keys are injective up to 64 columns. Wider rows are hashed: among 10^8 distinct rows, the probability of a
    collision is 0.0003.
    """
    *shape, byte_count = packed.shape
    rows = packed.reshape(math.prod(shape), byte_count)
    keys = np.empty(len(rows), np.uint64)
    word_count = max(1, -(-byte_count // 8))
    for start in range(0, len(rows), _ROWS_PER_CHUNK):
        chunk = rows[start : start + _ROWS_PER_CHUNK]
        words = np.zeros((len(chunk), word_count), np.uint64)
        words.view(np.uint8)[:, :byte_count] = chunk
        keys[start : start + _ROWS_PER_CHUNK] = words[:, 0] if word_count == 1 else _hash_words(words)
    return keys.reshape(shape)


@jit_kernel(lambda words: 2 * words.size)
def _hash_words(words: NDArray[np.uint64]) -> RowKeys:
    keys = np.empty(len(words), np.uint64)
    for row_index in range(len(words)):
        key = words[row_index, 0]
        for word_index in range(1, words.shape[1]):
            key = mix_bits(key) ^ words[row_index, word_index]
        keys[row_index] = key
    return keys


def find_key_indices(sorted_keys: RowKeys, keys: RowKeys) -> Int64Array:
    """Return each key's index in `sorted_keys`, or `len(sorted_keys)` if it is absent."""
    indices = np.searchsorted(sorted_keys, keys)
    indices[np.append(sorted_keys, np.uint64(0))[indices] != keys] = len(sorted_keys)
    return indices
