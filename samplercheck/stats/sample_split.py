"""Unconditioned calls, split into a pilot that selects events and a holdout that tests them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from samplercheck.core.packed_rows import PackedRows
from samplercheck.core.subcube import Rows
from samplercheck.stats.proportion import (
    Event,
    ProportionTestResult,
    compare_proportions,
    run_directed_test,
    run_proportion_test,
)

_PILOT_FRACTION = 0.4


class SampleSplit(NamedTuple):
    calls: PackedRows
    ref_calls: PackedRows | None
    """As many calls of a reference sampler, or the copies of `calls` that a Markov kernel generated."""
    pilot_count: int
    """Searches and models may use only the first `pilot_count` calls."""
    may_be_without_replacement: bool = False
    """The rows may have been drawn without replacement, so that the holdout depends on the pilot."""

    @property
    def pilot(self) -> PackedRows:
        return self.calls[: self.pilot_count]

    @property
    def holdout(self) -> PackedRows:
        return self.calls[self.pilot_count :]

    @property
    def ref_pilot(self) -> PackedRows | None:
        return None if self.ref_calls is None else self.ref_calls[: self.pilot_count]

    def measure_event(
        self, event: Event, match_rows: Callable[[PackedRows], Rows], expected: float, delta: float
    ) -> ProportionTestResult[Event]:
        """Test on the holdout whether `event` has the same probability under the sampler and the reference.

        `match_rows` marks the rows in the event. `expected` is its exact probability or, if there are reference
        calls, an estimate from the pilot, which affects only the power.
        """
        if self.may_be_without_replacement:
            reference = expected if self.ref_calls is None else match_rows(self.ref_calls)
            return run_directed_test(event, match_rows(self.calls), self.pilot_count, reference, delta)
        is_member = match_rows(self.holdout)
        if self.ref_calls is None:
            return run_proportion_test(event, is_member, expected, delta)
        return compare_proportions(event, is_member, match_rows(self.ref_calls[self.pilot_count :]), expected, delta)


def split_calls(
    calls_by_side: Sequence[PackedRows],
    pilot_fraction: float = _PILOT_FRACTION,
    *,
    may_be_without_replacement: bool = False,
) -> SampleSplit:
    """`calls_by_side` holds the calls of the sampler under test, then those of the reference unless it is exact."""
    calls = calls_by_side[0]
    ref_calls = calls_by_side[1] if len(calls_by_side) > 1 else None
    return SampleSplit(calls, ref_calls, round(len(calls) * pilot_fraction), may_be_without_replacement)


def join_chunks(chunks: Sequence[Sequence[PackedRows]]) -> list[PackedRows]:
    """Concatenate chunks that each hold the calls of every side."""
    return [np.concatenate(side_chunks) for side_chunks in zip(*chunks, strict=True)]
