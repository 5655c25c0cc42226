from functools import reduce

import numpy as np
import pytest
from scipy import stats

from samplercheck.stats.discriminant import LinearScore
from samplercheck.stats.exchangeable_rank import (
    Mobility,
    RankLowerBound,
    compute_top_probabilities,
    fit_score,
    rank_calls,
)

COLUMN_COUNT = 6


class RotatingKernel:
    """Invariant for uniform rows whose last column is false, and not reversible: it rotates the other columns.

    Each of those is drawn again with probability `refresh_rate`.
    """

    def __init__(self, refresh_rate):
        self.refresh_rate = refresh_rate

    def apply_transition(self, rows, seed, *, reverse):
        flips = np.random.default_rng(seed).random((len(rows), COLUMN_COUNT - 1)) < self.refresh_rate / 2
        moved = rows.copy()
        moved[:, :-1] = np.roll(rows[:, :-1] ^ flips, -1 if reverse else 1, axis=1)
        return np.where(rows[:, -1:], rows, moved)

    def find_valid_rows(self, rows):
        return ~rows[:, -1]

    def compute_log_weights(self, rows):
        return np.zeros(len(rows))


def pack_columns(rows):
    return np.packbits(rows.T, axis=1, bitorder="little")


def draw_calls(generator, call_count, call_size, first_probability=0.5, invalid_probability=0.0):
    probabilities = [first_probability, *[0.5] * (COLUMN_COUNT - 2), invalid_probability]
    return generator.random((call_count, call_size, COLUMN_COUNT)) < probabilities


def estimate_lower_bound(kernel, calls, seed, delta=0.05):
    score = fit_score(kernel, pack_columns, calls[:16].reshape(-1, COLUMN_COUNT), seed)
    ranks = rank_calls(kernel, pack_columns, score, calls[16:], 15, seed + 1)
    bound = RankLowerBound(delta, len(ranks.excess), calls.shape[1])
    bound.add_calls(ranks.excess)
    return bound.value, ranks.mobility


def test_ties_count_by_their_expectation():
    probabilities = compute_top_probabilities(np.array([1.0, 5.0]), np.array([[2.0, 0.0], [1.0, 0.0], [0.0, 0.0]]))
    assert probabilities.tolist() == [[0, 0, 0.5, 1], [0, 1, 1, 1]]


def test_rank_of_an_exact_row_is_uniform_under_a_slow_kernel():
    score = LinearScore(np.arange(5), 2 ** np.arange(5, dtype=np.float32))
    calls = draw_calls(np.random.default_rng(1), 40_000, 1)
    excess = rank_calls(RotatingKernel(0.1), pack_columns, score, calls, 7, 2).excess
    assert (excess[:, 0] == 0).all()
    assert stats.ttest_1samp(excess[:, 1:], 0).pvalue.min() > 1e-5


@pytest.mark.parametrize("repeat_count", [1, 8])
def test_exact_sampler_rarely_gets_a_positive_bound(repeat_count):
    generator, kernel, run_count = np.random.default_rng(1), RotatingKernel(0.3), 60
    runs = (draw_calls(generator, 80, 8 // repeat_count).repeat(repeat_count, axis=1) for _ in range(run_count))
    alarm_count = sum(estimate_lower_bound(kernel, calls, 2 * run, 0.1)[0] > 0 for run, calls in enumerate(runs))
    assert alarm_count <= 0.1 * run_count


@pytest.mark.parametrize(
    ("first_probability", "invalid_probability", "distance"),
    [(0.9, 0, 0.4), (0.5, 0.3, 0.3), (1, 0.5, 0.5), (0.5, 1, 1)],
)
def test_bound_is_close_below_the_distance(first_probability, invalid_probability, distance):
    calls = draw_calls(np.random.default_rng(1), 300, 32, first_probability, invalid_probability)
    # Ranking a binary feature among only 15 copies loses about 0.08 of a distance of 0.4.
    assert distance - 0.12 < estimate_lower_bound(RotatingKernel(1), calls, 2, 0.001)[0] <= distance


def test_call_scores_use_only_earlier_calls():
    excess = np.array([[0, 0.5, 0.25, 0], [0, -0.25, 0.5, 0], [0, 0.75, 0.5, 0.25]])
    assert RankLowerBound(0.05, 3, 32).add_calls(excess).tolist() == [0.5, -0.25, 0.5]
    bound = RankLowerBound(0.05, 3, 32)
    assert [bound.add_calls(excess[[index]]).item() for index in range(3)] == [0.5, -0.25, 0.5]


@pytest.mark.parametrize(("refresh_rate", "copy_fraction", "column_fraction"), [(0, 0, 0), (1, 31 / 32, 1)])
def test_mobility_shows_a_kernel_that_cannot_move(refresh_rate, copy_fraction, column_fraction):
    calls = draw_calls(np.random.default_rng(1), 100, 32, 0.9, 0.1)
    parts = [estimate_lower_bound(RotatingKernel(refresh_rate), calls, seed)[1] for seed in (2, 4)]
    mobility = reduce(Mobility.merge, parts)
    assert mobility.moved_copy_fraction == pytest.approx(copy_fraction, abs=0.01)
    assert mobility.moved_column_fraction == column_fraction
