"""Builds the problem, the sampler under test and the reference. Draws no samples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from samplercheck.core.seeds import derive_seed
from samplercheck.engine.references.mcmc import McmcReferenceBuilder
from samplercheck.engine.references.registry import build_reference
from samplercheck.engine.sampler_handles import build_sampler_handle
from samplercheck.problems.base import Problem
from samplercheck.problems.loaders.registry import load_problem
from samplercheck.records.settings import Settings
from samplercheck.runtime.task_runner import TaskRunner
from samplercheck.samplers.adapter import Adapter, Request
from samplercheck.samplers.builtin.exact import ExactSampler
from samplercheck.samplers.registry import build_adapter
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.session.comparison import Comparison

ProblemSource = object
"""A path, or any object that a `ProblemLoader` accepts."""
SamplerSource = object
"""A spec, or any object that `resolve_sampler` accepts."""


@dataclass(frozen=True)
class AuditPlan:
    """A comparison whose samplers have accepted the problem. `start_run` turns it into a run."""

    problem: Problem
    ref_problem: Problem | None
    settings: Settings
    runner: TaskRunner
    samplers: Mapping[str, tuple[Request, Adapter]]
    """By role."""
    comparison: Comparison

    def replace_max_samples(self, max_samples: int) -> "AuditPlan":
        return replace(self, settings=replace(self.settings, max_samples=max_samples))


def read_problem(source: ProblemSource, settings: Settings, runner: TaskRunner) -> Problem:
    return load_problem(
        source,
        runner,
        compile_timeout=settings.compile_timeout,
        beta=settings.beta,
        format=settings.format,
        sampling_set=settings.sampling_set,
    )


def build_plan(
    problem: Problem,
    test: SamplerSpec,
    ref: SamplerSpec,
    settings: Settings,
    runner: TaskRunner,
    ref_problem: Problem | None = None,
    uses_fallback: bool = False,
) -> AuditPlan:
    """Build both samplers. The reference samples `ref_problem`, if there is one, in the column order of `problem`.

    With `uses_fallback`, `mcmc` replaces the exact reference.

    Raises:
        InputError: A problem has no solution, or a sampler refuses it.
        SamplerError: The exact reference cannot be compiled.
        RunStopped: The runner's deadline passed.
    """
    problem.require_solution()
    if ref_problem:
        ref_problem.require_solution()

    def build_request(role: str, spec: SamplerSpec, source: Problem) -> Request:
        return Request(spec, source, settings.batch, settings.call_timeout, derive_seed(settings.seed, role))

    test_request = build_request("test", test, problem)
    ref_request = build_request("ref", ref, ref_problem or problem)
    # A circuit that the sampler under test loads or needs is built first, so that it also serves the reference.
    is_test_first = test.argument_text.startswith("circuit") or settings.method == "marginal"
    test_adapter = build_adapter(test_request) if is_test_first else None
    if uses_fallback:
        reference, ref_adapter = McmcReferenceBuilder().build_reference(ref_request, settings)
        ref_adapter.note = (
            f"No exact reference could be compiled within the limits (--compile-timeout {settings.compile_timeout:g}), "
            "so --ref mcmc was used."
        )
    else:
        reference, ref_adapter = build_reference(ref_request, settings)
    test_adapter = test_adapter or build_adapter(test_request)
    test_handle = build_sampler_handle("test", test_request, test_adapter, settings)
    # On one problem, `waps` under test is a black box like any other. With two, its probabilities are used.
    if ref_problem and reference.kind == "exact" and isinstance(test_adapter, ExactSampler):
        test_handle = replace(test_handle, sampler=problem.compile_distribution(), is_exact=True)
    comparison = Comparison(problem.dimensions, test_handle, reference, problem.get_feature_function())
    samplers = {"test": (test_request, test_adapter), "ref": (ref_request, ref_adapter)}
    return AuditPlan(problem, ref_problem, settings, runner, samplers, comparison)
