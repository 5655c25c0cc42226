"""Where the bias is, in the user's names: marginals, a witness, extreme solutions and the learned P/Q."""

import contextlib
from typing import Any, Literal, TypedDict

import numpy as np

from samplercheck.checks.context import may_be_without_replacement
from samplercheck.checks.expectations import Expectations, compute_expectations, estimate_expectations
from samplercheck.core.call_store import CallStore
from samplercheck.core.packed_rows import PackedRows, flatten_calls
from samplercheck.core.seeds import derive_seed
from samplercheck.engine.audit_run import AuditRun
from samplercheck.engine.diagnosis.reference_calls import draw_compared_calls, limit_sample_count
from samplercheck.estimators.output.ratio_model import fit_ratio_model
from samplercheck.estimators.output.scoring import score_packed_rows
from samplercheck.problems.base import Problem
from samplercheck.records.fields import FieldHistogram
from samplercheck.records.tv import Marginal, RatioBin, SolutionFrequency, Witness
from samplercheck.runtime.task_runner import RunStopped, TaskRunner
from samplercheck.session.session import Session
from samplercheck.stats.call_statistics import compute_call_frequencies, find_solution_indices
from samplercheck.stats.goodness_of_fit import compute_standardized_residuals
from samplercheck.stats.proportion import ProportionTestResult
from samplercheck.stats.sample_split import SampleSplit, split_calls

_RATIO_BIN_CENTRES = 2.0 ** (np.arange(-8, 9) / 2)
_MIN_MODEL_CALL_COUNT = 16
_LISTED_SOLUTION_COUNT = 5
_TV_ROW_COUNT, _MIN_TV_CALL_COUNT, _MAX_TV_CALL_COUNT = 50_000, 100, 2000


class BiasLocation(TypedDict, total=False):
    """Fields of a TvRecord."""

    variables: list[Marginal]
    fields: list[FieldHistogram]
    witness: Witness | None
    most_sampled: list[SolutionFrequency]
    least_sampled: list[SolutionFrequency]
    ratios: list[RatioBin]


def locate_bias(
    run: AuditRun, runner: TaskRunner, samples: SampleSplit, expectations: Expectations, delta: float
) -> BiasLocation:
    """Return all but the ratios. A sampler equal to its reference gets a witness with probability at most `delta`."""
    problem, comparison, location = run.problem, run.comparison, BiasLocation()
    seed = derive_seed(run.settings.seed, "witness search")
    if witness := problem.find_witness(runner, samples, comparison.exact_distribution, delta, seed):
        source: Literal["fresh", "holdout"] = "holdout" if run.comparison.has_recording else "fresh"
        location["witness"] = build_witness(problem, witness, len(flatten_calls(samples.holdout)), source)
    if samples.ref_calls is not None:
        # These figures are descriptive, so they use the holdout too.
        expectations = estimate_expectations(samples.ref_calls, comparison.column_count)
    histogram_seed = derive_seed(run.settings.seed, "histograms")
    if histograms := problem.build_histograms(
        runner, samples, comparison.exact_distribution, run.settings.delta, histogram_seed
    ):
        location["fields"] = histograms
    elif expectations.marginals is not None:
        observed, expected = (
            compute_call_frequencies(samples.calls, comparison.column_count).mean(axis=0),
            expectations.marginals,
        )
        numbers = problem.literal_numbers
        location["variables"] = [
            Marginal(
                numbers[column], problem.describe_literal(column + 1), float(observed[column]), float(expected[column])
            )
            for column in np.argsort(-abs(observed - expected), kind="stable").tolist()
        ]
    if expectations.solutions is not None:
        location["most_sampled"], location["least_sampled"] = _find_extreme_solutions(
            problem, expectations, samples.calls
        )
    return location


def estimate_ratios(session: Session, samples: SampleSplit) -> list[RatioBin]:
    """Learn P/Q from the pilot, and return its histogram under each sampler.

    Empty if there are too few calls, or if the reference is a Markov kernel, whose copies do not follow Q.
    """
    if len(samples.calls) < _MIN_MODEL_CALL_COUNT or session.comparison.reference.kind == "mcmc":
        return []
    call_arrays = [calls for calls in (samples.calls, samples.ref_calls) if calls is not None]
    model = fit_ratio_model(session, [CallStore((calls[: samples.pilot_count],)) for calls in call_arrays])
    scored_samples = [
        score_packed_rows(session, model.classifiers, flatten_calls(calls[samples.pilot_count :]))
        for calls in call_arrays
    ]
    if samples.ref_calls is None:
        assert model.base_outcomes is not None
        scored_samples.append(model.base_outcomes)
    edges, histograms = np.sqrt(_RATIO_BIN_CENTRES[1:] * _RATIO_BIN_CENTRES[:-1]), []
    for scored in scored_samples:
        density = model.estimate_densities(scored)
        ratios = np.full(len(density.ref), np.inf)
        np.divide(density.test, density.ref, out=ratios, where=density.base_log_probabilities > -np.inf)
        histograms.append(np.bincount(np.searchsorted(edges, ratios), minlength=len(edges) + 1) / len(ratios))
    return [RatioBin(*map(float, values)) for values in zip(_RATIO_BIN_CENTRES, *histograms, strict=True)]


def locate_tv_bias(run: AuditRun) -> BiasLocation:
    """Locate the bias on at most a fifth of the budget. Empty if that, or the time limit, allows too few calls."""
    session, comparison = (
        run.sessions.create_session("location", run.sessions.count_remaining_rows() / 5),
        run.comparison,
    )
    row_count = min(_TV_ROW_COUNT, limit_sample_count(comparison, 2 * _TV_ROW_COUNT) // 2)
    call_count = min(max(row_count // comparison.test.batch_size, _MIN_TV_CALL_COUNT), _MAX_TV_CALL_COUNT)
    call_count = min(call_count, session.count_remaining_calls())
    location = BiasLocation()
    if call_count < _MIN_MODEL_CALL_COUNT or not comparison.column_count:
        return location
    with contextlib.suppress(RunStopped), run.sessions.translate_call_errors():
        samples = split_calls(
            draw_compared_calls(session, call_count),
            may_be_without_replacement=may_be_without_replacement(comparison.sampler_handles),
        )
        expectations = compute_expectations(run.runner, comparison, samples)
        location = locate_bias(run, run.runner, samples, expectations, run.settings.delta)
        location["ratios"] = estimate_ratios(session, samples)
    return location


def build_witness(
    problem: Problem,
    proportion: ProportionTestResult[Any],
    row_count: int,
    source: Literal["fresh", "holdout", "recording"],
) -> Witness:
    return Witness(
        *problem.describe_event(proportion.event),
        proportion.observed,
        proportion.expected,
        proportion.lower,
        proportion.upper,
        proportion.is_significant,
        row_count,
        source,
    )


def _find_extreme_solutions(
    problem: Problem, expectations: Expectations, calls: PackedRows
) -> tuple[list[SolutionFrequency], list[SolutionFrequency]]:
    """Return the most and the least sampled solutions, relative to their expected counts."""
    solutions, masses = expectations.solutions, expectations.masses
    assert solutions is not None and masses is not None
    indices = find_solution_indices(calls, solutions).ravel()
    counts, expected_counts = np.bincount(indices, minlength=len(solutions) + 1)[:-1], len(indices) * masses
    order = np.argsort(-compute_standardized_residuals(counts, expected_counts), kind="stable")
    size = min(_LISTED_SOLUTION_COUNT, len(solutions) // 2)

    def build_solution(index: int) -> SolutionFrequency:
        literals, labels = problem.describe_row(solutions[index])
        return SolutionFrequency(literals, labels, int(counts[index]), float(expected_counts[index]))

    return [build_solution(index) for index in order[:size]], [build_solution(index) for index in order[::-1][:size]]
