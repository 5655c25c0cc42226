"""Finds a witness on fields: a few conditions whose sampled proportion differs from that under the reference.

The pilot proposes values, ranges, remainders and relations. Each becomes a column for the search of subcubes.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from samplercheck.core.call_store import CallStore
from samplercheck.core.field_layout import Field, FieldLayout
from samplercheck.core.packed_rows import PackedRows, unpack_rows
from samplercheck.core.protocols import ExactDistribution
from samplercheck.core.seeds import derive_seed
from samplercheck.core.subcube import Rows
from samplercheck.fields.conditions import Condition, Event, FieldValues, build_column_condition, merge_conditions
from samplercheck.fields.event_tests import measure_event
from samplercheck.stats.call_statistics import compute_call_frequencies, draw_exact_rows
from samplercheck.stats.dependence.design_effect import estimate_frequency_design_effect
from samplercheck.stats.proportion import ProportionTestResult, compute_effect_size
from samplercheck.stats.sample_split import SampleSplit
from samplercheck.stats.subcube_search import limit_search_row_count, search_subcubes

_MAX_PILOT_ROW_COUNT = 16_384
_MIN_REFERENCE_ROW_COUNT = 16_384
_MAX_RANGED_FIELD_COUNT = 32
_MAX_RELATED_FIELD_COUNT = 12
_MAX_COLUMN_CONDITION_COUNT = 512
_VALUE_COUNT = 4
_MAX_LISTED_THRESHOLD_COUNT = 32
_QUANTILE_COUNT = 16
_MAX_WORD_COUNT = 5 * 10**7


def find_field_witness(
    layout: FieldLayout, samples: SampleSplit, exact: ExactDistribution | None, delta: float, seed: int
) -> ProportionTestResult[Event] | None:
    """Return the pilot's best event that the holdout confirms.

    `exact` is the reference unless `samples` has reference calls. A sampler with the reference's distribution gets a
    witness with probability at most `delta`.
    """
    generator, column_count = np.random.default_rng(seed), layout.column_count

    def select_rows(calls: PackedRows) -> Rows:
        row_count = limit_search_row_count(_MAX_PILOT_ROW_COUNT, column_count)
        return unpack_rows(CallStore((calls,)).select_random_rows(row_count, generator), column_count)

    rows = select_rows(samples.pilot)
    if samples.ref_pilot is None:
        assert exact is not None
        ref_row_count = limit_search_row_count(max(_MIN_REFERENCE_ROW_COUNT, 2 * len(rows)), column_count)
        ref_rows = draw_exact_rows(exact, ref_row_count, column_count, generator)
    else:
        ref_rows = select_rows(samples.ref_pilot)
    sides = FieldValues(layout, rows), FieldValues(layout, ref_rows)
    column_effects = compute_effect_size(rows.mean(axis=0), ref_rows.mean(axis=0))
    conditions = list(dict.fromkeys(_propose_conditions(layout, column_effects, *sides)))
    table, ref_table = (np.column_stack([item.match_values(side) for item in conditions]) for side in sides)
    call_frequencies = compute_call_frequencies(samples.pilot, column_count)
    design_effect = estimate_frequency_design_effect(call_frequencies, samples.pilot.shape[1])
    events = dict.fromkeys(
        merge_conditions([conditions[index - 1] if index > 0 else conditions[-index - 1].negate() for index in subcube])
        for subcube in search_subcubes(table, ref_table, len(rows) / design_effect, _MAX_WORD_COUNT)
    )
    for event in events:
        proportion = measure_event(event, layout, samples, exact, delta / len(events), derive_seed(seed, "reference"))
        if proportion.is_significant:
            return proportion
    return None


def _propose_conditions(
    layout: FieldLayout, column_effects: np.ndarray, values: FieldValues, ref_values: FieldValues
) -> Iterator[Condition]:
    """Yield the most readable first: of conditions that match the same rows, the search keeps the first."""
    integers = [field for field in layout.fields if field.width > 1]
    integers.sort(key=lambda field: -column_effects[layout.get_columns(field)].max())
    for field in integers[:_MAX_RANGED_FIELD_COUNT]:
        yield from _propose_ranges(Condition(field, None, None), values[field], ref_values[field])
        yield from _propose_aligned_thresholds(field, ref_values[field])
    related_fields = sorted(integers[:_MAX_RELATED_FIELD_COUNT], key=layout.fields.index)
    for first, second in itertools.combinations(related_fields, 2):
        yield from (Condition(first, lower, upper, second) for lower, upper in ((0, 0), (None, -1), (1, None)))
        differences = [side[second] - side[first] for side in (values, ref_values)]
        yield from _propose_ranges(Condition(second, None, None, subtrahend=first), *differences)
    for field in integers[:_MAX_RANGED_FIELD_COUNT]:
        yield from (Condition(field, 0, 0, modulus=modulus) for modulus in (2, 3, 4, 8, 16) if field.maximum > modulus)
    columns = [(field, index) for field in layout.fields for index in range(field.width)]
    for column in np.sort(np.argsort(-column_effects[: len(columns)], kind="stable")[:_MAX_COLUMN_CONDITION_COUNT]):
        yield build_column_condition(*columns[column])


def _propose_ranges(quantity: Condition, values: np.ndarray, ref_values: np.ndarray) -> Iterator[Condition]:
    """Yield the values of `quantity` whose frequencies differ most, and thresholds across its range."""
    counts, ref_counts = Counter(values.tolist()), Counter(ref_values.tolist())
    repeated_values = [value for value, count in (counts + ref_counts).items() if count > 2]
    effects = compute_effect_size(
        np.array([counts[value] for value in repeated_values]) / len(values),
        np.array([ref_counts[value] for value in repeated_values]) / len(ref_values),
    )
    for index in np.argsort(-effects, kind="stable")[:_VALUE_COUNT]:
        yield replace(quantity, lower=repeated_values[index], upper=repeated_values[index])
    distinct_values = sorted(counts.keys() | ref_counts.keys())
    if len(distinct_values) <= _MAX_LISTED_THRESHOLD_COUNT:
        yield from (replace(quantity, lower=value) for value in distinct_values[1:])
        return
    for side in (values, ref_values):
        ordered = sorted(side.tolist())
        quantiles = [ordered[(len(ordered) - 1) * index // _QUANTILE_COUNT] for index in range(_QUANTILE_COUNT + 1)]
        yield from (replace(quantity, lower=_find_round_number(*pair)) for pair in itertools.pairwise(quantiles))
    yield from (replace(quantity, lower=value) for value in (min(counts), max(counts) + 1))


def _propose_aligned_thresholds(field: Field, ref_values: np.ndarray) -> Iterator[Condition]:
    """Yield the multiples of a power of two that divide the reference's range into about eight parts."""
    lowest, highest = int(ref_values.min()), int(ref_values.max())
    step = 1 << max(0, (highest - lowest).bit_length() - 3)
    return (Condition(field, value, None) for value in range(lowest // step * step + step, highest + 1, step))


def _find_round_number(lower: int, upper: int) -> int:
    """Return a number in (`lower`, `upper`] with the most trailing decimal zeros, or `upper` if they are equal."""
    step = 10 ** len(str(max(-lower, upper)))
    while step > 1 and upper // step * step <= lower:
        step //= 10
    return upper // step * step
