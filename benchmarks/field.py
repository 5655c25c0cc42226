"""Audits CMSGen on every formula of a directory with the installed command and default options.

    python -m benchmarks.field DIRECTORY [NAME ...] [--ref mcmc] [--seed 1] [--log FILE]

A formula is selected if its file name contains one of the NAMEs. The log gets one JSON line for each formula.
"""

import argparse
import json
from pathlib import Path

from benchmarks.measurement import measure_command

_HEADINGS = ("formula", "lower", "upper", "ref.kind", "samples", "wall s", "CPU s", "sampler s", "peak MB", "stopped")
_LINE_FORMAT = "{:32} {:>6} {:>6} {:>8} {:>9} {:>7} {:>7} {:>9} {:>7}  {}"


def measure_formula(path, options):
    """Return the figures of one audit, by heading. Samples and sampler seconds are those of the output distance."""
    measurement = measure_command("tv", path, "--test", "cmsgen", "--json", "-", *options)
    figures = dict.fromkeys(_HEADINGS, "-") | {
        "formula": path.name,
        "wall s": round(measurement.wall_seconds, 1),
        "CPU s": round(measurement.cpu_seconds, 1),
        "peak MB": round(measurement.peak_megabytes),
    }
    if measurement.exit_code:
        return figures | {"stopped": f"exit code {measurement.exit_code}"}
    distance = measurement.report["output"]
    return figures | {
        "lower": round(distance["lower"], 3),
        "upper": round(distance["upper"], 3),
        "ref.kind": measurement.report["ref"]["kind"],
        "samples": distance["samples"],
        "sampler s": round(distance["sampler_seconds"], 1),
        "stopped": distance["stopped"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--ref")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--log", type=Path)
    arguments = parser.parse_args()
    paths = [
        path
        for path in sorted(arguments.directory.glob("*"))
        if {".cnf", ".dimacs"} & set(path.suffixes) and any(name in path.name for name in arguments.names or [""])
    ]
    if not paths:
        parser.error(f"{arguments.directory} has no .cnf or .dimacs file that is selected")
    options = ["--seed", arguments.seed, *(["--ref", arguments.ref] if arguments.ref else [])]
    print(_LINE_FORMAT.format(*_HEADINGS), flush=True)
    for path in paths:
        figures = measure_formula(path, options)
        print(_LINE_FORMAT.format(*figures.values()), flush=True)
        if arguments.log:
            with arguments.log.open("a") as log:
                print(json.dumps(figures), file=log)


if __name__ == "__main__":
    main()
