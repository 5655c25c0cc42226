"""The checks of `explain`, run alone for `gate --require`."""

from collections.abc import Collection
from dataclasses import dataclass, field

from samplercheck.checks.base import Unavailable
from samplercheck.checks.registry import CHECKS
from samplercheck.engine.builder import build_plan
from samplercheck.engine.diagnosis.check_budget import compute_default_budget
from samplercheck.engine.diagnosis.check_runner import TIMEOUT_REASON, CheckRunner, start_diagnosis_run
from samplercheck.problems.base import Problem
from samplercheck.records.explain import CheckRecord
from samplercheck.records.settings import Settings
from samplercheck.runtime.task_runner import RunStopped, TaskRunner
from samplercheck.samplers.spec import SamplerSpec

CHECK_NAMES: tuple[str, ...] = tuple(CHECKS)


@dataclass
class RequiredCheckResults:
    """Each requested name is in exactly one of `checks`, `undecided` and `not_applicable`."""

    checks: dict[str, CheckRecord] = field(default_factory=dict)
    """The checks that ran, whether they passed or failed."""
    undecided: dict[str, str] = field(default_factory=dict)
    """Why a check that applies could not run."""
    not_applicable: dict[str, str] = field(default_factory=dict)
    """Why a check's fault cannot exist here."""
    sample_count: int = 0

    @property
    def failed(self) -> dict[str, str]:
        """The detail of each check that failed."""
        return {name: check.detail for name, check in self.checks.items() if not check.passed}


def run_required_checks(
    problem: Problem,
    test: SamplerSpec,
    ref: SamplerSpec,
    settings: Settings,
    runner: TaskRunner,
    names: Collection[str],
) -> RequiredCheckResults:
    """Run the checks in `names` on calls of their own, and measure no distance.

    They draw at most the default budget of `explain` and, after the probe of the seed, at most
    `settings.max_samples`. An exact sampler with independent rows fails any with probability at most `settings.delta`.

    `names` are from CHECK_NAMES. Raises SamplerError if a call fails.
    """
    if not names:
        return RequiredCheckResults()
    if not problem.dimensions:
        return RequiredCheckResults(not_applicable=dict.fromkeys(names, "the formula samples no variables"))
    try:
        run = start_diagnosis_run(build_plan(problem, test, ref, settings, runner))
    except RunStopped:
        return RequiredCheckResults(undecided=dict.fromkeys(names, TIMEOUT_REASON))
    check_runner = CheckRunner(run, names, locates_bias=False)
    row_budget = min(run.sessions.count_remaining_rows(), compute_default_budget(run.comparison))
    with run.sessions.translate_call_errors():
        check_runner.run_checks(row_budget)

    results = RequiredCheckResults(sample_count=run.sessions.counters.sample_count)
    all_results = check_runner.get_results()
    for name in names:
        result = all_results[name]
        if not isinstance(result, Unavailable):
            results.checks[name] = result
        elif result.is_applicable:
            results.undecided[name] = result.reason
        else:
            results.not_applicable[name] = result.reason
    return results
