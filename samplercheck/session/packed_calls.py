"""Draws calls of the sampler under test as packed arrays of shape (calls, batch size, bytes)."""

from collections.abc import Sequence

import numpy as np

from samplercheck.core.packed_rows import PackedRows, flatten_calls, pack_rows
from samplercheck.core.subcube import Subcube
from samplercheck.session.client import SamplerClient
from samplercheck.session.comparison import Comparison
from samplercheck.session.session import Session

CallRequests = Sequence[tuple[Subcube, int]]
"""The subcube and the seed of each call."""

_CALLS_PER_TASK = 8
_MAX_STORED_ROW_COUNT = 2_000_000
_MAX_STORED_BIT_COUNT = 2**30
_MAX_STORED_FREQUENCY_COUNT = 2**24
_MIN_STORED_CALL_COUNT = 256


def get_max_stored_call_count(comparison: Comparison) -> int:
    """Return the number of calls that can be stored and analysed in about a gigabyte."""
    column_count = max(1, comparison.column_count)
    row_count = min(_MAX_STORED_ROW_COUNT, _MAX_STORED_BIT_COUNT // column_count)
    call_count = min(row_count // comparison.rows_per_call, _MAX_STORED_FREQUENCY_COUNT // column_count)
    return max(_MIN_STORED_CALL_COUNT, call_count)


def draw_packed_calls(
    session: Session, requests: CallRequests, *, enforce_subcube: bool = False, calls_per_task: int = _CALLS_PER_TASK
) -> PackedRows:
    """Make one call for each request, in order.

    With `enforce_subcube`, rows outside their subcube count as invalid, and a call that consists of them raises
    UnitViolationError. All requests must then have the same subcube.
    """
    task = _draw_enforced_calls if enforce_subcube else _draw_unenforced_calls
    chunks = [(requests[start : start + calls_per_task],) for start in range(0, len(requests), calls_per_task)]
    return np.concatenate(session.map_tasks(task, chunks))


def _draw_enforced_calls(client: SamplerClient, requests: CallRequests) -> PackedRows:
    subcubes, seeds = zip(*requests, strict=True)
    return pack_rows(client.draw_calls(client.comparison.test, subcubes[0], seeds))


def _draw_unenforced_calls(client: SamplerClient, requests: CallRequests) -> PackedRows:
    handle = client.comparison.test
    calls = np.concatenate([client.draw_unvalidated_calls(handle, subcube, [seed]) for subcube, seed in requests])
    is_valid = handle.support.contains_rows(flatten_calls(calls)).reshape(len(requests), -1)
    for call, is_valid_row, (subcube, seed) in zip(calls, is_valid, requests, strict=True):
        client.counters.add_invalid_rows(call, is_valid_row, seed, subcube)
    return pack_rows(calls)
