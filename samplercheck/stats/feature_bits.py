"""Operations on packed features: arrays of shape (features, bytes), with eight rows to a byte, the first lowest."""

import numpy as np

from samplercheck.core.arrays import Float32Array, Int64Array, UInt8Array


def unpack_features(bits: UInt8Array, row_count: int) -> Float32Array:
    return np.unpackbits(bits, axis=1, count=row_count, bitorder="little").astype(np.float32)


def count_ones(bits: UInt8Array) -> Int64Array:
    return np.bitwise_count(bits).sum(axis=1, dtype=np.int64)


def normalize_polarity(bits: UInt8Array) -> UInt8Array:
    """Negate each feature that is true in the first row, so that a feature and its negation become equal."""
    return bits ^ (bits[:, :1] & 1) * np.uint8(255)


def find_distinct_features(bits: UInt8Array) -> Int64Array:
    """Return the index of the first of each set of equal features."""
    return np.unique(np.ascontiguousarray(bits).view(f"V{bits.shape[1]}").ravel(), return_index=True)[1]
