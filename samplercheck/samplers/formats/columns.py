"""Matches the labelled columns of a table to a problem's variables, and converts their cells to rows."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.boolean_parser import parse_boolean
from samplercheck.core.column_map import ColumnMap
from samplercheck.core.errors import SampleFormatError, suggest_close_match
from samplercheck.core.subcube import Rows
from samplercheck.samplers.formats.parsers import ParsedSamples, expand_multiplicities

_COUNT_KEYS = ("numoccurrences", "occurrences", "count", "counts", "multiplicity", "frequency", "freq")
ONE, ZERO, MINUS, BLANK, MARK, INVALID = range(6)
"""The codes of cells. Zero, minus and blank all mean false, so a table may use only one of them."""
_SYMBOL_CODES = {"+": ONE, "-": MINUS, "": BLANK, "x": MARK, "y": ONE, "n": ZERO}
_NUMBER_CODES = {1.0: ONE, 0.0: ZERO, -1.0: MINUS}
_MAX_LISTED_LABELS = 8


class VariableIndex:
    """Finds a variable by its name; failing that, by its name in another case, or by `N` or `xN` for its number."""

    def __init__(self, names: Mapping[str, int], layout: ColumnMap) -> None:
        self.names = names
        self.layout = layout
        self._folded_names: dict[str, int | None] = {}
        for name, number in names.items():
            if self._folded_names.setdefault(name.casefold(), number) != number:
                self._folded_names[name.casefold()] = None

    def find_named_variable(self, label: str) -> int | None:
        return self.names.get(label) or self._folded_names.get(label.casefold())

    def find_variables(self, labels: Sequence[str]) -> list[int | None]:
        """Return the variable of each label, or None. Numbers are not used if `labels` count from 0."""
        numbers = [self.find_named_variable(label) for label in labels]
        if any(label.lower() in ("0", "x0") and not number for label, number in zip(labels, numbers, strict=True)):
            # For a formula, `x1` is then the second variable, and not the one whose default name it is.
            return [None if _parse_number(label) else number for label, number in zip(labels, numbers, strict=True)]
        for index, label in enumerate(labels):
            if not numbers[index] and 0 < _parse_number(label) <= self.layout.variable_count:
                numbers[index] = _parse_number(label)
        return numbers

    def is_table_width(self, width: int) -> bool:
        """Return whether a table without labels can have `width` columns."""
        return width in (self.layout.column_count, self.layout.variable_count)


class TextColumn(Sequence[str]):
    """A column of a text file, stored as indices into the file's distinct cells: 4 bytes for each cell."""

    def __init__(self, distinct_cells: Sequence[str], indices: NDArray[np.uint32]) -> None:
        self.distinct_cells = distinct_cells
        self.indices = indices

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[str]:
        return map(self.distinct_cells.__getitem__, self.indices.tolist())

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return TextColumn(self.distinct_cells, self.indices[key])
        return self.distinct_cells[self.indices[key]]


class Table(NamedTuple):
    """Cells as text or numbers. `labels` is None if the table has no header."""

    labels: Sequence[str] | None
    columns: Sequence[Sequence[object] | np.ndarray]
    line_numbers: NDArray[np.int64] | None = None
    notes: tuple[str, ...] = ()

    def describe_cell(self, row_index: int, column_index: int) -> str:
        row = f"row {row_index + 1}" if self.line_numbers is None else f"line {self.line_numbers[row_index]}"
        column = repr(self.labels[column_index]) if self.labels else column_index + 1
        return f"{row}, column {column} has {str(self.columns[column_index][row_index])[:60]!r}"


def convert_table(table: Table, index: VariableIndex, count_label: str | None = None) -> ParsedSamples:
    """Return the rows of `table`, each repeated as often as its count column says.

    Args:
        count_label: The label of the count column. By default, one such as `count` that names no variable.

    Raises:
        SampleFormatError: A cell is not Boolean, or the columns cannot be matched to the variables.
    """
    labels = table.labels or [""] * len(table.columns)
    numbers = index.find_variables(labels)
    count_index = find_count_column(labels, numbers, count_label)
    if count_index is not None:
        numbers[count_index] = None
    positional_indices = _find_positional_columns(table, numbers, index)
    if positional_indices is None:
        samples = _convert_named_columns(table, numbers, index)
        used_indices = {column for column, number in enumerate(numbers) if number}
    else:
        rows = select_table_columns(_decode_columns(table, positional_indices), index.layout)
        samples, used_indices = ParsedSamples(rows, is_positional=True), set(positional_indices)
    notes = list(table.notes)
    used_indices.add(-1 if count_index is None else count_index)
    if extra_labels := [label for column, label in enumerate(labels) if label and column not in used_indices]:
        notes.append(f"Columns that name no variable are ignored: {format_labels(extra_labels)}.")
    samples = samples._replace(line_numbers=table.line_numbers, notes=tuple(notes))
    if count_index is None:
        return samples
    counts = parse_counts(table, count_index)
    # Counts that are all 1 leave the order of the rows open to the tests of dependence.
    return samples if set(counts) <= {1} else expand_multiplicities(samples, counts)


def select_table_columns(table: Rows, layout: ColumnMap) -> Rows:
    """Map a table without variable labels to the sampling set. Raises SampleFormatError if its order is ambiguous."""
    if table.shape[1] != layout.column_count:
        return layout.select_sampled_columns(table)
    if layout.column_count == layout.variable_count and (np.diff(layout.sampling_set) < 0).any():
        raise SampleFormatError(
            "its columns could follow the variables' numbers or the sampling set. "
            "Add a header with the variables' names or numbers, or write signed literals"
        )
    return table


def encode_cell(cell: object) -> int:
    """Return the code of a cell: ONE, ZERO, MINUS, BLANK, MARK or INVALID."""
    text = str(cell).strip().lower()
    if text in _SYMBOL_CODES:
        return _SYMBOL_CODES[text]
    if (value := parse_boolean(text)) is not None:
        return ONE if value else ZERO
    is_bit_string = len(text) > 1 and text.isdecimal()
    return INVALID if is_bit_string else _NUMBER_CODES.get(_parse_float(text), INVALID)


def format_labels(labels: Sequence[str]) -> str:
    text = ", ".join(label[:60] for label in labels[:_MAX_LISTED_LABELS])
    return text if len(labels) <= _MAX_LISTED_LABELS else f"{text} and {len(labels) - _MAX_LISTED_LABELS:,} more"


def _parse_float(text: str) -> float:
    try:
        # A spreadsheet that separates cells by semicolons writes a decimal comma.
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan


def _parse_number(label: str) -> int:
    """Return N for the label `N` or `xN`, and otherwise 0."""
    match = re.fullmatch(r"[xX]?([1-9][0-9]{0,9})", label)
    return int(match[1]) if match else 0


def find_count_column(labels: Sequence[str], numbers: Sequence[int | None], count_label: str | None) -> int | None:
    if count_label is not None:
        if count_label not in labels:
            raise SampleFormatError(f"it has no column {count_label!r}.{suggest_close_match(count_label, labels)}")
        return labels.index(count_label)
    keys = [re.sub(r"[\W_]", "", label.lower()) for label in labels]
    indices = [column for column, key in enumerate(keys) if key in _COUNT_KEYS and not numbers[column]]
    if len(indices) > 1:
        candidates = format_labels([labels[column] for column in indices])
        raise SampleFormatError(f"each of {candidates} could be its count column. Select one with count=NAME")
    return indices[0] if indices else None


def parse_counts(table: Table, column_index: int) -> list[int]:
    counts = []
    for row_index, cell in enumerate(table.columns[column_index]):
        # 1,000 and 1.000 could each be one or a thousand.
        digits, _, fraction = str(cell).strip().replace(",", ".").partition(".")
        if not digits.isdecimal() or len(digits) > 18 or fraction not in ("", "0", "00"):
            raise SampleFormatError(
                f"{table.describe_cell(row_index, column_index)}; a count is a whole number without separators"
            )
        counts.append(int(digits))
    return counts


def _find_positional_columns(table: Table, numbers: Sequence[int | None], index: VariableIndex) -> list[int] | None:
    """Return the columns to read by position, or None if the labels name the variables."""
    width = len(table.columns)
    if table.labels is None:
        has_index = index.is_table_width(width - 1) and _is_row_index(table.columns[0])
        if not has_index and not index.is_table_width(width):
            raise SampleFormatError(f"its rows have {width} values, not {index.layout.column_count}")
        return list(range(1 if has_index else 0, width))
    # pandas labels the columns of an array 0, 1, 2 and so on.
    indices = [column for column, label in enumerate(table.labels) if label.isdecimal()]
    is_range = [table.labels[column] for column in indices] == list(map(str, range(len(indices))))
    if indices and is_range and index.is_table_width(len(indices)) and not all(numbers[column] for column in indices):
        return indices
    return None


def _is_row_index(cells: Sequence[object] | np.ndarray) -> bool:
    values = np.array([_parse_float(str(cell)) for cell in cells])
    return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _convert_named_columns(table: Table, numbers: Sequence[int | None], index: VariableIndex) -> ParsedSamples:
    layout, labels = index.layout, table.labels or []
    if not any(numbers):
        known_names = f"such as {format_labels(list(index.names))}" if index.names else "which has none"
        raise SampleFormatError(
            f"its header ({format_labels([label for label in labels if label])}) has no variable name of the problem, "
            f"{known_names}. Name the variables, as `c 1 NAME` does in DIMACS, or remove the header to match the "
            "columns by position"
        )
    for number, column_count in Counter(filter(None, numbers)).items():
        if column_count > 1:
            duplicates = [label for label, other in zip(labels, numbers, strict=True) if other == number]
            raise SampleFormatError(f"the columns {format_labels(duplicates)} name the same variable. Keep one")
    columns = {
        table_column: layout.column_indices[number]
        for table_column, number in enumerate(numbers)
        if number and layout.column_indices[number] < layout.column_count
    }
    rows = np.zeros((len(table.columns[0]), layout.column_count), np.bool_)
    rows[:, list(columns.values())] = _decode_columns(table, list(columns))
    return ParsedSamples(rows, is_given=np.isin(np.arange(layout.column_count), list(columns.values())))


def _decode_columns(table: Table, column_indices: Sequence[int]) -> Rows:
    """Convert cells to Booleans. A cell that may stand for an unassigned variable is an error."""
    codes = np.empty((len(table.columns[0]) if table.columns else 0, len(column_indices)), np.uint8)
    for target, column_index in enumerate(column_indices):
        codes[:, target] = _encode_column(table.columns[column_index])

    def describe_first_cell(is_match: Rows) -> str:
        row_index, target = divmod(int(is_match.argmax()), len(column_indices))
        return table.describe_cell(row_index, column_indices[target])

    is_mark, is_blank = codes == MARK, codes == BLANK
    if is_mark.any() and (is_mark | is_blank).all():
        return is_mark
    if (is_invalid := codes >= BLANK).any():
        raise SampleFormatError(f"{describe_first_cell(is_invalid)}; expected 0 or 1, -1 or 1, True or False, + or -")
    is_zero, is_minus = codes == ZERO, codes == MINUS
    if is_zero.any() and is_minus.any():
        raise SampleFormatError(
            f"{describe_first_cell(is_zero)} and {describe_first_cell(is_minus)}, so one of them may mean unassigned. "
            "Write complete configurations, with one notation for false"
        )
    return codes == ONE


def _encode_column(cells: Sequence[object] | np.ndarray) -> np.ndarray:
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        return np.select([cells == 1, cells == 0, cells == -1], [ONE, ZERO, MINUS], INVALID)
    if isinstance(cells, TextColumn):
        used_indices, inverse = np.unique(cells.indices, return_inverse=True)
        return np.array([encode_cell(cells.distinct_cells[index]) for index in used_indices], np.uint8)[inverse]
    texts = list(map(str, cells))
    codes = {text: encode_cell(text) for text in set(texts)}
    return np.fromiter(map(codes.__getitem__, texts), np.uint8, len(texts))
