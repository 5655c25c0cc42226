"""The result of `batch`, and the records of its progress and of a dry run."""

from dataclasses import dataclass, field, replace

from samplercheck.records.display import DisplayableRecord
from samplercheck.records.ising import IsingResult
from samplercheck.records.schema import SCHEMA_VERSION
from samplercheck.records.tv import TvRecord


@dataclass(frozen=True)
class JobFailure:
    """The error message and exit code of the job named `job`."""

    job: str
    error: str
    exit_code: int
    formula: str | None = None
    test: str | None = None
    """`formula` and `test` are as in the config. None for an Ising pair, and in reports of earlier releases."""
    label: str | None = None


@dataclass(frozen=True, kw_only=True)
class BatchRecord(DisplayableRecord):
    """Job outcomes in config order. `unfinished` counts the jobs without an outcome."""

    schema: int = SCHEMA_VERSION
    results: list[TvRecord]
    pairs: list[IsingResult] = field(default_factory=list)
    failures: list[JobFailure] = field(default_factory=list)
    unfinished: int = 0
    table_delta: float | None = None
    """The delta that was split over the intervals of `results`, or None if each has the whole delta."""

    @classmethod
    def from_outcomes(cls, outcomes: "list[JobOutcome | None]", table_delta: float | None = None) -> "BatchRecord":
        """Group `outcomes` by type. None denotes an unfinished job."""
        return cls(
            results=[outcome for outcome in outcomes if isinstance(outcome, TvRecord)],
            pairs=[outcome for outcome in outcomes if isinstance(outcome, IsingResult)],
            failures=[outcome for outcome in outcomes if isinstance(outcome, JobFailure)],
            unfinished=sum(outcome is None for outcome in outcomes),
            table_delta=table_delta,
        )


JobOutcome = TvRecord | IsingResult | JobFailure


def apply_label(outcome: JobOutcome | None, label: str | None) -> JobOutcome | None:
    """Return `outcome` with `label` as the name of its sampler under test."""
    if isinstance(outcome, TvRecord):
        return replace(outcome, test=replace(outcome.test, label=label))
    if isinstance(outcome, JobFailure):
        return replace(outcome, label=label)
    return outcome


@dataclass(frozen=True)
class JobCompletion:
    """The event that the job named `job` has ended, after which `finished_count` of `job_count` have an outcome."""

    job: str
    outcome: JobOutcome
    finished_count: int
    job_count: int


@dataclass(frozen=True)
class JobListing:
    """One job of a dry run. With `requires_verification`, a stored result is reused only if the output is unchanged."""

    job: str
    has_result: bool
    requires_verification: bool
