"""CSV text in which users' names are not evaluated as spreadsheet formulas."""

import csv
import io
from collections.abc import Mapping, Sequence

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n")


def render_csv(rows: Sequence[Mapping[str, object]]) -> str:
    """Render `rows` under the union of their keys. Text that starts like a formula is prefixed with an apostrophe."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _escape_formula(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _escape_formula(value: object) -> object:
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_PREFIXES):
        return f"'{value}"
    return value
