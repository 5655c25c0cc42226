"""Vectorized parsers for sampler output. Malformed input raises SampleFormatError; a row is never repaired."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.column_map import ColumnMap
from samplercheck.core.errors import SampleFormatError
from samplercheck.core.integer_parser import IntegerParseError, ParsedIntegers, scan_integers
from samplercheck.core.jit import jit_kernel
from samplercheck.core.subcube import Rows

MAX_CELLS = 2**30
"""The limit on rows times columns after multiplicities are expanded."""

# Each pattern starts at a newline, which the regex engine finds quickly. Lines are blanked, so they keep their numbers.
# A spreadsheet's #N/A or #DIV/0! is a malformed row, not a comment.
_COMMENT = rb"(?:c\b|%|#(?!n/a|[a-z/0]+[!?])|(?:s[ \t]+)?sat(?:isfiable)?\b)[^\n]*"
_COMMENT_OR_PREFIX = re.compile(rb"(?i)\n[ \t]*(?:%b|[vs](?=[ \t\d-]))" % _COMMENT)
_INDEX_PREFIX = re.compile(rb"\n[ \t]*\d+[ \t]*,")
_MUTATION_COUNT_PREFIX = re.compile(rb"\n[ \t]*\d+:")
MULTIPLICITY_PATTERN = re.compile(rb"(?m)[ \t]0:(\d{1,18})[ \t\r]*$")
ASCII_ONE, _ASCII_WILDCARD = b"1*"
_UNKNOWN_LITERAL, _MISSING_VARIABLE, _CONFLICTING_LITERALS = 1, 2, 3


class ParsedSamples(NamedTuple):
    rows: Rows
    has_multiplicities: bool = False
    """Whether the format stores multiplicities, so that the sampling order is unknown."""
    round_size: int = 1
    """The maximum number of rows in one independent round of the sampler."""
    has_number_prefix: bool = False
    """Whether the lines are `NUMBER: BITS`: either indexed samples or QuickSampler's unchecked candidates."""
    line_numbers: NDArray[np.int64] | None = None
    """The line on which each row starts, if the format has lines."""
    file_names: Sequence[str] = ()
    """The file of each row, for a directory."""
    is_positional: bool = False
    """Whether the columns have no labels, so that their order is assumed."""
    is_given: Rows | None = None
    """For a table with labels: the columns that it has."""
    is_listed: Rows | None = None
    """For lists of selected features: the columns that any list mentions."""
    notes: tuple[str, ...] = ()

    def select_rows(self, selection: np.ndarray) -> "ParsedSamples":
        """Return the samples with `rows[selection]` and their line numbers."""
        line_numbers = None if self.line_numbers is None else self.line_numbers[selection]
        return self._replace(rows=self.rows[selection], line_numbers=line_numbers)


def attach_line_numbers(samples: ParsedSamples, text: bytes) -> ParsedSamples:
    """Return `samples` with line numbers, if they have one row for each non-blank line of `text`."""
    characters = np.frombuffer(text + b"\n", np.uint8)
    line_starts = np.append(0, np.flatnonzero(characters[:-1] == ord("\n")) + 1)
    line_numbers = np.flatnonzero(np.logical_or.reduceat(characters > ord(" "), line_starts)) + 1
    return samples._replace(line_numbers=line_numbers) if len(line_numbers) == len(samples.rows) else samples


def parse_literal_lines(text: bytes, layout: ColumnMap) -> Rows:
    """Parse one sample per line: signed literals in any order, with an optional final 0. Comments are skipped."""
    try:
        numbers = scan_integers(text)
    except IntegerParseError:
        numbers = scan_literals(remove_comments(text))
    return build_rows_from_literals(numbers, layout)


def parse_indexed_lines(text: bytes, layout: ColumnMap) -> Rows:
    """Parse `INDEX, LITERALS` lines, the output of WAPS and KUS."""
    return parse_literal_lines(_remove_line_prefixes(_INDEX_PREFIX, text), layout)


def parse_counted_samples(text: bytes, layout: ColumnMap) -> ParsedSamples:
    """Parse `LITERALS 0:COUNT` lines, the output of UniGen2 and of QuickSampler's checker."""
    text = remove_comments(text)
    rows = parse_literal_lines(MULTIPLICITY_PATTERN.sub(b" 0", text), layout)
    counts = MULTIPLICITY_PATTERN.findall(text)
    if len(counts) != len(rows):
        raise SampleFormatError(f"only {len(counts)} of {len(rows)} lines end in 0:COUNT")
    return expand_multiplicities(attach_line_numbers(ParsedSamples(rows), text), list(map(int, counts)))


def parse_quicksampler_candidates(text: bytes, layout: ColumnMap) -> Rows:
    """Parse `MUTATIONS: BITS` lines, the output of QuickSampler."""
    bit_strings = _remove_line_prefixes(_MUTATION_COUNT_PREFIX, remove_comments(text)).split()
    return layout.validate_sampled_columns(parse_bit_table(bit_strings)) == ASCII_ONE


def parse_spur_samples(text: bytes, layout: ColumnMap, generator: np.random.Generator) -> ParsedSamples:
    """Parse `COUNT,PATTERN` lines. Each `*` of each expanded row is an independent uniform bit from `generator`."""
    sections, line_numbers = _extract_sections(text, b"#START_SAMPLES", b"#END_SAMPLES")
    lines = [line.partition(b",") for section in sections for line in section]
    for count, comma, pattern in lines:
        if not (count.isdigit() and len(count) < 19 and comma):
            raise SampleFormatError(f"expected COUNT,PATTERN, found {format_excerpt(count + comma + pattern)}")
    patterns = layout.select_sampled_columns(parse_bit_table([pattern.strip() for _, _, pattern in lines], b"01*"))
    samples = ParsedSamples(patterns == ASCII_ONE, line_numbers=line_numbers)
    counts = [int(count) for count, _, _ in lines]
    samples = expand_multiplicities(samples, counts)
    is_wildcard = (patterns == _ASCII_WILDCARD).repeat(np.array(counts, np.int64), axis=0)
    random_bits = generator.integers(2, size=is_wildcard.shape, dtype=np.bool_)
    return samples._replace(rows=np.where(is_wildcard, random_bits, samples.rows))


def parse_sts_output(text: bytes, layout: ColumnMap) -> ParsedSamples:
    """Parse the rounds of any STS variant: bits of the sampling set, comma-separated bits, or `s LITERALS`."""
    rounds, line_numbers = _extract_sections(text, b"start", b"end")
    is_projected = bool(rounds)
    if not is_projected:
        rounds, line_numbers = _extract_sections(text, b"Outputting samples:", b"Log partition")
    lines = [line for section in rounds for line in section]
    if is_projected:
        rows = layout.validate_sampled_columns(parse_bit_table(lines)) == ASCII_ONE
    elif lines and lines[0].startswith(b"s"):
        rows = parse_literal_lines(b"\n".join(lines), layout)
    else:
        rows = layout.select_sampled_columns(parse_bit_table([line.replace(b",", b"") for line in lines])) == ASCII_ONE
    round_size = max([1, *map(len, rounds)])
    return ParsedSamples(rows, round_size=round_size, line_numbers=line_numbers if len(lines) == len(rows) else None)


def build_value_table(numbers: ParsedIntegers, layout: ColumnMap) -> Rows | None:
    """Return a table of 0/1 or -1/1 values over all or the sampled variables as Booleans; otherwise None."""
    widths = np.unique(np.diff(numbers.line_starts))
    widths = widths[widths > 0]
    values = numbers.values
    if len(widths) != 1 or widths[0] not in (layout.column_count, layout.variable_count):
        return None
    if not (((values == 0) | (values == 1)).all() or (np.abs(values) == 1).all()):
        return None
    return values.reshape(-1, widths[0]) > 0


def build_rows_from_literals(numbers: ParsedIntegers, layout: ColumnMap, unit: str = "line") -> Rows:
    """Convert each non-empty line of signed literals to a row. `unit` is the term for a line in error messages.

    Raises:
        SampleFormatError: A literal is out of range, or a sampled variable is missing or has both signs.
    """
    max_row_count = min(len(numbers.line_starts), len(numbers.values) // max(1, layout.column_count) + 1)
    signs = np.zeros((max_row_count, layout.column_count + 1), np.uint8)
    row_count, error_code, line, literal_or_column = _fill_signs(
        numbers.values, numbers.line_starts, layout.column_indices, signs
    )
    if error_code == _UNKNOWN_LITERAL:
        raise SampleFormatError(
            f"{unit} {line}: {literal_or_column} is not a literal of variables 1 to {layout.variable_count}"
        )
    if error_code:
        description = "is missing" if error_code == _MISSING_VARIABLE else "is both true and false"
        raise SampleFormatError(f"{unit} {line}: variable {layout.sampling_set[literal_or_column]} {description}")
    return signs[:row_count, :-1] == 1


@jit_kernel()
def _fill_signs(
    values: NDArray[np.int32],
    line_starts: NDArray[np.int64],
    column_indices: NDArray[np.int32],
    signs: NDArray[np.uint8],
) -> tuple[int, int, int, int]:
    """Set `signs` to 1 for a positive literal and 2 for a negative one; its last column takes unsampled variables.

    Returns:
        The row count, an error code (0 for success), and the error's line number and its literal or column.
    """
    row_count = 0
    for line in range(1, len(line_starts)):
        start, end = line_starts[line - 1], line_starts[line]
        if start == end:
            continue
        row = signs[row_count]
        for value_index in range(start, end - 1 if values[end - 1] == 0 else end):
            literal = int(values[value_index])
            if not 0 < abs(literal) < len(column_indices):
                return row_count, _UNKNOWN_LITERAL, line, literal
            row[column_indices[abs(literal)]] |= 2 if literal < 0 else 1
        for column in range(len(row) - 1):
            if row[column] == 0 or row[column] == 3:
                return row_count, _CONFLICTING_LITERALS if row[column] else _MISSING_VARIABLE, line, column
        row_count += 1
    return row_count, 0, 0, 0


def scan_literals(text: bytes) -> ParsedIntegers:
    """Scan whitespace-separated integers. Raises SampleFormatError for any other token."""
    try:
        return scan_integers(text)
    except IntegerParseError as error:
        raise SampleFormatError(f"line {error.line}: expected signed literals, found {error.token!r}") from None


def _remove_line_prefixes(pattern: re.Pattern[bytes], text: bytes) -> bytes:
    return pattern.sub(b"\n", b"\n" + text)[1:]


def remove_comments(text: bytes) -> bytes:
    """Remove comments and `v` or `s` prefixes, preserving line numbers."""
    return _remove_line_prefixes(_COMMENT_OR_PREFIX, text)


def _extract_sections(text: bytes, start: bytes, end: bytes) -> tuple[list[list[bytes]], NDArray[np.int64]]:
    """Return the non-blank lines between each line `start` and the next `end`, and the numbers of all these lines."""
    preamble, *parts = re.split(rb"\n[ \t]*%b[ \t\r]*(?=\n)" % start, b"\n" + text + b"\n")
    sections, line_numbers = [], []
    start_line_number = preamble.count(b"\n") + 1
    for part in parts:
        body, end_marker, _ = part.partition(end)
        if not end_marker:
            raise SampleFormatError(f"it is truncated: {format_excerpt(start)} has no {format_excerpt(end)} after it")
        lines = [line.strip() for line in body.split(b"\n")]
        sections.append([line for line in lines if line])
        line_numbers += [number for number, line in enumerate(lines, start_line_number) if line]
        start_line_number += part.count(b"\n") + 1
    return sections, np.array(line_numbers, np.int64)


def parse_bit_table(lines: list[bytes], alphabet: bytes = b"01") -> NDArray[np.uint8]:
    """Return `lines` as a matrix of ASCII codes. They must have equal lengths and use only `alphabet`."""
    width = len(lines[0]) if lines else 0
    characters = b"".join(lines)
    if characters.translate(None, alphabet) or len(set(map(len, lines))) > 1:
        row_index = next(
            index for index, line in enumerate(lines) if len(line) != width or line.translate(None, alphabet)
        )
        raise SampleFormatError(
            f"sample {row_index + 1}: expected {width} bits, found {format_excerpt(lines[row_index])}"
        )
    return np.frombuffer(characters, np.uint8).reshape(len(lines), width)


def expand_multiplicities(samples: ParsedSamples, counts: Sequence[int]) -> ParsedSamples:
    """Repeat each row by its count. Raises SampleFormatError if the result would exceed MAX_CELLS."""
    require_cell_count(sum(counts), samples.rows.shape[1])
    row_indices = np.arange(len(counts), dtype=np.int32).repeat(np.array(counts, np.int64))
    return samples.select_rows(row_indices)._replace(has_multiplicities=True)


def require_cell_count(row_count: int, column_count: int) -> None:
    """Raise SampleFormatError if a table of this size would exceed MAX_CELLS."""
    max_row_count = MAX_CELLS // max(16, column_count)
    if row_count > max_row_count:
        raise SampleFormatError(
            f"it has at least {row_count:,} samples; for rows of this length the limit is {max_row_count:,}"
        )


def format_excerpt(text: bytes) -> str:
    """Quote the start of `text` for an error message."""
    return repr(text[:60].decode(errors="replace"))
