"""The options of `samplercheck report` that select a report's content."""

from dataclasses import dataclass

from samplercheck.core.errors import InputError

TABLE_NAMES = ("results", "ranking", "tests")


@dataclass(frozen=True)
class ReportOptions:
    table: str | None = None
    """One of `TABLE_NAMES`. None selects every table that applies."""
    columns: tuple[str, ...] = ()
    """The headings of the columns to keep. Empty keeps all."""
    distance: str | None = None
    """The report key of the distance to rank by. None selects the one that compares the most results."""
    delta: float | None = None
    """The largest accepted probability that any interval of a ranking misses. None selects the batch's."""

    def __post_init__(self) -> None:
        if self.delta is not None and not 0 < self.delta < 1:
            raise InputError("delta must be above 0 and below 1")

    @property
    def is_selection(self) -> bool:
        return bool(self.table or self.columns)


DEFAULT_OPTIONS = ReportOptions()
