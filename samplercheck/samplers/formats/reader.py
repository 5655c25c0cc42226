"""Reads a recording in any format into complete rows over a problem's columns."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from samplercheck.core.errors import SampleFormatError
from samplercheck.core.files import decode_text, iterate_lines, read_bytes
from samplercheck.problems.base import Problem
from samplercheck.samplers.formats.columns import VariableIndex, convert_table, format_labels
from samplercheck.samplers.formats.csv_table import read_csv_table
from samplercheck.samplers.formats.detection import is_sampler_log, parse_sample_file
from samplercheck.samplers.formats.field_tables import read_field_samples
from samplercheck.samplers.formats.objects import NPY_MAGIC, convert_object, load_json, load_npy
from samplercheck.samplers.formats.parsers import ParsedSamples
from samplercheck.samplers.formats.selections import (
    SelectionBuilder,
    has_feature_lists,
    parse_configuration_files,
    parse_feature_lines,
)

_MAX_PROBED_ROWS = 50


class ReadOptions(NamedTuple):
    """The options of a `file:` spec that resolve an ambiguity of its content. None means omitted."""

    format: str | None = None
    count_label: str | None = None
    unknown: str | None = None
    unlisted: str | None = None
    radix: int | None = None


def read_samples(
    source: object, problem: Problem, options: ReadOptions, generator: np.random.Generator
) -> ParsedSamples:
    """Read `source`: the Path of a file or directory, or any object that `convert_object` accepts.

    Args:
        generator: Draws the bits that a format leaves unspecified.

    Raises:
        SampleFormatError: The content is malformed or ambiguous.
        InputError: A file is unreadable, or a variable is missing and the others do not determine it.
    """
    if problem.constraints:
        if options.format or options.unknown or options.unlisted:
            raise SampleFormatError("the options format, unknown and unlisted are for Boolean variables")
        values = read_bytes(source) if isinstance(source, Path) else source
        return read_field_samples(values, problem.constraints, options.radix, options.count_label)
    if options.radix:
        raise SampleFormatError("the option radix is for integer fields")
    index = VariableIndex(problem.get_variable_names(), problem.column_map)
    builder = SelectionBuilder(index, ignore_unknown=options.unknown == "ignore")
    if not isinstance(source, Path):
        samples = convert_object(source, index, builder, options.count_label)
    elif source.is_dir():
        samples = parse_configuration_files(source, builder, index)
    elif (content := read_bytes(source)).startswith(NPY_MAGIC):
        samples = convert_object(load_npy(content), index, builder, options.count_label)
    else:
        samples = _parse_text(decode_text(content, source), problem, index, builder, options, generator)
    if not len(samples.rows):
        return samples
    if samples.is_listed is not None:
        samples = _resolve_unlisted_variables(samples, samples.is_listed, problem, options.unlisted)
    if samples.is_given is None or samples.is_given.all():
        return samples
    note = f"Missing variables are computed from the others: {_format_columns(problem, ~samples.is_given)}."
    return samples._replace(rows=problem.complete_rows(samples.rows, samples.is_given), notes=(*samples.notes, note))


def _parse_text(
    text: str,
    problem: Problem,
    index: VariableIndex,
    builder: SelectionBuilder,
    options: ReadOptions,
    generator: np.random.Generator,
) -> ParsedSamples:
    if options.format == "features":
        return parse_feature_lines(text, builder, index)
    content = text.encode()
    if not is_sampler_log(content):
        if text.lstrip().startswith(("[", "{")):
            return convert_object(load_json(text), index, builder, options.count_label)
        if table := read_csv_table(text, index):
            return convert_table(table, index, options.count_label)
        if has_feature_lists(text, index):
            if "\n" not in text.strip():
                raise SampleFormatError("it has only a header. If that line is a configuration, add format=features")
            return _remove_blank_lines(parse_feature_lines(text, builder, index), text, problem)
    if options.count_label:
        raise SampleFormatError(f"count={options.count_label} needs a table with a header")
    return parse_sample_file(content, problem.column_map, generator)


def _remove_blank_lines(samples: ParsedSamples, text: str, problem: Problem) -> ParsedSamples:
    """Remove the rows of blank lines. Raises SampleFormatError if they could be valid configurations."""
    assert samples.line_numbers is not None
    is_blank = np.array([not line.strip(" \t,;") for line in iterate_lines(text)])[samples.line_numbers - 1]
    if is_blank.any() and problem.get_support().contains_rows(samples.rows[is_blank][:1])[0]:
        raise SampleFormatError(
            f"line {samples.line_numbers[is_blank][0]} is blank, and selecting no feature is a solution. "
            "Remove the blank lines, or add the option format=features to count each as that solution"
        )
    return samples.select_rows(~is_blank)


def _resolve_unlisted_variables(
    samples: ParsedSamples, is_listed: np.ndarray, problem: Problem, policy: str | None
) -> ParsedSamples:
    """A variable that no configuration lists is either always false, or omitted by the tool, as abstract ones are."""
    if policy == "false" or is_listed.all():
        return samples
    if policy is None:
        support = problem.get_support()
        invalid_rows = samples.rows[~support.contains_rows(samples.rows)][:_MAX_PROBED_ROWS]
        columns = np.flatnonzero(is_listed) + 1
        subcubes = (tuple(np.where(row[is_listed], columns, -columns).tolist()) for row in invalid_rows)
        if not any(map(support.intersects_subcube, subcubes)):
            return samples
        raise SampleFormatError(
            f"no configuration lists {_format_columns(problem, ~is_listed)}, and some are invalid only if those are "
            "false. Add the option unlisted=computed if the tool omits abstract or auxiliary variables, or "
            "unlisted=false if it does not"
        )
    return samples._replace(is_given=is_listed)


def _format_columns(problem: Problem, is_selected: np.ndarray) -> str:
    return format_labels([problem.describe_literal(int(column) + 1) for column in np.flatnonzero(is_selected)])
