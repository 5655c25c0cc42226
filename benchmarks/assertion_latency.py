"""Time `assert_close` in a warm process, on a formula with 100 solutions.

python -m benchmarks.assertion_latency --runs 10
"""

import argparse
import statistics
import time

import numpy as np

import samplercheck

SOLUTION_COUNT = 100
SHIFTS = np.arange(7)
CLAUSES = [[-7, -6, -literal] for literal in (3, 4, 5)]
"""The 7-bit numbers below 100; variable 1 is the least significant bit."""


def draw_solutions(count, seed):
    return (np.random.default_rng(seed).integers(SOLUTION_COUNT, size=(count, 1)) >> SHIFTS & 1).astype(bool)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=10)
    run_count = parser.parse_args().runs
    for name, sampler in ("callable", draw_solutions), ("waps", "waps"):
        durations = []
        for seed in range(run_count + 1):
            start_time = time.perf_counter()
            samplercheck.assert_close(CLAUSES, sampler, max_tv=0.05, seed=seed)
            durations.append(time.perf_counter() - start_time)
        print(f"{name}: first call {durations[0]:.2f} s, then a median of {statistics.median(durations[1:]):.2f} s")


if __name__ == "__main__":
    main()
