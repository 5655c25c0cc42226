"""`sample`: rows from any sampler, drawn as an audit draws them."""

import math
import re
from collections.abc import Sequence

from samplercheck.audit.arguments import validate_keywords
from samplercheck.audit.workers import open_task_runner
from samplercheck.core.errors import InputError
from samplercheck.core.packed_rows import flatten_calls
from samplercheck.engine.builder import ProblemSource, SamplerSource, read_problem
from samplercheck.engine.failure_report import translate_call_errors
from samplercheck.engine.fallback import resolve_compile_timeout
from samplercheck.engine.sampler_handles import build_sampler_handle
from samplercheck.problems.base import Problem
from samplercheck.records.samples import Samples
from samplercheck.records.settings import Settings
from samplercheck.runtime.executor import Executor, SharedValue
from samplercheck.samplers.adapter import Request
from samplercheck.samplers.builtin.exact import ExactSampler
from samplercheck.samplers.registry import build_adapter, resolve_sampler
from samplercheck.session.comparison import create_standalone_comparison
from samplercheck.session.packed_calls import draw_packed_calls
from samplercheck.session.session import Session

MAX_PACKED_BYTES = 2**30
_ROWS_PER_TASK = 4096
_MIN_TASK_COUNT = 32
"""So that the few calls of a slow sampler run on all workers."""
_EXACT_BATCH_SIZE = 4096
_OPTIONAL_COMPILE_TIMEOUT = 2.0
"""Here a circuit only speeds up the validation of the rows."""


@validate_keywords
def sample(
    formula: ProblemSource,
    sampler: SamplerSource = "waps",
    count: int = 1,
    *,
    given: Sequence[int | str] = (),
    call_seed: int | None = None,
    seed: int | None = None,
    batch: int | None = None,
    timeout: float | None = None,
    call_timeout: float | None = None,
    compile_timeout: float | None = None,
    pace: bool | None = None,
    beta: float | None = None,
    format: str | None = None,
    sampling_set: str | Sequence[int | str] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Samples:
    """Draw `count` samples. The arguments that are not listed, and the exceptions, are those of `tv`.

    Args:
        sampler: The spec of the sampler.
        given: Signed literals, or conditions on fields, that every sample must satisfy.
        call_seed: If given, make one call for `count` rows with exactly this seed.

    Returns:
        The rows, over the sampling set.
    """
    if call_seed is not None:
        batch = count
    settings = Settings.from_options(locals())
    settings = resolve_compile_timeout(settings, compile_timeout, has_fallback=False)
    spec = resolve_sampler(sampler)
    with open_task_runner(executor, jobs, settings.timeout) as runner:
        problem = read_problem(formula, settings, runner)
        problem.require_solution()
        unconditioned_problem = problem
        problem, subcube = problem.apply_given(given)
        if not 0 < count * max(8, problem.dimensions) <= 8 * MAX_PACKED_BYTES:
            raise InputError(f"count must be at least 1, and the samples at most {MAX_PACKED_BYTES >> 30} GiB as bits")
        request = Request(spec, problem, settings.batch, settings.call_timeout, settings.seed)
        adapter = build_adapter(request)
        if isinstance(adapter, ExactSampler):
            adapter.batch = min(count, _EXACT_BATCH_SIZE)
        problem.optional_compile_timeout = _OPTIONAL_COMPILE_TIMEOUT
        handle = build_sampler_handle("test", request, adapter, settings)
        if not handle.support.intersects_subcube(subcube):
            raise InputError("no solution has all the given literals")
        if (subcube or problem is not unconditioned_problem) and not handle.supports_conditioning:
            raise InputError(f"{spec} cannot be conditioned")
        comparison = create_standalone_comparison(problem.dimensions, handle, problem.get_feature_function())
        session = Session(runner, SharedValue(comparison), settings.seed, math.inf)
        call_count = math.ceil(count / handle.batch_size)
        if call_count > session.count_remaining_calls():
            raise InputError(f"{spec} holds fewer than {count:,} samples in whole blocks of {handle.batch_size}")
        seeds = session.generate_call_seeds(handle, call_count) if call_seed is None else [call_seed]
        with translate_call_errors({"test": (request, adapter)}):
            calls = draw_packed_calls(
                session,
                [(subcube, call_seed) for call_seed in seeds],
                enforce_subcube=True,
                calls_per_task=max(1, min(_ROWS_PER_TASK // handle.batch_size, call_count // _MIN_TASK_COUNT)),
            )
    packed_rows = flatten_calls(calls)
    # A row's index in its call can depend on its value, so the last call is subsampled at random.
    session.generator.shuffle(packed_rows[count - count % handle.batch_size :])
    layout = problem.constraints.layout if problem.constraints else None
    names = [] if layout else _list_column_names(problem)
    invalid_count = session.counters.invalid_count
    return Samples(packed_rows[:count], problem.literal_numbers, settings.seed, invalid_count, layout, names)


def _list_column_names(problem: Problem) -> list[str]:
    """Return `x7` in place of a name that is ambiguous, or that a spreadsheet could evaluate, such as `=A1`."""
    numbers_by_name = problem.get_variable_names()
    names = [problem.describe_literal(column + 1) for column in range(problem.dimensions)]
    return [
        name if numbers_by_name.get(name) == number and re.match(r"\w", name) else f"x{number}"
        for name, number in zip(names, problem.literal_numbers, strict=True)
    ]
