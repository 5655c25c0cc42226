"""Measures the time and memory to read large inputs, and to refuse those that exceed a limit.

python -m benchmarks.input_limits [CASE...]

Each case runs `sample --count 1`, or `batch --dry-run`. The target for `unused-variables` is 2 s and 250 MB.
"""

import argparse
import contextlib
import gzip
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.measurement import format_resource_usage, measure_command, print_table

MEBIBYTE = 2**20
NAMED_FORMULA = "".join(f"c {variable} f{variable}\n" for variable in range(1, 101)) + "p cnf 100 1\n1 0\n"
TABLE_HEADER = ",".join(f"f{variable}" for variable in range(1, 101)) + "\n"
UVL_TREE = "features\n\tR\n\t\toptional\n\t\t\tf1\n\t\t\tf2\n\t\t\tf3\nconstraints\n"
PARSE_ONLY = "sample {} --sampling-set unknown_name"
"""It fails after parsing, so the measurement excludes the compiler."""
RECORDING = "sample named.cnf --count 1 --sampler file:{}"


class Case(NamedTuple):
    """The file is `prefix`, then `line` repeated to fill `mebibytes`. It replaces `{}` in `command`."""

    exit_code: int
    prefix: str
    line: str = "\n"
    mebibytes: int = 0
    command: str = "sample {} --count 1"
    suffix: str = ""


CASES = {
    "start-up": Case(0, "p cnf 2 1\n1 2 0\n"),
    "unused-variables": Case(0, "p cnf 1000000 1\nc ind 1 2 0\n1 2 0\n"),
    "table-32MiB": Case(0, TABLE_HEADER, "1,0," * 49 + "1,0\n", 32, RECORDING),
    "sampled-variables": Case(2, "p cnf 10000000 1\n1 2 0\n"),
    "file-size": Case(2, "p cnf 2 1\n", "1 2 0\n", 520),
    "xor-lines": Case(2, "p cnf 3 1\n", "x1 2 3 0\n", 74),
    "xor-lines-8MiB": Case(2, "p cnf 3 1\n", "x1 2 3 0\n", 8, PARSE_ONLY),
    "uvl-clauses-7MiB": Case(2, UVL_TREE, "\t!f1 | f2 | f3\n", 7, PARSE_ONLY, ".uvl"),
    "uvl-constraints-1MiB": Case(2, UVL_TREE, "\tf1 & f2 => f3\n", 1, PARSE_ONLY, ".uvl"),
    "uvl-nesting": Case(2, UVL_TREE + "\t", "(", 1, suffix=".uvl"),
    "uvl-size": Case(2, "features\n\tR\nconstraints\n", "\tR | R\n", 9, suffix=".uvl"),
    "uvl-counters": Case(
        2, "features\n\tR\n\t\t[600]\n" + "".join(f"\t\t\tf{index}\n" for index in range(1200)), suffix=".uvl"
    ),
    "sampling-set-size": Case(2, "", "f1\n", 17, "sample named.cnf --sampling-set @{}"),
    "selection-lines": Case(2, "", "f1\n", 32, RECORDING),
    "row-counts": Case(2, "count," + TABLE_HEADER + "1000000000" + ",1" * 100, command=RECORDING),
    "coo-lines": Case(2, "# vartype=SPIN\n", "0 1 1\n", 58, "sample {} --beta 1", ".coo"),
    "gset-lines": Case(2, "2 0\n", "1 2 1\n", 58, "sample {} --beta 1", ".gset"),
    "json-edges": Case(2, '{"n": 2, "edges": [', "[0, 1, 1], ", 106, suffix=".json"),
    "json-values": Case(2, '{"n": 2, "fields": [', "0,", 96, suffix=".json"),
    "smt-term-width": Case(
        2, "(declare-const a (_ BitVec 8))(assert (= #b1 (bvredor ((_ repeat 10000000) a))))", suffix=".smt2"
    ),
    "uai-factors": Case(2, "MARKOV\n1\n2\n10000001\n", "1 0\n", 40, suffix=".uai"),
    "yaml-values": Case(2, "formulas:\n" + "- a\n" * 100_001, command="batch {} --dry-run"),
}


def measure_case(name, case):
    """Write the input of `case` to the working directory, and return its table row."""
    path = Path(f"{name}{case.suffix}.gz")
    # Concatenated gzip members form one file, so each mebibyte is compressed only once.
    block = gzip.compress(case.line.encode() * (MEBIBYTE // len(case.line)))
    path.write_bytes(gzip.compress(case.prefix.encode()) + block * case.mebibytes)
    measurement = measure_command(*case.command.format(path).split())
    return [
        name,
        case.exit_code,
        measurement.exit_code,
        *format_resource_usage(measurement),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(CASES), help=", ".join(CASES))
    names = parser.parse_args().cases
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Path("named.cnf").write_text(NAMED_FORMULA)
        rows = [measure_case(name, CASES[name]) for name in names]
    print_table("Input limits", ["case", "expected exit code", "exit code", "seconds", "CPU seconds", "MB"], rows)


if __name__ == "__main__":
    main()
