"""Deletes variables, clauses and literals of a formula for as long as it remains a find."""

import contextlib

from samplercheck.engine.fuzz.candidate import Candidate, list_reductions
from samplercheck.engine.fuzz.evaluation import LARGE_SAMPLE, SMALL_SAMPLE, Evaluation, Evaluator
from samplercheck.runtime.task_runner import RunStopped

_CONCURRENT_REDUCTION_COUNT = 4
"""A constant, so that the result does not depend on the number of workers."""


def shrink_formula(evaluator: Evaluator, start: Evaluation, min_distance: float, sample_budget: int) -> Evaluation:
    """Return the evaluation of a formula that no single deletion shrinks further, unless the budget or time ends.

    A deletion is kept if the result has the defect of `start`; or, if that has none, a conservative estimate of at
    least `min_distance`.
    """
    current, rejected_candidates = start, set[Candidate]()
    max_sample_count = evaluator.sample_count + sample_budget
    start_index = 0
    with contextlib.suppress(RunStopped):
        while evaluator.sample_count < max_sample_count:
            reductions = list_reductions(current.candidate)
            # Resume at the last successful deletion: those before it have just failed on a similar formula.
            rotated_reductions = reductions[start_index:] + reductions[:start_index]
            untried = [reduction for reduction in rotated_reductions if reduction not in rejected_candidates]
            if not untried:
                break
            trials = untried[:_CONCURRENT_REDUCTION_COUNT]
            if accepted := _find_accepted_reduction(evaluator, trials, start, min_distance):
                current, start_index = accepted, reductions.index(accepted.candidate)
            else:
                rejected_candidates.update(trials)
    return current


def _find_accepted_reduction(
    evaluator: Evaluator, trials: list[Candidate], start: Evaluation, min_distance: float
) -> Evaluation | None:
    if start.defect:
        for evaluation in evaluator.evaluate_candidates(trials, start.size):
            if start.defect.matches(evaluation.defect):
                return evaluation
        return None
    for screening in evaluator.evaluate_candidates(trials, SMALL_SAMPLE):
        if not screening.defect and screening.score.estimate + screening.score.standard_error >= min_distance:
            [evaluation] = evaluator.evaluate_candidates([screening.candidate], LARGE_SAMPLE)
            if evaluation.score.conservative_estimate >= min_distance:
                return evaluation
    return None
