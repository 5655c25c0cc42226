"""The witness of a failed gate, from few calls."""

import contextlib
import math

from samplercheck.checks.context import may_be_without_replacement
from samplercheck.core.packed_rows import PackedRows
from samplercheck.core.seeds import derive_seed
from samplercheck.engine.audit_run import AuditRun
from samplercheck.engine.diagnosis.bias_location import build_witness
from samplercheck.engine.diagnosis.reference_calls import draw_compared_calls
from samplercheck.records.tv import Witness
from samplercheck.runtime.task_runner import RunStopped
from samplercheck.session.packed_calls import draw_packed_calls, get_max_stored_call_count
from samplercheck.session.session import Session
from samplercheck.stats.sample_split import join_chunks, split_calls

_STAGE_SIZES = ((64, 4096), (192, 12_288), (768, 49_152))
"""For each stage, the minimum total numbers of calls and of rows of the sampler under test."""
_MAX_FIRST_STAGE_CALL_COUNT = 512
_MIN_CALL_COUNT = 16
_PILOT_FRACTION = 0.25


def find_gate_witness(new: AuditRun, old: AuditRun | None, delta: float, sample_budget: float) -> Witness | None:
    """Return a confirmed witness against the reference of `new` or, with `old`, against the sampler of that run.

    The search has up to three stages of growing size, and ends at the first witness. Most biased samplers need only
    the first: 64 calls of 64 rows. A recording is read again from its first block.

    Guarantee: if the two distributions are equal, a witness is returned with probability at most `delta`. Assumes
    independent calls. With `old`, both runs must have the same columns, and `expected` is the frequency of `old`.

    Args:
        sample_budget: The maximum total number of samples. They count in the runs' counters.

    Returns:
        None if no subcube is confirmed, if the budget is below 16 calls, or if the deadline passes.

    Raises:
        SamplerError: A call failed.
    """
    runs = [new] if old is None else [new, old]
    sessions = [run.sessions.create_session("gate witness", math.inf) for run in runs]
    comparison = new.comparison
    handles = comparison.sampler_handles if old is None else [run.comparison.test for run in runs]
    recorded_counts = [handle.recorded_call_count for handle in handles if handle.recorded_call_count is not None]
    budget_call_count = sample_budget / sum(handle.batch_size for handle in handles)
    max_call_count = int(min(budget_call_count, get_max_stored_call_count(comparison), *recorded_counts))
    if max_call_count < _MIN_CALL_COUNT or not comparison.column_count:
        return None
    stage_call_counts = _list_stage_call_counts(comparison.test.batch_size, max_call_count)
    exact = comparison.exact_distribution if old is None else None
    chunks: list[list[PackedRows]] = []
    with contextlib.suppress(RunStopped):
        for drawn_count, call_count in zip([0, *stage_call_counts], stage_call_counts, strict=False):
            # A sampler may return more rows than requested, and they count too.
            if sum(session.counters.sample_count for session in sessions) * call_count > sample_budget * drawn_count:
                break
            chunks.append(_draw_stage_calls(runs, sessions, call_count - drawn_count))
            samples = split_calls(
                join_chunks(chunks), _PILOT_FRACTION, may_be_without_replacement=may_be_without_replacement(handles)
            )
            proportion = new.problem.find_witness(
                new.runner,
                samples,
                exact,
                delta / len(stage_call_counts),
                derive_seed(new.settings.seed, "gate witness search"),
                is_brief=True,
            )
            if proportion:
                row_count = len(samples.holdout) * comparison.test.batch_size
                return build_witness(new.problem, proportion, row_count, "holdout" if recorded_counts else "fresh")
    return None


def _list_stage_call_counts(batch_size: int, max_call_count: int) -> list[int]:
    """Return the cumulative call count of each stage, in increasing order."""
    max_factor = _MAX_FIRST_STAGE_CALL_COUNT // _STAGE_SIZES[0][0]
    call_counts = [min(max(calls, rows // batch_size), max_factor * calls) for calls, rows in _STAGE_SIZES]
    return sorted({min(call_count, max_call_count) for call_count in call_counts})


def _draw_stage_calls(runs: list[AuditRun], sessions: list[Session], call_count: int) -> list[PackedRows]:
    if len(runs) == 1:
        with runs[0].sessions.translate_call_errors():
            return draw_compared_calls(sessions[0], call_count)
    calls_by_side = []
    for run, session in zip(runs, sessions, strict=True):
        # Equal seeds in both runs only pair the calls, which the test allows.
        requests = [((), seed) for seed in session.generate_call_seeds(run.comparison.test, call_count)]
        with run.sessions.translate_call_errors():
            calls_by_side.append(draw_packed_calls(session, requests))
    return calls_by_side
