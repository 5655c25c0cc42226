"""Validated and counted sampler calls inside one worker task."""

import time
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from samplercheck.core.errors import InputError
from samplercheck.core.seeds import derive_seed
from samplercheck.core.subcube import Rows, Subcube, match_subcube
from samplercheck.runtime.subprocesses import get_cpu_seconds
from samplercheck.runtime.worker_main import enforce_call_timeout, read_call_log
from samplercheck.session.comparison import Comparison
from samplercheck.session.counters import CallCounters
from samplercheck.session.errors import SamplerCall, SamplerCallError, UnitViolationError
from samplercheck.session.sampler_handle import SamplerHandle

# A program's runner enforces the call timeout with a better message, so the worker's timeout is slightly longer.
_TIMEOUT_FACTOR = 1.1
_TIMEOUT_MARGIN_SECONDS = 0.5
_MAX_TOLERATED_UNIT_VIOLATION_COUNT = 4


@dataclass
class SamplerClient:
    """A task's only access to the samplers of `comparison`."""

    comparison: Comparison
    counters: CallCounters = field(default_factory=CallCounters)
    on_surplus: Callable[[int, Rows], None] | None = None
    """Receives the seed and all rows of each call that is subsampled."""

    def draw_calls(self, handle: SamplerHandle, subcube: Subcube, seeds: Iterable[int]) -> Rows:
        """Make one call for each seed, and count the rows outside the support or the subcube.

        Returns:
            An array of shape (calls, batch size, columns).

        Raises:
            SamplerCallError: A call failed or was short.
            UnitViolationError: Most rows of a call are solutions outside `subcube`.
        """
        seeds = list(seeds)
        calls = self.draw_unvalidated_calls(handle, subcube, seeds)
        rows = calls.reshape(len(seeds) * handle.batch_size, self.comparison.column_count)
        is_valid = handle.support.contains_rows(rows, subcube)
        if is_valid.all():
            return calls
        if handle.role == "test":
            for call, is_valid_row, seed in zip(calls, is_valid.reshape(len(seeds), -1), seeds, strict=True):
                self.counters.add_invalid_rows(call, is_valid_row, seed, subcube)
        else:
            self.counters.invalid_ref_count += int((~is_valid).sum())
        is_violation = ~match_subcube(rows, subcube) & handle.support.contains_rows(rows)
        violation_counts = is_violation.reshape(len(seeds), -1).sum(axis=1)
        if violation_counts.max() > max(_MAX_TOLERATED_UNIT_VIOLATION_COUNT, handle.batch_size / 2):
            raise UnitViolationError(
                f"ignores the constraints added to its input: {violation_counts.max()} of {handle.batch_size} rows "
                "are solutions that break them. Only --method output can audit it",
                call=SamplerCall(handle.role, subcube, handle.batch_size, seeds[violation_counts.argmax()]),
            )
        return calls

    def draw_unvalidated_calls(self, handle: SamplerHandle, subcube: Subcube, seeds: Iterable[int]) -> Rows:
        """As `draw_calls`, with no validation. A surplus is subsampled at random, since order can depend on value."""
        calls = []
        for seed in seeds:
            rows = self.draw_raw_call(handle, subcube, seed)
            if len(rows) > handle.batch_size:
                if self.on_surplus:
                    self.on_surplus(seed, rows)
                generator = np.random.default_rng(derive_seed(seed, "surplus"))
                rows = generator.choice(rows, handle.batch_size, replace=False)
            calls.append(rows)
        return np.array(calls)

    def draw_raw_call(self, handle: SamplerHandle, subcube: Subcube, seed: int) -> Rows:
        """Return all rows of one call, in the sampler's order. A deterministic sampler gets one retry."""
        call = SamplerCall(handle.role, subcube, handle.batch_size, seed)
        start_time = get_cpu_seconds()
        try:
            rows = _invoke_sampler(handle, call)
        except SamplerCallError as error:
            if error.is_permanent or not handle.is_deterministic:
                raise
            rows = _invoke_sampler(handle, call)
        self.counters.sample_count += len(rows)
        self.counters.call_count += 1
        self.counters.sampler_seconds += get_cpu_seconds() - start_time
        return rows


def wait_for_next_second() -> None:
    """Sleep until a sampler that reads the clock gets a seed that no earlier call had."""
    time.sleep(1.01 - time.time() % 1)


def _invoke_sampler(handle: SamplerHandle, call: SamplerCall) -> Rows:
    if handle.is_rate_limited:
        wait_for_next_second()
    try:
        with enforce_call_timeout(call, handle.call_timeout * _TIMEOUT_FACTOR + _TIMEOUT_MARGIN_SECONDS):
            rows = handle.sampler.draw(call.subcube, call.row_count, call.seed)
    except SamplerCallError as error:
        # An adapter that changed the parameters reports them, so that the reproduction command uses them.
        failed_call = error.call._replace(role=handle.role) if error.call else call
        log = error.log or read_call_log()
        raise SamplerCallError(error.reason, log, failed_call, is_permanent=error.is_permanent) from error.__cause__
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = "".join(traceback.format_tb(error.__traceback__)[-2:])
        log = f"{read_call_log()}\n{frames}".strip("\n")
        raise SamplerCallError(f"raised {type(error).__name__}: {str(error)[:500]}", log, call) from None
    if len(rows) < call.row_count:
        raise SamplerCallError(f"returned {len(rows)} of {call.row_count} samples", read_call_log(), call)
    return rows
