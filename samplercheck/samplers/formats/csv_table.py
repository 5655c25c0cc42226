"""Finds and reads a table in delimited text. A plain matrix of numbers is left to the faster parser of `detection`."""

import array
import csv
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from samplercheck.core.errors import SampleFormatError
from samplercheck.core.files import iterate_lines
from samplercheck.samplers.formats.columns import BLANK, INVALID, MARK, Table, TextColumn, VariableIndex, encode_cell
from samplercheck.samplers.formats.parsers import remove_comments

_DELIMITERS = ",;\t| "
_MAX_PREAMBLE_LINES = 40
_NUMERIC_LINE = re.compile(r"""(?:[-+\d\s.,;:"]++|(?<=[\d.])[eE])*+""")
_BARE_SIGN = re.compile(r"[-+](?!\d)")
_COMMENT_MARK = re.compile(r"^\s*#\s*")


class _Line(NamedTuple):
    number: int
    text: str


class _TableStart(NamedTuple):
    delimiter: str
    labels: list[str] | None
    first_line: _Line
    """The header if there is one, and otherwise the first row."""


def read_csv_table(text: str, index: VariableIndex) -> Table | None:
    """Return the table in `text`, or None if it has neither a header, a title, an index nor non-numeric values.

    Raises:
        SampleFormatError: A row has the wrong number of cells.
    """
    lines = list(itertools.islice(_iterate_nonblank_lines(text), _MAX_PREAMBLE_LINES))
    try:
        start = _find_named_header(lines, index) or _find_unnamed_table(lines, index)
        if start is None:
            return None
        table = _read_cells(text, start)
    except csv.Error as error:
        raise SampleFormatError(f"it is not valid CSV: {error}") from None
    if start.labels and _is_transposed(table, index):
        table = Table([cell.strip() for cell in map(str, table.columns[0])], list(zip(*table.columns[1:], strict=True)))
    titles = _list_titles(lines, start)
    for title in titles if start.labels is None else ():
        if sum(bool(index.find_named_variable(cell)) for cell in _split_cells(title.text, start.delimiter)) > 1:
            raise SampleFormatError(f"line {title.number} names variables, but the next line is not a row of values")
    return _add_title_note(table, start) if titles else table


def read_table_with_header(
    text: str, count_matches: Callable[[list[str]], int], is_value: Callable[[str], bool]
) -> Table | None:
    """Return the table below the first line with the most labels that `count_matches` recognizes, or None.

    A repeated header is skipped, unless each label `is_value`: the header a,b is also a hexadecimal row.

    Raises:
        SampleFormatError: A row has the wrong number of cells.
    """
    lines = list(itertools.islice(_iterate_nonblank_lines(text), _MAX_PREAMBLE_LINES))
    candidates = []
    try:
        for line, next_line in zip(lines, [*lines[1:], *lines[-1:]], strict=True):
            for delimiter in _DELIMITERS:
                labels = _split_cells(_COMMENT_MARK.sub("", line.text), delimiter)
                cells = _split_cells(next_line.text, delimiter)
                match_count = count_matches(labels)
                if len(cells) == len(labels) + 1 and cells[-1] and next_line.text.startswith('"'):
                    # R writes no label for its column of row names.
                    labels.insert(0, "")
                # A title can contain names too, but has another number of cells than the next line.
                candidates.append(((match_count, len(cells) == len(labels)), _TableStart(delimiter, labels, line)))
            is_row = all(map(is_value, re.findall(r'[^\s,;|"]+', line.text)))
            if is_row:
                break
        if not any(rank[0] for rank, _ in candidates):
            return None
        _, start = max(candidates, key=lambda candidate: candidate[0])
        table = _read_cells(text, start, skips_headers=not all(map(is_value, start.labels or [])))
    except csv.Error as error:
        raise SampleFormatError(f"it is not valid CSV: {error}") from None
    return _add_title_note(table, start) if _list_titles(lines, start) else table


def _list_titles(lines: Sequence[_Line], start: _TableStart) -> list[_Line]:
    return [line for line in lines if line.number < start.first_line.number and not _is_ignorable(line.text)]


def _add_title_note(table: Table, start: _TableStart) -> Table:
    return table._replace(notes=(f"The text before line {start.first_line.number} is skipped as a title.",))


def _iterate_nonblank_lines(text: str) -> Iterator[_Line]:
    for number, line in enumerate(iterate_lines(text), 1):
        if line.strip(' \t,;"'):
            yield _Line(number, line)


def _is_ignorable(line: str) -> bool:
    return line.lower().lstrip('"').startswith("sep=") or not remove_comments(line.encode()).strip()


def _create_reader(lines: Iterator[str] | Sequence[str], delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _split_cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(_create_reader([line.strip(" ")], delimiter), [])]


def _is_boolean(cell: str) -> bool:
    return encode_cell(cell) not in (INVALID, BLANK)


def _is_numeric(line: str) -> bool:
    return bool(_NUMERIC_LINE.fullmatch(line)) and not _BARE_SIGN.search(line)


def _find_named_header(lines: Sequence[_Line], index: VariableIndex) -> _TableStart | None:
    """Return the first line that names variables above Boolean cells. It may be a comment, as numpy.savetxt's is."""
    for line_index, line in enumerate(lines[:-1]):
        candidates = []
        for delimiter in _DELIMITERS:
            labels = _split_cells(_COMMENT_MARK.sub("", line.text), delimiter)
            rows = [_split_cells(other.text, delimiter) for other in lines[line_index + 1 : line_index + 4]]
            if len(rows[0]) == len(labels) + 1 and rows[0][-1]:
                # R writes no label for its column of row names.
                labels.insert(0, "")
            if match_count := _count_header_matches(labels, rows, delimiter, index):
                candidates.append((match_count, _TableStart(delimiter, labels, line)))
        if candidates:
            return max(candidates, key=lambda candidate: candidate[0])[1]
        if _is_numeric(remove_comments(line.text.encode()).decode()) and not _is_ignorable(line.text):
            break
    return None


def _count_header_matches(labels: list[str], rows: list[list[str]], delimiter: str, index: VariableIndex) -> int:
    """Return how many `labels` name variables, or 0 if they are not the header of `rows`."""
    if not labels:
        return 0
    numbers = index.find_variables(labels)
    cells = dict(enumerate(rows[0]))
    matched_columns = [column for column, number in enumerate(numbers) if number]
    # A sentence or a comment can contain names.
    if delimiter == " " and not all(number or not label for label, number in zip(labels, numbers, strict=True)):
        return 0
    # A row of a transposed table starts with a name. Its cells are all blank if no sample selects that variable.
    is_above_name = encode_cell(cells.get(0, "")) == INVALID
    has_cell_labels = (any(labels[1:]) or is_above_name) and INVALID not in map(encode_cell, labels[1:])
    has_later_name = any(index.find_named_variable(label) for label in labels[1:] if not label.isdecimal())
    if has_cell_labels and numbers[0] and not _is_numeric(labels[0]) and not has_later_name:
        return 0
    if any(not labels[column].isdecimal() for column in matched_columns):
        is_mark_table = any(encode_cell(cell) == MARK for row in rows for cell in row)
        has_values = is_mark_table or any(_is_boolean(cells.get(column, "")) for column in matched_columns)
        is_distinct = delimiter != " " or len({numbers[column] for column in matched_columns}) == len(matched_columns)
        return len(matched_columns) if has_values and is_distinct else 0
    numeric_columns = [column for column, label in enumerate(labels) if label.isdecimal()]
    numeric_labels = [labels[column] for column in numeric_columns]
    is_range = numeric_labels == list(map(str, range(len(numeric_labels))))
    if not (is_range or numeric_columns == matched_columns) or len(set(numeric_labels)) < len(numeric_labels):
        return 0
    if any(label and _is_numeric(label) and not label.isdecimal() for label in labels):
        return 0
    if not all(column < len(row) and _is_boolean(row[column]) for row in rows for column in numeric_columns):
        return 0
    # The labels 0 and 1 are also values, unless the rows are in another notation or have a labelled index.
    if set(numeric_labels) <= {"0", "1"} and labels[0] in ("0", "1"):
        is_other_notation = any(cell not in ("0", "1", "") for row in rows for cell in row[: len(numeric_labels)])
        has_bits = any(cell == "0" for row in rows for cell in row[: len(numeric_labels)])
        if not is_range or not is_other_notation or has_bits:
            return 0
    return len(numeric_columns)


def _find_unnamed_table(lines: Sequence[_Line], index: VariableIndex) -> _TableStart | None:
    """Find the first row of Booleans, after an optional index, and the header or title before it."""
    lines = [line for line in lines if not _is_ignorable(line.text)]
    for line_index, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            cells = _split_cells(line.text, delimiter)
            has_delimiter = len(cells) > 1
            while cells and not cells[-1]:
                cells.pop()
            labels = _split_cells(lines[line_index - 1].text, delimiter) if line_index else []
            if has_delimiter and _is_unmatched_header(labels, cells, index):
                return _TableStart(delimiter, labels, lines[line_index - 1])
            if not cells or not all(map(_is_boolean, cells)):
                continue
            first_cells = [_split_cells(other.text, delimiter)[0] for other in lines[line_index : line_index + 3]]
            has_index = index.is_table_width(len(cells) - 1) and first_cells in (["0", "1", "2"], ["1", "2", "3"])
            # `INDEX, LITERAL` lines are the output of WAPS for one variable.
            if has_index and len(cells) > 2:
                return _TableStart(delimiter, None, line)
            if index.is_table_width(len(cells)) and (line_index or not _is_numeric(line.text)):
                # A malformed first row is not a title.
                is_row = any(_is_boolean(cell) for cell in labels if cell.isdecimal() or delimiter != " ")
                return None if is_row else _TableStart(delimiter, None, line)
        if _is_numeric(remove_comments(line.text.encode()).decode()):
            break
    return None


def _is_unmatched_header(labels: list[str], cells: list[str], index: VariableIndex) -> bool:
    """Return whether `labels`, which name no variable, head a row of Booleans or a row of a transposed table."""
    if not cells or len(labels) < len(cells) or sum(map(bool, labels)) < 2:
        return False
    if index.find_named_variable(cells[0]) and not _is_numeric(cells[0]):
        return not index.find_named_variable(labels[0]) and INVALID not in map(encode_cell, cells[1:])
    return not any(map(_is_boolean, labels)) and 2 * sum(map(_is_boolean, cells)) >= len(cells) > 1


def _read_cells(text: str, start: _TableStart, *, skips_headers: bool = True) -> Table:
    skipped_count = start.first_line.number - (0 if start.labels else 1)
    lines = (line.strip(" ") + "\n" for line in itertools.islice(iterate_lines(text), skipped_count, None))
    reader = _create_reader(lines, start.delimiter)
    labels = list(start.labels or _split_cells(start.first_line.text, start.delimiter))
    max_width = len(labels)
    while not labels[-1]:
        labels.pop()
    index_by_cell: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    cell_indices, line_numbers = array.array("I"), array.array("q")
    empty_row_indices = []
    for cells in reader:
        line_number = skipped_count + reader.line_num
        if not any(map(str.strip, cells)):
            if len(cells) < len(labels):
                continue
            empty_row_indices.append(len(line_numbers))
        elif (skips_headers and start.labels and cells == labels) or cells[0].startswith("# "):
            continue
        if len(cells) < len(labels) or any(map(str.strip, cells[max_width if start.labels else len(labels) :])):
            raise SampleFormatError(f"line {line_number} has {len(cells)} values, not {len(labels)}")
        cell_indices.extend(map(index_by_cell.__getitem__, cells[: len(labels)]))
        line_numbers.append(line_number)
    distinct_cells = list(index_by_cell)
    rows, row_line_numbers = np.asarray(cell_indices).reshape(-1, len(labels)), np.array(line_numbers, np.int64)
    # A row of empty cells selects nothing in a table of marks, and is padding in any other table.
    if empty_row_indices and MARK not in map(encode_cell, distinct_cells):
        rows, row_line_numbers = (np.delete(values, empty_row_indices, axis=0) for values in (rows, row_line_numbers))
    columns = [TextColumn(distinct_cells, indices) for indices in rows.T]
    return Table(labels if start.labels else None, columns, row_line_numbers)


def _is_transposed(table: Table, index: VariableIndex) -> bool:
    """Return whether the first column names more variables than the header, as in FeatureIDE's product table."""
    first_cells = {str(cell).strip() for cell in table.columns[0]}
    row_match_count = sum(bool(index.find_named_variable(cell)) for cell in first_cells if not _is_numeric(cell))
    header_match_count = sum(bool(index.find_named_variable(label)) for label in table.labels or ())
    return len(table.columns) > 1 and row_match_count > header_match_count
