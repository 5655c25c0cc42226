"""Counts how often the lower bound of `--ref mcmc` exceeds the true distance, on problems small enough to enumerate.

    python -m benchmarks.mcmc_calibration [--runs 200] [--calls 48] [--copies 7] [--problems NAME ...]

It exits with 1 if a cell has more misses than binomial error allows.
"""

import argparse
from dataclasses import dataclass
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy.special import softmax

from benchmarks.calibration import compute_max_miss_count, create_session
from benchmarks.synthetic import pack_bit_features
from samplercheck.cnf.mcmc.kernel import build_kernel
from samplercheck.cnf.solver_support import SolverSupport
from samplercheck.core.protocols import FeatureFunction, MarkovKernel
from samplercheck.core.seeds import derive_seed
from samplercheck.engine.estimator_run import EstimatorRun
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.estimators.output import rank_plan
from samplercheck.estimators.output.besag_clifford import BesagCliffordEstimator
from samplercheck.ising.mcmc import glauber_kernel
from samplercheck.ising.model import IsingModel
from samplercheck.session.comparison import Comparison
from samplercheck.session.reference import Reference
from samplercheck.session.sampler_handle import SamplerHandle
from tests.cnf.brute_force import compute_row_indices, enumerate_rows, enumerate_solutions
from tests.cnf.mcmc.formulas import FEATURE_MODEL, UNDETERMINED, WEIGHTED_XORS

BATCH_SIZE = 8


class EnumeratedProblem(NamedTuple):
    rows: np.ndarray
    """All assignments, valid or not."""
    probabilities: np.ndarray
    kernel: MarkovKernel
    feature_function: FeatureFunction

    def contains_rows(self, rows, subcube=()):
        return self.probabilities[compute_row_indices(rows)] > 0


def enumerate_formula(formula):
    weights = enumerate_solutions(formula)[1]
    features = SolverSupport(formula).compute_features
    return EnumeratedProblem(
        enumerate_rows(formula.dimensions), weights / weights.sum(), build_kernel(formula), features
    )


def enumerate_frustrated_ring():
    edges = [(spin, (spin + 1) % 6) for spin in range(6)]
    model = IsingModel.of(6, edges, [0.8, -0.8, 0.8, 0.8, 0.8, 0.8], [0.2, 0, 0, -0.3, 0, 0])
    rows = enumerate_rows(model.n)
    kernel = glauber_kernel.build_kernel(model)
    return EnumeratedProblem(rows, softmax(model.compute_log_weights(rows)), kernel, pack_bit_features)


PROBLEMS = {
    "weighted": lambda: enumerate_formula(FEATURE_MODEL),
    "xors": lambda: enumerate_formula(WEIGHTED_XORS),
    "ising": enumerate_frustrated_ring,
    "undetermined": lambda: enumerate_formula(UNDETERMINED),
}


@dataclass(frozen=True)
class TableSampler:
    """A call selects a cell by its probability, then draws independent rows within that cell."""

    rows: np.ndarray
    probabilities: np.ndarray
    cells: np.ndarray

    def draw(self, subcube, count, seed):
        generator = np.random.default_rng(seed)
        cell = generator.choice(self.cells, p=self.probabilities)
        weights = self.probabilities * (self.cells == cell)
        return generator.choice(self.rows, count, p=weights / weights.sum())


def build_samplers(problem):
    """Return the samplers by name. The first three are exact."""
    rows, exact = problem.rows, problem.probabilities
    one_cell, singleton_cells = np.zeros(len(rows), int), np.arange(len(rows))
    halves = (exact > np.median(exact[exact > 0])).astype(int)
    truncated = exact * ~rows[:, 0]
    return {
        "exact": TableSampler(rows, exact, one_cell),
        "exact, one row repeated": TableSampler(rows, exact, singleton_cells),
        "exact, one cell for each call": TableSampler(rows, exact, halves),
        "first variable false": TableSampler(rows, truncated / truncated.sum(), one_cell),
        "half noise, one cell for each call": TableSampler(rows, (exact + 1 / len(rows)) / 2, halves),
    }


def start_estimator(problem, sampler, target, seed, sample_budget):
    handle = SamplerHandle("test", sampler, problem, BATCH_SIZE, is_builtin=True)
    reference = Reference("mcmc", kernel=problem.kernel)
    comparison = Comparison(problem.rows.shape[1], handle, reference, problem.feature_function)
    return EstimatorRun("output", BesagCliffordEstimator(), create_session(comparison, seed, sample_budget), target)


def measure_lower_bounds(problem, sampler, seeds, delta, call_count, copy_count):
    """Return the final bound of one run for each seed. Fewer copies than the estimator would choose save time."""
    lower_bounds = []
    with mock.patch.object(rank_plan, "_MIN_CALL_COUNTS", {copy_count: call_count}):
        for seed in seeds:
            run = start_estimator(problem, sampler, PrecisionTarget(0.1, delta), seed, call_count * BATCH_SIZE)
            run.run_until_stopped()
            lower_bounds.append(run.bounds.lower)
    return np.array(lower_bounds)


def compute_distance(problem, sampler):
    return float(np.abs(sampler.probabilities - problem.probabilities).sum() / 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--calls", type=int, default=48)
    parser.add_argument("--copies", type=int, default=7)
    parser.add_argument("--delta", type=float, default=0.05)
    parser.add_argument("--problems", nargs="+", default=list(PROBLEMS), choices=PROBLEMS)
    options = parser.parse_args()
    max_miss_count = 0
    print(f"{'problem':14}{'sampler':36}{'distance':>9}{'mean bound':>12}{'misses':>8}")
    for problem_name in options.problems:
        problem = PROBLEMS[problem_name]()
        for sampler_name, sampler in build_samplers(problem).items():
            seeds = [derive_seed(index, problem_name, sampler_name) for index in range(options.runs)]
            bounds = measure_lower_bounds(problem, sampler, seeds, options.delta, options.calls, options.copies)
            distance = compute_distance(problem, sampler)
            miss_count = int((bounds > distance).sum())
            max_miss_count = max(max_miss_count, miss_count)
            print(f"{problem_name:14}{sampler_name:36}{distance:9.3f}{bounds.mean():12.3f}{miss_count:8}", flush=True)
    allowed_miss_count = compute_max_miss_count(options.runs, options.delta)
    print(f"Maximum misses in {options.runs} runs: {max_miss_count}. Binomial error allows {allowed_miss_count}.")
    raise SystemExit(int(max_miss_count > allowed_miss_count))


if __name__ == "__main__":
    main()
