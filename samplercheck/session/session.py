"""One estimator's sampler calls: distributed over the workers and limited by a sample budget."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from samplercheck.core.packed_rows import PackedRows
from samplercheck.core.seeds import MAX_SAMPLER_SEED, derive_seed, reduce_to_sampler_seed
from samplercheck.runtime.executor import SharedValue
from samplercheck.runtime.task_runner import TaskRunner
from samplercheck.session.call_monitor import CallMonitor, create_monitors
from samplercheck.session.client import SamplerClient
from samplercheck.session.comparison import Comparison
from samplercheck.session.counters import CallCounters
from samplercheck.session.sampler_handle import SamplerHandle

Result = TypeVar("Result")

_MAX_SAMPLE_BUDGET = 2**62
_rate_limit_lock = threading.Lock()


class Session:
    """One estimator's access to a comparison. Its results depend on the seed, never on the executor."""

    def __init__(
        self,
        runner: TaskRunner,
        shared_comparison: SharedValue,
        seed: int,
        sample_budget: float,
        monitors: Mapping[str, CallMonitor] | None = None,
    ) -> None:
        """`monitors` are shared by the sessions of one run. By default the session has its own."""
        self.comparison: Comparison = shared_comparison.value
        self.generator = np.random.default_rng(derive_seed(seed))
        self.counters = CallCounters()
        self.sample_budget = sample_budget
        self.monitors = monitors or create_monitors(self.comparison)
        self.on_calls: Callable[[list[PackedRows]], None] | None = None
        """Receives each sampler's unconditioned calls, after the monitors."""
        self._runner = runner
        self._shared_comparison = shared_comparison
        self._used_seeds: set[int] = set()
        self._used_block_counts = {"test": 0, "ref": 0}

    def count_remaining_calls(self) -> int:
        """Return how many more calls each sampler may get, within the budget and any recording."""
        remaining_sample_count = int(min(self.sample_budget - self.counters.sample_count, _MAX_SAMPLE_BUDGET))
        call_count = remaining_sample_count // self.comparison.rows_per_call
        for handle in self.comparison.sampler_handles:
            if handle.recorded_call_count is not None:
                call_count = min(call_count, handle.recorded_call_count - self._used_block_counts[handle.role])
        return max(0, call_count)

    def raise_if_expired(self) -> None:
        """Raise RunStopped if the run is over. For long computations outside the workers."""
        self._runner.deadline.raise_if_expired()

    def generate_task_seed(self) -> int:
        return int(self.generator.integers(2**63))

    def generate_call_seeds(self, handle: SamplerHandle, count: int) -> list[int]:
        """Return `count` seeds that this session has not used, since equal calls would look like a biased sampler."""
        if handle.recorded_call_count is not None:
            first_seed = self._used_block_counts[handle.role] + 1
            self._used_block_counts[handle.role] += count
            return list(range(first_seed, first_seed + count))
        seeds: list[int] = []
        while len(seeds) < count:
            candidates = self.generator.integers(MAX_SAMPLER_SEED, size=count - len(seeds)).tolist()
            for seed in map(reduce_to_sampler_seed, candidates):
                if seed not in self._used_seeds:
                    self._used_seeds.add(seed)
                    seeds.append(seed)
        return seeds

    def map_tasks(self, task: Callable[..., Result], argument_lists: Iterable[Sequence[Any]]) -> list[Result]:
        """Run `task(client, *arguments)` on the workers for each of `argument_lists`. Results keep that order."""
        tasks = [(task, arguments) for arguments in argument_lists]
        if not any(handle.is_rate_limited for handle in self.comparison.sampler_handles):
            return self._run_tasks(tasks)
        results = []
        for single_task in tasks:
            with _rate_limit_lock:
                results += self._run_tasks([single_task])
        return results

    def _run_tasks(self, tasks: list[tuple[Callable[..., Result], Sequence[Any]]]) -> list[Result]:
        results = []
        for result, counters in self._runner.iterate_results(_run_task, self._shared_comparison, tasks):
            self.counters += counters
            results.append(result)
        return results


def _run_task(
    comparison: Comparison, task: Callable[..., Result], arguments: Sequence[Any]
) -> tuple[Result, CallCounters]:
    client = SamplerClient(comparison)
    return task(client, *arguments), client.counters
