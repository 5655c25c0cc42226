"""Measures the coverage of the SUBCOND lower bound from truncated paths, on samplers with known distances.

python -m benchmarks.truncation_calibration [--runs 200] [--size 18] [--calls 300 3000] [--delta 0.05]
"""

import argparse

import numpy as np

from benchmarks.calibration import compute_max_miss_count, create_session
from benchmarks.measurement import print_table
from benchmarks.synthetic import SAMPLERS, WEIGHTINGS, ProductDistribution, build_comparison
from samplercheck.core.seeds import derive_seed
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.estimators.subcond.prefix_bound import estimate_prefix_lower_bound

BATCH_SIZE = 64
# The engine refuses a sampler that is seeded by the clock before any estimator starts.
SAMPLER_NAMES = [name for name in SAMPLERS if name != "clock seed"]


def compute_lower_bounds(sampler, call_count, delta, run_count):
    """Return the largest lower bound that each of `run_count` seeded runs yields."""
    lower_bounds = []
    for run_index in range(run_count):
        seed = derive_seed(run_index, call_count, type(sampler).__name__)
        session = create_session(build_comparison(sampler), seed, call_count * sampler.batch_size)
        generator = estimate_prefix_lower_bound(session, PrecisionTarget(0.1, delta), 1e9)
        lower_bounds.append(max(bounds.lower for bounds in generator))
        assert session.counters.call_count <= call_count
    return np.array(lower_bounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--size", type=int, default=18, help="log2 of the solutions")
    parser.add_argument("--calls", type=int, nargs="+", default=[300, 3000], help="budgets, in calls")
    parser.add_argument("--delta", type=float, default=0.05)
    options = parser.parse_args()
    rows, max_miss_count = [], 0
    for index, name in enumerate(SAMPLER_NAMES):
        target = ProductDistribution.from_weighting(options.size, WEIGHTINGS[(index + 2) % len(WEIGHTINGS)])
        sampler = SAMPLERS[name](target, BATCH_SIZE)
        rows.append([name, f"{sampler.subcond:.2f}"])
        for call_count in options.calls:
            lower_bounds = compute_lower_bounds(sampler, call_count, options.delta, options.runs)
            miss_count = int((lower_bounds > sampler.subcond + 1e-9).sum())
            max_miss_count = max(max_miss_count, miss_count)
            rows[-1].append(f"{miss_count} ({lower_bounds.mean():.2f})")
    headings = ["sampler", "distance", *(f"{call_count} calls" for call_count in options.calls)]
    print_table(f"Misses in {options.runs} runs (mean lower bound)", headings, rows)
    allowed_miss_count = compute_max_miss_count(options.runs, options.delta)
    print(f"Maximum misses in a case: {max_miss_count}. Binomial error allows {allowed_miss_count}.")
    raise SystemExit(int(max_miss_count > allowed_miss_count))


if __name__ == "__main__":
    main()
