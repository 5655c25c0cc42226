"""The histograms of integer fields."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HistogramBin:
    condition: str
    """Such as `level = 16` or `0 <= base <= 31`."""
    start: str
    """The lowest value of the bin, as text, because JSON readers round large integers."""
    observed: float
    expected: float
    lower: float
    upper: float
    """`lower` and `upper` bound the sampler's probability of the bin, for all bins of all fields at once."""


@dataclass(frozen=True)
class FieldHistogram:
    name: str
    distance: float
    """The total variation distance between the two histograms. It includes sampling noise, so it is no bound."""
    bins: list[HistogramBin]
    """In ascending order. A bin that is empty on both sides is omitted."""
