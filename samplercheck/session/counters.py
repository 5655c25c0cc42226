"""Counters of sampler calls, rows and CPU time."""

from dataclasses import dataclass
from typing import NamedTuple

from samplercheck.core.subcube import Rows, Subcube


class InvalidRow(NamedTuple):
    row: Rows
    call_seed: int
    subcube: Subcube
    """The unit clauses of the call."""


@dataclass
class CallCounters:
    sample_count: int = 0
    call_count: int = 0
    invalid_count: int = 0
    """Rows of the sampler under test that break the formula or the unit clauses."""
    invalid_ref_count: int = 0
    sampler_seconds: float = 0.0
    """CPU time inside calls, that of a sampler's child processes included."""
    first_invalid_row: InvalidRow | None = None
    """Of the sampler under test."""

    def __add__(self, other: "CallCounters") -> "CallCounters":
        return CallCounters(
            self.sample_count + other.sample_count,
            self.call_count + other.call_count,
            self.invalid_count + other.invalid_count,
            self.invalid_ref_count + other.invalid_ref_count,
            self.sampler_seconds + other.sampler_seconds,
            self.first_invalid_row or other.first_invalid_row,
        )

    def add_invalid_rows(self, rows: Rows, is_valid: Rows, call_seed: int, subcube: Subcube) -> None:
        """Count the invalid rows of one call of the sampler under test."""
        if not is_valid.all():
            self.invalid_count += int((~is_valid).sum())
            self.first_invalid_row = self.first_invalid_row or InvalidRow(rows[is_valid.argmin()], call_seed, subcube)
