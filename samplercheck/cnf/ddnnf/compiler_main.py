"""Runs one step of compilation in a child process: native code prints, cannot be interrupted and can crash.

Usage: compiler_main.py MAX_MEMORY_BYTES TASK RESULT ARGUMENT... For fast startup, each task imports only what it uses.
"""

import contextlib
import os
import resource
import sys
from pathlib import Path

OUT_OF_MEMORY_EXIT_CODE = 3

Clauses = list[list[int]]

_CACHE_PAGE_BYTES = 2**26
_D4_RESERVED_BYTES = 1_900_000_000
"""d4 reserves this much address space for any formula, and leaves most of it untouched. No option reduces it."""
_PREPROCESSING_ROUNDS = 3
_MAX_PREPROCESSING_PASSES = 8
_MIN_PASS_REDUCTION = 0.02
_MAX_MIN_FILL_CLAUSES = 50_000
"""d4's min-fill decomposition has crashed on a formula of 220,000 clauses, which its default decomposition handles."""
# A conflict limit, unlike a timeout, gives the same answer and thus the same circuit on every machine.
_DEFINABILITY_CONFLICT_LIMIT = 2000


def compile_with_d4(result_path: Path, cnf_path: str, projection: str) -> None:
    """Write d4's circuit, in which variable i is the i-th of the sampling set.

    d4 is often much faster without projection. Removing the unsampled variables from that circuit is correct exactly
    when no outcome is then counted twice, which the model count detects. So if `projection` is "auto", d4 projects
    only when two models are found that agree on the sampling set.
    """
    import py_d4

    _, sampling_set, clauses = _read_formula(cnf_path)
    variable_count, clauses = _simplify_clauses(clauses, sampling_set)
    column_count = len(sampling_set)
    lines = [f"p cnf {variable_count} {len(clauses)}"]
    if variable_count > column_count and (
        projection != "auto" or _find_duplicate_outcome(clauses, column_count, variable_count)
    ):
        lines.append(" ".join(map(str, ["c p show", *range(1, column_count + 1), 0])))
    lines += [" ".join(map(str, [*clause, 0])) for clause in clauses]
    simplified_path = result_path.with_suffix(".cnf")
    simplified_path.write_text("\n".join(lines) + "\n")
    clause_count = len(clauses)
    del lines, clauses

    options = py_d4.dump_options_to_dict(py_d4.OptionDpllStyleMethod())
    # The default cache reserves 4 GiB of address space at once.
    options["cache"]["bucket"] |= dict.fromkeys(("sizeFirstPage", "sizeAdditionalPage"), str(_CACHE_PAGE_BYTES))
    if clause_count <= _MAX_MIN_FILL_CLAUSES:
        # On feature models the default, FlowCutter, takes longer than the compilation itself.
        options["branching"]["partialOrder"]["treeDecompositionerMethod"] = "min-fill"
    solver = py_d4.Solver(str(simplified_path), py_d4.load_options_from_dict(options))
    result_path.write_text(solver.compile().getNNFString())


def count_with_ganak(result_path: Path, cnf_path: str) -> None:
    """Write Ganak's count on the sampling set, in hexadecimal."""
    import pyganak

    variable_count, sampling_set, clauses = _read_formula(cnf_path)
    counter = pyganak.Counter()
    counter.new_vars(variable_count)
    counter.add_clauses(clauses)
    del clauses
    counter.set_sampling_set(sampling_set)
    result_path.write_text(hex(counter.count()))


def compile_with_bdd(result_path: Path, cnf_path: str, max_memory_bytes: int) -> None:
    """Write a decision diagram in the format of `compile_with_d4`."""
    from samplercheck.cnf.ddnnf.decision_diagram import generate_nnf_lines

    _, sampling_set, clauses = _read_formula(cnf_path)
    _, clauses = _simplify_clauses(clauses, sampling_set)
    with result_path.open("w") as file:
        file.writelines(generate_nnf_lines(clauses, len(sampling_set), max_memory_bytes))


def count_with_bdd(result_path: Path, cnf_path: str, max_memory_bytes: int) -> None:
    """Write the count on the sampling set, in hexadecimal, from a decision diagram of the unsimplified clauses."""
    from samplercheck.cnf.ddnnf.decision_diagram import count_projected_models

    _, sampling_set, clauses = _read_formula(cnf_path)
    _, clauses = _renumber_variables(clauses, sampling_set)
    result_path.write_text(hex(count_projected_models(clauses, len(sampling_set), max_memory_bytes)))


def parse_circuit(result_path: Path, nnf_path: str, variable_count: str, column_count: str) -> None:
    """Write the result of `parse_renumbered_nnf` as `encode_circuit` does, with a model count of 0."""
    from samplercheck.cnf.ddnnf.circuit_cache import CountedCircuit, encode_circuit
    from samplercheck.cnf.ddnnf.nnf_reader import parse_renumbered_nnf

    circuit = parse_renumbered_nnf(Path(nnf_path).read_bytes(), int(variable_count), int(column_count))
    result_path.write_bytes(encode_circuit(CountedCircuit(circuit, 0)))


def _read_formula(cnf_path: str) -> tuple[int, list[int], Clauses]:
    """Return the variable count, the sampling set and the clauses of a file from `DimacsWriter`."""
    with Path(cnf_path).open() as file:
        variable_count = int(next(file).split()[2])
        sampling_set = list(map(int, next(file).split()[3:-1]))
        return variable_count, sampling_set, [list(map(int, line.split()[:-1])) for line in file]


def _simplify_clauses(clauses: Clauses, sampling_set: list[int]) -> tuple[int, Clauses]:
    """Return a variable count and clauses with the same solutions on `sampling_set`, which is renumbered from 1."""
    from pysat.process import Processor

    # CaDiCaL limits its effort in each pass, so a new pass removes more.
    for _ in range(_MAX_PREPROCESSING_PASSES):
        literal_count = sum(map(len, clauses))
        with Processor(bootstrap_with=clauses) as processor:
            clauses = processor.process(rounds=_PREPROCESSING_ROUNDS, freeze=sampling_set).clauses
        if sum(map(len, clauses)) >= (1 - _MIN_PASS_REDUCTION) * literal_count:
            break
    return _renumber_variables(clauses, sampling_set)


def _renumber_variables(clauses: Clauses, sampling_set: list[int]) -> tuple[int, Clauses]:
    """Return a variable count and `clauses` with consecutive variables from 1, those of `sampling_set` first."""
    unsampled_variables = {abs(literal) for clause in clauses for literal in clause}.difference(sampling_set)
    variables = sampling_set + sorted(unsampled_variables)
    new_literals = {sign * old: sign * new for new, old in enumerate(variables, 1) for sign in (1, -1)}
    return len(variables), [[new_literals[literal] for literal in clause] for clause in clauses]


def _find_duplicate_outcome(clauses: Clauses, column_count: int, variable_count: int) -> bool:
    """Return whether two models that agree on the first `column_count` variables are found (Padoa's method)."""
    from pysat.solvers import Glucose4

    offset = variable_count - column_count

    def copy_literal(literal: int) -> int:
        if abs(literal) <= column_count:
            return literal
        return literal + offset if literal > 0 else literal - offset

    with Glucose4(bootstrap_with=clauses) as solver:
        solver.append_formula([list(map(copy_literal, clause)) for clause in clauses])
        # By symmetry, some variable is true in the first model and false in the second.
        selectors = range(variable_count + offset + 1, variable_count + 2 * offset + 1)
        for variable, selector in enumerate(selectors, column_count + 1):
            solver.append_formula([[-selector, variable], [-selector, -copy_literal(variable)]])
        solver.add_clause(list(selectors))
        solver.conf_budget(_DEFINABILITY_CONFLICT_LIMIT)
        return bool(solver.solve_limited())


def _limit_address_space(max_bytes: int) -> None:
    """Lower the limit to `max_bytes`. macOS does not enforce it; the parent also polls the resident memory."""
    current_bytes, _ = resource.getrlimit(resource.RLIMIT_AS)
    if current_bytes == resource.RLIM_INFINITY or max_bytes < current_bytes:
        with contextlib.suppress(ValueError, OSError, OverflowError):
            resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))


def _run_task(max_memory_bytes: str, task: str, result_path: str, *arguments: str) -> int:
    _limit_address_space(int(max_memory_bytes) + (_D4_RESERVED_BYTES if task == "d4" else 0))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.set_int_max_str_digits(0)
    try:
        if task == "d4":
            compile_with_d4(Path(result_path), *arguments)
        elif task == "ganak":
            count_with_ganak(Path(result_path), *arguments)
        elif task == "bdd":
            compile_with_bdd(Path(result_path), arguments[0], int(max_memory_bytes))
        elif task == "bdd-count":
            count_with_bdd(Path(result_path), arguments[0], int(max_memory_bytes))
        else:
            parse_circuit(Path(result_path), *arguments)
    except MemoryError:
        return OUT_OF_MEMORY_EXIT_CODE
    return 0


if __name__ == "__main__":
    os._exit(_run_task(*sys.argv[1:]))
