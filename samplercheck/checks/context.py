"""What a check can read: the problem, the calls drawn so far, and cached statistics of those calls."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from samplercheck.checks.expectations import Expectations, compute_expectations
from samplercheck.checks.reducibility_search import Refutation
from samplercheck.core.arrays import Float64Array
from samplercheck.core.packed_rows import PackedRows
from samplercheck.problems.base import Problem
from samplercheck.runtime.task_runner import TaskRunner
from samplercheck.session.comparison import Comparison
from samplercheck.session.sampler_handle import SamplerHandle
from samplercheck.session.session import Session
from samplercheck.stats.call_statistics import compute_log_probabilities
from samplercheck.stats.sample_split import SampleSplit
from samplercheck.stats.subcube_search import AlternativeDistribution


def may_be_without_replacement(handles: Iterable[SamplerHandle]) -> bool:
    """Return whether a recording may have been drawn without replacement, or have had its repeats removed."""
    return any(handle.recorded_call_count is not None and handle.upper_bound_refusal for handle in handles)


@dataclass
class CheckContext:
    problem: Problem
    comparison: Comparison
    reference_name: str
    seed: int
    can_condition: bool
    compile_timeout: float
    runner: TaskRunner
    """Enforces the run's deadline."""
    analysis_runner: TaskRunner
    """For statistics of the calls already drawn. After a timeout it has no deadline."""
    open_session: Callable[[str, float], Session]
    """Takes a purpose, which determines the seeds, and a sample budget."""
    count_invalid_rows: Callable[[], int]
    call_budgets: dict[str, int] = field(default_factory=dict)
    """The maximum call count, by check name, for the checks that call the sampler themselves."""
    alternatives: dict[str, AlternativeDistribution | str] = field(default_factory=dict)
    """A cache of the results of `Problem.build_alternative`, by check name."""
    sample_split: SampleSplit | None = None
    adjacent_seed_calls: PackedRows | None = None
    """Calls in pairs, with the seeds s and s + 1."""
    rerun_count: int = 0
    """The number of seeds whose rows were reproduced in a new process."""
    refutation: Refutation | None = None

    @property
    def is_recording(self) -> bool:
        return self.comparison.test.recorded_call_count is not None

    @property
    def samples(self) -> SampleSplit:
        assert self.sample_split is not None
        return self.sample_split

    @cached_property
    def expectations(self) -> Expectations:
        return compute_expectations(self.analysis_runner, self.comparison, self.samples)

    @cached_property
    def log_probabilities(self) -> Float64Array | None:
        """The exact log probability of each unconditioned row, or None without an exact distribution."""
        if self.comparison.exact_distribution is None:
            return None
        return self.analysis_runner.run_task(
            compute_log_probabilities,
            self.comparison.exact_distribution,
            self.samples.calls,
            self.comparison.column_count,
        )
