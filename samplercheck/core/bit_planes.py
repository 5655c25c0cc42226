"""Bit planes: 64 rows per machine word, so that one bitwise operation processes 64 rows."""

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.jit import jit_helper
from samplercheck.core.subcube import Rows

BitPlanes = NDArray[np.uint64]
"""Shape (columns, words). Row i is bit i % 64 of word i // 64."""

ALL_BITS = ~np.uint64(0)
NO_BITS = np.uint64(0)
_BIT_VALUES = 2 ** np.arange(8, dtype=np.uint64)


def pack_bit_planes(rows: Rows) -> BitPlanes:
    """Return one bit plane per column of `rows`. The padding bits of the last word are 0."""
    row_count, column_count = rows.shape
    byte_count, group_count = 8 * -(-row_count // 64), -(-column_count // 8)
    padded = np.zeros((8 * byte_count, 8 * group_count), np.bool_)
    padded[:row_count, :column_count] = rows
    # A word holds 8 columns, so one weighted sum packs 8 rows of each. `packbits` along an axis is slower.
    words = _BIT_VALUES @ padded.view(np.uint64).reshape(byte_count, 8, group_count)
    return np.ascontiguousarray(words.view(np.uint8)[:, :column_count].T).view(np.uint64)


def count_bits(word: np.uint64) -> int:
    """Return the number of set bits. In a compiled kernel this is one instruction."""
    return int(word).bit_count()


@jit_helper()
def count_trailing_zeros(word: np.uint64) -> int:
    """Return the index of the lowest set bit of `word`, which must not be 0."""
    return count_bits(~word & (word - np.uint64(1)))


def unpack_bit_planes(planes: BitPlanes, row_count: int) -> NDArray[np.bool_]:
    """Return the first `row_count` bits of each plane, along the last axis."""
    return np.unpackbits(planes.view(np.uint8), axis=-1, count=row_count, bitorder="little").view(np.bool_)
