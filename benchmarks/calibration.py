"""Measures the coverage and width of the intervals on samplers whose distances are known exactly.

    python -m benchmarks.calibration [--runs 200] [--sizes 0 4 10 18 30] [--cross] [--log FILE]

Without --cross each sampler runs at each size under one weighting, assigned round-robin.
"""

import argparse
import contextlib
import json
import math
import os
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy.stats import binom

from benchmarks.synthetic import (
    SAMPLERS,
    WEIGHTINGS,
    ClockSeededSampler,
    ProductDistribution,
    RepeatedRowsSampler,
    build_comparison,
    compute_marginal_distances,
)
from samplercheck.core.seeds import derive_seed
from samplercheck.engine.estimator_run import EstimatorRun
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.estimators.marginal.estimator import MarginalDistanceEstimator
from samplercheck.estimators.output.estimator import OutputDistanceEstimator
from samplercheck.estimators.subcond.estimator import SubcondDistanceEstimator
from samplercheck.reports.renderers.markdown import render_markdown_table
from samplercheck.runtime.executor import InProcessExecutor, SharedValue
from samplercheck.runtime.resource_limits import count_usable_cores
from samplercheck.runtime.task_runner import Deadline, TaskRunner
from samplercheck.session.seed_probe import probe_seed_behavior
from samplercheck.session.session import Session

ESTIMATORS = {
    "output": OutputDistanceEstimator(),
    "subcond": SubcondDistanceEstimator(),
    "marginal": MarginalDistanceEstimator(),
}
SAMPLE_BUDGET = 2_000_000


class CalibrationCase(NamedTuple):
    sampler: str
    free_variable_count: int
    weighting: str = "uniform"
    black_box_ref: bool = False
    """The reference is an exact sampler with repeated rows, instead of the known distribution."""


def create_session(comparison, seed, budget=math.inf):
    return Session(TaskRunner(InProcessExecutor(), Deadline()), SharedValue(comparison), seed, budget)


def estimate_distance(comparison, name, precision, seed, budget=SAMPLE_BUDGET):
    return run_estimator(comparison, name, precision, seed, budget)[name]


def run_estimator(comparison, name, precision, seed, budget=SAMPLE_BUDGET):
    """Return every distance that the estimator `name` bounds, by report key."""
    session = create_session(comparison, derive_seed(seed, name), budget)
    estimator_run = EstimatorRun(name, ESTIMATORS[name], session, precision)
    estimator_run.run_until_stopped()
    return estimator_run.build_distances()


@contextlib.contextmanager
def simulate_clock(start):
    """Patch `time`: each `time.time()` advances a simulated clock by 1 ms, and `time.sleep()` returns at once."""
    now = [float(start)]

    def advance_clock(seconds=0.001):
        now[0] += seconds
        return now[0]

    with mock.patch.object(time, "time", advance_clock), mock.patch.object(time, "sleep", advance_clock):
        yield


def run_case(case, run_count, precision, names=tuple(ESTIMATORS)):
    """Return the miss count, mean width and mean sample count for each distance. An empty interval is a miss.

    For `marginal`, a miss of `mean_marginal` counts too. It is omitted where its true value cannot be enumerated.
    """
    target = ProductDistribution.from_weighting(case.free_variable_count, case.weighting)
    batch_size = 64 if case.free_variable_count < 24 else 256
    sampler = SAMPLERS[case.sampler](target, batch_size)
    true_distances = {
        "output": sampler.output,
        "subcond": sampler.subcond,
        **(compute_marginal_distances(sampler) or {}),
    }
    results = {name: [] for name in names if name in true_distances}
    for run_index in range(run_count):
        seed = derive_seed(run_index, *case)
        comparison = build_comparison(
            sampler, ref=RepeatedRowsSampler(target, batch_size) if case.black_box_ref else None
        )
        with simulate_clock(seed % 2**20 * 2**20 + run_index / run_count):
            if (
                isinstance(sampler, ClockSeededSampler)
                and probe_seed_behavior(create_session(comparison, seed), "test").is_clock_seeded
            ):
                comparison = replace(comparison, test=replace(comparison.test, is_rate_limited=True))
            for name, measurements in results.items():
                distances = run_estimator(comparison, name, precision, seed)
                is_covered = all(
                    distance.lower - 1e-9 <= true_distances[key] <= distance.upper + 1e-9
                    and distance.stopped != "inconsistent"
                    for key, distance in distances.items()
                )
                distance = distances[name]
                measurements.append((run_count * (not is_covered), distance.upper - distance.lower, distance.samples))
    return {name: np.mean(measurements, axis=0).round(4).tolist() for name, measurements in results.items()}


def compute_max_miss_count(run_count, delta):
    """Return the 99.9% quantile of the miss count of an estimator whose error probability is exactly `delta`."""
    return int(binom.ppf(0.999, run_count, delta))


def generate_cases(samplers, sizes, *, cross, black_box_ref):
    for free_variable_count in sizes:
        for sampler in samplers:
            weighting_index = (list(SAMPLERS).index(sampler) + free_variable_count // 4) % 3
            if weighting_index == 0 and sampler == "ignores weights":
                weighting_index = 1  # Uniform weights would make this sampler exact.
            if not free_variable_count:
                weightings = ["uniform"]
            elif cross:
                weightings = WEIGHTINGS
            else:
                weightings = [WEIGHTINGS[weighting_index]]
            for weighting in weightings:
                yield CalibrationCase(sampler, free_variable_count, weighting, black_box_ref)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--sizes", type=int, nargs="+", default=[0, 4, 10, 18, 30], help="log2 of the solutions")
    parser.add_argument("--samplers", nargs="+", default=list(SAMPLERS), choices=SAMPLERS, metavar="NAME")
    parser.add_argument("--distances", nargs="+", default=list(ESTIMATORS), choices=ESTIMATORS)
    parser.add_argument("--cross", action="store_true", help="every weighting at every size")
    parser.add_argument("--black-box-ref", action="store_true")
    parser.add_argument("--epsilon", type=float, default=0.1)
    parser.add_argument("--delta", type=float, default=0.05)
    parser.add_argument("--jobs", type=int, default=count_usable_cores())
    parser.add_argument("--log", type=Path, help="append finished cases to this file, and skip those in it")
    options = parser.parse_args()
    precision = PrecisionTarget(options.epsilon, options.delta)
    cases = list(
        generate_cases(options.samplers, options.sizes, cross=options.cross, black_box_ref=options.black_box_ref)
    )
    log_lines = options.log.read_text().splitlines() if options.log and options.log.exists() else []
    parameters = [options.runs, *precision, *options.distances]
    results = {
        CalibrationCase(*case): result
        for case, logged_parameters, result in map(json.loads, log_lines)
        if logged_parameters == parameters
    }
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        futures = {
            case: pool.submit(run_case, case, options.runs, precision, options.distances)
            for case in cases
            if case not in results
        }
        for case, future in futures.items():
            results[case] = future.result()
            with (options.log or Path(os.devnull)).open("a") as log:
                print(json.dumps([case, parameters, results[case]]), file=log)
    for name in options.distances:
        print(f"{name}: misses in {options.runs} runs (mean width)\n\n{render_table(cases, results, name)}")
    max_miss_count = max(results[case][name][0] for case in cases for name in results[case])
    allowed_miss_count = compute_max_miss_count(options.runs, options.delta)
    print(f"Maximum misses in a case: {max_miss_count:.0f}. Binomial error allows {allowed_miss_count}.")
    raise SystemExit(int(max_miss_count > allowed_miss_count))


def render_table(cases, results, name):
    sizes = list(dict.fromkeys(case.free_variable_count for case in cases))
    rows = {}
    for case in cases:
        if name not in results[case]:
            continue
        miss_count, width, _ = results[case][name]
        row = rows.setdefault(case.sampler, {free_variable_count: [] for free_variable_count in sizes})
        row[case.free_variable_count].append(f"{case.weighting[0].upper()} {miss_count:.0f} ({width:.2f})")
    lines = [[sampler, *(", ".join(entries) or "-" for entries in row.values())] for sampler, row in rows.items()]
    return render_markdown_table(["sampler", *(f"N = 2^{free_variable_count}" for free_variable_count in sizes)], lines)


if __name__ == "__main__":
    main()
