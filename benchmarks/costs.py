"""Samples against epsilon for the SUBCOND distance: samplercheck, CubeProbe and DistEstimate.

    python -m benchmarks.costs avgdeg_3_008_0.cnf PLOT.svg

It also runs DistEstimate to completion, and samplercheck's estimator, on a two-variable formula.
"""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import samplercheck
from benchmarks.measurement import print_table
from benchmarks.speed import CUBEPROBE_SAMPLES
from samplercheck.estimators.subcond import dist_estimate
from samplercheck.reports.number_format import format_count, format_interval

DELTA = 0.2
EPSILONS = (0.3, 0.2, 0.1, 0.05, 0.03)


def compute_cubeprobe_cost(epsilon, dimensions):
    """Return CubeProbe's outcome count times its hit count per variable, which is proportional to its sample count."""
    outcome_count = math.ceil(2 * math.log(4 / DELTA) / epsilon**2)
    inner_epsilon = epsilon / (1 + epsilon) / 1.107
    hit_count = 2 * dimensions * math.log(4 * dimensions * outcome_count / DELTA) / inner_epsilon**2
    return outcome_count * hit_count / (1 - 4 * inner_epsilon / (3 * math.sqrt(dimensions)))


def plot_sample_counts(formula, output_path, executor):
    options = {"method": "subcond", "delta": DELTA, "executor": executor}
    records = [
        [samplercheck.tv(formula, "cmsgen", epsilon=epsilon, seed=seed, **options) for seed in range(3)]
        for epsilon in EPSILONS
    ]
    measured_counts = [np.mean([record.subcond.samples for record in runs]) for runs in records]
    dimensions = records[0][0].formula.dimensions
    published_count = CUBEPROBE_SAMPLES[formula.stem]
    cubeprobe_counts = [
        published_count * compute_cubeprobe_cost(epsilon, dimensions) / compute_cubeprobe_cost(0.3, dimensions)
        for epsilon in EPSILONS
    ]
    figure = Figure(figsize=(6.5, 4.2), layout="constrained")
    axes = figure.subplots()
    computed_style = {"marker": "o", "markerfacecolor": "white", "linestyle": "--"}
    core_counts = [dist_estimate.compute_expected_query_count(dimensions, epsilon, 1) for epsilon in EPSILONS]
    axes.loglog(EPSILONS, core_counts, color="C3", label="one DistEstimateCore, computed", **computed_style)
    axes.loglog(EPSILONS, cubeprobe_counts, color="C1", label="CubeProbe, computed", **computed_style)
    axes.loglog(0.3, published_count, "s", color="C1", label="CubeProbe, run by its authors")
    axes.loglog(EPSILONS, measured_counts, "o-", color="C0", label="samplercheck, run (mean of 3 seeds)")
    axes.set(xlabel="epsilon", ylabel="samples", title=f"SUBCOND distance of CMSGen on {formula.stem}, delta {DELTA}")
    axes.set_xticks(EPSILONS, map(str, EPSILONS))
    axes.set_ylim(top=max(core_counts) * 300)
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(loc="upper right", frameon=False)
    figure.savefig(output_path, dpi=110)
    print_table("Samples", ["epsilon", "samplercheck"], zip(EPSILONS, map(format_count, measured_counts), strict=True))


def compare_with_dist_estimate(executor):
    """One DistEstimateCore is correct with probability 5/6, so samplercheck's estimator gets delta = 1/6."""
    with tempfile.TemporaryDirectory() as directory:
        formula = Path(directory, "either.cnf")
        formula.write_text("p cnf 2 1\n1 2 0\n")
        options = {"epsilon": 0.5, "delta": 1 / 6, "seed": 1, "max_samples": 10**8, "executor": executor}
        rows = []
        for method, rounds in (("paper", 1), ("subcond", None)):
            distance = samplercheck.tv(formula, "cmsgen", method=method, rounds=rounds, **options).subcond
            rows.append(
                [
                    method,
                    f"{distance.estimate:.3f}",
                    format_interval(distance.lower, distance.upper),
                    format_count(distance.samples),
                    f"{distance.seconds:.2f}",
                ]
            )
    print_table(
        "CMSGen on the clause (1 2), whose SUBCOND distance is 1/24",
        ["method", "estimate", "interval", "samples", "seconds"],
        rows,
    )


if __name__ == "__main__":
    with samplercheck.workers() as pool:
        plot_sample_counts(Path(sys.argv[1]), sys.argv[2], pool)
        compare_with_dist_estimate(pool)
