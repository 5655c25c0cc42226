"""`seed`: equal seeds give equal rows, also in another process, and different seeds give different rows."""

import contextlib
import math

import numpy as np

from samplercheck.checks.base import RECORDING_CANNOT_RUN, Check, Unavailable, report_too_few_calls
from samplercheck.checks.context import CheckContext
from samplercheck.core.packed_rows import PackedRows, pack_rows, unpack_rows
from samplercheck.records.explain import CheckRecord
from samplercheck.runtime.executor import InProcessExecutor, SharedValue
from samplercheck.runtime.process_pool import ProcessPool
from samplercheck.runtime.task_runner import TaskRunner
from samplercheck.session.client import SamplerClient
from samplercheck.session.packed_calls import draw_packed_calls
from samplercheck.session.session import Session
from samplercheck.stats.dependence.independence_tests import run_duplicate_call_test


class SeedCheck(Check):
    """Tests for equal calls among different seeds. The runner applies `find_irreproducibility` first."""

    name = "seed"

    def get_skip_reason(self, context: CheckContext) -> Unavailable | None:
        return Unavailable(RECORDING_CANNOT_RUN, is_applicable=False) if context.is_recording else None

    def run_check(self, context: CheckContext, delta: float) -> CheckRecord | Unavailable:
        calls = context.samples.calls
        duplicates = run_duplicate_call_test(calls, context.log_probabilities)
        if duplicates.p_value < delta:
            detail = f"{len(calls):,} different seeds gave only {duplicates.distinct_call_count:,} different outputs"
            return CheckRecord(False, detail, duplicates.p_value)
        if context.rerun_count == 0:
            context.runner.deadline.raise_if_expired()
            return report_too_few_calls(context)
        detail = f"{context.rerun_count} seeds gave the same samples when run again, and different seeds differ"
        return CheckRecord(True, detail, duplicates.p_value)


def find_irreproducibility(context: CheckContext, seed_count: int) -> CheckRecord | None:
    """Run `seed_count` seeds on the run's workers, and again in reverse order in a new process.

    A new process has another process ID, hash seed and import-time state. An `InProcessExecutor` starts none.

    Returns a failure if any seed gave two outputs, which proves the fault. Otherwise returns None and sets
    `context.rerun_count`.
    """
    session = context.open_session("seed reruns", math.inf)
    seeds = session.generate_call_seeds(context.comparison.test, seed_count)
    with contextlib.ExitStack() as stack:
        executor = context.runner.executor
        if not isinstance(executor, InProcessExecutor):
            executor = stack.enter_context(contextlib.closing(ProcessPool(1)))
        first_calls = draw_packed_calls(session, [((), seed) for seed in seeds])
        rerun_session = Session(
            TaskRunner(executor, context.runner.deadline), SharedValue(context.comparison), context.seed, math.inf
        )
        try:
            [reversed_calls] = rerun_session.map_tasks(_draw_unvalidated_calls, [(seeds[::-1],)])
        finally:
            session.counters += rerun_session.counters
    second_calls = reversed_calls[::-1]
    # The run's workers validate these rows, because the new process would first have to load the kernels.
    session.map_tasks(_count_invalid_rows, [(second_calls, seeds)])
    mismatch_indices = np.flatnonzero((first_calls != second_calls).any(axis=(1, 2)))
    if len(mismatch_indices) == 0:
        context.rerun_count = seed_count
        return None
    return CheckRecord(
        False,
        f"{len(mismatch_indices)} of {seed_count} seeds gave different samples when run again in a new process, "
        f"such as seed {seeds[mismatch_indices[0]]}",
    )


def _draw_unvalidated_calls(client: SamplerClient, seeds: list[int]) -> PackedRows:
    return pack_rows(client.draw_unvalidated_calls(client.comparison.test, (), seeds))


def _count_invalid_rows(client: SamplerClient, calls: PackedRows, seeds: list[int]) -> None:
    comparison = client.comparison
    for call, seed in zip(calls, seeds, strict=True):
        rows = unpack_rows(call, comparison.column_count)
        client.counters.add_invalid_rows(rows, comparison.test.support.contains_rows(rows), seed, ())
