"""The probability of an event on fields under the reference, and its test on a sampler's calls."""

import itertools
import math

import numpy as np

from samplercheck.core.field_layout import FieldLayout
from samplercheck.core.packed_rows import PackedRows, flatten_calls, pack_rows, unpack_rows
from samplercheck.core.protocols import ExactDistribution
from samplercheck.core.subcube import Rows
from samplercheck.fields.conditions import Event, FieldValues
from samplercheck.stats.call_statistics import draw_exact_rows
from samplercheck.stats.proportion import ProportionTestResult
from samplercheck.stats.sample_split import SampleSplit
from samplercheck.stats.subcube_search import compute_subcube_mass, limit_search_row_count

_MAX_SUBCUBE_COUNT = 1024
_MAX_ENUMERATED_COUNT = 2**14
_REFERENCE_ROW_COUNT = 400_000


def compute_event_mass(event: Event, layout: FieldLayout, exact: ExactDistribution) -> float | None:
    """Return the exact probability of `event`, or None if it has too many subcubes and `exact` too many solutions."""
    subcube_lists = [subcubes for item in event if (subcubes := item.list_subcubes(layout)) is not None]
    if len(subcube_lists) == len(event) and math.prod(map(len, subcube_lists)) <= _MAX_SUBCUBE_COUNT:
        intersections = (set().union(*subcubes) for subcubes in itertools.product(*subcube_lists))
        masses = [
            compute_subcube_mass(exact, tuple(sorted(literals, key=abs)))
            for literals in intersections
            if not any(-literal in literals for literal in literals)
        ]
        return min(1.0, math.fsum(masses))
    solutions = exact.enumerate_outcomes(_MAX_ENUMERATED_COUNT)
    if solutions is None:
        return None
    is_member = FieldValues(layout, solutions).match_event(event)
    return min(1.0, float(np.exp(exact.compute_log_probabilities(solutions))[is_member].sum()))


def measure_event(
    event: Event, layout: FieldLayout, samples: SampleSplit, exact: ExactDistribution | None, delta: float, seed: int
) -> ProportionTestResult[Event]:
    """Test `event` on the holdout, against the reference's calls if there are any and otherwise against `exact`.

    Guarantee: that of `SampleSplit.measure_event`. Where the exact probability is too expensive, each call is paired
    with new draws from `exact`, so that their sampling error is part of the test.
    """

    def match_calls(calls: PackedRows) -> Rows:
        rows = unpack_rows(flatten_calls(calls), layout.column_count)
        return FieldValues(layout, rows).match_event(event).reshape(calls.shape[:2])

    if samples.ref_calls is None:
        assert exact is not None
        if (mass := compute_event_mass(event, layout, exact)) is not None:
            return samples.measure_event(event, match_calls, mass, delta)
        call_count = len(samples.calls)
        batch_size = max(1, limit_search_row_count(_REFERENCE_ROW_COUNT, layout.column_count) // call_count)
        rows = draw_exact_rows(exact, call_count * batch_size, layout.column_count, np.random.default_rng(seed))
        samples = samples._replace(ref_calls=pack_rows(rows).reshape(call_count, batch_size, -1))
    assert samples.ref_pilot is not None
    pilot_members = match_calls(samples.ref_pilot)
    return samples.measure_event(event, match_calls, (pilot_members.sum() + 0.5) / (pilot_members.size + 1), delta)
