"""Each field's observed histogram and the reference's."""

import numpy as np

from samplercheck.core.field_layout import Field, FieldLayout
from samplercheck.core.packed_rows import flatten_calls, unpack_rows
from samplercheck.core.protocols import ExactDistribution
from samplercheck.fields.conditions import Condition, FieldValues
from samplercheck.fields.event_tests import compute_event_mass
from samplercheck.records.fields import FieldHistogram, HistogramBin
from samplercheck.stats.call_statistics import draw_exact_rows
from samplercheck.stats.frequency_intervals import compute_frequency_intervals
from samplercheck.stats.sample_split import SampleSplit
from samplercheck.stats.subcube_search import limit_search_row_count

_MAX_BIN_COUNT = 32
_EXACT_ROW_COUNT = 4096


def build_histograms(
    layout: FieldLayout, samples: SampleSplit, exact: ExactDistribution | None, delta: float, seed: int
) -> list[FieldHistogram]:
    """Return the histogram of each field, the most distant from the reference's first.

    With probability 1 - `delta` all intervals hold, because the bins do not depend on the rows that are counted:
    they come from draws of `exact` or, if `samples` has reference calls, from their pilot.
    """
    column_count, calls = layout.column_count, samples.calls
    if samples.ref_calls is None or samples.ref_pilot is None:
        assert exact is not None
        row_count = limit_search_row_count(_EXACT_ROW_COUNT, column_count)
        bin_values = FieldValues(layout, draw_exact_rows(exact, row_count, column_count, np.random.default_rng(seed)))
        ref_values, marginals = None, exact.compute_marginals()
    else:
        calls, marginals = samples.holdout, None
        bin_values, ref_values = (
            FieldValues(layout, unpack_rows(flatten_calls(side), column_count))
            for side in (samples.ref_pilot, samples.ref_calls[samples.pilot_count :])
        )
    values = FieldValues(layout, unpack_rows(flatten_calls(calls), column_count))

    def compute_expected_frequency(condition: Condition) -> float:
        if ref_values is not None:
            return float(ref_values.match_event([condition]).mean())
        if condition.field.width == 1 and marginals is not None:
            marginal = float(marginals[layout.get_columns(condition.field).start])
            return marginal if condition.lower == condition.field.maximum else 1 - marginal
        assert exact is not None
        mass = compute_event_mass((condition,), layout, exact)
        return float(bin_values.match_event([condition]).mean()) if mass is None else mass

    histograms = []
    for field in layout.fields:
        conditions = _choose_bins(field, bin_values[field])
        members = (values.match_event([condition]).reshape(calls.shape[:2]) for condition in conditions)
        frequencies = np.column_stack([is_member.mean(axis=1) for is_member in members])
        intervals = zip(*compute_frequency_intervals(frequencies, delta / len(layout.fields)), strict=True)
        bins = [
            HistogramBin(
                str(condition),
                field.format_value(condition.lower or 0),
                float(observed),
                compute_expected_frequency(condition),
                float(lower),
                float(upper),
            )
            for condition, observed, (lower, upper) in zip(conditions, frequencies.mean(axis=0), intervals, strict=True)
        ]
        used_bins = [item for item in bins if field.width == 1 or item.observed or item.expected]
        # A row with a range error is in no bin, so the deficits include it and the excesses do not.
        distance = sum(max(0.0, item.expected - item.observed) for item in bins)
        histograms.append(FieldHistogram(field.name, distance, used_bins))
    return sorted(histograms, key=lambda histogram: -histogram.distance)


def _choose_bins(field: Field, ref_values: np.ndarray) -> list[Condition]:
    """Return ascending ranges that partition the values: single values if few occur, and otherwise equal ranges."""
    distinct_values = sorted(set(ref_values.tolist())) if field.width > 1 else [field.minimum, field.maximum]
    lowest, highest = distinct_values[0], distinct_values[-1]
    if highest - lowest < _MAX_BIN_COUNT:
        edges = set(range(lowest, highest + 2))
    elif len(distinct_values) <= _MAX_BIN_COUNT:
        edges = {edge for value in distinct_values for edge in (value, value + 1)}
    else:
        step = 1 << ((highest - lowest) // _MAX_BIN_COUNT).bit_length()
        edges = set(range(lowest // step * step, highest + step + 1, step))
    starts = sorted({field.minimum, *(edge for edge in edges if field.minimum < edge <= field.maximum)})
    stops = [*starts[1:], field.maximum + 1]
    return [Condition(field, start, stop - 1) for start, stop in zip(starts, stops, strict=True)]
