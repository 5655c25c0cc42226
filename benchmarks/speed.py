"""The cost of audits, through the installed command and the Python API.

    python -m benchmarks.speed [survey] [startup] [table1] [accurate] [precise] [targets] [--formulas DIRECTORY ...]

`survey`, `startup` and `accurate` generate their inputs. The others find public formulas in the --formulas directories.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pycmsgen

import samplercheck
from benchmarks import inputs
from benchmarks.measurement import (
    EXAMPLES,
    FORMULA_DIRECTORY,
    compute_geometric_mean,
    format_interval,
    measure_command,
    measure_tv,
    print_table,
)
from benchmarks.startup import measure_startup
from benchmarks.survey import Survey
from samplercheck.cnf.ddnnf.compiler import compile_formula
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.cnf.sat_solvers import load_into_solver
from samplercheck.core.files import read_text
from samplercheck.reports.number_format import format_count

TABLE1 = ("s1196a_3_2", "53.sk_4_32", "s1238a_3_2", "27.sk_3_32", "s1196a_7_4", "s420_15_7", "111.sk_2_36")
CUBEPROBE_SAMPLES = {"avgdeg_3_008_0": 6.8e6, "avgdeg_3_008_4": 2.3e6}
PRECISE_SEED_COUNT = 5
ACCURATE_SEED_COUNT = 12


class SpeedBenchmark:
    def __init__(self, work_directory, options):
        self.work_directory = work_directory
        self.options = options
        self.seed = options.seed

    def find_formula(self, name):
        for directory in self.options.formulas:
            if (path := directory / f"{name}.cnf").exists():
                return path
        sys.exit(f"{name}.cnf is in none of the --formulas directories")

    def write_input(self, name, text):
        (self.work_directory / name).write_text(text)
        return self.work_directory / name

    def run_survey(self):
        Survey(self.work_directory, self.seed, self.options.only).run_all()

    def run_startup(self):
        measure_startup(self.work_directory, self.seed, self.options.older_command)

    def run_table1(self):
        """The default `tv` with CMSGen, against B: the time of a bare pycmsgen loop for 1e6 samples on one core."""
        rows = []
        metrics = []
        for name in TABLE1:
            path = self.find_formula(name)
            baseline_before = measure_baseline_seconds(path)
            measurement = measure_tv(path, "cmsgen", seed=self.seed)
            baseline_after = measure_baseline_seconds(path)
            output, subcond = measurement.report["output"], measurement.report["subcond"]
            assert output["converged"] and subcond["converged"]
            ratio = 2 * measurement.wall_seconds / (baseline_before + baseline_after)
            sampler_fraction = measurement.report["sampler_seconds"] / measurement.cpu_seconds
            metrics.append(
                (
                    output["samples"],
                    subcond["samples"],
                    measurement.wall_seconds,
                    ratio,
                    sampler_fraction,
                    measurement.peak_megabytes,
                )
            )
            rows.append([name, format_interval(output), format_interval(subcond), *_format_table1_cells(metrics[-1])])
        rows.append(
            [
                "geometric mean",
                "",
                "",
                *_format_table1_cells([compute_geometric_mean(column) for column in zip(*metrics, strict=True)]),
            ]
        )
        headings = (
            "output",
            "SUBCOND",
            "output samples",
            "SUBCOND samples",
            "seconds",
            "time / B",
            "CPU in sampler",
            "MB",
        )
        print_table("Table 1, CMSGen, defaults", ["formula", *headings], rows)

    def run_accurate(self):
        """The SUBCOND samples that bound an exact sampler. They vary by a factor of three between seeds."""
        formulas = {f"padded{size}": inputs.generate_padded_cnf(size, biased=False) for size in (30, 300)}
        formulas["tree300"] = inputs.generate_feature_tree_cnf(300, 1)
        rows = []
        with samplercheck.workers() as executor:
            for name, text in formulas.items():
                path = self.write_input(f"{name}.cnf", text)
                distances = [
                    samplercheck.tv(path, "waps", method="subcond", seed=self.seed + offset, executor=executor).subcond
                    for offset in range(ACCURATE_SEED_COUNT)
                ]
                assert all(distance.converged for distance in distances)
                counts = [distance.samples for distance in distances]
                rows.append([name, *(f"{statistic(counts):.3g}" for statistic in (statistics.mean, min, max))])
        print_table(f"SUBCOND samples of waps, {ACCURATE_SEED_COUNT} seeds", ["formula", "mean", "min", "max"], rows)

    def run_precise(self):
        """Use several seeds, because the sample count of the upper bound depends on the random collision count."""
        rows = []
        options = ("--method", "output", "--epsilon", 0.05)
        for name in TABLE1:
            runs = [
                measure_tv(self.find_formula(name), "cmsgen", *options, seed=self.seed + seed_offset)
                for seed_offset in range(PRECISE_SEED_COUNT)
            ]
            assert all(measurement.report["output"]["converged"] for measurement in runs)
            samples = sorted(measurement.report["output"]["samples"] for measurement in runs)
            seconds = statistics.median(measurement.wall_seconds for measurement in runs)
            metrics = (
                format_count(statistics.median(samples)),
                format_count(samples[0]),
                format_count(samples[-1]),
                f"{seconds:.0f}",
            )
            rows.append([name, format_interval(runs[0].report["output"]), *metrics])
        headings = ["formula", "first interval", "median samples", "min", "max", "median seconds"]
        print_table(f"Output distance at epsilon 0.05, CMSGen, {PRECISE_SEED_COUNT} seeds", headings, rows)

    def run_targets(self):
        parts = self._measure_sample_targets, self._measure_time_targets, self._measure_scaling_targets
        print_table("Other targets", ["what", "measured"], [row for part in parts for row in part()])

    def _measure_sample_targets(self):
        subcond = measure_tv(
            self.find_formula("s1196a_3_2"), "waps", "--method", "subcond", "--epsilon", 0.05, seed=self.seed
        ).report["subcond"]
        yield "waps on s1196a_3_2, SUBCOND", f"{format_interval(subcond)} in {format_count(subcond['samples'])} samples"
        with samplercheck.workers() as executor:
            for name, published in CUBEPROBE_SAMPLES.items():
                options = {"method": "subcond", "epsilon": 0.3, "delta": 0.2, "executor": executor}
                sample_counts = [
                    samplercheck.tv(self.find_formula(name), "cmsgen", seed=seed, **options).subcond.samples
                    for seed in range(20)
                ]
                mean = statistics.mean(sample_counts)
                yield (
                    f"{name}, SUBCOND at epsilon 0.3, delta 0.2, 20 seeds",
                    f"mean {mean:.0f} samples, max {max(sample_counts)}: "
                    f"{published / mean:.0f} times fewer than CubeProbe",
                )

    def _measure_time_targets(self):
        yield "--help", f"{min(measure_command('--help').wall_seconds for _ in range(5)):.2f} s"
        seconds = statistics.median(
            measure_tv(self.find_formula("avgdeg_3_008_2"), "cmsgen", seed=seed).wall_seconds for seed in range(5)
        )
        yield "default tv on avgdeg_3_008_2 (630 solutions)", f"{seconds:.1f} s"
        huge = self.write_input("huge.cnf", inputs.generate_circuit_cnf(24, 333_333, self.seed))
        read_script = (
            f"from samplercheck.cnf.formats.dimacs_reader import parse_dimacs; "
            f"from samplercheck.core.files import read_text; parse_dimacs(read_text({json.dumps(str(huge))}))"
        )
        yield (
            "reading a million clauses, with start-up",
            f"{measure_command('-c', read_script, program=sys.executable).wall_seconds:.1f} s",
        )
        references = [compile_formula(parse_dimacs(read_text(self.find_formula(name))), 60) for name in TABLE1]
        max_seconds = max(measure_seconds(lambda exact=exact: exact.draw((), 10**6, 0)) for exact in references)
        yield "reference draws a second, slowest of Table 1", format_count(1e6 / max_seconds)
        speedups = ", ".join(f"{speedup:.2f}" for speedup in sorted(self._measure_two_core_speedup() for _ in range(3)))
        yield "two cores against one, s1196a_3_2, in three pairs of runs", f"{speedups} times"

    def _measure_two_core_speedup(self):
        serial_seconds, parallel_seconds = (
            measure_tv(self.find_formula("s1196a_3_2"), "cmsgen", "--jobs", jobs, seed=self.seed).wall_seconds
            for jobs in (1, 2)
        )
        return serial_seconds / parallel_seconds

    def _measure_scaling_targets(self):
        for biased in (False, True):
            paths = [
                self.write_input(f"padded{size}.cnf", inputs.generate_padded_cnf(size, biased=biased))
                for size in (30, 300)
            ]
            small_run, large_run = (
                measure_tv(path, "cmsgen", "--method", "subcond", seed=self.seed).report["subcond"] for path in paths
            )
            yield (
                f"SUBCOND samples, 300 variables against 30, distance {format_interval(small_run)}",
                f"{large_run['samples'] / small_run['samples']:.0f} times",
            )
        path = self.find_formula("s420_15_7")
        for batch in (64, 1024):
            options = "--method", "output", "--epsilon", 0.001, "--batch", batch, "--max-samples"
            small_run, large_run = (measure_tv(path, "waps", *options, budget, seed=self.seed) for budget in (1e7, 4e7))
            row_count = large_run.report["samples"] - small_run.report["samples"]
            bytes_per_row = (large_run.peak_megabytes - small_run.peak_megabytes) * 2**20 / row_count
            yield (
                f"peak memory for each further row of 34 variables, {batch} to a call",
                f"{bytes_per_row:.1f} bytes; {large_run.peak_megabytes:.0f} MB at 4e7 rows",
            )


def measure_seconds(action):
    start_time = time.perf_counter()
    action()
    return time.perf_counter() - start_time


def measure_baseline_seconds(path, sample_count=25_000):
    solver = load_into_solver(pycmsgen.Solver(seed=1), parse_dimacs(read_text(path)))
    solver.solve()
    return measure_seconds(lambda: all(solver.solve() for _ in range(sample_count))) * 1e6 / sample_count


def _format_table1_cells(metrics):
    output, subcond, seconds, ratio, sampler_fraction, megabytes = metrics
    return (
        format_count(output),
        format_count(subcond),
        f"{seconds:.0f}",
        f"{ratio:.2f}",
        f"{sampler_fraction:.0%}",
        f"{megabytes:.0f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["survey", "startup", "table1", "accurate", "precise", "targets"])
    parser.add_argument("--formulas", type=Path, nargs="+", default=[FORMULA_DIRECTORY])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", metavar="REGEX", help="Run only the survey's rows with such a label.")
    parser.add_argument("--older-command", help="The `samplercheck` of another version, for `startup` to compare with.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work_directory:
        # The first run after installing compiles the kernels, which no later run repeats.
        measure_tv(EXAMPLES / "features.cnf", "sts")
        for part in options.parts:
            getattr(SpeedBenchmark(Path(work_directory), options), f"run_{part}")()


if __name__ == "__main__":
    main()
