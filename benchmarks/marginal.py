"""Measures the cost and the width of the marginal distances, through the installed command.

    python -m benchmarks.marginal [FORMULA ...] [--cases planted large default]

On each FORMULA it bounds `waps` to 0.02, and ranks samplers by `mean_marginal`. The cases use generated formulas.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.inputs import format_dimacs
from benchmarks.measurement import measure_tv, print_table

PLANTED_VARIABLES = (57, 1801)
CASES = {
    "planted": (2000, f"py:{__file__}:draw_planted_rows", "--method marginal --epsilon 0.025 --max-samples 50000"),
    "large": (30_000, "waps", "--method marginal"),
    "default": (30_000, "cmsgen", "--timeout 90"),
}
"""The variable count, the sampler and the options of each case."""


def draw_planted_rows(problem, count, seed):
    """Return uniform rows in which one pair is equal with probability 0.6, which is a distance of 0.1."""
    generator = np.random.default_rng(seed)
    rows = generator.integers(2, size=(count, CASES["planted"][0]), dtype=np.bool_)
    is_copied = generator.random(count) < 0.2
    rows[is_copied, PLANTED_VARIABLES[1] - 1] = rows[is_copied, PLANTED_VARIABLES[0] - 1]
    return rows


def measure_case(name, formula, test, options):
    measurement = measure_tv(formula, test, *options.split())
    report = measurement.report
    return [
        name,
        test.rpartition(":")[2],
        *(
            f"{report[key]['lower']:.3f} to {report[key]['upper']:.3f}" if report[key] else "-"
            for key in ("marginal", "mean_marginal")
        ),
        " ".join(report["worst_pairs"][0]["names"]) if report["worst_pairs"] else "-",
        report["samples"],
        f"{measurement.wall_seconds:.0f}",
        f"{measurement.cpu_seconds:.0f}",
        f"{measurement.peak_megabytes:.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("formulas", nargs="*", type=Path, metavar="FORMULA")
    parser.add_argument("--cases", nargs="*", default=list(CASES), choices=CASES)
    parser.add_argument("--samplers", nargs="+", default=["waps", "sts", "cmsgen"], help="the samplers to rank")
    options = parser.parse_args()
    rows = [
        measure_case(formula.name, formula, test, "--method marginal --epsilon 0.01 --max-samples 500000")
        for formula in options.formulas
        for test in options.samplers
    ]
    with tempfile.TemporaryDirectory() as directory:
        for name in options.cases:
            variable_count, test, tv_options = CASES[name]
            formula = Path(directory, f"{name}.cnf")
            # Without clauses no two columns are equal, which is the most expensive case.
            formula.write_text(format_dimacs(variable_count, []))
            rows.append(measure_case(name, formula, test, tv_options))
    headings = ["case", "sampler", "marginal", "mean_marginal", "worst pair", "samples", "seconds", "CPU seconds", "MB"]
    print_table("Marginal distances", headings, rows)


if __name__ == "__main__":
    main()
