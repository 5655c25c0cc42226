"""The result of `tv`. `dataclasses.asdict` of a record is its JSON, which every later release must read."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from samplercheck.records.display import DisplayableRecord
from samplercheck.records.fields import FieldHistogram
from samplercheck.records.schema import SCHEMA_VERSION
from samplercheck.records.settings import Settings

IN_MEMORY_VERSION = "in memory"
"""The version of a sampler that is a Python object."""


class DistanceKind(NamedTuple):
    """The texts with which reports present one distance."""

    title: str
    label: str
    """The short name, for column headings, legends and the phrase "the <label> distance"."""
    description: str
    """One sentence that defines the distance."""


DISTANCE_KINDS: dict[str, DistanceKind] = {
    "output": DistanceKind("Output distance", "output", "The output distance is that of the samples themselves."),
    "subcond": DistanceKind(
        "SUBCOND distance (DistEstimate)",
        "SUBCOND",
        "The SUBCOND distance is that of picking each variable in turn, with unit clauses.",
    ),
    "marginal": DistanceKind(
        "Marginal distance",
        "marginal",
        "The marginal distance bounds the error of any event on one or two variables, but not of events on more.",
    ),
    "mean_marginal": DistanceKind(
        "Mean marginal distance",
        "mean marginal",
        "The mean marginal distance averages that bound over the pairs of variables that are not forced.",
    ),
}
"""Every distance, in display order. A key is a JSON key and a `Distance | None` field of `TvRecord`."""

DISTANCE_TITLES: dict[str, str] = {key: kind.title for key, kind in DISTANCE_KINDS.items()}


@dataclass(frozen=True)
class Distance:
    """The confidence interval of one distance, and the cost of computing it."""

    estimate: float | None
    """A value within epsilon of both `lower` and `upper`, or None if the interval is too wide for one."""
    lower: float
    upper: float
    converged: bool
    stopped: str
    """The stop reason, such as precision, decided, budget or timeout. `docs/tv.md` lists them."""
    samples: int
    calls: int
    seconds: float
    basis: str = "none"
    confidence: float = 0.95
    sampler_seconds: float = 0.0
    needed_samples: float | None = None
    """For a run that did not converge, the forecast total sample count at convergence."""
    note: str = ""
    history: list[tuple[int, float, float]] = field(default_factory=list)
    """(sample count, lower, upper) after successive updates of the interval."""
    budget: int | None = None
    """The number of samples, out of the run's `max_samples`, allocated to this distance."""
    cost_limited: bool = False
    """Whether the default method's cost limit, and not `max_samples`, determined `budget`."""

    @property
    def is_measured(self) -> bool:
        """False for the interval [0, 1] of a run without samples. An exact computation needs none."""
        return self.samples > 0 or self.lower > 0 or self.upper < 1


@dataclass(frozen=True)
class FormulaInfo:
    path: str
    sha256: str
    dimensions: int
    """The number of sampled variables, or of sampled fields."""
    log2_solutions: float | None
    fields: list[str] | None = None
    """The names of the sampled fields, for constraints on fields."""


@dataclass(frozen=True)
class SamplerInfo:
    spec: str
    version: str
    batch: int | None = None
    """Rows per call. None for a reference that is no sampler."""
    note: str = ""
    kind: Literal["exact", "sampler", "mcmc"] | None = None
    """The kind of reference that was used. None for the sampler under test, and in reports of earlier releases."""
    label: str | None = None
    """The name that a batch config gives the sampler under test, for tables and plots."""

    @property
    def is_recording(self) -> bool:
        return self.spec.startswith("file:") or self._is_recording_in_memory

    @property
    def is_in_memory(self) -> bool:
        """Whether a Python caller passed an object, so that `spec` is only a display name."""
        return self.version == IN_MEMORY_VERSION or self._is_recording_in_memory

    @property
    def _is_recording_in_memory(self) -> bool:
        return self.spec.startswith("<") and self.spec.endswith(" rows>")


@dataclass(frozen=True)
class Counterexample:
    """Evidence against self-reducibility.

    `variable` is true with frequency `conditioned` under the unit clause `given`, and with frequency `plain` among
    the unconditioned samples that satisfy `given`.
    """

    given: str
    variable: str
    plain: float
    conditioned: float


@dataclass(frozen=True)
class Marginal:
    """The observed and expected probability that `variable` is true. Spins are numbered from 1, as in literals."""

    variable: int
    name: str
    observed: float
    expected: float


@dataclass(frozen=True)
class PairFrequencies:
    """The joint frequencies of two variables. The pair was selected on these rows, so `distance` is biased upward."""

    variables: list[int]
    """As in literals. The two are equal if only one variable is sampled."""
    names: list[str]
    distance: float
    observed: list[float]
    """The sampler's frequencies of the values 00, 01, 10 and 11. The first variable is the left digit."""
    expected: list[float]
    """The reference's frequencies."""


@dataclass(frozen=True)
class Witness:
    """A subcube or conditions on fields, and their frequency in calls that were not used to select them."""

    literals: list[int]
    """Empty for conditions on fields, which `labels` define."""
    labels: list[str]
    observed: float
    expected: float
    lower: float
    upper: float
    """`lower` and `upper` bound the sampler's probability of the subcube."""
    confirmed: bool
    """Whether the test shows that the sampler's probability differs from the reference's."""
    samples: int
    source: Literal["fresh", "holdout", "recording"] = "fresh"
    """The rows tested: new calls, the rows of a recording that the search did not use, or any rows of a recording."""


@dataclass(frozen=True)
class SolutionFrequency:
    literals: list[int]
    true: list[str]
    """The names of its true variables, or the value of each field, such as `level = 16`."""
    count: int
    expected: float


@dataclass(frozen=True)
class RatioBin:
    """The probability mass of outcomes whose estimated P/Q is near `ratio`. The outer bins include the tails."""

    ratio: float
    test: float
    ref: float


@dataclass(frozen=True)
class Interval:
    lower: float
    upper: float


@dataclass(frozen=True, kw_only=True)
class InvalidExample:
    """The first invalid row of the sampler under test."""

    literals: list[int]
    line: int | None = None
    """In a recording, from 1."""
    call_seed: int | None = None
    given: list[int] | list[str] = field(default_factory=list)
    """The unit clauses of that call, or its conditions on fields."""
    clause: list[int] | None = None
    """A clause that the row violates, where one can be named."""
    constraint: str | None = None
    """That clause, or the constraint that it comes from, with variable names."""
    labels: list[str] = field(default_factory=list)
    """For fields, which have no `literals`: the value of each, such as `level = 17`."""


@dataclass(frozen=True, kw_only=True)
class TvRecord(DisplayableRecord):
    """The distances between one sampler and one reference. A distance that was not measured is None."""

    schema: int = SCHEMA_VERSION
    version: str
    seed: int
    epsilon: float
    delta: float
    seconds: float
    formula: FormulaInfo
    test: SamplerInfo
    ref: SamplerInfo
    output: Distance | None
    subcond: Distance | None
    marginal: Distance | None = None
    mean_marginal: Distance | None = None
    worst_pairs: list[PairFrequencies] = field(default_factory=list)
    """The pairs behind `marginal`, the most distant first. No two have a variable in common."""
    self_reducible: Literal["refuted", "not refuted", "untested"]
    invalid_samples: int
    invalid_ref_samples: int = 0
    invalid_example: InvalidExample | None = None
    samples: int = 0
    """The total of the run, including the seed probe and the self-reducibility test."""
    calls: int = 0
    sampler_seconds: float = 0.0
    counterexample: Counterexample | None = None
    relative_ess: Interval | None = None
    """The effective sample size of a call, divided by its row count."""
    ref_formula: FormulaInfo | None = None
    settings: Settings = field(default_factory=Settings)
    variables: list[Marginal] = field(default_factory=list)
    """Largest deviation first. This field and those below locate the bias; `tv` sets them only with `locate_bias`."""
    witness: Witness | None = None
    most_sampled: list[SolutionFrequency] = field(default_factory=list)
    least_sampled: list[SolutionFrequency] = field(default_factory=list)
    ratios: list[RatioBin] = field(default_factory=list)
    fields: list[FieldHistogram] = field(default_factory=list)
    """Replaces `variables` for constraints on fields. Largest distance first."""

    def get_distances(self) -> dict[str, Distance]:
        """Return the measured distances by report key, in the order of `DISTANCE_KINDS`."""
        return {key: distance for key in DISTANCE_KINDS if (distance := getattr(self, key)) is not None}
