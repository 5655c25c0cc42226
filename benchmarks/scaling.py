"""Measures how time and memory grow with the sampled variables, on generated feature models.

python -m benchmarks.scaling [--variables 2000 20000 200000] [--samplers cmsgen waps] [--commands tv gate sample]
"""

import argparse
import itertools
import os
import tempfile
from pathlib import Path

from benchmarks.inputs import generate_feature_tree_cnf
from benchmarks.measurement import format_resource_usage, measure_command, print_table

SAMPLE_ROW_COUNT = 1000
COMMAND_OPTIONS = {
    "tv": ["--json", "-", "--test"],
    "gate": ["--max-tv", 0.2, "--json", "-", "--test"],
    "sample": ["--count", SAMPLE_ROW_COUNT, "--sampler"],
}


def measure_case(path, variable_count, sampler, command):
    """Return the table row of one run with default options."""
    measurement = measure_command(command, path, "--seed", 1, *COMMAND_OPTIONS[command], sampler)
    return [
        command,
        sampler,
        f"{variable_count:,}",
        measurement.exit_code,
        *format_resource_usage(measurement),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--variables", type=int, nargs="+", default=[2000, 20_000, 200_000])
    parser.add_argument("--samplers", nargs="+", default=["cmsgen", "waps"])
    parser.add_argument("--commands", nargs="+", default=list(COMMAND_OPTIONS), choices=COMMAND_OPTIONS)
    options = parser.parse_args()
    os.environ["SAMPLERCHECK_NO_CACHE"] = "1"
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for variable_count in options.variables:
            path = Path(directory, f"features_{variable_count}.cnf")
            path.write_text(generate_feature_tree_cnf(variable_count, seed=1))
            for command, sampler in itertools.product(options.commands, options.samplers):
                rows.append(measure_case(path, variable_count, sampler, command))
    headings = ["command", "sampler", "variables", "exit code", "seconds", "CPU seconds", "MB"]
    print_table(
        "Scaling in the sampled variables, compilation included", headings, sorted(rows, key=lambda row: row[:2])
    )


if __name__ == "__main__":
    main()
