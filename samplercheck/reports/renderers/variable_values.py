"""Samples of Boolean variables as CSV: a header with their names, and one line of 0 and 1 for each sample."""

import csv
import io
from collections.abc import Iterator

import numpy as np

from samplercheck.core.packed_rows import unpack_rows
from samplercheck.records.samples import Samples

_CELLS_PER_CHUNK = 2**20


def render_bit_lines(samples: Samples) -> Iterator[bytes]:
    """Yield chunks of lines, which `file:` reads back."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(samples.names)
    yield header.getvalue().encode()
    column_count = len(samples.variables)
    template = np.frombuffer(f"{','.join('0' * column_count)}\n".encode(), np.uint8)
    chunk_row_count = max(1, _CELLS_PER_CHUNK // len(template))
    for start in range(0, len(samples.packed), chunk_row_count):
        rows = unpack_rows(samples.packed[start : start + chunk_row_count], column_count)
        lines = np.tile(template, (len(rows), 1))
        lines[:, :-1:2] += rows
        yield lines.tobytes()
