"""The result of `gate`."""

from dataclasses import dataclass
from typing import Literal

from samplercheck.records.display import DisplayableRecord
from samplercheck.records.schema import SCHEMA_VERSION
from samplercheck.records.tv import TvRecord

Verdict = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True)
class Increase:
    """Bounds on the new release's distance minus the old one's."""

    distance: str
    """The report key of that distance."""
    lower: float
    upper: float


@dataclass(frozen=True, kw_only=True)
class GateResult(TvRecord):
    """The audit of one formula, with its verdict."""

    verdict: Verdict
    reason: str
    against: TvRecord | None = None
    """The audit of the old release, for `max_increase`."""
    increase: Increase | None = None
    """The increase that failed the gate, or else that of the judged distance."""


@dataclass(frozen=True, kw_only=True)
class GateRecord(DisplayableRecord):
    """The verdict of a suite, and the result of each formula."""

    schema: int = SCHEMA_VERSION
    verdict: Verdict
    results: list[GateResult]
    version: str
    seed: int
    delta: float
    max_tv: float | None
    max_increase: float | None
    seconds: float
    baseline: str | None = None
    """The report from which the old release's intervals were read."""
    allow_inconclusive: bool = False
    command: str | None = None
    """The shell command that repeats the run. None if an input was a Python object."""

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    @property
    def is_accepted(self) -> bool:
        """Whether the command exits 0."""
        return self.verdict == "pass" or (self.verdict == "inconclusive" and self.allow_inconclusive)
