"""The overhead of a batch over the Python API: python -m benchmarks.batch [JOBS]"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.measurement import measure_command, print_table
from samplercheck.cnf.random_cnf import RandomCnf

JOB_SETTINGS = {"method": "output", "epsilon": 0.45, "seed": 1}
API_SCRIPT = f"""
import pathlib, sys, samplercheck
with samplercheck.workers() as executor:
    for path in sorted(pathlib.Path(sys.argv[1]).glob("*.cnf")):
        samplercheck.tv(path, "waps", executor=executor, **{JOB_SETTINGS!r})
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", type=int, nargs="?", default=1000)
    job_count = parser.parse_args().jobs
    # Otherwise the batch would find the circuits that the API compiled.
    os.environ["SAMPLERCHECK_NO_CACHE"] = "1"
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(job_count):
            formula = RandomCnf(4, 4, seed=seed)
            Path(directory, formula.name).write_bytes(formula.generate_dimacs(60))
        config = Path(directory, "batch.yaml")
        config.write_text(json.dumps({"formulas": "*.cnf", "samplers": "waps", **JOB_SETTINGS}))
        runs = {
            "Python API": measure_command("-c", API_SCRIPT, directory, program=sys.executable),
            "batch": measure_command("batch", config, "--out", Path(directory, "out")),
            "batch, resumed": measure_command("batch", config, "--out", Path(directory, "out")),
        }
        assert not any(run.exit_code for run in runs.values())
        assert len(json.loads(Path(directory, "out", "results.json").read_text())["results"]) == job_count
    baseline = runs["Python API"]
    rows = [
        [
            name,
            f"{run.cpu_seconds:.1f}",
            f"{run.cpu_seconds / baseline.cpu_seconds:.2f}",
            f"{run.wall_seconds:.1f}",
            f"{run.wall_seconds / baseline.wall_seconds:.2f}",
        ]
        for name, run in runs.items()
    ]
    print_table(f"{job_count:,} small jobs", ["", "CPU seconds", "ratio", "wall seconds", "ratio"], rows)


if __name__ == "__main__":
    main()
