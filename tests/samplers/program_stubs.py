"""Exact samplers for tiny formulas, with the arguments, formats and quirks of the real programs.

Usage: program_stubs.py NAME ARGUMENT...
"""

import itertools
import os
import random
import sys
from collections import Counter
from pathlib import Path

name, *arguments = sys.argv[1:]
arguments = [part for argument in arguments for part in argument.split("=")]
options = dict(itertools.pairwise(arguments))
input_path = Path(arguments[-1])
header, *lines = [line.split() for line in input_path.read_text().splitlines()]
sampling_set = next(([*map(int, line[2:-1])] for line in lines if line[0] == "c"), None)
# As SPUR does, it reads no more clauses than the header announces.
clauses = [{*map(int, line[:-1])} for line in lines if line[0] not in "cw"][: int(header[3])]
variable_count = max(abs(literal) for clause in clauses for literal in clause) if "sts" in name else int(header[2])
assignments = itertools.product(*[(-variable, variable) for variable in range(1, variable_count + 1)])
models = [model for model in assignments if all(clause.intersection(model) for clause in clauses)]
projections = sorted({tuple(model[variable - 1] for variable in sampling_set or []) for model in models})
random.seed(next(options[key] for key in ("--seed", "-seed", "-rnd-seed", "-s") if key in options))


def format_bits(row, separator=""):
    return separator.join("1" if literal > 0 else "0" for literal in row)


def format_literals(row):
    return " ".join(map(str, row))


def write_lines(path, rows):
    Path(path).write_text("".join(f"{row}\n" for row in rows))


def draw_outcomes(outcomes, key="--samples"):
    return random.choices(outcomes, k=int(options[key]))


if name == "cmsgen":
    write_lines(options["--samplefile"], [format_literals([*model, 0]) for model in draw_outcomes(models)])
    sys.exit(10)
elif name == "unigen":
    if "-v" in sys.argv:
        print("UniGen version 2.6")
        sys.exit(0)
    write_lines(
        options["--sampleout"], [format_literals([*row, 0]) for row in projections + draw_outcomes(projections)]
    )
elif name == "spur":
    used_variables = {abs(literal) for clause in clauses for literal in clause}
    patterns = [
        "".join(format_bits([literal]) if abs(literal) in used_variables else "*" for literal in model)
        for model in draw_outcomes(models, "-s")
    ]
    counted_lines = [f"{count},{pattern}" for pattern, count in sorted(Counter(patterns).items())]
    write_lines(
        options["-out"],
        ["#START_HEADER", "num_vars,5", "#END_HEADER", "#START_SAMPLES", *counted_lines, "#END_SAMPLES"],
    )
elif name == "sts-projection":
    for _ in range(int(options["-nsamples"])):
        print("start", *(map(format_bits, projections) if len(sampling_set) < variable_count else []), "end", sep="\n")
elif name in ("sts-original", "sts-signed"):
    for _ in range(int(options["-nsamples"])):
        rows = [f"s {format_literals(model)}" if name == "sts-signed" else format_bits(model, ",") for model in models]
        print("0.000000", "Outputting samples:", *rows, "Log partition function: 1.7", sep="\n")
    print(1, 1, "Different : 2", sep="\n")
    sys.exit(10)
elif name == "waps":
    assert os.access("../bin/Dsharp_PCompile", os.X_OK) and len(projections) < 2 ** len(sampling_set)
    write_lines(f"/tmp/{input_path.name}.pvars", [])
    write_lines(os.environ["STUB_TEMPORARY_FILE_LOG"], [f"/tmp/{input_path.name}.pvars"])
    write_lines(
        options["--outputfile"],
        [f"{index}, {format_literals(row)} " for index, row in enumerate(draw_outcomes(projections), 1)],
    )
elif name == "kus":
    assert os.access("./d4", os.X_OK)
    rows = [random.sample([*model, model[0]], len(model) + 1) for model in draw_outcomes(models)]
    write_lines(options["--outputfile"], [f"{index}, {format_literals(row)} " for index, row in enumerate(rows, 1)])
elif name == "quicksampler":
    candidates = [[random.choice([-1, 1]) for _ in sampling_set] for _ in range(int(options["-n"]))]
    write_lines(f"{input_path}.samples", [f"1: {format_bits(row)}" for row in candidates])
