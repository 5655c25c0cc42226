"""Compiles each formula with the installed backends, and prints its count, circuit size and CPU time.

Usage: python -m benchmarks.compilers [--timeout SECONDS] FORMULA...
"""

import argparse
import os
from pathlib import Path

from samplercheck.cnf.ddnnf import backends
from samplercheck.cnf.ddnnf.circuit_cache import DISABLE_VARIABLE
from samplercheck.cnf.ddnnf.compiler import CompilationError, compile_formula
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.core.files import read_text
from samplercheck.runtime.subprocesses import get_cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formulas", nargs="+", type=Path)
    parser.add_argument("--timeout", type=float, default=30)
    arguments = parser.parse_args()
    os.environ[DISABLE_VARIABLE] = "1"
    print(f"{backends.select_compiler().display_name}, checked by {backends.select_counter().display_name}")
    # Load the kernels before any measurement.
    compile_formula(parse_dimacs("p cnf 2 1\n1 2 0\n"), 300)
    for path in arguments.formulas:
        formula, start_seconds = parse_dimacs(read_text(path)), get_cpu_seconds()
        try:
            distribution = compile_formula(formula, arguments.timeout)
            result = f"2^{distribution.log2_solutions:.6f} solutions, {len(distribution.circuit.children):,} edges"
        except CompilationError as error:
            result = str(error)
        print(f"{path.name:32} {get_cpu_seconds() - start_seconds:5.1f} s  {result}", flush=True)


if __name__ == "__main__":
    main()
