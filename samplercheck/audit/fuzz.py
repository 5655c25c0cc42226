"""`fuzz`: the search for a small formula on which a sampler is far from its target."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from samplercheck.audit.arguments import validate_keywords
from samplercheck.audit.workers import open_task_runner
from samplercheck.core.errors import InputError
from samplercheck.engine.builder import SamplerSource
from samplercheck.engine.fuzz.fuzz_run import FuzzRun
from samplercheck.records.fuzz import FuzzRecord
from samplercheck.records.settings import Settings, to_python_scalar
from samplercheck.runtime.executor import Executor
from samplercheck.samplers.registry import resolve_sampler

DEFAULT_MAX_SAMPLES = 500_000


@validate_keywords
def fuzz(
    test: SamplerSource,
    *,
    max_tv: float,
    features: str | Sequence[str] | None = None,
    delta: float | None = None,
    seed: int | None = None,
    batch: int | None = None,
    max_samples: int | None = None,
    timeout: float | None = None,
    call_timeout: float | None = None,
    pace: bool | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    notify: Callable[[str], None] | None = None,
) -> FuzzRecord:
    """Search for a small formula on which `test` has an output distance above `max_tv`, an invalid row or a crash.

    Guarantee: a sampler that is within `max_tv` on every formula, and has no such defect, gets a find with probability
    at most `delta`. Assumes independent calls. No find is no proof that the sampler is correct.

    The other arguments are the command's options of the same name. None selects the default.

    Args:
        test: A spec, or a callable of `(formula, count, seed)`.
        features: Those of "weights", "xors" and "projection" that the sampler claims to support.
        jobs: The number of worker processes to start, if there is no `executor`.
        executor: Workers from `samplercheck.workers`, to reuse.
        notify: Receives a line after each round of the search, and at the start of each later step.

    Returns:
        A record whose `find` is None, or holds the formula as DIMACS text.

    Raises:
        InputError: An argument is invalid, or the sampler takes no formula.
        SamplerError: The sampler cannot run at all, a call timed out, its calls are dependent, or `timeout` passed
            before there was a result.
    """
    settings = replace(Settings.from_options(locals()), method="output")
    if max_samples is None:
        settings = replace(settings, max_samples=DEFAULT_MAX_SAMPLES)
    max_tv = to_python_scalar(max_tv)
    if not (isinstance(max_tv, int | float) and 0 <= max_tv < 1):
        raise InputError("max-tv must be at least 0 and below 1")
    spec = resolve_sampler(test)
    with open_task_runner(executor, jobs, settings.timeout) as runner:
        return FuzzRun(spec, float(max_tv), settings, runner, notify or (lambda line: None)).execute(features)
