import math
import subprocess
import time
from types import SimpleNamespace

import numpy as np
import pytest

from samplercheck.cnf.completion import prove_unsampled_variables_determined
from samplercheck.cnf.ddnnf import backends, compiler, compiler_main, compiler_processes
from samplercheck.cnf.ddnnf.compiler import CompilationError, compile_formula
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.errors import InputError
from tests.cnf.brute_force import enumerate_rows, enumerate_solutions, generate_random_formula

FORMULA = parse_dimacs("p cnf 3 2\n1 2 0\n-1 3 0\n")
SLEEP = "time.sleep(600)"


@pytest.fixture(autouse=True)
def disable_cache(monkeypatch):
    monkeypatch.setenv("SAMPLERCHECK_NO_CACHE", "1")


@pytest.fixture
def replace_tasks(tmp_path, monkeypatch):
    """A function that replaces child tasks by Python statements, and returns the list of started processes."""

    def replace(**statements_by_role):
        task_names = {"compile": backends.select_compiler().task_name, "count": backends.select_counter().task_name}
        statements = {task_names[role]: statement for role, statement in statements_by_role.items()}
        script_path = tmp_path / "tasks.py"
        script_path.write_text(
            "import os, runpy, sys, time\n"
            f"exec({statements!r}.get(sys.argv[2], ''))\n"
            f"runpy.run_path({compiler_main.__file__!r}, run_name='__main__')\n"
        )
        monkeypatch.setattr(compiler_processes.compiler_main, "__file__", str(script_path))
        processes, start_process = [], subprocess.Popen

        def record_process(*arguments, **options):
            processes.append(start_process(*arguments, **options))
            return processes[-1]

        monkeypatch.setattr(subprocess, "Popen", record_process)
        return processes

    return replace


def test_simplification_and_definability_match_brute_force():
    for seed in range(400):
        formula = generate_random_formula(np.random.default_rng(seed))
        encoded, expected = formula.encode_xors_as_clauses(), enumerate_solutions(formula)[0]
        if not expected.any():
            continue
        variable_count, clauses = compiler_main._simplify_clauses(encoded.list_clauses(), formula.sampling_set.tolist())
        literals = np.array([literal for clause in clauses for literal in (*clause, 0)], np.int32)
        variables = np.arange(1, variable_count + 1, dtype=np.int32)
        simplified = CnfFormula(variable_count, literals, variables[: formula.dimensions])
        assert (enumerate_solutions(simplified)[0] == expected).all()
        if encoded.is_projected and encoded.variable_count <= 10:
            order = np.append(
                encoded.sampling_set, np.setdiff1d(range(1, encoded.variable_count + 1), encoded.sampling_set)
            )
            renumbered = np.append(0, np.argsort(order) + 1)[np.abs(encoded.clauses)] * np.sign(encoded.clauses)
            unprojected = CnfFormula(encoded.variable_count, renumbered, order)
            has_duplicate = compiler_main._find_duplicate_outcome(
                unprojected.list_clauses(), formula.dimensions, encoded.variable_count
            )
            assert has_duplicate == (enumerate_solutions(unprojected)[0].sum() > expected.sum())
            assert prove_unsampled_variables_determined(formula) == (not has_duplicate)


def test_unused_variables_reach_no_child_process():
    variable_count = 200_000
    clauses = np.array([7, -variable_count, 0, 100_000, 0], np.int32)
    formula = CnfFormula(variable_count, clauses, np.arange(variable_count, 0, -1, dtype=np.int32))
    distribution = compile_formula(formula, 60)
    assert distribution.log2_solutions == pytest.approx(variable_count - 3 + math.log2(3), abs=1e-6)
    assert len(distribution.circuit.children) < 20
    assert not distribution.intersects_subcube((1, -(variable_count - 6)))
    assert not distribution.intersects_subcube((-100_001,))


@pytest.mark.parametrize(
    ("failing_task", "other_task", "name"),
    [
        ("count", "compile", backends.select_counter().display_name),
        ("compile", "count", backends.select_compiler().display_name),
    ],
)
def test_failure_of_one_process_kills_the_other(failing_task, other_task, name, replace_tasks):
    processes = replace_tasks(**{failing_task: "sys.exit('injected failure')", other_task: SLEEP})
    with pytest.raises(CompilationError, match=rf"^{name}.* exited with code 1 \(injected failure\)"):
        compile_formula(FORMULA, 200)
    assert sorted(process.returncode for process in processes) == [-9, 1]


def test_timeout_kills_both_processes_and_starts_no_second_attempt(replace_tasks):
    processes = replace_tasks(compile=SLEEP, count=SLEEP)
    with pytest.raises(CompilationError, match="ran past the 1 s limit"):
        compile_formula(FORMULA, 1)
    assert [process.returncode for process in processes] == [-9, -9]


def test_time_in_the_parser_kernels_does_not_count_towards_the_timeout(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0, sleep=time.sleep)
    parse_renumbered_nnf = compiler.parse_renumbered_nnf

    def parse_slowly(*arguments):
        clock.monotonic = lambda: 1000
        return parse_renumbered_nnf(*arguments)

    monkeypatch.setenv("SAMPLERCHECK_NO_CACHE", "1")
    monkeypatch.setattr(compiler_processes, "time", clock)
    monkeypatch.setattr(compiler, "parse_renumbered_nnf", parse_slowly)
    assert compile_formula(FORMULA, 60).log2_solutions == pytest.approx(2)


@pytest.mark.requires("py_d4", "pyganak")
@pytest.mark.parametrize("wrong_modes", [["auto"], ["auto", "always"]])
def test_wrong_circuit_is_compiled_again_with_projection(wrong_modes, replace_tasks):
    replace_tasks(compile=f"if sys.argv[-1] in {wrong_modes}: open(sys.argv[3], 'w').write('t 1 0'); sys.exit()")
    if "always" in wrong_modes:
        with pytest.raises(CompilationError, match="differs from Ganak's count"):
            compile_formula(FORMULA, 60)
    else:
        assert compile_formula(FORMULA, 60).log2_solutions == pytest.approx(2)


@pytest.mark.usefixtures("use_bdd_backends")
def test_wrong_diagram_is_rejected(replace_tasks):
    replace_tasks(compile="open(sys.argv[3], 'w').write('t 1 0'); sys.exit()")
    with pytest.raises(CompilationError, match="differs from the BDD counter's count"):
        compile_formula(FORMULA, 60)


def test_resident_memory_is_limited_to_a_share_of_the_container(replace_tasks, monkeypatch):
    monkeypatch.setattr(compiler_processes, "find_container_memory_limit", lambda: 400_000_000)
    replace_tasks(compile=f"data = b'x' * 120_000_000; {SLEEP}", count=SLEEP)
    with pytest.raises(CompilationError, match=r"exceeded the 0.1 GB memory limit \(25% of the container's"):
        compile_formula(FORMULA, 200)


def test_large_circuit_is_parsed_in_a_child_process(monkeypatch):
    monkeypatch.setattr(compiler, "_MAX_IN_PROCESS_NNF_BYTES", 0)
    assert (compile_formula(FORMULA, 200).contains_rows(enumerate_rows(3)) == enumerate_solutions(FORMULA)[0]).all()


@pytest.mark.parametrize(
    ("gigabytes", "message"), [("0.06", "exceeded the 0.06 GB"), ("1e-6", "4 literals are too many")]
)
def test_memory_limit_raises_compilation_error(gigabytes, message, monkeypatch):
    monkeypatch.setenv("SAMPLERCHECK_COMPILE_MEMORY_GB", gigabytes)
    with pytest.raises(CompilationError, match=message):
        compile_formula(FORMULA, 60)


def test_memory_limit_below_the_address_space_that_d4_reserves_suffices(monkeypatch):
    monkeypatch.setenv("SAMPLERCHECK_COMPILE_MEMORY_GB", "1.2")
    assert (compile_formula(FORMULA, 200).contains_rows(enumerate_rows(3)) == enumerate_solutions(FORMULA)[0]).all()


@pytest.mark.parametrize("text", ["2GB", "0", "-1", "nan", "inf"])
def test_malformed_memory_limit_raises_input_error(text, monkeypatch):
    monkeypatch.setenv("SAMPLERCHECK_COMPILE_MEMORY_GB", text)
    with pytest.raises(InputError, match="SAMPLERCHECK_COMPILE_MEMORY_GB must be a positive number"):
        compile_formula(FORMULA, 60)
