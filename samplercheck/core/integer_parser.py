"""Bulk parsing and deduplication of integers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.jit import jit_kernel

_MAX_VALUE = 2**31 - 1
_NEWLINE, _SPACE, _PLUS, _MINUS, _ZERO, _NINE = b"\n +-09"


class IntegerParseError(ValueError):
    def __init__(self, line: int, token: str) -> None:
        super().__init__(line, token)
        self.line, self.token = line, token

    def __str__(self) -> str:
        return f"line {self.line}: expected a whole number below 2^31, found {self.token!r}"


class ParsedIntegers(NamedTuple):
    values: NDArray[np.int32]
    line_starts: NDArray[np.int64]
    """The line with zero-based index i holds `values[line_starts[i]:line_starts[i + 1]]`."""

    def get_line_number(self, index: int) -> int:
        """Return the one-based line number of `values[index]`."""
        return int(np.searchsorted(self.line_starts, index, side="right"))


def scan_integers(text: bytes) -> ParsedIntegers:
    """Parse the whitespace-separated integers of `text`. Raises IntegerParseError for any other token."""
    values = np.empty(len(text) // 2 + 1, np.int32)
    line_starts = np.zeros(text.count(b"\n") + 2, np.int64)
    value_count, error_offset = _scan_bytes(np.frombuffer(text + b"\n", np.uint8), values, line_starts)
    if error_offset >= 0:
        token = text[error_offset : error_offset + 40].split(maxsplit=1)[0]
        raise IntegerParseError(text.count(b"\n", 0, error_offset) + 1, token.decode(errors="replace"))
    return ParsedIntegers(values[:value_count], line_starts)


def find_unique_values(numbers: np.ndarray) -> np.ndarray:
    """Return the distinct values of `numbers`, sorted.

    `return_counts` makes numpy sort; its hash table is many times slower on millions of values.
    """
    return np.unique(numbers, return_counts=True)[0]


@jit_kernel(lambda text, *_: len(text), allocates=False)
def _scan_bytes(text: NDArray[np.uint8], values: NDArray[np.int32], line_starts: NDArray[np.int64]) -> tuple[int, int]:
    """Fill `values` and `line_starts`. Return the value count and the offset of the first invalid token, or -1."""
    value_count = line_index = offset = 0
    while offset < len(text):
        byte = text[offset]
        if byte == _SPACE or 9 <= byte <= 13:
            if byte == _NEWLINE:
                line_index += 1
                line_starts[line_index] = value_count
            offset += 1
            continue
        token_offset = offset
        # Signs in samples are unpredictable, so this code is branchless.
        sign_bit = 1 if byte == _MINUS else 0
        offset += 1 if (byte == _MINUS) | (byte == _PLUS) else 0
        digits_offset, value = offset, 0
        while _ZERO <= text[offset] <= _NINE and value <= _MAX_VALUE:
            value = value * 10 + (int(text[offset]) - _ZERO)
            offset += 1
        if offset == digits_offset or value > _MAX_VALUE or not (text[offset] == _SPACE or 9 <= text[offset] <= 13):
            return value_count, token_offset
        values[value_count] = value * (1 - 2 * sign_bit)
        value_count += 1
    return value_count, -1
