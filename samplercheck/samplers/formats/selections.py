"""Configurations that list their selected features: one on each line, or one in each file of a directory."""

import csv
import functools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from samplercheck.core.errors import InputError, SampleFormatError, suggest_close_match
from samplercheck.core.files import MAX_FILE_BYTES, iterate_lines, read_text
from samplercheck.samplers.formats.columns import VariableIndex, format_labels
from samplercheck.samplers.formats.parsers import (
    ParsedSamples,
    parse_literal_lines,
    remove_comments,
    require_cell_count,
)

_KCONFIG_LINE = re.compile(r"(?m)^[ \t]*(?:(\w+)=(.*?)|# (\w+) is not set)[ \t]*$")
_SPL_CONQUEROR_LIST = re.compile(r'"([^"]*%;%[^"]*)"')
_NUMERIC_TEXT = re.compile(r"[-+\d\s.,;:]*")
_LITERAL_TEXT = re.compile(rb"[-\d\s]+")


class SelectionBuilder:
    """Collects one row for each configuration. A named variable that a configuration omits is false."""

    def __init__(self, index: VariableIndex, *, ignore_unknown: bool) -> None:
        self._index = index
        self._ignore_unknown = ignore_unknown
        self._cells = bytearray()
        self._row_count = 0
        self._parse_name = functools.cache(self._resolve_name)
        # The last entry takes the variables that are not sampled.
        self._is_listed = np.zeros(index.layout.column_count + 1, np.bool_)
        self._unknown_names: dict[str, None] = {}

    def add_names(self, names: Iterable[str], location: str) -> None:
        """Add a configuration that selects `names`, and deselects those with the prefix `-` or `!`."""
        values: dict[int, bool] = {}
        for name in names:
            number, is_negated = self._parse_name(name)
            if number:
                if values.setdefault(number, not is_negated) == is_negated:
                    raise SampleFormatError(f"{location}: {name.lstrip('-!')} is both selected and deselected")
            elif self._ignore_unknown:
                self._unknown_names[name] = None
            else:
                raise SampleFormatError(
                    f"{location}: no variable is named {name[:60]!r}.{suggest_close_match(name, self._index.names)} "
                    "To skip such names, add the option unknown=ignore"
                )
        self._add_values(values)

    def add_kconfig(self, text: str) -> None:
        """Add a `.config`. A symbol is true unless it is `n` or empty; `m` sets NAME_MODULE if that is a variable."""
        values: dict[int, bool] = {}
        for symbol, value, unset_symbol in _KCONFIG_LINE.findall(text):
            is_true = value not in ("", "n", '""')
            number = self._find_symbol(symbol or unset_symbol)
            if module_number := self._find_symbol(f"{symbol or unset_symbol}_MODULE"):
                values.setdefault(module_number, value == "m")
                is_true = is_true and value != "m"
            if number:
                values[number] = is_true
            elif is_true:
                self._unknown_names[symbol] = None
        self._add_values(values)

    def add_literals(self, text: bytes) -> None:
        [row] = parse_literal_lines(b" ".join(text.split()), self._index.layout)
        self._add_values(dict(zip(self._index.layout.sampling_set.tolist(), row.tolist(), strict=True)))

    def build_samples(self) -> ParsedSamples:
        layout = self._index.layout
        rows = np.frombuffer(self._cells, np.bool_).reshape(self._row_count, layout.column_count)
        unknown_names = format_labels(list(self._unknown_names))
        if unknown_names and not self._is_listed.any():
            raise SampleFormatError(f"none of its names ({unknown_names}) is a variable of the problem")
        notes = (f"Names that are not variables are ignored: {unknown_names}.",) if unknown_names else ()
        return ParsedSamples(rows, notes=notes, is_listed=self._is_listed[:-1])

    def _resolve_name(self, name: str) -> tuple[int | None, bool]:
        """Return the variable of `name`, or None, and whether `name` is negated."""
        is_negated = name[:1] in ("-", "!") and not self._index.find_named_variable(name)
        [number] = self._index.find_variables([name[1:] if is_negated else name])
        return number, is_negated

    def _find_symbol(self, symbol: str) -> int | None:
        return self._index.find_named_variable(symbol) or self._index.find_named_variable(
            symbol.removeprefix("CONFIG_")
        )

    def _add_values(self, values: Mapping[int, bool]) -> None:
        columns = self._index.layout.column_indices[list(values)]
        row = np.zeros_like(self._is_listed)
        row[columns] = list(values.values())
        self._is_listed[columns] = True
        self._cells += row[:-1].tobytes()
        self._row_count += 1


def has_feature_lists(text: str, index: VariableIndex) -> bool:
    """Return whether the first line that is not a comment names a variable."""
    head = text[: 2**20]
    line = remove_comments(head.encode()).decode().lstrip().partition("\n")[0]
    if not line and len(head) == len(text):
        # Each line starts like a comment, as with a root feature `c`.
        line = head.lstrip().partition("\n")[0]
    names = [name.lstrip("-!") for name in _split_names(line, index) if not _NUMERIC_TEXT.fullmatch(name)]
    return any(map(index.find_named_variable, names))


def parse_feature_lines(text: str, builder: SelectionBuilder, index: VariableIndex) -> ParsedSamples:
    """Parse one configuration on each line. A blank line gives a row in which no variable is selected."""
    comment_count = text.count("\n#") + text.startswith("#")
    require_cell_count(text.count("\n", 0, -1) + 1 - comment_count, index.layout.column_count)
    line_numbers = []
    for line_number, line in enumerate(iterate_lines(text), 1):
        if not line.lstrip().startswith("#"):
            builder.add_names(_split_names(line, index), f"line {line_number}")
            line_numbers.append(line_number)
    return builder.build_samples()._replace(line_numbers=np.array(line_numbers, np.int64))


def list_configuration_files(directory: Path) -> list[Path]:
    """Return the files below `directory` in natural order, without hidden ones other than `.config`."""
    paths = []
    for parent, directory_names, file_names in os.walk(directory):
        directory_names[:] = [name for name in directory_names if not name.startswith(".")]
        paths += [Path(parent, name) for name in file_names if name == ".config" or not name.startswith(".")]
    paths = [path for path in paths if path.is_file()]
    if sum(path.stat().st_size for path in paths) > MAX_FILE_BYTES:
        raise InputError(f"the files in {directory} hold more than {MAX_FILE_BYTES >> 20} MiB, the limit")
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def parse_configuration_files(directory: Path, builder: SelectionBuilder, index: VariableIndex) -> ParsedSamples:
    """Parse one configuration in each file: a Kconfig `.config`, FeatureIDE's XML, signed literals, or names."""
    paths, file_names = list_configuration_files(directory), []
    require_cell_count(len(paths), index.layout.column_count)
    for path in paths:
        file_names.append(str(path.relative_to(directory)))
        text = read_text(path)
        literal_text = remove_comments(text.encode())
        try:
            if text.lstrip().startswith("<"):
                builder.add_names(_list_xml_selections(text), "its XML")
            elif _KCONFIG_LINE.search(text):
                builder.add_kconfig(text)
            elif _LITERAL_TEXT.fullmatch(literal_text) and literal_text.strip():
                builder.add_literals(literal_text)
            else:
                lines = [line for line in text.split("\n") if not line.lstrip().startswith("#")]
                builder.add_names([name for line in lines for name in _split_names(line, index)], "its list")
        except (SampleFormatError, ElementTree.ParseError) as error:
            raise SampleFormatError(f"in {file_names[-1]}, {error}") from None
    return builder.build_samples()._replace(file_names=file_names)


def _list_xml_selections(text: str) -> list[str]:
    return [
        feature.get("name", "")
        for feature in ElementTree.fromstring(text.strip()).iter("feature")
        if "selected" in (feature.get("manual"), feature.get("automatic"))
    ]


def _split_names(line: str, index: VariableIndex) -> Sequence[str]:
    line = line.strip()
    if index.find_named_variable(line):
        return [line]
    if match := _SPL_CONQUEROR_LIST.search(line):
        # SPL Conqueror adds the option `root` to every model.
        names = match[1].split("%;%")
        return [name for name in names if name and (name != "root" or index.find_named_variable(name))]
    delimiter = next((character for character in ",;\t" if character in line), " ")
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise SampleFormatError(f"it is not valid CSV: {error}") from None
    names = [cell.strip() for cell in cells if cell.strip()]
    # A list of numbers may end in 0, as in DIMACS.
    return names[:-1] if names[-1:] == ["0"] and not index.find_named_variable("0") else names
