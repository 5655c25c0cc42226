"""Applies `report --columns` to tables and to CSV rows. Names match without regard to case, or to `_` for a space."""

from collections.abc import Mapping, Sequence

from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.reports.document import Column, Table, take_columns

_KEY_HEADINGS = ("sampler", "benchmark", "settings", "nu", "mu", "divergence")
"""These columns identify a row, so they are always kept."""


def select_table_columns(tables: Sequence[Table], names: Sequence[str]) -> list[Table | None]:
    """Keep the columns whose heading or group is in `names`, in that order. A table without one becomes None.

    Raises:
        InputError: A name matches no column.
    """
    _validate_names(names, [name for table in tables for column in table.columns for name in _list_names(column)])
    selected_tables = []
    for table in tables:
        key_indices = [index for index, column in enumerate(table.columns) if _is_key(column)]
        indices = [
            index
            for name in map(_normalize_name, names)
            for index, column in enumerate(table.columns)
            if name in _list_names(column) and not _is_key(column)
        ]
        indices = _make_groups_adjacent(table, indices)
        selected_tables.append(take_columns(table, key_indices + indices) if indices else None)
    if not any(selected_tables):
        raise InputError("--columns needs a column with values; those that name a row are always kept")
    return selected_tables


def select_csv_columns(rows: Sequence[Mapping[str, object]], names: Sequence[str]) -> list[dict[str, object]]:
    """Keep the columns whose heading is in `names`, with or without the sampler's name that follows its first word.

    Raises:
        InputError: A name matches no column.
    """
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    aliases = {heading: (_normalize_name(heading.partition(" ")[0]), _normalize_name(heading)) for heading in headings}
    _validate_names(names, [name for heading in headings for name in aliases[heading]])
    selected = [heading for heading in headings if heading in _KEY_HEADINGS]
    selected += [heading for name in map(_normalize_name, names) for heading in headings if name in aliases[heading]]
    return [{heading: row.get(heading) for heading in selected} for row in rows]


def _make_groups_adjacent(table: Table, indices: list[int]) -> list[int]:
    indices_by_group: dict[str | int, list[int]] = {}
    for index in dict.fromkeys(indices):
        indices_by_group.setdefault(table.columns[index].group or index, []).append(index)
    return [index for group_indices in indices_by_group.values() for index in group_indices]


def _is_key(column: Column) -> bool:
    return not column.group and column.heading in _KEY_HEADINGS


def _list_names(column: Column) -> list[str]:
    return [_normalize_name(name) for name in (column.heading, column.group) if name]


def _normalize_name(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def _validate_names(names: Sequence[str], valid_names: Sequence[str]) -> None:
    choices = list(dict.fromkeys(valid_names))
    for name in names:
        if _normalize_name(name) not in choices:
            hint = suggest_close_match(name, choices) or f" The columns are: {', '.join(choices)}."
            raise InputError(f"this report has no column {name!r}.{hint}")
