"""The order in configs/ranking.yaml, and false positives of modbit: python -m benchmarks.ranking {order,modbit}"""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import binom

from benchmarks.measurement import measure_command, print_table
from samplercheck.audit.results import load_results
from samplercheck.core.packed_rows import pack_rows
from samplercheck.reports.comparison.ranking import build_ranking
from samplercheck.stats.goodness_of_fit import run_modbit_test
from samplercheck.stats.sample_split import split_calls

CONFIG_PATH = Path(__file__).parent.parent / "configs" / "ranking.yaml"
EXPECTED_ORDER = ["WAPS", "STS", "CMSGen", "PySAT"]
DELTA = 0.05
CALL_SHAPE = 200, 16
COLUMN_COUNT = 40
PROBABILITY = 0.3


def measure_order(output_directory):
    run = measure_command("batch", CONFIG_PATH, "--out", output_directory, "--jobs", 2)
    assert run.exit_code == 0, "the batch failed; run python -m scripts.download_feature_models first"
    ranking = build_ranking(load_results([output_directory]))
    assert ranking.is_simultaneous and ranking.distance == "mean_marginal"
    intervals_by_name = {sampler.group.name: sampler.intervals[ranking.distance] for sampler in ranking.samplers}
    rows = []
    for target in ranking.list_targets(ranking.distance):
        intervals = [intervals_by_name[name][target] for name in EXPECTED_ORDER]
        pairs = list(itertools.combinations(intervals, 2))
        rows.append(
            [
                target.benchmark,
                *(f"{interval.lower:.4f} to {interval.upper:.4f}" for interval in intervals),
                f"{sum(first.upper < second.lower for first, second in pairs)} of {len(pairs)}",
                sum(second.upper < first.lower for first, second in pairs),
            ]
        )
    title = f"Mean marginal distances, in {run.cpu_seconds:.0f} CPU seconds and {run.wall_seconds:.0f} wall seconds"
    print_table(title, ["formula", *EXPECTED_ORDER, "pairs in this order", "pairs in reverse"], rows)


def draw_calls(generator, redraw_probability):
    """Each row is exact. It keeps each value of the previous row of its call, except with `redraw_probability`."""
    rows = generator.random((*CALL_SHAPE, COLUMN_COUNT)) < PROBABILITY
    for index in range(1, CALL_SHAPE[1]):
        is_kept = generator.random(rows[:, index].shape) >= redraw_probability
        rows[:, index][is_kept] = rows[:, index - 1][is_kept]
    return pack_rows(rows)


def measure_modbit(run_count):
    distribution = binom.pmf(range(COLUMN_COUNT + 1), COLUMN_COUNT, PROBABILITY)
    rows = []
    for name, redraw_probability in {"independent": 1, "a slow Markov chain": 0.05, "all equal": 0}.items():
        failure_counts = [0, 0]
        for seed in range(run_count):
            generator = np.random.default_rng(seed)
            calls, ref_calls = draw_calls(generator, redraw_probability), draw_calls(generator, 1)
            for index, sides in enumerate([[calls], [calls, ref_calls]]):
                failure_counts[index] += run_modbit_test(split_calls(sides), distribution, DELTA).p_value < DELTA
        rows.append([name, *failure_counts])
    title = f"False positives in {run_count} runs at delta {DELTA}"
    print_table(title, ["rows of a call", "exact reference", "sampler as reference"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["order", "modbit"])
    parser.add_argument("--out", help="keep the batch in this new directory")
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    if options.benchmark == "modbit":
        measure_modbit(options.runs)
    else:
        with tempfile.TemporaryDirectory() as directory:
            measure_order(options.out or directory)


if __name__ == "__main__":
    main()
