"""Builds the `TvRecord` of a run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from samplercheck.checks.reducibility_search import Refutation
from samplercheck.engine.audit_run import AuditRun
from samplercheck.engine.methods import (
    MARGINAL_DISTANCE,
    MEAN_MARGINAL_DISTANCE,
    METHODS,
    OUTPUT_DISTANCE,
    SUBCOND_DISTANCE,
)
from samplercheck.problems.base import Problem
from samplercheck.records.settings import Settings
from samplercheck.records.tv import (
    DISTANCE_TITLES,
    Counterexample,
    Distance,
    FormulaInfo,
    Interval,
    InvalidExample,
    PairFrequencies,
    SamplerInfo,
    TvRecord,
)
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.version import __version__


def build_record(run: AuditRun) -> TvRecord:
    """Return the results so far. They are valid whenever and however the run stops."""
    counters, distances = run.sessions.counters, _collect_distances(run)
    ref_problem = run.plan.ref_problem
    return TvRecord(
        **_build_common_fields(run.problem, run.settings, distances),
        seconds=round(run.sessions.elapsed_seconds, 3),
        test=_build_sampler_info(run, "test"),
        ref=_build_sampler_info(run, "ref"),
        worst_pairs=_build_worst_pairs(run),
        self_reducible="refuted" if _are_distances_disjoint(run, distances) else run.self_reducible,
        invalid_samples=counters.invalid_count,
        invalid_ref_samples=counters.invalid_ref_count,
        invalid_example=_build_invalid_example(run),
        samples=counters.sample_count,
        calls=counters.call_count,
        sampler_seconds=round(counters.sampler_seconds, 3),
        counterexample=_build_counterexample(run.problem, run.refutation) if run.refutation else None,
        relative_ess=_estimate_relative_ess(run),
        ref_formula=_build_formula_info(ref_problem) if ref_problem else None,
    )


def build_timeout_record(problem: Problem, test: SamplerSpec, ref: SamplerSpec, settings: Settings) -> TvRecord:
    """Return the record of a run whose deadline passed before its first sample."""
    return TvRecord(
        **_build_common_fields(problem, settings, build_empty_distances(settings)),
        seconds=settings.timeout,
        test=SamplerInfo(str(test), ""),
        ref=SamplerInfo(str(ref), ""),
        self_reducible="untested",
        invalid_samples=0,
    )


def build_empty_distances(settings: Settings) -> dict[str, Any]:
    """Return the interval [0, 1] for each distance of the method."""
    distance = Distance(None, 0.0, 1.0, False, "timeout", 0, 0, 0.0, confidence=1 - settings.delta)
    return dict.fromkeys(METHODS[settings.method].distance_names, distance)


def _build_common_fields(problem: Problem, settings: Settings, distances: Mapping[str, Distance]) -> dict[str, Any]:
    return {
        "version": __version__,
        "seed": settings.seed,
        "epsilon": settings.epsilon,
        "delta": settings.delta,
        "formula": _build_formula_info(problem),
        "settings": settings,
        **{name: distances.get(name) for name in DISTANCE_TITLES},
    }


def _collect_distances(run: AuditRun) -> dict[str, Distance]:
    """Return each estimator's own distance, the marginal distances, and the others that the method reports."""
    reported_names = *METHODS[run.settings.method].distance_names, MARGINAL_DISTANCE, MEAN_MARGINAL_DISTANCE
    return {
        name: replace(distance, cost_limited=estimator_run.distance_name in run.cost_limited_purposes)
        for estimator_run in run.estimator_runs
        for name, distance in estimator_run.build_distances().items()
        if name == estimator_run.distance_name or name in reported_names
    }


def _build_worst_pairs(run: AuditRun) -> list[PairFrequencies]:
    return [
        PairFrequencies(
            [run.problem.get_user_literals((column + 1,))[0] for column in pair.columns],
            [run.problem.describe_literal(column + 1) for column in pair.columns],
            pair.distance,
            list(pair.observed),
            list(pair.expected),
        )
        for estimator_run in run.estimator_runs
        for pair in estimator_run.worst_pairs
    ]


def _are_distances_disjoint(run: AuditRun, distances: Mapping[str, Distance]) -> bool:
    """Against an exact reference, disjoint output and SUBCOND intervals refute self-reducibility."""
    output, subcond = distances.get(OUTPUT_DISTANCE), distances.get(SUBCOND_DISTANCE)
    if output is None or subcond is None or run.comparison.reference.kind != "exact":
        return False
    return output.lower > subcond.upper or subcond.lower > output.upper


def _build_formula_info(problem: Problem) -> FormulaInfo:
    log2_solutions = problem.get_log2_solution_count()
    return FormulaInfo(problem.path, problem.sha256, problem.reported_dimensions, log2_solutions, problem.field_names)


def _build_invalid_example(run: AuditRun) -> InvalidExample | None:
    problem, adapter = run.problem, run.plan.samplers["test"][1]
    if adapter.first_invalid_row:
        line, row = adapter.first_invalid_row
        example = InvalidExample(literals=[], line=line)
    elif invalid_row := run.sessions.counters.first_invalid_row:
        row, given = invalid_row.row, problem.format_given(invalid_row.subcube)
        example = InvalidExample(literals=[], call_seed=invalid_row.call_seed, given=given)
    else:
        return None
    clause, constraint = problem.find_violation(row) or (None, None)
    literals, labels = problem.describe_row(row)
    return replace(example, literals=literals, labels=[] if literals else labels, clause=clause, constraint=constraint)


def _build_counterexample(problem: Problem, refutation: Refutation) -> Counterexample:
    return Counterexample(
        problem.describe_literal(refutation.literal),
        problem.describe_literal(refutation.column),
        refutation.unconditioned_frequency,
        refutation.conditioned_frequency,
    )


def _build_sampler_info(run: AuditRun, role: str) -> SamplerInfo:
    request, adapter = run.plan.samplers[role]
    behavior, note = run.verifier.seed_behaviors.get(role), adapter.note
    if behavior and not behavior.varies_with_seed and run.problem.get_log2_solution_count() != 0:
        note += f" {request.spec} gave the same output for every seed."
    elif repeated_calls := run.verifier.find_repeated_calls(role):
        note += f" Of {request.spec}, {repeated_calls.format_summary()}: it may use only part of its seed."
    handle = run.comparison.test if role == "test" else run.comparison.ref
    kind = run.comparison.reference.kind if role == "ref" else None
    return SamplerInfo(str(request.spec), adapter.version, handle.batch_size if handle else None, note.strip(), kind)


def _estimate_relative_ess(run: AuditRun) -> Interval | None:
    monitor = run.sessions.monitors["test"]
    if not monitor.call_count:
        return None
    effects = monitor.estimate_design_effects(run.settings.delta)
    return Interval(1 / max(effect.upper for effect in effects), 1 / max(effect.lower for effect in effects))
