"""Draws calls for the output estimator, and scores them with the classifiers on the worker that drew them."""

import os
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float32Array, Float64Array
from samplercheck.core.packed_rows import PackedRows, RowKeys, compute_row_keys, flatten_calls, pack_rows, unpack_rows
from samplercheck.core.subcube import Rows
from samplercheck.session.call_monitor import ObservedCalls
from samplercheck.session.client import SamplerClient
from samplercheck.session.comparison import Comparison
from samplercheck.session.sampler_handle import SamplerHandle
from samplercheck.session.session import Session
from samplercheck.stats.classifier import Classifier
from samplercheck.stats.dependence.repeated_calls import CallHashes, hash_calls

_ROWS_PER_TASK = 8192
_CALLS_PER_TASK = 64


class ScoredOutcomes(NamedTuple):
    """Keys and scores of outcomes. The arrays have equal shapes, but `logits` has an extra axis over classifiers."""

    keys: RowKeys
    logits: Float32Array
    base_log_probabilities: Float64Array

    def merge_calls(self) -> "ScoredOutcomes":
        return ScoredOutcomes(
            flatten_calls(self.keys), flatten_calls(self.logits), flatten_calls(self.base_log_probabilities)
        )


def _concatenate_outcomes(chunks: list[ScoredOutcomes]) -> ScoredOutcomes:
    return ScoredOutcomes(*map(np.concatenate, zip(*chunks, strict=True)))


class ScoredCalls(NamedTuple):
    """Calls and their scores. The first axis of every array is the call, which is the unit of independence."""

    observed: list[ObservedCalls]
    """One entry for each sampler."""
    scored: list[ScoredOutcomes]
    """One entry for each sampler, then one for the draws from the exact distribution, if there is one."""

    @property
    def packed(self) -> list[PackedRows]:
        return [calls.packed for calls in self.observed]


def draw_scored_calls(
    session: Session, call_count: int, classifiers: list[Classifier], base_row_count: int = 0
) -> ScoredCalls:
    """Draw new calls from each sampler on the workers, and score them.

    Args:
        session: Provides the samplers, seeds and workers.
        call_count: The number of calls for each sampler.
        classifiers: The classifiers that score the rows. If it is empty, so is `scored` in the result.
        base_row_count: The number of draws from the exact distribution to score with each call.
    """
    task_call_count = max(
        1, min(_CALLS_PER_TASK, _ROWS_PER_TASK // session.comparison.rows_per_call, -(-call_count // 8))
    )
    tasks = [
        (
            [
                session.generate_call_seeds(handle, min(task_call_count, call_count - start))
                for handle in session.comparison.sampler_handles
            ],
            classifiers,
            base_row_count,
            session.generate_task_seed(),
        )
        for start in range(0, call_count, task_call_count)
    ]
    return _concatenate_calls(session.map_tasks(_draw_and_score_calls, tasks))


def _draw_and_score_calls(
    client: SamplerClient,
    seeds_by_sampler: list[list[int]],
    classifiers: list[Classifier],
    base_row_count: int,
    seed: int,
) -> ScoredCalls:
    comparison = client.comparison
    observed = [
        _observe_calls(client, handle, call_seeds)
        for handle, call_seeds in zip(comparison.sampler_handles, seeds_by_sampler, strict=True)
    ]
    rows = [unpack_rows(calls.packed, comparison.column_count) for calls in observed]
    if comparison.exact_distribution and classifiers:
        call_count = len(seeds_by_sampler[0])
        base_rows = comparison.exact_distribution.draw((), call_count * base_row_count, seed)
        rows.append(base_rows.reshape(call_count, base_row_count, comparison.column_count))
    return ScoredCalls(observed, [score_calls(comparison, classifiers, calls) for calls in rows] if classifiers else [])


def _observe_calls(client: SamplerClient, handle: SamplerHandle, seeds: list[int]) -> ObservedCalls:
    surplus_hashes: dict[int, CallHashes] = {}
    client.on_surplus = lambda seed, rows: surplus_hashes.update({seed: hash_calls(compute_row_keys(pack_rows(rows)))})
    packed = pack_rows(client.draw_calls(handle, (), seeds))
    hashes = np.column_stack(hash_calls(compute_row_keys(packed)))
    for index, seed in enumerate(seeds):
        hashes[index] = surplus_hashes.get(seed, hashes[index])
    return ObservedCalls(packed, hashes, np.full(len(seeds), os.getpid()), np.array(seeds, np.int64))


def score_calls(comparison: Comparison, classifiers: list[Classifier], calls: Rows) -> ScoredOutcomes:
    """Return the keys, logits and exact log-probabilities of `calls`, with shape (calls, batch, columns)."""
    rows, shape = flatten_calls(calls), calls.shape[:2]
    logits = np.stack(
        [classifier.compute_logits(comparison.feature_function, rows) for classifier in classifiers], axis=-1
    )
    base_log_probabilities = (
        comparison.exact_distribution.compute_log_probabilities(rows)
        if comparison.exact_distribution
        else np.zeros(len(rows))
    )
    return ScoredOutcomes(
        compute_row_keys(pack_rows(calls)),
        logits.reshape(*shape, len(classifiers)),
        base_log_probabilities.reshape(shape),
    )


def _concatenate_calls(chunks: list[ScoredCalls]) -> ScoredCalls:
    observed = [
        ObservedCalls(*map(np.concatenate, zip(*calls, strict=True)))
        for calls in zip(*(chunk.observed for chunk in chunks), strict=True)
    ]
    return ScoredCalls(
        observed,
        [_concatenate_outcomes(list(calls)) for calls in zip(*(chunk.scored for chunk in chunks), strict=True)],
    )


def monitor_calls(session: Session, scored_calls: ScoredCalls) -> None:
    """Add the calls to the session's monitors. Raises DependentCallsError on evidence of dependence between calls."""
    for handle, calls in zip(session.comparison.sampler_handles, scored_calls.observed, strict=True):
        monitor = session.monitors[handle.role]
        monitor.add_calls(calls)
        # The blocks of a recording are shuffled, and its adapter tests their order.
        if not handle.is_builtin and handle.recorded_call_count is None:
            monitor.require_independent_calls(is_deterministic=handle.is_deterministic)
    if session.on_calls:
        session.on_calls(scored_calls.packed)


def score_packed_rows(session: Session, classifiers: list[Classifier], rows: PackedRows) -> ScoredOutcomes:
    """Score stored `rows` on the workers. Scores are not stored, so repeated outcomes are scored again."""
    chunks = np.array_split(rows, 1 + len(rows) // (4 * _ROWS_PER_TASK))
    return _concatenate_outcomes(session.map_tasks(_score_packed, [(classifiers, chunk) for chunk in chunks]))


def _score_packed(client: SamplerClient, classifiers: list[Classifier], packed: PackedRows) -> ScoredOutcomes:
    return score_calls(
        client.comparison, classifiers, unpack_rows(packed, client.comparison.column_count)[None]
    ).merge_calls()
