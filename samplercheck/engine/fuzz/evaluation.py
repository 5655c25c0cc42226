"""Runs the sampler on candidates, and scores each."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from samplercheck.core.errors import SamplerError
from samplercheck.core.packed_rows import unpack_rows
from samplercheck.engine.builder import AuditPlan, build_plan
from samplercheck.engine.estimator_run import run_concurrently
from samplercheck.engine.fuzz.candidate import Candidate
from samplercheck.engine.fuzz.defects import Defect, classify_failure, classify_invalid_rows
from samplercheck.engine.fuzz.score import Score, estimate_distance
from samplercheck.engine.fuzz.small_problem import SmallCnfProblem, compile_small_formula
from samplercheck.engine.session_pool import SessionPool
from samplercheck.records.settings import Settings
from samplercheck.runtime.task_runner import Deadline, TaskRunner
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.session.packed_calls import draw_packed_calls
from samplercheck.stats.call_statistics import find_solution_indices

MAX_SOLUTION_COUNT = 4096
EXACT_REFERENCE = SamplerSpec.parse("waps")


class SampleSize(NamedTuple):
    """Both minimums apply. The rows of a call may be dependent, so rows alone give no precision."""

    min_row_count: int
    min_call_count: int


SMALL_SAMPLE, MEDIUM_SAMPLE, LARGE_SAMPLE = SampleSize(512, 4), SampleSize(2048, 16), SampleSize(8192, 64)


class Evaluation(NamedTuple):
    candidate: Candidate
    size: SampleSize
    call_seeds: Sequence[int]
    sample_count: int
    """The rows that it cost. If a call failed, those that were requested."""
    score: Score = Score()
    defect: Defect | None = None


class Evaluator:
    """Every evaluation has new seeds, which depend only on the run's seed and the number of earlier evaluations."""

    def __init__(self, spec: SamplerSpec, settings: Settings, runner: TaskRunner) -> None:
        self.spec, self.settings, self.runner = spec, settings, runner
        self.sample_count = 0
        self.evaluated_candidates: dict[Candidate, None] = {}
        """An ordered set."""
        self._evaluation_count = 0
        self._invalid_evaluations: dict[int, Evaluation] = {}

    def list_invalid_evaluations(self) -> list[Evaluation]:
        """Return every evaluation with an invalid row, also those of a step that the deadline ended."""
        return [evaluation for _, evaluation in sorted(self._invalid_evaluations.items())]

    def set_timeout(self, timeout: float) -> None:
        """Make evaluations raise RunStopped after `timeout` seconds from now."""
        self.runner = TaskRunner(self.runner.executor, Deadline(timeout))

    def build_plan(self, candidate: Candidate) -> AuditPlan | None:
        """Return None if `candidate` is degenerate, is unsatisfiable or has too many solutions to enumerate."""
        if not candidate.is_well_formed:
            return None
        formula = candidate.build_formula()
        circuit = compile_small_formula(formula)
        if circuit is None:
            return None
        problem = SmallCnfProblem(formula, circuit, self.runner)
        if problem.get_log2_solution_count() > math.log2(MAX_SOLUTION_COUNT):
            return None
        return build_plan(problem, self.spec, EXACT_REFERENCE, self.settings, self.runner)

    def require_plan(self, candidate: Candidate) -> AuditPlan:
        """As `build_plan`, for a candidate that is known to have one."""
        plan = self.build_plan(candidate)
        assert plan is not None
        return plan

    def evaluate_candidates(self, candidates: Sequence[Candidate], size: SampleSize) -> list[Evaluation]:
        """Evaluate concurrently, and return the results in order. Candidates that have no plan are omitted.

        Raises:
            SamplerError: A call timed out, or failed for a reason other than the formula.
            RunStopped: The deadline passed.
        """
        results: dict[int, Evaluation] = {}

        def store_evaluation(index: int, candidate: Candidate, plan: AuditPlan) -> None:
            evaluation = results[index] = _evaluate_plan(candidate, plan, size, _generate_call_seeds(plan, size, index))
            if evaluation.defect and evaluation.defect.invalid_example:
                self._invalid_evaluations[index] = evaluation

        functions = [
            partial(store_evaluation, index, candidate, plan)
            for index, candidate in enumerate(candidates, self._evaluation_count)
            if (plan := self.build_plan(candidate))
        ]
        self._evaluation_count += len(candidates)
        if functions:
            run_concurrently(functions, [], self.runner.deadline, None)
        evaluations = [results[index] for index in sorted(results)]
        self.sample_count += sum(evaluation.sample_count for evaluation in evaluations)
        self.evaluated_candidates.update(dict.fromkeys(evaluation.candidate for evaluation in evaluations))
        return evaluations

    def repeat_call(self, candidate: Candidate, call_seed: int) -> Defect | None:
        """Repeat a call on `candidate`, and return its defect."""
        # The call is made twice, because the score needs two calls.
        return _evaluate_plan(candidate, self.require_plan(candidate), SMALL_SAMPLE, [call_seed] * 2).defect

    def require_successful_call(self, candidate: Candidate, call_seed: int) -> None:
        """Make one call on `candidate`. Raises SamplerError, with a reproduction command, if it fails."""
        sessions = SessionPool(self.require_plan(candidate))
        with sessions.translate_call_errors():
            draw_packed_calls(sessions.create_session("fuzz", math.inf), [((), call_seed)])


def _generate_call_seeds(plan: AuditPlan, size: SampleSize, index: int) -> list[int]:
    handle = plan.comparison.test
    call_count = max(size.min_call_count, math.ceil(size.min_row_count / handle.batch_size))
    session = SessionPool(plan).create_session(f"fuzz evaluation {index}", math.inf)
    return session.generate_call_seeds(handle, call_count)


def _evaluate_plan(candidate: Candidate, plan: AuditPlan, size: SampleSize, call_seeds: Sequence[int]) -> Evaluation:
    sessions, batch_size = SessionPool(plan), plan.comparison.test.batch_size
    session, row_count = sessions.create_session("fuzz", math.inf), len(call_seeds) * batch_size
    build_evaluation = partial(Evaluation, candidate, size, call_seeds)
    try:
        # One task, because after a failure the other tasks would be cancelled by restarting their workers.
        calls = draw_packed_calls(session, [((), seed) for seed in call_seeds], calls_per_task=len(call_seeds))
    except SamplerError as error:
        if defect := classify_failure(error):
            return build_evaluation(row_count, defect=defect)
        with sessions.translate_call_errors():
            raise
    distribution, counters = plan.comparison.required_distribution, session.counters
    solutions = distribution.enumerate_outcomes(MAX_SOLUTION_COUNT)
    assert solutions is not None
    indices = find_solution_indices(calls, solutions)
    if counters.first_invalid_row:
        invalid_rows = unpack_rows(calls[indices == len(solutions)], plan.problem.dimensions)
        defect = classify_invalid_rows(candidate, plan.problem, counters.first_invalid_row, invalid_rows, row_count)
        return build_evaluation(counters.sample_count, defect=defect)
    masses = np.exp(distribution.compute_log_probabilities(solutions))
    return build_evaluation(counters.sample_count, estimate_distance(solutions, masses, indices))
