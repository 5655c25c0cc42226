"""The result of `sample`."""

from dataclasses import dataclass, field

from samplercheck.core.field_layout import FieldLayout
from samplercheck.core.packed_rows import PackedRows, unpack_rows
from samplercheck.core.subcube import Rows


@dataclass(frozen=True)
class Samples:
    packed: PackedRows
    variables: list[int]
    """The variable number of each column. Spins are numbered from 1, because -0 is not a literal."""
    seed: int
    invalid: int
    """The number of drawn rows that violate the formula."""
    field_layout: FieldLayout | None = None
    names: list[str] = field(default_factory=list)
    """The name of each column. Empty for constraints on fields."""

    @property
    def values(self) -> list[dict[str, int | None]]:
        """For constraints on fields: each row as a mapping. Every value of a row with a range error is None."""
        if self.field_layout is None:
            raise AttributeError("these samples are of Boolean variables; use `rows`")
        table = self.field_layout.decode_rows(self.rows)
        return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]

    @property
    def rows(self) -> Rows:
        return unpack_rows(self.packed, len(self.variables))
