"""Maps a problem's variables to the columns of a row."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.errors import SampleFormatError


class ColumnMap:
    """The variables are 1 to `variable_count`, and column i of a row holds the variable `sampling_set[i]`."""

    def __init__(self, variable_count: int, sampling_set: Sequence[int] | np.ndarray) -> None:
        self.variable_count = variable_count
        self.sampling_set = np.asarray(sampling_set, np.int32)
        self.column_count = len(self.sampling_set)

    @classmethod
    def from_spin_count(cls, spin_count: int) -> "ColumnMap":
        """Number the spins from 1, because the literal 0 has no negation."""
        return cls(spin_count, np.arange(1, spin_count + 1))

    @cached_property
    def column_indices(self) -> NDArray[np.int32]:
        """The column index of each variable, or `column_count` for a variable that is not sampled."""
        indices = np.full(self.variable_count + 1, self.column_count, np.int32)
        indices[self.sampling_set] = np.arange(self.column_count)
        return indices

    def select_sampled_columns(self, table: np.ndarray) -> np.ndarray:
        """Return the sampled columns of `table`, whose column i holds the variable i + 1.

        Raises:
            SampleFormatError: `table` lacks a sampled variable, or has more than `variable_count` columns.
        """
        width = table.shape[1]
        if len(table) == 0:
            return np.zeros((0, self.column_count), table.dtype)
        if not self.sampling_set.max(initial=0) <= width <= self.variable_count:
            raise _create_width_error(width, f"{self.variable_count} variables")
        return table[:, self.sampling_set - 1]

    def validate_sampled_columns(self, table: np.ndarray) -> np.ndarray:
        """Return `table`, whose columns are already in the order of `sampling_set`.

        Raises:
            SampleFormatError: `table` does not have `column_count` columns.
        """
        if len(table) > 0 and table.shape[1] != self.column_count:
            raise _create_width_error(table.shape[1], f"{self.column_count} sampled variables")
        return table.reshape(len(table), self.column_count)


def _create_width_error(width: int, expected: str) -> SampleFormatError:
    return SampleFormatError(
        f"its rows have {width} values for {expected} (STS and QuickSampler drop variables that are in no clause; "
        "--sampling-set selects the others)"
    )
