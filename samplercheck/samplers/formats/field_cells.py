"""Converts a table with a column for each field to rows. A value that its field cannot hold gives an invalid row."""

import enum
import operator
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from samplercheck.core.boolean_parser import parse_boolean
from samplercheck.core.errors import SampleFormatError
from samplercheck.core.field_layout import OUT_OF_RANGE_TEXT, Field
from samplercheck.core.subcube import Rows
from samplercheck.fields.encoded_constraints import EncodedConstraints
from samplercheck.fields.numerals import Numeral, parse_numeral
from samplercheck.samplers.formats.columns import Table, format_labels
from samplercheck.samplers.formats.parsers import ParsedSamples, require_cell_count

_RADIX_NAMES = {16: "hexadecimal", 2: "binary"}
_RADIX_ADVICE = "Write a prefix, as in 0x1f, #b101 or 'd12, or give a file the option radix=16, radix=2 or radix=10"
_OUT_OF_RANGE = Numeral(1 << 4096)


class _Column(NamedTuple):
    """The distinct cells of a field, and for each row the index of its cell."""

    field: Field
    table_index: int
    cells: list[int | str]
    cell_indices: np.ndarray


def find_field_columns(labels: Sequence[str], constraints: EncodedConstraints) -> list[str | None]:
    """Return the declared field that each label names, exactly or else in another case, or None."""
    names = [label.strip().strip("|") for label in labels]
    unlabelled_names = constraints.fields.keys() - set(names)
    folded_names: dict[str, str | None] = {}
    for name in unlabelled_names:
        folded_names[name.casefold()] = None if name.casefold() in folded_names else name
    return [name if name in constraints.fields else folded_names.get(name.casefold()) for name in names]


def convert_field_table(table: Table, constraints: EncodedConstraints, radix: int | None = None) -> ParsedSamples:
    """Return the rows of `table`. Columns that name no sampled field are ignored.

    Args:
        radix: That of numerals without a prefix. If it is None they are decimal, unless that is ambiguous.

    Raises:
        SampleFormatError: A cell is not a value, or a field is repeated, or missing and not determined by the others.
    """
    layout, labels = constraints.layout, table.labels or []
    names = find_field_columns(labels, constraints)
    if repeated_names := [name for index, name in enumerate(names) if name and name in names[:index]]:
        raise SampleFormatError(f"two columns name the field {repeated_names[0]}. Keep one")
    table_indices = {name: index for index, name in enumerate(names)}
    fields = [field for field in layout.fields if field.name in table_indices]
    is_given = np.zeros(layout.column_count, np.bool_)
    for columns in (layout.range_error_columns, *map(layout.get_columns, fields)):
        is_given[columns] = True
    missing_names = [field.name for field in layout.fields if field.name not in table_indices]
    if absent_names := constraints.find_undetermined_fields(is_given) if fields else missing_names:
        raise SampleFormatError(
            f"it has no column for {format_labels(absent_names)}; its columns are {format_labels(labels)}. "
            "To audit only some fields, list them in --sampling-set"
        )
    require_cell_count(len(table.columns[0]), layout.column_count)
    field_columns = [_index_cells(field, table, table_indices[field.name]) for field in fields]
    numerals = [_parse_column(column, table, radix or 10) for column in field_columns]
    rows, notes = _encode_rows(field_columns, numerals, is_given, constraints)
    if radix is None:
        _reject_ambiguous_radix(field_columns, numerals, rows, is_given, constraints)
    if extra_labels := [label for label, name in zip(labels, names, strict=True) if label and not name]:
        notes.append(f"Columns that name no field are ignored: {format_labels(extra_labels)}.")
    if missing_names:
        notes.append(f"Missing fields are computed from the others: {format_labels(missing_names)}.")
    return ParsedSamples(rows, line_numbers=table.line_numbers, notes=(*table.notes, *notes))


def normalize_cell(cell: Any) -> int | str:
    """Return an integer for a number, a Boolean, an enumerator or a Z3 numeral, and otherwise text."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, enum.Enum):
        return normalize_cell(cell.value)
    if isinstance(cell, float | np.floating):
        is_exact = cell.is_integer() and abs(np.spacing(cell)) <= 1
        return int(cell) if is_exact else f"the float {cell}"
    if hasattr(cell, "__index__") and not np.ndim(cell):
        return int(cell) if isinstance(cell, np.bool_) else int(operator.index(cell))
    # A simulator's value prints as binary digits, and a fraction must not be truncated.
    if hasattr(cell, "__int__") and not hasattr(cell, "as_integer_ratio") and not np.ndim(cell):
        try:
            return int(cell)
        except (TypeError, ValueError):
            return repr(cell)
    return str(cell)


def _index_cells(field: Field, table: Table, table_index: int) -> _Column:
    cells = table.columns[table_index]
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biu":
        cells = cells.tolist()
    indices: dict[int | str, int] = {}
    keys = (cell if type(cell) is int else normalize_cell(cell) for cell in cells)
    cell_indices = np.array([indices.setdefault(key, len(indices)) for key in keys], np.int64)
    return _Column(field, table_index, list(indices), cell_indices)


def _parse_cell(cell: int | str, field: Field, radix: int) -> Numeral | None:
    if isinstance(cell, int):
        return Numeral(cell)
    if field.width == 1 and (boolean := parse_boolean(cell)) is not None:
        return Numeral(int(boolean))
    return _OUT_OF_RANGE if cell == OUT_OF_RANGE_TEXT else parse_numeral(cell, radix)


def _parse_column(column: _Column, table: Table, radix: int) -> list[Numeral]:
    numerals = []
    for index, cell in enumerate(column.cells):
        if (numeral := _parse_cell(cell, column.field, radix)) is None:
            location = table.describe_cell(int((column.cell_indices == index).argmax()), column.table_index)
            if radix == 10 and re.fullmatch(r"-?[0-9a-fA-F_]+", str(cell)):
                raise SampleFormatError(f"{location}, which is not decimal. {_RADIX_ADVICE}")
            expected = "true, false, 1 or 0" if column.field.sort == "Bool" else f"an exact integer in radix {radix}"
            raise SampleFormatError(f"{location}; expected {expected}")
        numerals.append(numeral)
    return numerals


def _choose_sign(column: _Column, numerals: Sequence[Numeral]) -> bool:
    """Return whether the decimal values of a column are signed. If it has both notations, the rarer one is invalid."""
    field = column.field
    if field.has_fixed_sign:
        return field.is_signed
    half = 1 << field.width - 1
    votes = [0 if item.is_pattern else (-half <= item.value < 0) - (half <= item.value < 2 * half) for item in numerals]
    balance = np.array(votes, np.int64)[column.cell_indices].sum()
    return bool(balance > 0) if balance else field.is_signed


def _encode_rows(
    columns: Sequence[_Column], numerals: Sequence[list[Numeral]], is_given: Rows, constraints: EncodedConstraints
) -> tuple[Rows, list[str]]:
    layout, row_count, notes = constraints.layout, len(columns[0].cell_indices), []
    rows, range_errors = np.zeros((row_count, layout.column_count), np.bool_), np.zeros(row_count, np.int64)
    error_codes = {field.name: code for code, field in enumerate(layout.fields, 1)}
    for column, items in reversed(list(zip(columns, numerals, strict=True))):
        field, is_signed = column.field, _choose_sign(column, items)
        is_bit_vector, size = field.sort == "BitVec", 1 << field.width
        values = [item.value if is_bit_vector else item.signed_value for item in items]
        minimums = [-size // 2 if is_signed and not (item.is_pattern and is_bit_vector) else 0 for item in items]
        is_in_range = [0 <= value - minimum < size for value, minimum in zip(values, minimums, strict=True)]
        range_errors[~np.array(is_in_range, np.bool_)[column.cell_indices]] = error_codes[field.name]
        rows[:, layout.get_columns(field)] = field.encode_values(values)[column.cell_indices]
        if is_signed != field.is_signed:
            example = f"-1 is {size - 1}" if is_signed else f"{size - 1} is -1"
            notes.append(f"The values of {field.name} are read in two's complement: {example}.")
    error_table = layout.range_error.encode_values(range(len(layout.fields) + 1))
    rows[:, layout.range_error_columns] = error_table[range_errors]
    return constraints.complete_rows(rows, is_given), notes


def _reject_ambiguous_radix(
    columns: Sequence[_Column],
    numerals: Sequence[list[Numeral]],
    rows: Rows,
    is_given: Rows,
    constraints: EncodedConstraints,
) -> None:
    """Raise SampleFormatError if digits without a prefix fit another radix as well as they fit decimal.

    That is so if they are padded as in that radix and no fewer rows are then valid, or if only then most rows are.
    """
    valid_count = None
    for radix, radix_name in _RADIX_NAMES.items():
        other_numerals, changed_columns = list(numerals), []
        for index, column in enumerate(columns):
            if all(isinstance(cell, str) and cell.isdecimal() for cell in column.cells):
                parsed = [numeral for cell in column.cells if (numeral := parse_numeral(str(cell), radix))]
                is_changed = any(new.value != old.value for new, old in zip(parsed, numerals[index], strict=False))
                if is_changed and len(parsed) == len(column.cells):
                    other_numerals[index] = parsed
                    changed_columns.append(column)
        if not changed_columns:
            continue
        valid_count = constraints.count_solutions(rows) if valid_count is None else valid_count
        padded_columns = [column for column in changed_columns if _has_radix_form(column, radix)]
        if not padded_columns and 2 * valid_count >= len(rows):
            continue
        other_count = constraints.count_solutions(_encode_rows(columns, other_numerals, is_given, constraints)[0])
        if other_count >= (max(1, valid_count) if padded_columns else len(rows)):
            column = (padded_columns or changed_columns)[0]
            raise SampleFormatError(
                f"the values of {column.field.name}, such as {max(map(str, column.cells), key=int)}, "
                f"could be decimal or {radix_name}. {_RADIX_ADVICE}"
            )


def _has_radix_form(column: _Column, radix: int) -> bool:
    """Return whether the cells are padded with zeros to the width of the field in `radix`, or are many binary ones."""
    texts = list(map(str, column.cells))
    digit_count = -(-column.field.width // (radix.bit_length() - 1))
    is_padded = set(map(len, texts)) == {digit_count} and any(text[0] == "0" for text in texts)
    return (is_padded and column.field.sort == "BitVec") or (radix == 2 and len(texts) > 8)
