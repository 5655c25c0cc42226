"""Rows and subcubes (partial assignments), and the operations that relate them."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.bool_]
"""Shape (outcomes, sampled variables)."""

Subcube = tuple[int, ...]
"""Fixed columns as signed one-based indices: (2, -5) makes the second column true and the fifth false."""


@lru_cache(16)
def split_subcube(subcube: Subcube) -> tuple[NDArray[np.int64], Rows]:
    """Return the zero-based indices and the values of the fixed columns.

    The result is cached, because a SUBCOND path queries each of its long prefixes many times.
    """
    literals = np.fromiter(subcube, np.int64, len(subcube))
    return np.abs(literals) - 1, literals > 0


def match_subcube(rows: Rows, subcube: Subcube) -> Rows:
    """Return a mask of the rows that match `subcube`. Literals beyond the width of `rows` are ignored."""
    columns, values = split_subcube(subcube)
    is_present = columns < rows.shape[1]
    return (rows[:, columns[is_present]] == values[is_present]).all(axis=1)


def assign_subcube(rows: Rows, subcube: Subcube) -> Rows:
    """Set the columns that `subcube` fixes, in place, and return `rows`."""
    columns, values = split_subcube(subcube)
    rows[:, columns] = values
    return rows


def row_to_subcube(row: Rows) -> Subcube:
    """Return the subcube that fixes each column of `row`, which may be a prefix."""
    return tuple(column if value else -column for column, value in enumerate(row.tolist(), 1))
