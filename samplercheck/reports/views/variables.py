"""The view of the variable table of an `explain` record: groups of equivalent variables, and CSV."""

import math
from collections.abc import Sequence
from dataclasses import asdict, fields

from samplercheck.records.explain import ExplainRecord, VariableFrequency
from samplercheck.reports.renderers.csv import render_csv
from samplercheck.reports.views.fields import build_histogram_rows

_MAX_LISTED_EQUIVALENT_COUNT = 2


def group_variables(variables: Sequence[VariableFrequency]) -> list[tuple[VariableFrequency, list[str]]]:
    """Return the first variable of each group, with the literals that are equivalent to it, such as "not x7"."""
    groups: dict[int, tuple[VariableFrequency, list[str]]] = {}
    for variable in variables:
        if (literal := variable.equivalent_to) is None:
            groups[variable.variable] = variable, []
        else:
            groups[abs(literal)][1].append(variable.name if literal > 0 else f"not {variable.name}")
    return list(groups.values())


def format_group_name(variable: VariableFrequency, equivalents: Sequence[str]) -> str:
    """Return the first names of a group, such as "x1 = not x7 = x8 and 3 more"."""
    text = " = ".join([variable.name, *equivalents[:_MAX_LISTED_EQUIVALENT_COUNT]])
    omitted_count = len(equivalents) - _MAX_LISTED_EQUIVALENT_COUNT
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def format_frequency_interval(lower: float, upper: float) -> str:
    """Round outwards, so that the text is a valid interval too."""
    return f"{math.floor(lower * 1000) / 1000:.1%} to {math.ceil(upper * 1000) / 1000:.1%}"


def render_variables_csv(record: ExplainRecord) -> str:
    """Return one row for each variable, or for each bin of a field. A record without either gives only the header."""
    if record.fields:
        return render_csv(build_histogram_rows(record))
    if not record.variables:
        return ",".join(field.name for field in fields(VariableFrequency)) + "\r\n"
    return render_csv([asdict(variable) for variable in record.variables])
