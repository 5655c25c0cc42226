"""The view of the histograms and the witness of a record on integer fields."""

from dataclasses import asdict

from samplercheck.core.formatting import format_percent
from samplercheck.records.fields import FieldHistogram, HistogramBin
from samplercheck.records.tv import DISTANCE_KINDS, PairFrequencies, TvRecord, Witness

_FIELD_DESCRIPTIONS = {
    "marginal": "The marginal distance bounds the error of any event on one or two basic conditions, such as "
    "x mod 8 >= 4, but not of a field's whole histogram.",
    "mean_marginal": "The mean marginal distance averages that bound over the pairs of conditions that are not forced.",
    "subcond": "The SUBCOND distance is that of halving each field's range in turn, with added constraints.",
}


def describe_distance_kind(key: str, record: TvRecord) -> str:
    """Return the sentence that defines the distance `key`, in the terms of the problem of `record`."""
    description = DISTANCE_KINDS[key].description
    return _FIELD_DESCRIPTIONS.get(key, description) if record.formula.fields else description


def list_pair_names(pair: PairFrequencies) -> list[str]:
    """Return the distinct names of `pair`. A variable with one and the same value on both sides is omitted."""
    totals = [observed + expected for observed, expected in zip(pair.observed, pair.expected, strict=True)]
    true_totals = totals[2] + totals[3], totals[1] + totals[3]
    names = [name for name, total in zip(pair.names, true_totals, strict=True) if 1e-9 < total < 2 - 1e-9]
    return list(dict.fromkeys(names or pair.names))


def format_witness_frequencies(witness: Witness) -> tuple[str, str]:
    """Return the observed and the expected frequency, with two significant digits or as many as distinguish them."""
    gap = abs(witness.observed - witness.expected)
    digits = next((digits for digits in (0, 1) if gap >= 0.03 / 10**digits), 2)
    observed, expected = (
        format_percent(frequency, max(digits, int(1e-9 < min(frequency, 1 - frequency) < 0.1)))
        for frequency in (witness.observed, witness.expected)
    )
    return observed, expected


def find_furthest_bin(histogram: FieldHistogram) -> HistogramBin:
    """Return the bin with the largest error; of two with the same error, the one that is sampled too often."""
    return max(histogram.bins, key=lambda item: (round(abs(item.observed - item.expected), 9), item.observed))


def build_histogram_rows(record: TvRecord) -> list[dict[str, object]]:
    """Return one CSV row for each bin of each field."""
    return [
        {"field": histogram.name, **{key: value for key, value in asdict(item).items() if key != "start"}}
        for histogram in record.fields
        for item in histogram.bins
    ]
