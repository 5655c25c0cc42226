"""The calls that a sampler's calls are compared with: a reference sampler's, or a Markov kernel's copies."""

import numpy as np

from samplercheck.core.packed_rows import PackedRows, flatten_calls, pack_rows, unpack_rows
from samplercheck.core.protocols import MarkovKernel
from samplercheck.estimators.output.scoring import draw_scored_calls
from samplercheck.session.client import SamplerClient
from samplercheck.session.comparison import Comparison
from samplercheck.session.session import Session

_NOMINAL_SAMPLE_COUNT = 100_000
_MIN_MCMC_CALL_COUNT = 128
_MCMC_ROW_COUNT_TIMES_ROW_COST = 1.5e8
"""The sampler's time per row is unknown, so the kernel's cost per row, which grows with the problem, is its proxy."""
_COPY_NANOSECONDS = 4e9
_MIN_TRANSITION_COUNT, _MAX_TRANSITION_COUNT = 2, 16
_MAX_TASK_CELL_COUNT = 2**24
_MAX_TASK_ROW_COUNT = 4096


def limit_sample_count(comparison: Comparison, sample_count: int) -> int:
    """Return `sample_count`, reduced on a large problem whose reference is a Markov kernel."""
    kernel = comparison.reference.kernel
    if kernel is None or comparison.has_recording:
        return sample_count
    affordable_count = int(_MCMC_ROW_COUNT_TIMES_ROW_COST / max(1, kernel.estimate_row_cost()))
    return min(sample_count, max(_MIN_MCMC_CALL_COUNT * comparison.rows_per_call, affordable_count))


def draw_compared_calls(session: Session, call_count: int) -> list[PackedRows]:
    """Return new calls of the sampler under test and then, unless the reference is exact, the reference's."""
    return append_kernel_copies(session, draw_scored_calls(session, call_count, []).packed)


def append_kernel_copies(session: Session, calls_by_side: list[PackedRows]) -> list[PackedRows]:
    """If the reference is a Markov kernel, append a copy of each call, with every row moved by that kernel.

    The kernel leaves the target distribution invariant, whether or not it mixes. For an exact sampler, any event
    therefore has the same expected frequency in a call and in its copy, which is all that a paired test assumes.
    """
    comparison, calls = session.comparison, calls_by_side[0]
    kernel = comparison.reference.kernel
    if kernel is None:
        return calls_by_side
    rows = flatten_calls(calls)
    task_row_count = max(1, min(_MAX_TASK_ROW_COUNT, _MAX_TASK_CELL_COUNT // comparison.column_count) // 64) * 64
    transition_count = _choose_transition_count(comparison, kernel)
    tasks = [
        (rows[start : start + task_row_count], transition_count, session.generate_task_seed())
        for start in range(0, len(rows), task_row_count)
    ]
    return [calls, np.concatenate(session.map_tasks(_copy_rows, tasks)).reshape(calls.shape)]


def _choose_transition_count(comparison: Comparison, kernel: MarkovKernel) -> int:
    """The count does not depend on `max_samples`, so that a repeated test of a witness has the same `expected`."""
    recorded_row_count = (comparison.test.recorded_call_count or 0) * comparison.test.batch_size
    row_count = recorded_row_count or limit_sample_count(comparison, _NOMINAL_SAMPLE_COUNT)
    transition_cost = max(1, kernel.estimate_row_cost() * row_count)
    return int(np.clip(_COPY_NANOSECONDS / transition_cost, _MIN_TRANSITION_COUNT, _MAX_TRANSITION_COUNT))


def _copy_rows(client: SamplerClient, packed: PackedRows, transition_count: int, seed: int) -> PackedRows:
    kernel, generator = client.comparison.reference.kernel, np.random.default_rng(seed)
    assert kernel is not None
    rows = unpack_rows(packed, client.comparison.column_count)
    for _ in range(transition_count):
        rows = kernel.apply_transition(rows, int(generator.integers(2**63)), reverse=False)
    return pack_rows(rows)
