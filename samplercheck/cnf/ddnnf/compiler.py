"""Compiles a formula to a verified d-DNNF circuit, its exact distribution."""

import contextlib
import math
from pathlib import Path

import numpy as np

from samplercheck.cnf.ddnnf import backends, circuit_cache
from samplercheck.cnf.ddnnf.circuit import Circuit, substitute_literals, verify_model_count
from samplercheck.cnf.ddnnf.circuit_cache import CountedCircuit
from samplercheck.cnf.ddnnf.compiler_processes import CompilationError, CompilerLimits, CompilerProcesses, CompilerTask
from samplercheck.cnf.ddnnf.distribution import CircuitDistribution
from samplercheck.cnf.ddnnf.nnf_reader import parse_nnf, parse_renumbered_nnf
from samplercheck.cnf.formats.dimacs_writer import DimacsWriter
from samplercheck.cnf.formula import CnfFormula
from samplercheck.cnf.propagation import UnitPropagator
from samplercheck.cnf.solver_support import SolverSupport
from samplercheck.core.errors import InputError
from samplercheck.core.files import decode_text
from samplercheck.core.jit import force_compilation

__all__ = ["CompilationError", "compile_formula", "load_circuit"]

_VERIFICATION_ROW_COUNT = 128
_LARGE_CIRCUIT_EDGES_PER_LITERAL = 10
"""Above this ratio of circuit edges to formula literals, rows are checked faster against the clauses."""
_MIN_BYTES_PER_LITERAL = 400
_MAX_LITERALS_PER_SECOND = 1_000_000
"""With the constant above, bounds the formulas that are passed to the compiler at all."""
_MAX_IN_PROCESS_NNF_BYTES = 2**22
"""A larger circuit is parsed in a child process, where the limits apply. For a smaller one, startup would dominate."""


def compile_formula(formula: CnfFormula, timeout: float) -> CircuitDistribution:
    """Compile a satisfiable `formula` and verify the circuit against a separate model count and the clauses.

    The circuit depends only on `formula` and the installed compiler: `timeout`, in seconds, and the memory limit
    decide only whether there is one. It is stored in the circuit cache.

    Raises:
        CompilationError: A limit was exceeded, or the circuit failed verification.
        InputError: Every solution has weight 0, or the memory limit in the environment is malformed.
    """
    limits = CompilerLimits(timeout)
    constrained_formula, columns = formula.encode_xors_as_clauses().remove_unused_variables()
    if len(columns):
        circuit = _get_verified_circuit(constrained_formula, limits)
    else:
        circuit = Circuit(0, np.zeros(1, np.bool_), np.zeros(2, np.int32), np.zeros(0, np.int32))
    slots = (2 * columns[:, np.newaxis] + [0, 1]).ravel().astype(np.int32)
    return _build_distribution(substitute_literals(circuit, slots, 2 * formula.dimensions), formula)


def load_circuit(formula: CnfFormula, text: bytes, source: str, timeout: float) -> CircuitDistribution:
    """Parse the precompiled circuit `text`, and verify it as `compile_formula` does.

    Raises:
        InputError: The circuit is malformed or does not match `formula`. The message names `source`.
        CompilationError: The model counter failed, or exceeded `timeout` seconds or the memory limit.
    """
    try:
        circuit = parse_nnf(decode_text(text, source).encode(), formula)
        _verify_circuit(CountedCircuit(circuit, _count_models(formula, CompilerLimits(timeout))), formula)
    except ValueError as error:
        raise InputError(f"{source} is not a d-DNNF circuit of this formula on its sampling set: {error}") from None
    return _build_distribution(circuit, formula)


def _get_verified_circuit(formula: CnfFormula, limits: CompilerLimits) -> Circuit:
    key = circuit_cache.compute_cache_key(formula)
    limits.check_deadline("compilation")
    if entry := circuit_cache.read_entry(key):
        # An entry that fails verification is replaced below.
        with contextlib.suppress(ValueError):
            _verify_circuit(entry, formula)
            return entry.circuit
    entry = _compile_and_count(formula, limits)
    circuit_cache.write_entry(key, entry)
    return entry.circuit


def _compile_and_count(formula: CnfFormula, limits: CompilerLimits) -> CountedCircuit:
    compiler = backends.select_compiler()
    with CompilerProcesses(limits) as processes:
        cnf_path = _write_formula(formula, processes.scratch_directory, limits)
        # The counter reads the formula as it is, which also verifies the simplification before the compiler.
        count_task = _start_count_task(processes, cnf_path)
        # Only a wrong circuit leads to the second attempt. After a timeout, it would make the circuit depend on timing.
        for projection in ("auto", "always") if compiler == backends.D4 else ("always",):
            compile_task = processes.start_task(compiler.task_name, compiler.display_name, cnf_path, projection)
            nnf_path = processes.wait_for_result(compile_task)
            try:
                circuit = _parse_compiler_output(nnf_path, formula, processes, limits)
                entry = CountedCircuit(circuit, int(processes.wait_for_result(count_task).read_text(), 16))
                limits.check_deadline("compilation")
                with limits.suspend_deadline():
                    _verify_circuit(entry, formula)
                return entry
            except ValueError as error:
                failure = error
    raise CompilationError(f"{compiler.display_name}'s circuit is wrong: {failure}")


def _start_count_task(processes: CompilerProcesses, cnf_path: Path) -> CompilerTask:
    counter = backends.select_counter()
    return processes.start_task(counter.task_name, f"{counter.display_name}, which checks the circuit,", cnf_path)


def _parse_compiler_output(
    nnf_path: Path, formula: CnfFormula, processes: CompilerProcesses, limits: CompilerLimits
) -> Circuit:
    with limits.suspend_deadline():
        if nnf_path.stat().st_size <= _MAX_IN_PROCESS_NNF_BYTES:
            return parse_renumbered_nnf(nnf_path.read_bytes(), formula.variable_count, formula.dimensions)
        # The child process then loads the parser's kernels from numba's cache.
        with force_compilation():
            parse_renumbered_nnf(b"t 1 0", 1, 1)
    task = processes.start_task("parse", "parsing the circuit", nnf_path, formula.variable_count, formula.dimensions)
    return circuit_cache.decode_circuit(processes.wait_for_result(task).read_bytes()).circuit


def _count_models(formula: CnfFormula, limits: CompilerLimits) -> int:
    constrained_formula, columns = formula.encode_xors_as_clauses().remove_unused_variables()
    model_count = 1
    if len(columns):
        with CompilerProcesses(limits) as processes:
            cnf_path = _write_formula(constrained_formula, processes.scratch_directory, limits)
            model_count = int(processes.wait_for_result(_start_count_task(processes, cnf_path)).read_text(), 16)
    return model_count << (formula.dimensions - len(columns))


def _write_formula(formula: CnfFormula, directory: Path, limits: CompilerLimits) -> Path:
    """Write the input of the compiler and the counter, or raise CompilationError if they cannot process it."""
    literal_count = np.count_nonzero(formula.clauses)
    if literal_count * _MIN_BYTES_PER_LITERAL > limits.memory_bytes:
        raise CompilationError(f"{literal_count:,} literals are too many for {limits.describe_memory_limit()}")
    if literal_count > _MAX_LITERALS_PER_SECOND * limits.timeout:
        raise CompilationError(f"{literal_count:,} literals are too many for the {limits.timeout:g} s limit")
    cnf_path = directory / "formula.cnf"
    cnf_path.write_bytes(DimacsWriter(formula, sampling_line="c p show").render_bytes())
    return cnf_path


def _verify_circuit(entry: CountedCircuit, formula: CnfFormula) -> None:
    """Raise ValueError unless the circuit has the expected model count, and its draws satisfy `formula`."""
    if not verify_model_count(entry.circuit, entry.model_count):
        raise ValueError(f"its number of solutions differs from {backends.select_counter().display_name}'s count")
    rows = CircuitDistribution(entry.circuit, None).draw((), _VERIFICATION_ROW_COUNT, seed=0)
    if not SolverSupport(formula).contains_rows(rows).all():
        raise ValueError("it has solutions that break the clauses")


def _build_distribution(circuit: Circuit, formula: CnfFormula) -> CircuitDistribution:
    is_large = len(circuit.children) > _LARGE_CIRCUIT_EDGES_PER_LITERAL * len(formula.clauses)
    propagator = UnitPropagator(formula) if is_large else None
    distribution = CircuitDistribution(circuit, formula.weights, propagator)
    if distribution.log_total_weight == -math.inf:
        raise InputError("every solution has weight 0, so the formula defines no distribution")
    return distribution
