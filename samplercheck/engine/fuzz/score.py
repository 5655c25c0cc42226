"""A cheap estimate of the output distance on an enumerated formula. It ranks formulas, and is never reported."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.core.subcube import Rows


class Score(NamedTuple):
    estimate: float = 0.0
    standard_error: float = 0.0

    @property
    def conservative_estimate(self) -> float:
        return self.estimate - 2 * self.standard_error


def estimate_distance(solutions: Rows, masses: Float64Array, solution_indices: Int64Array) -> Score:
    """Return the largest cross-validated P(A) - Q(A) over several partitions of the solutions.

    In each partition, A is the union of the cells that one half of the calls oversamples, and the other half measures
    it. Unlike the distance of the empirical distribution, this does not grow with the solution count for an exact
    sampler. It has no guarantee: the maximum is biased upward by a few standard errors.

    Args:
        solutions: All solutions, in lexicographic order.
        masses: Their probabilities under the target.
        solution_indices: For each of at least two calls, the index in `solutions` of each row.
    """
    halves = solution_indices[::2], solution_indices[1::2]
    excesses = [np.bincount(half.ravel(), minlength=len(masses)) / half.size - masses for half in halves]
    scores = []
    for cells in _generate_partitions(solutions):
        events = [(np.bincount(cells, excess) > 0)[cells] for excess in excesses]
        call_scores = np.concatenate(
            [event[half].mean(axis=1) - masses @ event for event, half in zip(events, halves[::-1], strict=True)]
        )
        scores.append(Score(float(call_scores.mean()), float(call_scores.std(ddof=1) / len(call_scores) ** 0.5)))
    return max(scores)


def _generate_partitions(solutions: Rows) -> Iterator[Int64Array]:
    """Yield each solution's cell: by Hamming weight, by each variable, and by each prefix up to the whole row."""
    yield solutions.sum(axis=1)
    starts_new_prefix = np.logical_or.accumulate(solutions != np.roll(solutions, 1, axis=0), axis=1)
    for column in range(solutions.shape[1]):
        yield solutions[:, column].astype(np.int64)
        yield np.cumsum(starts_new_prefix[:, column])
