"""Replaces the exact reference by `mcmc` where the problem does not compile."""

import contextlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import TypeVar

from samplercheck.problems.base import Problem
from samplercheck.records.settings import Settings
from samplercheck.runtime.task_runner import Deadline, RunStopped, TaskRunner
from samplercheck.runtime.worker_process import WorkerExitError
from samplercheck.samplers.builtin.exact import ExactSampler
from samplercheck.samplers.registry import get_adapter_class
from samplercheck.samplers.spec import SamplerSpec

Result = TypeVar("Result")

_REQUIRED_COMPILE_TIMEOUT = 120.0
"""The default where nothing can replace the exact reference."""
_EXCLUSIVE_COMPILE_SECONDS = 10.0
"""The compiler has the cores to itself for this long, which suffices for most formulas that compile at all."""


def allows_fallback(ref: SamplerSpec, tested: list[SamplerSpec], method: str) -> bool:
    """Return whether the run asks for the exact reference and can do without it."""
    is_compiled = [get_adapter_class(spec) is ExactSampler for spec in (ref, *tested)]
    return method in ("both", "output") and not ref.argument_text and is_compiled[0] and not any(is_compiled[1:])


def resolve_compile_timeout(settings: Settings, compile_timeout: float | None, *, has_fallback: bool) -> Settings:
    """Raise the default `compile_timeout` where a failure to compile would be an error."""
    if compile_timeout is None and not has_fallback:
        return replace(settings, compile_timeout=_REQUIRED_COMPILE_TIMEOUT)
    return settings


def try_compile(problem: Problem, timeout: float) -> bool:
    """Compile `problem`, which keeps the result. Return whether that succeeded within the limits."""
    problem.optional_compile_timeout = timeout
    try:
        return problem.try_compile_distribution() is not None
    except WorkerExitError:
        return False


def run_beside_compiler(
    problem: Problem, timeout: float, runner: TaskRunner, run_audit: Callable[[TaskRunner, bool], Result]
) -> Result:
    """Return the result of `run_audit(runner, uses_fallback)`, with the fallback only if `problem` does not compile.

    A slow compilation continues while the fallback runs, and the fallback's work is discarded if it succeeds. So the
    result is that of one of two seeded runs, and the choice between them does not depend on any sample.
    """
    fallback_deadline = Deadline(runner.deadline.remaining_seconds)

    def stop_fallback(compilation: Future[bool]) -> None:
        if not compilation.exception() and compilation.result():
            fallback_deadline.request_stop("interrupted")

    with contextlib.suppress(RunStopped):
        problem.require_solution()
    with ThreadPoolExecutor(1) as thread:
        try:
            compilation = thread.submit(try_compile, problem, timeout)
            compilation.add_done_callback(stop_fallback)
            wait([compilation], _EXCLUSIVE_COMPILE_SECONDS)
            if not compilation.done():
                result = _run_fallback(run_audit, TaskRunner(runner.executor, fallback_deadline), compilation)
                if result is not None and not _wait_for_circuit(compilation):
                    return result
            has_circuit = _wait_for_circuit(compilation)
        except BaseException:
            runner.deadline.request_stop("interrupted")
            raise
    return run_audit(runner, not has_circuit)


def _run_fallback(
    run_audit: Callable[[TaskRunner, bool], Result], runner: TaskRunner, compilation: Future[bool]
) -> Result | None:
    try:
        return run_audit(runner, True)
    except Exception:
        # The error is final only without a circuit. Stopping the fallback for one can itself make it fail.
        if _wait_for_circuit(compilation):
            return None
        raise


def _wait_for_circuit(compilation: Future[bool]) -> bool:
    try:
        return compilation.result()
    except RunStopped:
        return False
