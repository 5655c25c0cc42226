"""Samples as Python objects, and the files that hold such objects: JSON, `.npy` and dimod's serialized sample sets."""

import io
import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from tokenize import TokenError
from typing import Any

import numpy as np

from samplercheck.core.errors import SampleFormatError
from samplercheck.core.integer_parser import ParsedIntegers
from samplercheck.ising.formats.labels import decode_label
from samplercheck.samplers.formats.columns import Table, VariableIndex, convert_table
from samplercheck.samplers.formats.parsers import ParsedSamples, build_rows_from_literals, require_cell_count
from samplercheck.samplers.formats.selections import SelectionBuilder
from samplercheck.samplers.object_specs import is_data_frame, is_sample_set

NPY_MAGIC = b"\x93NUMPY"
_COUNT_LABEL = "num_occurrences"


def convert_object(
    source: Any, index: VariableIndex, builder: SelectionBuilder, count_label: str | None = None
) -> ParsedSamples:
    """Convert an array, a DataFrame, a SampleSet, or a sequence of rows, of mappings or of lists of names.

    Raises:
        SampleFormatError: `source` is none of these, or does not hold samples of the variables in `index`.
    """
    if table := convert_labelled_object(source):
        return convert_table(table, index, count_label)
    if isinstance(source, np.ndarray) and source.dtype.kind in "biuf":
        if source.ndim != 2:
            raise SampleFormatError(f"its shape is {source.shape}; expected one row for each sample")
        return _convert_matrix(source, index)
    rows = list(source)
    if not rows:
        return ParsedSamples(np.zeros((0, index.layout.column_count), np.bool_))
    for row_number, row in enumerate(rows, 1):
        if isinstance(row, str | bytes | Mapping) or not isinstance(row, Iterable):
            raise SampleFormatError(
                f"row {row_number} is {row!r:.60}; expected rows that are all lists, or all mappings from name to value"
            )
    rows = [list(row) for row in rows]
    values = list(itertools.chain.from_iterable(rows))
    if all(isinstance(value, str) for value in values):
        if "0" in values and set(values) <= {"0", "1"} and len(set(map(len, rows))) == 1 and "0" not in index.names:
            return _convert_matrix(np.array(rows) == "1", index)
        require_cell_count(len(rows), index.layout.column_count)
        for row_number, row in enumerate(rows, 1):
            builder.add_names(row, f"row {row_number}")
        return builder.build_samples()
    if not all(issubclass(kind, int | float | np.integer | np.floating | np.bool_) for kind in set(map(type, values))):
        raise SampleFormatError("its rows must hold only numbers and Booleans, or only names")
    if len(set(map(len, rows))) == 1:
        return _convert_matrix(np.array(rows), index)
    return _convert_literals(np.array(values), list(map(len, rows)), index)


def load_npy(content: bytes) -> np.ndarray:
    """Return the array of a `.npy` file. Raises SampleFormatError for pickled objects, which could run code."""
    try:
        return np.load(io.BytesIO(content), allow_pickle=False)
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError, EOFError, MemoryError) as error:
        raise SampleFormatError(f"it is not a .npy array of numbers or Booleans: {error}") from None


def load_json(text: str, *, allows_single_row: bool = False) -> list[Any] | Table:
    """Return the rows of a JSON list or of JSON Lines, or the table of a serialized dimod SampleSet."""
    decoder, documents = json.JSONDecoder(), []
    whitespace, offset = json.decoder.WHITESPACE, 0  # type: ignore[attr-defined]
    try:
        while (offset := whitespace.match(text, offset).end()) < len(text):
            document, offset = decoder.raw_decode(text, offset)
            documents.append(document)
    except (ValueError, RecursionError) as error:
        raise SampleFormatError(f"it is not valid JSON: {error}") from None
    first = documents[0]
    if len(documents) > 1:
        return documents
    if isinstance(first, list):
        return first if not first or isinstance(first[0], list | dict) else documents
    if first.get("type") != "SampleSet":
        if allows_single_row:
            return documents
        raise SampleFormatError("it is a JSON object; expected a list of rows, or a serialized dimod SampleSet")
    try:
        return _decode_sample_set(first)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise SampleFormatError(f"it is not a valid dimod SampleSet: {type(error).__name__}: {error}") from None


def _decode_sample_set(document: Mapping[str, Any]) -> Table:
    labels = [decode_label(label) for label in document["variable_labels"]]
    counts = np.array(document["vectors"][_COUNT_LABEL]["data"])
    values = np.array(document["sample_data"]["data"])
    if document.get("sample_packed", True):
        require_cell_count(len(counts), len(labels))
        if values.size and (values.dtype.kind != "i" or (values >> 32).any()):
            raise ValueError("packed samples must be unsigned 32-bit integers")
        words = values.astype("<u4").reshape(len(counts), math.ceil(len(labels) / 32))
        values = np.unpackbits(words.view(np.uint8), axis=1, count=len(labels), bitorder="little")
    return _build_counted_table(labels, values.reshape(len(counts), len(labels)), counts)


def _build_counted_table(labels: Iterable[object], values: np.ndarray, counts: np.ndarray) -> Table:
    return Table([*map(str, labels), _COUNT_LABEL], [*values.T, counts])


def convert_labelled_object(source: Any) -> Table | None:
    """Return the table of a SampleSet, a DataFrame, a structured array or a list of mappings; otherwise None."""
    if isinstance(source, Table):
        return source
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        return _convert_mappings(source)
    if is_sample_set(source):
        return _build_counted_table(source.variables, source.record.sample, source.record.num_occurrences)
    if is_data_frame(source):
        labels = list(source.columns)
        if len(set(labels)) < len(labels):
            raise SampleFormatError("two of its columns have the same label")
        return Table([str(label).strip() for label in labels], [source[label].to_numpy() for label in labels])
    if isinstance(source, np.ndarray) and source.dtype.names:
        if source.ndim != 1 or any(source.dtype[name].shape for name in source.dtype.names):
            raise SampleFormatError("each field of a structured array must hold one value for each sample")
        return Table(source.dtype.names, [source[name] for name in source.dtype.names])
    return None


def _convert_mappings(rows: Sequence[Mapping[Any, Any]]) -> Table:
    keys = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
    if not keys:
        raise SampleFormatError("its mappings are empty")
    require_cell_count(len(rows), len(keys))
    if all(isinstance(key, int) for key in keys):
        keys.sort()
    return Table([str(key) for key in keys], [[row.get(key, "no value") for row in rows] for key in keys])


def _convert_matrix(values: np.ndarray, index: VariableIndex) -> ParsedSamples:
    is_table = values.dtype == np.bool_ or np.isin(values, (-1, 0, 1)).mean(dtype=float) > 0.9 if values.size else True
    # For one variable, `1 0` is a literal with its terminator.
    if is_table and (index.layout.variable_count > 1 or values.shape[1] == 1):
        return convert_table(Table(None, list(values.T)), index)
    return _convert_literals(values.ravel(), [values.shape[1]] * len(values), index)


def _convert_literals(values: np.ndarray, row_lengths: Sequence[int], index: VariableIndex) -> ParsedSamples:
    if 0 in row_lengths:
        raise SampleFormatError(f"row {row_lengths.index(0) + 1} is empty")
    if values.dtype == np.bool_:
        raise SampleFormatError(f"its rows of Booleans do not all have {index.layout.column_count} values")
    if values.dtype == object or not ((np.abs(values) < 2**31) & (values == np.round(values))).all():
        raise SampleFormatError("its values must be signed literals, 0 and 1, -1 and 1, or Booleans")
    numbers = ParsedIntegers(values.astype(np.int32), np.cumsum([0, *row_lengths]))
    return ParsedSamples(build_rows_from_literals(numbers, index.layout, "row"))
