"""The result of `fuzz`."""

from dataclasses import dataclass, field
from typing import Literal

from samplercheck.records.display import DisplayableRecord
from samplercheck.records.schema import SCHEMA_VERSION
from samplercheck.records.tv import InvalidExample, SamplerInfo, TvRecord

FindKind = Literal["distance", "invalid row", "ignored unit clauses", "crash"]


@dataclass(frozen=True)
class FailedCall:
    reason: str
    log: str
    """The end of the sampler's output."""
    call_seed: int


@dataclass(frozen=True, kw_only=True)
class Find:
    """A formula on which the sampler is wrong."""

    kind: FindKind
    family: str
    variables: int
    clauses: int
    """XOR constraints included."""
    original_variables: int
    original_clauses: int
    """The size before shrinking."""
    dimacs: str
    batch: int
    """Rows per call on this formula."""
    invalid_example: InvalidExample | None = None
    failed_call: FailedCall | None = None
    path: str | None = None
    """The file to which the command wrote `dimacs`."""
    command: str | None = None
    """The shell command that reproduces the find from `path`."""


@dataclass(frozen=True, kw_only=True)
class FuzzRecord(DisplayableRecord):
    schema: int = SCHEMA_VERSION
    version: str
    verdict: Literal["found", "not found"]
    test: SamplerInfo
    max_tv: float
    delta: float
    seed: int
    features: list[str]
    """Those beyond plain clauses that the search was allowed to use."""
    families: list[str]
    """Those of which a formula was tried."""
    formulas: int
    """The number of formulas that the sampler ran on."""
    confirmations: int
    """The number of audits that share `delta`."""
    samples: int
    seconds: float
    stopped: str
    """found, budget or timeout."""
    find: Find | None
    audit: TvRecord | None
    """Of the find, or else of the last formula that was audited. None if the find has no interval."""
    notes: list[str] = field(default_factory=list)
