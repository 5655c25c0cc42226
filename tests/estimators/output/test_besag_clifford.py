"""The lower bound of `--ref mcmc`: its validity, its stop rules and its note."""

import numpy as np
import pytest

import samplercheck
from benchmarks.mcmc_calibration import (
    PROBLEMS,
    TableSampler,
    build_samplers,
    compute_distance,
    measure_lower_bounds,
    start_estimator,
)
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.runtime.executor import InProcessExecutor

# Variables 1 to 12 are free, apart from the assignments in which 1 and 2 are both false.
FORMULA_TEXT = "p cnf 12 1\n1 2 0\n"


@pytest.fixture(scope="module")
def problem():
    return PROBLEMS["weighted"]()


class IdentityKernel:
    def __init__(self, problem):
        self.find_valid_rows = problem.contains_rows
        self.compute_log_weights = problem.kernel.compute_log_weights

    def apply_transition(self, rows, seed, *, reverse):
        return rows

    def estimate_row_cost(self):
        return 100_000


def run_estimator(problem, sampler, threshold=None, sample_budget=10**7):
    run = start_estimator(problem, sampler, PrecisionTarget(0.1, 0.001, threshold), 1, sample_budget)
    run.run_until_stopped()
    return run.build_distances()["output"]


def test_exact_sampler_with_repeated_rows_rarely_gets_a_positive_bound(problem):
    sampler = build_samplers(problem)["exact, one row repeated"]
    assert np.count_nonzero(measure_lower_bounds(problem, sampler, range(30), 0.05, 40, 7)) <= 4


def test_bound_is_close_below_the_distance_and_the_run_ends(problem):
    sampler = build_samplers(problem)["first variable false"]
    distance, expected = run_estimator(problem, sampler), compute_distance(problem, sampler)
    assert 0.7 * expected < distance.lower <= expected
    assert (distance.upper, distance.stopped) == (1, "lower bound only")
    assert distance.samples <= 16_384
    assert "moved" in distance.note and "cannot move" not in distance.note


def test_gate_stops_early_on_either_side_of_its_threshold(problem):
    samplers = build_samplers(problem)
    biased = run_estimator(problem, samplers["first variable false"], threshold=0.02)
    assert (biased.stopped, biased.lower > 0.02, biased.samples <= 2048) == ("decided", True, True)
    exact = run_estimator(problem, samplers["exact"], threshold=0.2)
    assert (exact.stopped, exact.lower, exact.samples) == ("lower bound only", 0, 2048)


def test_kernel_that_cannot_move_is_reported_and_invalid_rows_count_in_full(problem):
    stuck_problem = problem._replace(kernel=IdentityKernel(problem))
    sampler = build_samplers(problem)["first variable false"]
    distance = run_estimator(stuck_problem, sampler)
    assert distance.lower == 0
    assert "cannot move" in distance.note
    is_invalid = problem.probabilities == 0
    probabilities = 0.7 * sampler.probabilities + 0.3 * is_invalid / is_invalid.sum()
    assert 0.24 < run_estimator(stuck_problem, TableSampler(sampler.rows, probabilities, sampler.cells)).lower <= 0.3


@pytest.mark.parametrize("call_count", [0, 1, 2, 3])
def test_tiny_budget_gives_the_trivial_bound(problem, call_count):
    distance = run_estimator(problem, build_samplers(problem)["exact"], sample_budget=8 * call_count)
    assert (distance.lower, distance.stopped) == (0, "budget")
    assert distance.calls <= call_count


def test_recording_of_100_rows_gives_a_useful_bound_on_any_executor(write_cnf, executor):
    rows = np.random.default_rng(1).random((100, 12)) < [1, 1, 1, 1, *[0.5] * 8]
    lines = [" ".join(map(str, [*np.where(row, 1, -1) * np.arange(1, 13), 0])) for row in rows]
    recording_path = write_cnf("\n".join(lines), "rows.txt")
    arguments = write_cnf(FORMULA_TEXT), f"file:{recording_path}"
    local, pooled = (
        samplercheck.tv(*arguments, ref="mcmc", seed=1, executor=candidate).output
        for candidate in (InProcessExecutor(), executor)
    )
    assert 0.6 < local.lower <= 11 / 12
    assert (pooled.lower, pooled.note) == (local.lower, local.note)
