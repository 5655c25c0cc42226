"""Samples as text: one line of signed literals for each sample, terminated by 0."""

from collections.abc import Iterator

import numpy as np

from samplercheck.core.packed_rows import unpack_rows
from samplercheck.records.samples import Samples

_CELLS_PER_CHUNK = 2**20


def render_sample_lines(samples: Samples) -> Iterator[bytes]:
    """Yield chunks of lines. A line is the all-negative line with the minus signs of its true variables masked out."""
    template = np.frombuffer("".join(f"-{variable} " for variable in samples.variables).encode() + b"0\n", np.uint8)
    sign_indices = np.flatnonzero(template == ord("-"))
    chunk_row_count = max(1, _CELLS_PER_CHUNK // len(template))
    for start in range(0, len(samples.packed), chunk_row_count):
        rows = unpack_rows(samples.packed[start : start + chunk_row_count], len(sign_indices))
        mask = np.ones((len(rows), len(template)), np.bool_)
        mask[:, sign_indices] = ~rows
        yield np.broadcast_to(template, mask.shape)[mask].tobytes()
