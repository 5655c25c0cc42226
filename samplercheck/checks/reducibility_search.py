"""Tests self-reducibility: whether a unit clause gives the sampler's output conditioned on that literal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.packed_rows import flatten_calls
from samplercheck.core.subcube import Rows, Subcube, match_subcube
from samplercheck.session.client import SamplerClient
from samplercheck.session.session import Session
from samplercheck.stats.betting import BettingLowerBound, compute_kelly_bet

_UNCONDITIONED_PILOT_CALL_COUNT = 48
_PILOT_STAGES = ((48, 2), (6, 12))
"""For each stage, the number of literals and the calls per literal. Stage 2 takes the best literals of stage 1."""
_CANDIDATE_COUNT = 2
_ROUND_CALL_COUNTS = (32, 32, 64, 64, 128, 128, 256)
"""For each round of the sequential test, the calls per subcube."""
_CALLS_PER_TASK = 8
_PILOT_CALL_COUNT = _UNCONDITIONED_PILOT_CALL_COUNT + sum(
    literal_count * call_count for literal_count, call_count in _PILOT_STAGES
)
MIN_CALL_COUNT = _PILOT_CALL_COUNT + (1 + _CANDIDATE_COUNT) * _ROUND_CALL_COUNTS[0]
FULL_TEST_CALL_COUNT = _PILOT_CALL_COUNT + (1 + _CANDIDATE_COUNT) * sum(_ROUND_CALL_COUNTS)


@dataclass(frozen=True)
class Refutation:
    """The frequency of the 1-based `column` differs between two kinds of rows.

    They are the unconditioned rows that satisfy `literal`, and the rows drawn with the unit clause `literal`.
    """

    literal: int
    column: int
    unconditioned_frequency: float
    conditioned_frequency: float


class _Candidate(NamedTuple):
    literal: int
    column_index: int
    pilot_score: float


def refute_self_reducibility(session: Session, delta: float) -> Refutation | None:
    """Select the literals l and columns y with the largest pilot scores, and test them on new pairs of calls.

    Guarantee: a self-reducible sampler is refuted with probability at most `delta`, in finite samples. Let f be a
    frequency in an unconditioned call, and f_unit one in a call with the unit clause l. The score
    f(l and y) - f(l) f_unit(y) then has mean zero, under any dependence between the rows of a call.

    Assumes independent calls. None does not prove self-reducibility: only single literals and columns are compared.
    """
    candidates = _select_candidates(session)
    bounds = [BettingLowerBound(delta / _CANDIDATE_COUNT) for _ in candidates]
    # For each candidate and each pair of calls: f(l), f(l and y) and f_unit(y).
    frequencies = np.empty((len(candidates), 3, 0))
    active_indices = list(range(len(candidates)))
    for call_count in _ROUND_CALL_COUNTS:
        if not active_indices or session.count_remaining_calls() < call_count * (1 + len(active_indices)):
            break
        unit_subcubes = [(candidates[index].literal,) for index in active_indices]
        unconditioned_calls, *calls_by_candidate = _draw_subcube_calls(session, [(), *unit_subcubes], call_count)
        frequencies = np.append(frequencies, np.zeros((len(candidates), 3, call_count)), axis=2)
        for index, conditioned_calls in zip(list(active_indices), calls_by_candidate, strict=True):
            literal, column_index, pilot_score = candidates[index]
            has_literal = match_subcube(flatten_calls(unconditioned_calls), (literal,)).reshape(call_count, -1)
            has_both = has_literal & unconditioned_calls[..., column_index]
            events = (has_literal, has_both, conditioned_calls[..., column_index])
            frequencies[index, :, -call_count:] = [event.mean(axis=1) for event in events]
            literal_frequencies, joint_frequencies, conditioned_frequencies = frequencies[index]
            scores = np.sign(pilot_score) * (joint_frequencies - literal_frequencies * conditioned_frequencies)
            previous_scores = scores[:-call_count]
            variance = float(previous_scores.var()) if len(previous_scores) else 0.01
            bounds[index].add_scores(scores[-call_count:], compute_kelly_bet(abs(pilot_score), variance))
            if bounds[index].value > 0:
                unconditioned_frequency = float(joint_frequencies.sum() / literal_frequencies.sum())
                conditioned_frequency = float(conditioned_frequencies.mean())
                return Refutation(literal, column_index + 1, unconditioned_frequency, conditioned_frequency)
            # Stopping for futility cannot cause a false positive.
            mean_score = scores.mean()
            if mean_score <= 1.5 * scores.std() / np.sqrt(len(scores)) or mean_score < 1 / sum(_ROUND_CALL_COUNTS):
                active_indices.remove(index)
    return None


def _select_candidates(session: Session) -> list[_Candidate]:
    """Run the pilot, and return at most `_CANDIDATE_COUNT` candidates, by decreasing absolute score."""
    unconditioned_rows = flatten_calls(_draw_subcube_calls(session, [()], _UNCONDITIONED_PILOT_CALL_COUNT)[0])
    marginals = unconditioned_rows.mean(axis=0)
    varying_columns = np.flatnonzero((marginals > 0.03) & (marginals < 0.97)) + 1
    shuffled_literals = session.generator.permutation(np.append(varying_columns, -varying_columns))
    [literals] = session.map_tasks(
        _select_feasible_literals, [(shuffled_literals[: 2 * _PILOT_STAGES[0][0]].tolist(),)]
    )
    candidates: list[_Candidate] = []
    for literal_count, call_count in _PILOT_STAGES:
        literals = literals[:literal_count]
        calls_by_literal = _draw_subcube_calls(session, [(literal,) for literal in literals], call_count)
        candidates = []
        for literal, calls in zip(literals, calls_by_literal, strict=True):
            scores = _compute_column_scores(unconditioned_rows, literal, flatten_calls(calls))
            column_index = int(abs(scores).argmax())
            candidates.append(_Candidate(literal, column_index, float(scores[column_index])))
        candidates.sort(key=lambda candidate: -abs(candidate.pilot_score))
        literals = [candidate.literal for candidate in candidates]
    return [candidate for candidate in candidates[:_CANDIDATE_COUNT] if candidate.pilot_score != 0]


def _select_feasible_literals(client: SamplerClient, literals: list[int]) -> list[int]:
    return [literal for literal in literals if client.comparison.test.support.intersects_subcube((literal,))]


def _compute_column_scores(unconditioned_rows: Rows, literal: int, conditioned_rows: Rows) -> Float64Array:
    has_literal = match_subcube(unconditioned_rows, (literal,))
    return has_literal.mean() * (unconditioned_rows[has_literal].mean(axis=0) - conditioned_rows.mean(axis=0))


def _draw_subcube_calls(session: Session, subcubes: Sequence[Subcube], call_count: int) -> list[Rows]:
    """Return, for each subcube, validated calls of the sampler under test, with shape (calls, batch, columns)."""
    task_sizes = [min(_CALLS_PER_TASK, call_count - start) for start in range(0, call_count, _CALLS_PER_TASK)]
    tasks = [
        (subcube, session.generate_call_seeds(session.comparison.test, task_size))
        for subcube in subcubes
        for task_size in task_sizes
    ]
    results = session.map_tasks(_draw_task_calls, tasks)
    task_count = len(task_sizes)
    return [np.concatenate(results[start : start + task_count]) for start in range(0, len(results), task_count)]


def _draw_task_calls(client: SamplerClient, subcube: Subcube, seeds: list[int]) -> Rows:
    return client.draw_calls(client.comparison.test, subcube, seeds)
