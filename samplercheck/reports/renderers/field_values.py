"""Samples as CSV: a header with the name of each field, and one line of decimal values for each sample."""

import csv
import io
import re
from collections.abc import Iterator

from samplercheck.core.field_layout import OUT_OF_RANGE_TEXT, FieldLayout
from samplercheck.core.packed_rows import PackedRows, unpack_rows

_CELLS_PER_CHUNK = 2**22


def render_value_lines(packed: PackedRows, layout: FieldLayout) -> Iterator[bytes]:
    """Yield chunks of lines. A Boolean is 0 or 1."""
    header = io.StringIO()
    # SMT-LIB's bars keep a spreadsheet from evaluating a name such as =A1.
    names = [field.name if re.match(r"\w", field.name) else f"|{field.name}|" for field in layout.fields]
    csv.writer(header, lineterminator="\n").writerow(names)
    yield header.getvalue().encode()
    chunk_row_count = max(1, _CELLS_PER_CHUNK // layout.column_count)
    for start in range(0, len(packed), chunk_row_count):
        table = layout.decode_rows(unpack_rows(packed[start : start + chunk_row_count], layout.column_count))
        columns = [[OUT_OF_RANGE_TEXT if value is None else str(value) for value in cells] for cells in table.values()]
        yield "".join(f"{','.join(cells)}\n" for cells in zip(*columns, strict=True)).encode()
