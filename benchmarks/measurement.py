"""Times the installed command, and prints tables."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samplercheck.reports.renderers.markdown import render_markdown_table

CLI_PATH = str(Path(sys.executable).with_name("samplercheck"))
EXAMPLES = Path(__file__).parent.parent / "examples"
FORMULA_DIRECTORY = Path(__file__).parent / "formulas"


class CommandMeasurement(NamedTuple):
    exit_code: int
    wall_seconds: float
    cpu_seconds: float
    """The total of the command and all its workers."""
    peak_megabytes: float
    """The peak resident memory of the largest process."""
    stdout: bytes

    @property
    def report(self):
        return json.loads(self.stdout)


# A child inherits its parent's peak memory, so a small intermediate process starts the command.
_LAUNCHER_SOURCE = """
import json, os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stderr=subprocess.DEVNULL).pid, 0)
times = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
json.dump([os.waitstatus_to_exitcode(status), *times, megabytes], sys.stderr)
"""


def measure_command(*arguments, program=CLI_PATH, environment=None):
    """Run `program` with `arguments`, and return its exit code, resource usage and stdout."""
    process = subprocess.run(
        [sys.executable, "-c", _LAUNCHER_SOURCE, program, *map(str, arguments)],
        capture_output=True,
        check=True,
        env=environment,
    )
    return CommandMeasurement(*json.loads(process.stderr), process.stdout)


def measure_tv(formula, test, *options, seed=1):
    measurement = measure_command("tv", formula, "--test", test, "--seed", seed, "--json", "-", *options)
    assert measurement.exit_code == 0, f"tv failed on {formula}"
    return measurement


def format_interval(distance):
    return f"{distance['lower']:.2f} to {distance['upper']:.2f}" if distance else "-"


def format_resource_usage(measurement):
    """Return the table cells for wall seconds, CPU seconds and peak megabytes."""
    return f"{measurement.wall_seconds:.1f}", f"{measurement.cpu_seconds:.1f}", f"{measurement.peak_megabytes:.0f}"


def compute_geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def print_table(title, headings, rows):
    print(f"{title}\n\n{render_markdown_table(headings, [[str(cell) for cell in row] for row in rows])}", flush=True)
