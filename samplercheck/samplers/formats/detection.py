"""Detects the format of a sample file. To add a format, write its parser and add an entry to SAMPLE_FORMATS."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from samplercheck.core.column_map import ColumnMap
from samplercheck.core.errors import SampleFormatError
from samplercheck.core.integer_parser import ParsedIntegers
from samplercheck.samplers.formats.columns import select_table_columns
from samplercheck.samplers.formats.parsers import (
    ASCII_ONE,
    MULTIPLICITY_PATTERN,
    ParsedSamples,
    attach_line_numbers,
    build_rows_from_literals,
    build_value_table,
    format_excerpt,
    parse_bit_table,
    parse_counted_samples,
    parse_indexed_lines,
    parse_quicksampler_candidates,
    parse_spur_samples,
    parse_sts_output,
    remove_comments,
    scan_literals,
)

_EMPTY_FRACTION = re.compile(rb"(?:\.0*(?:[eE]\+0+)?|[eE]\+0+)(?![\w.])")
_SECTION = re.compile(
    rb"(?s)\n[ \t]*(?:#START_SAMPLES.*?#END_SAMPLES|start\s.*?end|Outputting samples:.*?Log partition)"
)
_MIN_UNAMBIGUOUS_BITS = 8


@dataclass(frozen=True)
class SampleFile:
    """The input of a format's `matches` and `parse` functions."""

    raw_text: bytes
    layout: ColumnMap
    generator: np.random.Generator
    """Draws the bits that a format leaves unspecified."""

    @cached_property
    def text(self) -> bytes:
        """`raw_text` without comments."""
        return remove_comments(self.raw_text)

    @cached_property
    def first_line(self) -> bytes:
        """The first non-empty line of `text`, stripped."""
        return self.text.lstrip().partition(b"\n")[0].strip()


class SampleFormat(NamedTuple):
    """An entry of SAMPLE_FORMATS. `parse` raises SampleFormatError for a malformed file."""

    name: str
    matches: Callable[[SampleFile], bool]
    parse: Callable[[SampleFile], ParsedSamples]


def parse_sample_file(text: bytes, layout: ColumnMap, generator: np.random.Generator) -> ParsedSamples:
    """Parse `text` in the first matching format of SAMPLE_FORMATS.

    Args:
        text: The file content.
        layout: The variables of the problem and the columns to return.
        generator: Draws the wildcard bits of SPUR's output.

    Raises:
        SampleFormatError: The text is malformed, or its column order is ambiguous.
    """
    file = SampleFile(text, layout, generator)
    sample_format = next(candidate for candidate in SAMPLE_FORMATS if candidate.matches(file))
    samples = sample_format.parse(file)
    return attach_line_numbers(samples, file.text) if samples.line_numbers is None else samples


def is_sampler_log(text: bytes) -> bool:
    """Return whether `text` is the log of SPUR or STS, in which only some sections hold samples."""
    return _is_spur_log(text) or _is_sts_log(text)


def _is_spur_log(text: bytes) -> bool:
    return b"#START_SAMPLES" in text


def _parse_spur_log(file: SampleFile) -> ParsedSamples:
    _reject_rows_outside_sections(file.raw_text, file.layout)
    return parse_spur_samples(file.raw_text, file.layout, file.generator)


def _is_sts_log(text: bytes) -> bool:
    return b"Outputting samples:" in text or bool(re.search(rb"\n[ \t]*start\s*\n", b"\n" + text))


def _parse_sts_log(file: SampleFile) -> ParsedSamples:
    _reject_rows_outside_sections(file.raw_text, file.layout)
    return parse_sts_output(file.raw_text, file.layout)


def _has_indexed_literals(file: SampleFile) -> bool:
    """Whether the lines are `INDEX, LITERALS`. With one literal, they may be a table of two columns instead."""
    if not re.fullmatch(rb"\d+\s*,[^,]+", file.first_line):
        return False
    if len(file.first_line.split(b",")[1].split()) > 1:
        return True
    is_table = file.layout.variable_count == 2 and not re.search(rb"[2-9]", file.text)
    return file.layout.column_count == 1 and not is_table


def _has_bit_strings(file: SampleFile) -> bool:
    if file.layout.variable_count == 1:
        # Such lines are also a value table, or wrapped literals.
        return False
    has_valid_width = len(file.first_line) in (file.layout.column_count, file.layout.variable_count)
    return has_valid_width and bool(re.fullmatch(rb"[01]+", file.first_line)) and b"-" not in file.text


def _parse_bit_strings(file: SampleFile) -> ParsedSamples:
    table = parse_bit_table(file.text.split()) == ASCII_ONE
    return ParsedSamples(select_table_columns(table, file.layout), is_positional=True)


def _parse_numeric_lines(file: SampleFile) -> ParsedSamples:
    """Parse a table of 0/1 or -1/1 values, or otherwise signed literals."""
    layout = file.layout
    # Spreadsheets and numpy.savetxt write 1 as "1", 1.0 or 1.000e+00.
    numbers = scan_literals(_EMPTY_FRACTION.sub(b"", file.text.translate(bytes.maketrans(b',;"', b"   "))))
    # For one variable, `v 1` followed by `v 0` is one solution rather than two values.
    is_wrapped_literal = layout.variable_count == 1 and _has_wrapped_lines(file, numbers)
    table = None if is_wrapped_literal else build_value_table(numbers, layout)
    if table is not None:
        rows = select_table_columns(table, layout)
    else:
        if _has_wrapped_lines(file, numbers):
            numbers = _join_wrapped_lines(numbers, layout)
        else:
            _reject_ragged_table(numbers, layout)
        try:
            rows = build_rows_from_literals(numbers, layout)
        except SampleFormatError as error:
            if (numbers.values < 0).any() or not str(error).endswith("is missing"):
                raise
            raise SampleFormatError(f"{error}. If a line lists only the true variables, add format=features") from None
    line_numbers = np.flatnonzero(np.diff(numbers.line_starts)) + 1
    return ParsedSamples(rows, line_numbers=line_numbers, is_positional=table is not None)


# The first match is used, and the last entry matches every file.
SAMPLE_FORMATS = (
    SampleFormat("SPUR log", lambda file: _is_spur_log(file.raw_text), _parse_spur_log),
    SampleFormat("STS log", lambda file: _is_sts_log(file.raw_text), _parse_sts_log),
    SampleFormat(
        "numbered bit strings",
        lambda file: bool(re.fullmatch(rb"\d+:\s*[01]+", file.first_line)),
        lambda file: ParsedSamples(parse_quicksampler_candidates(file.text, file.layout), has_number_prefix=True),
    ),
    SampleFormat(
        "literals with multiplicities",
        lambda file: bool(MULTIPLICITY_PATTERN.search(file.first_line)),
        lambda file: parse_counted_samples(file.text, file.layout),
    ),
    SampleFormat(
        "indexed literals",
        _has_indexed_literals,
        lambda file: ParsedSamples(parse_indexed_lines(file.text, file.layout)),
    ),
    SampleFormat("bit strings", _has_bit_strings, _parse_bit_strings),
    SampleFormat(
        "value table or literals",
        lambda _: True,
        _parse_numeric_lines,
    ),
)


def _reject_rows_outside_sections(text: bytes, layout: ColumnMap) -> None:
    """SPUR's and STS's logs are skipped, so samples that were appended to such a log would be lost silently."""
    log = _SECTION.sub(b"\n", b"\n" + text)
    # The logs have lines of one short number, which are not rows.
    bits = rb"(?:\d+,)?[01*]{%d,}" % max(layout.column_count, _MIN_UNAMBIGUOUS_BITS)
    literals = rb"(?:-?[1-9]\d*[ \t]+){%d,}0" % max(layout.column_count, 1)
    if row := re.search(rb"(?m)^[ \t]*(%b|%b)[ \t\r]*$" % (bits, literals), log):
        raise SampleFormatError(
            f"the row {format_excerpt(row[1])} is outside the sections of samples in this SPUR or STS log"
        )


def _has_wrapped_lines(file: SampleFile, numbers: ParsedIntegers) -> bool:
    """Whether a solution can span several `v` lines, as in the SAT competition, so that only 0 ends it."""
    if not re.search(rb"(?m)^[ \t]*v[ \t]", file.raw_text) or numbers.values.all():
        return False
    line_ends = numbers.line_starts[1:][np.diff(numbers.line_starts) > 0]
    return bool(numbers.values[line_ends - 1].any())


def _join_wrapped_lines(numbers: ParsedIntegers, layout: ColumnMap) -> ParsedIntegers:
    """Move the literals of each solution to its first line."""
    boundaries = np.concatenate([[0], np.flatnonzero(numbers.values == 0) + 1, [len(numbers.values)]])
    joined = ParsedIntegers(numbers.values, boundaries[np.searchsorted(boundaries, numbers.line_starts)])
    is_too_long = np.diff(joined.line_starts) > layout.variable_count + 1
    if is_too_long.any():
        raise SampleFormatError(
            f"line {is_too_long.argmax() + 1}: the solution has more than {layout.variable_count} literals before its 0"
        )
    return joined


def _reject_ragged_table(numbers: ParsedIntegers, layout: ColumnMap) -> None:
    """Lines of literals over two or more variables would contain an absolute value above 1."""
    widths = np.diff(numbers.line_starts)
    if layout.column_count > 1 and widths.any() and (np.abs(numbers.values) <= 1).all():
        first_width = widths[widths > 0][0]
        is_valid_width = first_width in (layout.column_count, layout.variable_count)
        expected_width = first_width if is_valid_width else layout.column_count
        ragged_indices = np.flatnonzero((widths > 0) & (widths != expected_width))
        if ragged_indices.size:
            line_index = ragged_indices[0]
            raise SampleFormatError(f"line {line_index + 1} has {widths[line_index]} values, not {expected_width}")
