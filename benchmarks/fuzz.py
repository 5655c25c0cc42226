"""Time and size of the formulas that `fuzz --max-tv 0.2` finds, and its false finds on the exact sampler.

    python -m benchmarks.fuzz [--samplers cmsgen pysat sts] [--seeds 5] [--exact-runs 100] [--exact-max-samples 500000]

The targets: a find within 60 s, of at most 8 variables (24 for sts); and finds in at most 5% of the runs on waps.
"""

import argparse
import sys
import time

import samplercheck
from benchmarks.measurement import format_interval, measure_command, print_table
from samplercheck.runtime.executor import InProcessExecutor

_MAX_TV = 0.2


def measure_find(sampler, seed):
    """Run the command once, and return a table row."""
    run = measure_command("fuzz", "--test", sampler, "--max-tv", _MAX_TV, "--seed", seed, "--json", "-")
    report = run.report
    find = report["find"] or {"variables": "no find", "family": "-"}
    costs = f"{report['samples']:.1e}", f"{run.wall_seconds:.0f}", f"{run.cpu_seconds:.0f}"
    return [sampler, seed, find["variables"], find["family"], format_interval(report["audit"]["output"]), *costs]


def count_false_finds(run_count, max_samples):
    """Return a table row. A lower bound above 0 would be a false find at any `max_tv` below it."""
    records, start_seconds = [], time.process_time()
    for seed in range(1, run_count + 1):
        record = samplercheck.fuzz(
            "waps", max_tv=_MAX_TV, seed=seed, max_samples=max_samples, executor=InProcessExecutor()
        )
        print(f"waps, seed {seed}: {record.verdict}, lower bound {record.audit.output.lower:.3f}", file=sys.stderr)
        records.append(record)
    return [
        run_count,
        sum(record.formulas for record in records),
        sum(record.confirmations for record in records),
        sum(record.find is not None for record in records),
        sum(record.audit.output.lower > 0 for record in records),
        f"{time.process_time() - start_seconds:.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--samplers", nargs="*", default=["cmsgen", "pysat", "sts"])
    parser.add_argument("--seeds", type=int, default=5, help="the number of runs for each of the samplers")
    parser.add_argument("--exact-runs", type=int, default=100, help="the number of runs on waps")
    parser.add_argument("--exact-max-samples", type=int, help="their search budget, if not the default")
    options = parser.parse_args()
    if options.samplers:
        rows = [measure_find(sampler, seed) for sampler in options.samplers for seed in range(1, options.seeds + 1)]
        headings = ["sampler", "seed", "variables", "family", "interval", "samples", "seconds", "CPU seconds"]
        print_table("Finds", headings, rows)
    if options.exact_runs:
        headings = ["runs", "formulas", "confirmations", "finds", "lower bounds above 0", "CPU seconds of this process"]
        print_table("False finds on waps", headings, [count_false_finds(options.exact_runs, options.exact_max_samples)])


if __name__ == "__main__":
    main()
