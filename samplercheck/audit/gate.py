"""`gate`: is a sampler within a limit on every formula of a suite, or no worse than its last release?"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from samplercheck.audit.arguments import build_settings, validate_keywords
from samplercheck.audit.workers import open_task_runner
from samplercheck.core.errors import InputError, Interrupted
from samplercheck.core.files import FilePath
from samplercheck.core.seeds import derive_seed
from samplercheck.engine.builder import ProblemSource, SamplerSource, read_problem
from samplercheck.engine.fallback import allows_fallback, resolve_compile_timeout
from samplercheck.engine.gate.baseline import Baseline
from samplercheck.engine.gate.criterion import GateCriterion, resolve_check_names
from samplercheck.engine.gate.suite_runner import SuiteCase, SuiteRunner
from samplercheck.engine.methods import MARGINAL_DISTANCE, OUTPUT_DISTANCE, SUBCOND_DISTANCE
from samplercheck.problems.loaders.registry import is_single_problem
from samplercheck.records.gate import GateRecord, GateResult, Verdict
from samplercheck.records.progress import ProgressCallback
from samplercheck.records.settings import Method, Settings, to_python_scalar
from samplercheck.reports.gate_command import format_gate_command
from samplercheck.runtime.executor import Executor
from samplercheck.samplers.registry import resolve_sampler
from samplercheck.version import __version__

_DEFAULT_EPSILON = 0.001
_GATE_METHODS = (OUTPUT_DISTANCE, SUBCOND_DISTANCE, MARGINAL_DISTANCE)
_MIN_COMPILE_TIMEOUT = 10.0


@dataclass(frozen=True)
class SuiteEntry:
    """A problem with keyword arguments of `gate` that apply to it alone."""

    source: ProblemSource
    options: Mapping[str, Any]


@validate_keywords
def gate(
    formulas: ProblemSource | Sequence[ProblemSource],
    test: SamplerSource,
    *,
    max_tv: float | None = None,
    against: SamplerSource | None = None,
    baseline: FilePath | None = None,
    max_increase: float | None = None,
    allow_inconclusive: bool | None = None,
    allow_dependent: bool | None = None,
    require: Sequence[str] | None = None,
    ref: SamplerSource = "waps",
    method: Method | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    seed: int | None = None,
    batch: int | None = None,
    max_samples: int | None = None,
    timeout: float | None = None,
    call_timeout: float | None = None,
    compile_timeout: float | None = None,
    pace: bool | None = None,
    beta: float | None = None,
    format: str | None = None,
    sampling_set: str | Sequence[int | str] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: ProgressCallback | None = None,
    notify: Callable[[str], None] | None = None,
) -> GateRecord:
    """Pass only on upper bounds, one for every formula; fail on a lower bound, an invalid sample, or dependence.

    The arguments that are not listed, and the exceptions, are those of `tv`.

    Args:
        formulas: One problem, or a list of them.
        max_tv: The limit on the distance.
        against: The spec of the last release.
        baseline: The path of the last release's JSON report, in place of `against`.
        max_increase: The limit on the distance of `test` minus that of the last release.
        allow_inconclusive: Accept an undecided suite, so that only evidence fails it.
        allow_dependent: Accept any dependence between the rows of one call.
        require: Checks of `explain` that must pass too, or `all`.
        epsilon: Stop undecided at this half-width. By default a run continues to its budget.
        max_samples: The budget of each formula.
        timeout: The limit for the whole suite, in seconds.
        notify: Receives, before any sample is drawn, each problem that cannot pass by the output distance.

    Returns:
        The verdict, and a result for each formula. All their bounds hold at once with probability 1 - delta.
    """
    arguments = dict(locals())
    start_time = time.monotonic()
    arguments["seed"] = Settings.from_options({"seed": seed}).seed
    settings = _build_gate_settings(arguments)
    entries = _list_entries(formulas)
    criterion = GateCriterion(
        test=resolve_sampler(test),
        ref=resolve_sampler(ref),
        against=None if against is None else resolve_sampler(against),
        baseline=None if baseline is None else _load_baseline(baseline),
        max_tv=to_python_scalar(max_tv),
        max_increase=to_python_scalar(max_increase),
        allow_dependent=bool(allow_dependent),
        required_checks=resolve_check_names(require or ()),
    )
    entry_parameters = [
        _build_entry_parameters(entry, index, len(entries), arguments, criterion) for index, entry in enumerate(entries)
    ]

    def build_gate_record(results: list[GateResult]) -> GateRecord:
        return GateRecord(
            verdict=_combine_verdicts(results, len(entries)),
            results=results,
            version=__version__,
            seed=settings.seed,
            delta=settings.delta,
            max_tv=criterion.max_tv,
            max_increase=criterion.max_increase,
            seconds=round(time.monotonic() - start_time, 3),
            baseline=criterion.baseline.path if criterion.baseline else None,
            allow_inconclusive=bool(allow_inconclusive),
            command=format_gate_command([entry.source for entry in entries], arguments),
        )

    with open_task_runner(executor, jobs, settings.timeout) as runner:
        cases = [
            SuiteCase(read_problem(entry.source, entry_settings, runner), entry_criterion, entry_settings)
            for entry, (entry_criterion, entry_settings) in zip(entries, entry_parameters, strict=True)
        ]
        try:
            return build_gate_record(SuiteRunner(runner, progress, notify).evaluate_cases(cases))
        except Interrupted as interrupt:
            raise Interrupted(replace(build_gate_record(interrupt.record), allow_inconclusive=False)) from None


def _list_entries(formulas: Any) -> list[SuiteEntry]:
    if is_single_problem(formulas):
        return [SuiteEntry(formulas, {})]
    sources = list(formulas) if isinstance(formulas, Iterable) else [formulas]
    if not sources:
        raise InputError("a gate needs one formula or more")
    return [source if isinstance(source, SuiteEntry) else SuiteEntry(source, {}) for source in sources]


def _build_gate_settings(arguments: Mapping[str, Any]) -> Settings:
    defaults = {"method": OUTPUT_DISTANCE, "epsilon": _DEFAULT_EPSILON}
    settings = build_settings(defaults | {name: value for name, value in arguments.items() if value is not None})
    if settings.method not in _GATE_METHODS:
        raise InputError(f"a gate's method is one of {', '.join(_GATE_METHODS)}")
    return settings


def _build_entry_parameters(
    entry: SuiteEntry, index: int, entry_count: int, suite_arguments: Mapping[str, Any], suite_criterion: GateCriterion
) -> tuple[GateCriterion, Settings]:
    """Apply the entry's own options, and give it its part of delta and of the time for compiling."""
    overrides = {name: value for name, value in entry.options.items() if name in GateCriterion._fields}
    if "require" in entry.options:
        overrides["required_checks"] = resolve_check_names(entry.options["require"])
    criterion = suite_criterion._replace(**overrides)
    criterion.validate_limits()
    arguments = {**suite_arguments, **entry.options}
    settings = _build_gate_settings(arguments)
    tested = [spec for spec in (criterion.test, criterion.against) if spec]
    has_fallback = allows_fallback(criterion.ref, tested, settings.method)
    settings = resolve_compile_timeout(settings, arguments["compile_timeout"], has_fallback=has_fallback)
    if has_fallback and arguments["compile_timeout"] is None:
        time_limit = max(_MIN_COMPILE_TIMEOUT, _build_gate_settings(suite_arguments).timeout / (2 * entry_count))
        settings = replace(settings, compile_timeout=min(settings.compile_timeout, time_limit))
    seed = derive_seed(settings.seed, index) % 2**31
    return criterion, replace(settings, delta=settings.delta / entry_count, seed=seed)


def _load_baseline(path: FilePath) -> Baseline:
    # Imported here, because validating a report needs pydantic, which is slow to import.
    from samplercheck.audit.results import load_tested_records

    return Baseline(str(path), load_tested_records(path))


def _combine_verdicts(results: list[GateResult], formula_count: int) -> Verdict:
    verdicts = {result.verdict for result in results}
    if "fail" in verdicts:
        return "fail"
    return "inconclusive" if "inconclusive" in verdicts or len(results) < formula_count else "pass"
