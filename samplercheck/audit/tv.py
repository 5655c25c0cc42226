"""`tv`: the distances between a sampler and its reference."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from samplercheck.audit.arguments import build_settings, validate_keywords
from samplercheck.audit.workers import open_task_runner
from samplercheck.core.errors import InputError, Interrupted
from samplercheck.engine.audit_run import start_run
from samplercheck.engine.builder import ProblemSource, SamplerSource, build_plan, read_problem
from samplercheck.engine.diagnosis.bias_location import BiasLocation, locate_tv_bias
from samplercheck.engine.distances import estimate_method_distances
from samplercheck.engine.fallback import allows_fallback, resolve_compile_timeout, run_beside_compiler
from samplercheck.engine.record_builder import build_record, build_timeout_record
from samplercheck.estimators.subcond.dist_estimate import DistEstimateEstimator, compute_expected_query_count
from samplercheck.records.progress import ProgressCallback
from samplercheck.records.settings import Method, Settings
from samplercheck.records.tv import TvRecord
from samplercheck.runtime.executor import Executor
from samplercheck.runtime.task_runner import RunStopped, TaskRunner
from samplercheck.samplers.registry import resolve_sampler


@validate_keywords
def tv(
    formula: ProblemSource,
    test: SamplerSource,
    *,
    ref: SamplerSource = "waps",
    ref_formula: ProblemSource | None = None,
    locate_bias: bool = False,
    method: Method | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    seed: int | None = None,
    batch: int | None = None,
    max_samples: int | None = None,
    timeout: float | None = None,
    call_timeout: float | None = None,
    compile_timeout: float | None = None,
    rounds: int | None = None,
    pace: bool | None = None,
    beta: float | None = None,
    format: str | None = None,
    sampling_set: str | Sequence[int | str] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: ProgressCallback | None = None,
    notify: Callable[[str], None] | None = None,
) -> TvRecord:
    """Bound the total variation distance between the sampler `test` and `ref`.

    The other arguments are the command's options of the same name. None selects the default.

    Args:
        formula: A formula or an Ising model.
        test: The spec of the sampler under test.
        ref: The spec of the reference.
        ref_formula: The problem that the reference samples, if it is not `formula`.
        locate_bias: Spend up to a fifth of the budget on variable frequencies, a witness and the learned P/Q.
        jobs: The number of worker processes to start, if there is no `executor`.
        executor: Workers from `samplercheck.workers`, to reuse.
        progress: Receives the current intervals, about ten times a second.
        notify: Receives the cost of `method="paper"` before the run starts.

    Returns:
        A record whose intervals each hold with probability 1 - delta, however the run ended.

    Raises:
        InputError: An argument or a file is invalid.
        SamplerError: A sampler or the compiler failed.
        Interrupted: On Ctrl-C. It holds the record.
    """
    settings = build_settings(locals())
    start_time = time.monotonic()
    test_spec, ref_spec = resolve_sampler(test), resolve_sampler(ref)
    has_fallback = allows_fallback(ref_spec, [test_spec], settings.method)
    settings = resolve_compile_timeout(settings, compile_timeout, has_fallback=has_fallback)

    def run_audit(runner: TaskRunner, uses_fallback: bool) -> TvRecord:
        try:
            plan = build_plan(problem, test_spec, ref_spec, settings, runner, ref_problem, uses_fallback)
            if settings.method == "paper":
                _report_paper_cost(problem.dimensions, settings, notify)
            run = start_run(plan)
        except RunStopped:
            return build_timeout_record(problem, test_spec, ref_spec, settings)
        run.verifier.raise_probe_error()
        location = BiasLocation()
        try:
            if locate_bias:
                location = locate_tv_bias(run)
            estimate_method_distances(run, progress)
        except KeyboardInterrupt:
            raise Interrupted(replace(build_record(run), **location)) from None
        return replace(build_record(run), seconds=round(time.monotonic() - start_time, 3), **location)

    with open_task_runner(executor, jobs, settings.timeout) as runner:
        problem = read_problem(formula, settings, runner)
        ref_problem = None
        if ref_formula is not None:
            problem, ref_problem = problem.align_with_reference(read_problem(ref_formula, settings, runner))
        if has_fallback:
            return run_beside_compiler(ref_problem or problem, settings.compile_timeout, runner, run_audit)
        return run_audit(runner, uses_fallback=False)


def _report_paper_cost(column_count: int, settings: Settings, notify: Callable[[str], None] | None) -> None:
    round_count = DistEstimateEstimator(settings.delta, settings.rounds).round_count
    sample_count = compute_expected_query_count(column_count, settings.epsilon, round_count)
    statement = f"DistEstimate as published needs about {sample_count:.2g} samples here"
    if sample_count > settings.max_samples:
        raise InputError(
            f"{statement}, and --max-samples is {settings.max_samples:.2g}.\nUse --method subcond, the tuned form of "
            "the same algorithm; or lower the cost with --rounds 1 or a larger --epsilon."
        )
    if notify:
        notify(f"{statement}.")
