"""Time the audit of two 32-bit fields with a < b, and load and compile each SMT-LIB file of a directory.

python -m benchmarks.fields [DIRECTORY]
"""

import argparse
import time
from pathlib import Path

import samplercheck
from benchmarks.measurement import format_interval, measure_command, print_table
from samplercheck.problems.loaders.registry import load_problem
from samplercheck.runtime.task_runner import Deadline, TaskRunner

EXAMPLES = Path(__file__).parents[1] / "examples" / "fields"
COMMANDS = [
    ("gate", "sample_sequentially", "--max-tv", "0.1"),
    ("explain", "sample_sequentially"),
    ("tv", "sample_sequentially"),
    ("tv", "sample_uniformly"),
    ("gate", "sample_uniformly", "--max-tv", "0.1", "--method", "marginal"),
]


def measure_ordered_pair(command, function_name, *options):
    spec = f"py:{EXAMPLES / 'ordered_pair.py'}:{function_name}"
    measurement = measure_command(
        command, EXAMPLES / "ordered_pair.smt2", "--test", spec, "--seed", 1, "--json", "-", *options
    )
    result = measurement.report["results"][0] if command == "gate" else measurement.report
    return [
        " ".join([command, *options]),
        function_name,
        result.get("verdict", "-"),
        *(format_interval(result[key]) for key in ("output", "marginal")),
        " and ".join(result["witness"]["labels"]) if result["witness"] else "-",
        f"{measurement.wall_seconds:.1f}",
        f"{measurement.cpu_seconds:.1f}",
    ]


def measure_file(path, runner):
    start_time = time.perf_counter()
    problem = load_problem(path, runner, compile_timeout=60)
    problem.require_solution()
    load_seconds = time.perf_counter() - start_time
    distribution = problem.try_compile_distribution()
    log2_solutions = f"{distribution.log2_solutions:.2f}" if distribution else "-"
    return [path.name, problem.reported_dimensions, f"{load_seconds:.1f}", log2_solutions]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", nargs="?", type=Path)
    directory = parser.parse_args().directory
    if directory is None:
        headings = ["command", "sampler", "verdict", "output", "marginal", "witness", "wall s", "CPU s"]
        print_table("Two 32-bit fields with a < b", headings, [measure_ordered_pair(*item) for item in COMMANDS])
        return
    with samplercheck.workers(1) as executor:
        rows = [measure_file(path, TaskRunner(executor, Deadline())) for path in sorted(directory.glob("*.smt*"))]
    print_table(f"{len(rows)} files", ["file", "fields", "load s", "log2 solutions"], rows)


if __name__ == "__main__":
    main()
