"""Time and verdicts of gates by the marginal distance on feature models.

    python -m benchmarks.release_gate --exact BusyBox.cnf eCos.cnf --suite toybox.cnf axTLS.cnf BusyBox.cnf [--seeds 20]

The functions `sample_cmsgen` and `sample_regressed` are the two releases.
"""

import argparse
from pathlib import Path

import numpy as np
import pycmsgen

from benchmarks.measurement import format_interval, measure_command, print_table

_REPLACED_FRACTION = 0.4


def sample_cmsgen(formula, count, seed):
    solver = pycmsgen.Solver(seed=seed)
    solver.add_clauses([[formula.variables, -formula.variables], *formula.clauses])
    return np.array([solver.solve()[1] for _ in range(count)], bool)[:, formula.sampling_set]


def sample_regressed(formula, count, seed):
    """Replace 40% of the rows by the row with the most true variables."""
    rows = sample_cmsgen(formula, count, seed)
    rows[: round(_REPLACED_FRACTION * count)] = rows[rows.sum(axis=1).argmax()].copy()
    return rows


def run_gate(title, formulas, seed, *options):
    """Run one gate, and return a table row."""
    run = measure_command("gate", *formulas, "--method", "marginal", *options, "--seed", seed, "--json", "-")
    results = run.report["results"]
    sample_count = sum(result["samples"] + (result["against"] or {"samples": 0})["samples"] for result in results)
    intervals = "; ".join(f"{result['verdict']} {format_interval(result['marginal'])}" for result in results)
    return [title, seed, run.report["verdict"], intervals, f"{sample_count:.1e}", f"{run.wall_seconds:.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--exact", nargs="*", default=[], type=Path, help="formulas on which waps should pass at 0.02")
    parser.add_argument("--suite", nargs="*", default=[], type=Path, help="formulas on which to compare the releases")
    parser.add_argument("--seeds", type=int, default=1, help="the number of seeds for the unchanged release")
    options = parser.parse_args()
    old, new = (f"py:{__file__}:{function.__name__}" for function in (sample_cmsgen, sample_regressed))
    rows = [run_gate(f"waps on {path.name}", [path], 1, "--test", "waps", "--max-tv", 0.02) for path in options.exact]
    if options.suite:
        increase = "--against", old, "--max-increase", 0.05
        rows += [
            run_gate("regressed", options.suite, 1, "--test", new, *increase),
            run_gate("regressed, --allow-dependent", options.suite, 1, "--test", new, *increase, "--allow-dependent"),
            run_gate(
                "regressed, --ref OLD, last formula",
                options.suite[-1:],
                1,
                *("--test", new, "--ref", old, "--max-tv", 0.05, "--allow-dependent"),
            ),
        ]
        for seed in range(1, options.seeds + 1):
            rows.append(run_gate("unchanged", options.suite, seed, "--test", old, *increase))
    print_table("Marginal gates", ["gate", "seed", "verdict", "each formula", "samples", "seconds"], rows)


if __name__ == "__main__":
    main()
