"""Finds the table of field values in text or in Python objects."""

import io
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from samplercheck.core.errors import SampleFormatError
from samplercheck.core.files import decode_text
from samplercheck.fields.encoded_constraints import EncodedConstraints
from samplercheck.fields.numerals import parse_numeral
from samplercheck.samplers.formats.columns import Table, find_count_column, format_labels, parse_counts
from samplercheck.samplers.formats.csv_table import read_table_with_header
from samplercheck.samplers.formats.field_cells import convert_field_table, find_field_columns, normalize_cell
from samplercheck.samplers.formats.objects import NPY_MAGIC, convert_labelled_object, load_json, load_npy
from samplercheck.samplers.formats.parsers import ParsedSamples, expand_multiplicities

_SMTSAMPLER_LINE = re.compile(r"\d+: ((?:[0-9a-f]+(?: |$))+)")
_SMTSAMPLER_START = re.compile(rb"\d+: [0-9a-f]+\0")
_MEGASAMPLER_LINE = re.compile(r"\d+: ((?:[^;]+:[^;:]+;)+)")
# Verilator prints `- tb.sv:20: Verilog $finish` and a report after a testbench's output.
_SIMULATOR_MESSAGE = re.compile(r"(?m)^- (?:\S+:\d+: Verilog \$finish|Verilator: |S i m u l a t i o n ).*$")


def read_field_samples(
    source: Any, constraints: EncodedConstraints, radix: int | None = None, count_label: str | None = None
) -> ParsedSamples:
    """Read a recording: the content of a file, as bytes, or an object that `build_field_table` accepts.

    Raises:
        SampleFormatError: The content is malformed or ambiguous.
    """
    table = build_field_table(source, constraints, radix or 10)
    samples = convert_field_table(table, constraints, radix)
    labels = table.labels or []
    field_numbers = [1 if name else None for name in find_field_columns(labels, constraints)]
    count_index = find_count_column(labels, field_numbers, count_label)
    if count_index is None:
        return samples
    if count_label is None:
        raise SampleFormatError(
            f"its column {labels[count_index]} is not a field. If it says how often each row occurred, add the "
            f"option count={labels[count_index]}; otherwise remove or rename it"
        )
    uncounted_labels = ["" if label == count_label else label for label in labels]
    samples = convert_field_table(table._replace(labels=uncounted_labels), constraints, radix)
    counts = parse_counts(table, count_index)
    return samples if set(counts) <= {1} else expand_multiplicities(samples, counts)


def build_field_table(source: Any, constraints: EncodedConstraints, radix: int = 10) -> Table:
    """Return the table of a file's bytes, a DataFrame, a structured array, or rows that `read_row` accepts."""
    if isinstance(source, bytes):
        source = load_npy(source) if source.startswith(NPY_MAGIC) else _parse_text(source, constraints, radix)
    if isinstance(source, Mapping | str) or not (isinstance(source, Iterable) or hasattr(source, "record")):
        raise SampleFormatError(f"expected a list of rows, found {source!r:.60}")
    if table := convert_labelled_object(source):
        return table
    rows = [read_row(row, constraints) for row in source]
    if not rows:
        raise SampleFormatError("it has no rows")
    return build_field_table(rows, constraints)


def read_row(row: Any, constraints: EncodedConstraints) -> dict[str, int | str]:
    """Copy the values of a mapping, a Z3 model, an object with an attribute for each field, or one field's value."""
    if isinstance(row, Mapping):
        return {str(key): normalize_cell(value) for key, value in row.items()}
    if hasattr(row, "decls"):
        return {declaration.name(): normalize_cell(row[declaration]) for declaration in row.decls()}
    fields = constraints.layout.fields
    if not isinstance(row, int | float | str | list | np.ndarray | np.generic) and type(row) is not tuple:
        attributes = {field.name: _get_attribute(row, field.name) for field in fields}
        if values := {name: normalize_cell(value) for name, value in attributes.items() if value is not None}:
            return values
    cells = list(row) if isinstance(row, list | tuple | np.ndarray) else [row]
    if len(fields) == len(cells) == 1:
        return {fields[0].name: normalize_cell(cells[0])}
    raise SampleFormatError(
        f"the row {row!r:.60} does not name its values. Expected a mapping, or an object with the attributes "
        f"{format_labels([field.name for field in fields])}"
    )


def _get_attribute(row: object, name: str) -> object:
    """Follow a path such as `header.length` or `payload[3]`. Return None if it does not exist."""
    try:
        for attribute, index in re.findall(r"([^.\[\]]+)|\[(\d+)\]", name):
            row = getattr(row, attribute) if attribute else row[int(index)]  # type: ignore[index]
    except (AttributeError, LookupError, TypeError):
        return None
    return row


def _parse_text(content: bytes, constraints: EncodedConstraints, radix: int) -> Table | list[Any]:
    if _SMTSAMPLER_START.match(content):
        content = content.replace(b"\0", b" ")
    text = _SIMULATOR_MESSAGE.sub("", decode_text(content, "the sample file"))
    first_line = text.lstrip().partition("\n")[0].strip()
    if not first_line:
        raise SampleFormatError("it is empty")
    if re.match(r'\{|\[\s*($|[-\d\[{"])', first_line):
        return load_json(text, allows_single_row=True)
    if _MEGASAMPLER_LINE.fullmatch(first_line):
        return _parse_megasampler_lines(text, constraints)
    if _SMTSAMPLER_LINE.fullmatch(first_line):
        return _parse_smtsampler_lines(text, constraints)
    table = read_table_with_header(
        text,
        lambda labels: sum(map(bool, find_field_columns(labels, constraints))),
        lambda cell: bool(parse_numeral(cell, radix)),
    )
    if table is not None:
        return table
    names = [field.name for field in constraints.layout.fields]
    # Letters alone are more probably a misspelt header than a hexadecimal value.
    if len(names) == 1 and not first_line.isalpha() and parse_numeral(first_line, 16):
        line_numbers, lines = _list_lines(text)
        return Table(names, [lines], line_numbers)
    raise SampleFormatError(
        f"no header names the fields {format_labels(names)}; its first line is {first_line[:60]!r}. "
        "Start it with the name of each column"
    )


def _list_lines(text: str) -> tuple[np.ndarray, list[str]]:
    lines = [line.strip() for line in io.StringIO(text)]
    return np.flatnonzero(list(map(bool, lines))) + 1, list(filter(None, lines))


def _match_lines(text: str, pattern: re.Pattern[str], tool: str) -> tuple[np.ndarray, list[str]]:
    line_numbers, lines = _list_lines(text)
    bodies = []
    for line_number, line in zip(line_numbers, lines, strict=True):
        if not (match := pattern.fullmatch(line)):
            raise SampleFormatError(f"line {line_number} is not in the format of {tool}, as the first line is")
        bodies.append(match[1])
    return line_numbers, bodies


def _build_solver_table(
    names: Sequence[str], rows: Sequence[Sequence[str]], line_numbers: np.ndarray, constraints: EncodedConstraints
) -> Table:
    """Both tools print a bit-vector in hexadecimal, padded to its width, a Boolean as 0 or 1, and an Int in decimal."""
    columns = []
    for name, cells in zip(names, zip(*rows, strict=True), strict=True):
        field = constraints.fields.get(name)
        if field is None or field.sort == "Int":
            columns.append([int(cell) if re.fullmatch(r"-?\d{1,99}", cell) else cell for cell in cells])
            continue
        digit_count = (field.width + 3) // 4
        for line_number, cell in zip(line_numbers, cells, strict=True):
            if len(cell) != digit_count:
                raise SampleFormatError(
                    f"line {line_number} has {cell[:60]!r} for {name}, which takes {digit_count} hexadecimal digits"
                )
        columns.append([f"0x{cell}" for cell in cells])
    return Table(names, columns, line_numbers)


def _parse_smtsampler_lines(text: str, constraints: EncodedConstraints) -> Table:
    """Parse `MUTATIONS: VALUE...` lines. The values follow the first occurrence of each field in an assertion."""
    line_numbers, bodies = _match_lines(text, _SMTSAMPLER_LINE, "SMTSampler")
    names, rows = constraints.asserted_names, [body.split() for body in bodies]
    for line_number, row in zip(line_numbers, rows, strict=True):
        if len(row) != len(names):
            raise SampleFormatError(
                f"line {line_number} has {len(row)} values; SMTSampler writes one for each of the {len(names)} fields "
                "that occur in an assertion"
            )
    if any(constraints.fields[name].sort == "Int" for name in names):
        raise SampleFormatError(
            "its lines are those of SMTSampler, which does not support Int. Write CSV with a header"
        )
    return _build_solver_table(names, rows, line_numbers, constraints)


def _parse_megasampler_lines(text: str, constraints: EncodedConstraints) -> Table:
    """Parse `INDEX: NAME:VALUE;...` lines."""
    line_numbers, bodies = _match_lines(text, _MEGASAMPLER_LINE, "MeGASampler")
    rows = [dict(pair.rsplit(":", 1) for pair in body[:-1].split(";")) for body in bodies]
    names = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
    cells = [[row.get(name, "no value") for name in names] for row in rows]
    return _build_solver_table(names, cells, line_numbers, constraints)
