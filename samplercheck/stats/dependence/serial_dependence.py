"""Tests on the row order of a recording, which determine the blocks that can be treated as independent calls.

Either error invalidates the interval. In a sorted file equal rows fall in the same block, so collisions are missed and
the upper bound is too low. Shuffling a Markov chain spreads its repeats over all blocks, so the lower bound is too
high.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.subcube import Rows

RowLabels = NDArray[np.intp]

MAX_BLOCK_COUNT = 2000
MIN_TESTED_BLOCKS = 64
BLOCK_MARGIN = 4
"""The block length, as a multiple of the greatest lag at which rows depend on each other."""
_MAX_COLUMN_COUNT = 512
_CELLS_PER_CHUNK = 2**24


def compute_row_labels(rows: Rows) -> RowLabels:
    """Return consecutive integer labels from 0, equal exactly for equal rows."""
    packed = np.packbits(rows, axis=1)
    packed = np.pad(packed, [(0, 0), (0, max(0, 8 - packed.shape[1]))])
    keys = np.ascontiguousarray(packed).view(np.uint64 if packed.shape[1] == 8 else f"V{packed.shape[1]}").ravel()
    return np.unique(keys, return_inverse=True)[1]


def is_sorted(rows: Rows) -> bool:
    """Return whether `rows` is in lexicographic order, with each column either ascending or descending."""
    differs = rows[1:] != rows[:-1]
    change_indices = np.flatnonzero(differs.any(axis=1))
    if not len(change_indices):
        return True
    first_columns = differs.argmax(axis=1)[change_indices]
    is_ascending = rows[change_indices + 1, first_columns]
    return not np.intersect1d(first_columns[is_ascending], first_columns[~is_ascending]).size


def is_grouped(labels: RowLabels) -> bool:
    """Return whether there are at least two repeated rows, and all equal rows are contiguous."""
    distinct_count = int(labels.max()) + 1
    return len(labels) - distinct_count >= 2 and np.count_nonzero(np.diff(labels)) == distinct_count - 1


def hash_labels(labels: RowLabels) -> NDArray[np.uint8]:
    """Return eight pseudorandom bytes for each distinct label."""
    return np.random.default_rng(0).integers(256, size=(labels.max() + 1, 8), dtype=np.uint8)


def find_independent_length(
    rows: Rows, labels: RowLabels, features: Callable[[Rows], Rows], alignment: int = 1
) -> int | None:
    """Return the block length from which adjacent blocks test as independent.

    The test is heuristic: it compares the block means of `features` and of the rows' hash bits. Only multiples of
    `alignment` are tested. The result is 1 if every length passes, and None if the longest testable length fails.
    """
    block_length = alignment * max(1, len(rows) // MAX_BLOCK_COUNT // alignment)
    sums = _compute_block_sums(rows, labels, features, block_length)
    independent_length = 1
    is_shortest = True
    while len(sums) >= MIN_TESTED_BLOCKS:
        sign = _get_correlation_sign(sums)
        if sign > 0 and len(sums) // 2 < MIN_TESTED_BLOCKS:
            return None
        # Blocks that split balanced runs correlate negatively at every size, so longer blocks would not remove that.
        if sign > 0 or (sign < 0 and is_shortest):
            independent_length = BLOCK_MARGIN * block_length
        sums = sums[:-1:2] + sums[1::2]
        block_length *= 2
        is_shortest = False
    return independent_length


def _compute_block_sums(
    rows: Rows, labels: RowLabels, features: Callable[[Rows], Rows], block_length: int
) -> NDArray[np.float64]:
    label_hashes = hash_labels(labels)
    feature_count = features(rows[:1]).shape[1]
    chunk_row_count = block_length * max(1, _CELLS_PER_CHUNK // (block_length * (feature_count + 64)))
    end = len(rows) - len(rows) % block_length
    sums = []
    for start in range(0, end, chunk_row_count):
        chunk = slice(start, min(end, start + chunk_row_count))
        bits = np.hstack(
            [
                features(rows[chunk])[:, :: 1 + feature_count // _MAX_COLUMN_COUNT],
                np.unpackbits(label_hashes[labels[chunk]], axis=1),
            ]
        )
        sums.append(bits.reshape(-1, block_length, bits.shape[1]).sum(axis=1, dtype=np.int32))
    return np.vstack(sums).astype(float)


def _get_correlation_sign(sums: NDArray[np.float64]) -> int:
    """Return the sign of the lag-1 autocorrelation of the block `sums`, or 0 if it is not significant."""
    centred, block_count = sums - sums.mean(axis=0), len(sums)
    squares = (centred**2).sum(axis=1)
    pair_count = block_count * (block_count - 1)
    products = (centred[1:] * centred[:-1]).sum(axis=1) + squares.sum() / pair_count
    variance = max(0.0, ((centred.T @ centred) ** 2).sum() - (squares**2).sum()) / pair_count
    normal_threshold = 4.5 * math.sqrt(block_count * variance)
    outlier_threshold = 3 * np.linalg.norm(products)
    # A correlation below 10 / blocks is within the margin of any bound computed from that many blocks.
    negligible_threshold = 10 * squares.mean() + 1e-6
    return (
        int(np.sign(products.sum()))
        if abs(products.sum()) > max(normal_threshold, outlier_threshold, negligible_threshold)
        else 0
    )
