"""Maps the values of integer fields to the columns of a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from samplercheck.core.subcube import Rows

OUT_OF_RANGE_TEXT = "out-of-range"
"""Stands for a value that its field cannot hold."""
_MAX_NATIVE_WIDTH = 62
"""Up to this width, the difference of two values fits in an int64."""


@dataclass(frozen=True)
class Field:
    """A declared constant. Its columns hold `value - minimum`, most significant first, so rows sort as values do."""

    name: str
    sort: Literal["Bool", "BitVec", "Int"]
    width: int
    is_signed: bool = False
    has_fixed_sign: bool = True
    """False for a bit-vector that a sampler may print either signed or unsigned."""

    @property
    def minimum(self) -> int:
        return -(1 << self.width - 1) if self.is_signed else 0

    @property
    def maximum(self) -> int:
        return self.minimum + (1 << self.width) - 1

    def format_value(self, value: int) -> str:
        return str(bool(value)).lower() if self.sort == "Bool" and value in (0, 1) else str(value)

    def encode_values(self, values: Sequence[int]) -> Rows:
        """Return the columns of `values`, which are reduced modulo 2^width."""
        byte_count, minimum, mask = (self.width + 7) // 8, self.minimum, (1 << self.width) - 1
        content = b"".join([((value - minimum) & mask).to_bytes(byte_count) for value in values])
        packed = np.frombuffer(content, np.uint8).reshape(len(values), byte_count)
        return np.unpackbits(packed, axis=1)[:, -self.width :].view(np.bool_)

    def decode_values(self, columns: Rows) -> np.ndarray:
        """The inverse of `encode_values`: an array of int64 or, for a wide field, of Python integers."""
        values = np.zeros(len(columns), np.int64 if self.width <= _MAX_NATIVE_WIDTH else object)
        for start in range(0, self.width, _MAX_NATIVE_WIDTH):
            chunk = columns[:, start : start + _MAX_NATIVE_WIDTH]
            digits = np.einsum("ij,j->i", chunk, 1 << np.arange(chunk.shape[1], dtype=np.int64)[::-1])
            values = (values << chunk.shape[1]) + digits.astype(values.dtype)
        return values + self.minimum


@dataclass(frozen=True)
class FieldLayout:
    """A row holds the sampled fields, then the truth value of each weighted term, then the range error.

    The range error is 0 in every solution. In a row with a value that its field cannot hold, it is the index of
    that field plus 1, which makes the row invalid even if the field is unconstrained.
    """

    fields: tuple[Field, ...]
    term_count: int = 0

    @cached_property
    def _slices(self) -> dict[str, slice]:
        ends = np.cumsum([field.width for field in self.fields]).tolist()
        return {field.name: slice(end - field.width, end) for field, end in zip(self.fields, ends, strict=True)}

    @cached_property
    def term_columns(self) -> slice:
        start = sum(field.width for field in self.fields)
        return slice(start, start + self.term_count)

    @property
    def range_error(self) -> Field:
        return Field("", "Int", len(self.fields).bit_length())

    @property
    def range_error_columns(self) -> slice:
        return slice(self.term_columns.stop, self.column_count)

    @property
    def column_count(self) -> int:
        return self.term_columns.stop + self.range_error.width

    def get_columns(self, field: Field) -> slice:
        return self._slices[field.name]

    def decode_field(self, rows: Rows, field: Field) -> np.ndarray:
        return field.decode_values(rows[:, self.get_columns(field)])

    def decode_range_errors(self, rows: Rows) -> np.ndarray:
        """Return for each row the index of the field that is out of range, or -1."""
        return self.range_error.decode_values(rows[:, self.range_error_columns]) - 1

    def decode_rows(self, rows: Rows) -> dict[str, list[int | None]]:
        """Return the values of each field, by name. In a row with a range error, every value is None."""
        invalid_indices = np.flatnonzero(self.decode_range_errors(rows) >= 0).tolist()
        table = {field.name: self.decode_field(rows, field).tolist() for field in self.fields}
        for values in table.values():
            for index in invalid_indices:
                values[index] = None
        return table
