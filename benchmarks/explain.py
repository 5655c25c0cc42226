"""The witnesses, the cost and the false positive rate of `explain`.

python -m benchmarks.explain witnesses FORMULA... [--test cmsgen] [--seeds 1]
python -m benchmarks.explain alarms FORMULA... [--test waps] [--seeds 200] [--max-samples N]
python -m benchmarks.explain distinct FORMULA... [--seeds 200] [--rows 1000]
python -m benchmarks.explain recording FORMULA... [--test cmsgen] [--rows 5000]
python -m benchmarks.explain mcmc FORMULA... [--test cmsgen]
python -m benchmarks.explain beta [--seeds 200] [--rows 128]
"""

import argparse
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.measurement import measure_command, print_table
from samplercheck import workers
from samplercheck.audit.explain import explain
from samplercheck.core.subcube import row_to_subcube
from samplercheck.ising.mcmc.glauber_kernel import GlauberKernel
from samplercheck.ising.model import IsingModel
from samplercheck.reports.conclusion import describe_witness
from samplercheck.stats.pseudolikelihood import estimate_scale
from tests.support.explain_harness import ExplainHarness, get_failed_checks

# A run spends most of its time sleeping in the seed probe.
_CONCURRENT_RUN_COUNT = 8
_BURN_IN_TRANSITION_COUNT = 50
_TIMING_HEADINGS = ["formula", "samples", "witness: observed, expected", "seconds", "CPU seconds", "peak MB"]


def print_witnesses(arguments: argparse.Namespace) -> None:
    with workers() as executor:
        for path in arguments.formulas:
            for seed in range(1, 1 + (arguments.seeds or 1)):
                record = explain(
                    path, arguments.test or "cmsgen", executor=executor, seed=seed, max_samples=arguments.max_samples
                )
                description = describe_witness(record.witness) if record.witness else "no witness"
                print(f"{path.stem}: {description}; {record.samples:,} samples, {record.seconds:.0f} s", flush=True)


def count_false_positives(arguments: argparse.Namespace) -> None:
    for path in arguments.formulas:
        harness = ExplainHarness(path)
        options = {"batch": None, "max_samples": arguments.max_samples or 100_000}
        with ThreadPoolExecutor(_CONCURRENT_RUN_COUNT) as threads:
            runs = [
                threads.submit(harness.run_explain, arguments.test or "waps", seed=seed, **options)
                for seed in range(arguments.seeds or 200)
            ]
        failures = [get_failed_checks(run.result()) | ({"witness"} if run.result().witness else set()) for run in runs]
        counts = Counter(name for names in failures for name in names)
        print(
            f"{path.stem}: {sum(map(bool, failures))} of {len(runs)} runs had a false positive {dict(counts)}",
            flush=True,
        )


def count_distinct_row_witnesses(arguments: argparse.Namespace) -> None:
    """Explain files of exact rows, drawn without replacement. A formula must be unweighted and enumerable."""
    for path in arguments.formulas:
        harness, counts, run_count = ExplainHarness(path), Counter(), arguments.seeds or 200
        solutions = harness.problem.compile_distribution().enumerate_outcomes(2**20)
        lines = [" ".join(map(str, [*harness.problem.get_user_literals(row_to_subcube(row)), 0])) for row in solutions]
        with tempfile.TemporaryDirectory() as directory:
            sample_path = Path(directory, "samples.txt")
            for seed in range(run_count):
                sample_path.write_text(
                    "\n".join(np.random.default_rng(seed).permutation(lines)[: arguments.rows or 1000])
                )
                record = harness.run_explain(f"file:{sample_path}", seed=seed, batch=None)
                counts.update(get_failed_checks(record) | ({"witness"} if record.witness else set()))
        print(f"{path.stem}: false positives in {run_count} runs: {dict(counts)}", flush=True)


def time_recordings(arguments: argparse.Namespace) -> None:
    """Time `explain` on a file, and on one with ten times the rows."""
    rows = []
    for path in arguments.formulas:
        for row_count in (arguments.rows or 5000, 10 * (arguments.rows or 5000)):
            with tempfile.TemporaryDirectory() as directory:
                sample_path = Path(directory, "samples.txt")
                options = "--sampler", arguments.test or "cmsgen", "--count", row_count, "--seed", 1
                assert measure_command("sample", path, *options, "--out", sample_path).exit_code == 0
                rows.append(measure_explain(path, f"file:{sample_path}"))
    print_table("explain on a recording", _TIMING_HEADINGS, rows)


def time_mcmc_runs(arguments: argparse.Namespace) -> None:
    rows = [measure_explain(path, arguments.test or "cmsgen", "--ref", "mcmc") for path in arguments.formulas]
    print_table("explain --ref mcmc", _TIMING_HEADINGS, rows)


def measure_explain(path: Path, spec: str, *options: str) -> list[str]:
    """Return one row under `_TIMING_HEADINGS`."""
    measurement = measure_command("explain", path, "--test", spec, "--seed", 1, "--json", "-", *options)
    assert measurement.exit_code == 0, f"explain failed on {path}"
    witness = measurement.report["witness"]
    return [
        path.name,
        f"{measurement.report['samples']:,}",
        f"{' and '.join(witness['labels'])}: {witness['observed']:.0%}, {witness['expected']:.0%}" if witness else "-",
        *(f"{value:.0f}" for value in (measurement.wall_seconds, measurement.cpu_seconds, measurement.peak_megabytes)),
    ]


def measure_beta_coverage(arguments: argparse.Namespace) -> None:
    """Sample a periodic 7 x 7 x 7 spin glass with couplings of +-0.6 at 1.1 times its beta, by Glauber sweeps."""
    generator, run_count, row_count = np.random.default_rng(0), arguments.seeds or 200, arguments.rows or 128
    spins = np.arange(7**3).reshape(7, 7, 7)
    edges = np.vstack([np.column_stack([spins.ravel(), np.roll(spins, 1, axis).ravel()]) for axis in range(3)])
    couplings = generator.choice([-0.6, 0.6], len(edges))
    problem = ExplainHarness(IsingModel.of(spins.size, edges, couplings)).problem
    kernel = GlauberKernel(IsingModel.of(spins.size, edges, 1.1 * couplings), sweep_count=20)
    rows = generator.random((row_count, spins.size)) < 0.5
    scales = []
    for seed in range(_BURN_IN_TRANSITION_COUNT + run_count):
        rows = kernel.apply_transition(rows, seed, reverse=False)
        if seed >= _BURN_IN_TRANSITION_COUNT:
            scales.append(estimate_scale(problem.compute_local_log_odds(rows), 0.05))
    covered_count = sum(scale.lower <= 1.1 <= scale.upper for scale in scales)
    max_width = max(scale.upper - scale.lower for scale in scales)
    print(f"{covered_count} of {run_count} intervals from {row_count} rows cover 1.1; the widest is {max_width:.3f}")


def main() -> None:
    modes = {
        "witnesses": print_witnesses,
        "alarms": count_false_positives,
        "distinct": count_distinct_row_witnesses,
        "recording": time_recordings,
        "mcmc": time_mcmc_runs,
        "beta": measure_beta_coverage,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("formulas", type=Path, nargs="*")
    parser.add_argument("--test")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--max-samples", type=int)
    arguments = parser.parse_args()
    modes[arguments.mode](arguments)


if __name__ == "__main__":
    main()
