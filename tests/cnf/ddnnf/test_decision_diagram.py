import itertools
import math

import numpy as np
import pytest

from samplercheck.cnf.ddnnf import backends, compiler_main
from samplercheck.cnf.ddnnf.circuit import verify_model_count
from samplercheck.cnf.ddnnf.circuit_cache import compute_cache_key
from samplercheck.cnf.ddnnf.compiler import compile_formula
from samplercheck.cnf.ddnnf.decision_diagram import count_projected_models, generate_nnf_lines
from samplercheck.cnf.ddnnf.distribution import CircuitDistribution
from samplercheck.cnf.ddnnf.nnf_reader import parse_renumbered_nnf
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.core.files import read_text
from tests.cnf.brute_force import enumerate_rows, enumerate_solutions, generate_random_formula

MEMORY_BYTES = 2**20


@pytest.fixture(autouse=True)
def configure_oxidd_and_cache(monkeypatch):
    monkeypatch.setenv("OXIDD_STACK_SIZE", str(2**23))
    monkeypatch.setenv("SAMPLERCHECK_NO_CACHE", "1")


def test_circuit_and_count_match_brute_force():
    for seed in range(300):
        formula = generate_random_formula(np.random.default_rng(seed))
        expected, column_count = enumerate_solutions(formula)[0], formula.dimensions
        variable_count, clauses = compiler_main._renumber_variables(
            formula.encode_xors_as_clauses().list_clauses(), formula.sampling_set.tolist()
        )
        assert count_projected_models(clauses, column_count, MEMORY_BYTES) == expected.sum()
        if expected.any():
            text = "".join(generate_nnf_lines(clauses, column_count, MEMORY_BYTES)).encode()
            circuit = parse_renumbered_nnf(text, variable_count, column_count)
            assert verify_model_count(circuit, int(expected.sum()))
            assert (CircuitDistribution(circuit, None).contains_rows(enumerate_rows(column_count)) == expected).all()


def test_count_is_exact_beyond_floating_point():
    # Binary strings without two adjacent zeros are counted by the Fibonacci numbers.
    previous, expected = 1, 2
    for _ in range(1999):
        previous, expected = expected, previous + expected
    assert count_projected_models([[index, index + 1] for index in range(1, 2000)], 2000, 2**26) == expected


def test_comparison_of_two_32_bit_operands_has_a_small_diagram():
    # Variable 65 + bit is true if the first operand is less than the second in the bits up to `bit`.
    clauses = [[-65, -1], [-65, 33], [65, 1, -33], [96]]
    for bit in range(1, 32):
        for first, second in itertools.combinations([-(1 + bit), 33 + bit, 64 + bit], 2):
            clauses += [[-first, -second, 65 + bit], [first, second, -(65 + bit)]]
    assert count_projected_models(clauses, 64, MEMORY_BYTES) == math.comb(2**32, 2)


def test_full_node_table_raises_memory_error():
    with pytest.raises(MemoryError):
        count_projected_models([[index, index + 1] for index in range(1, 2000)], 2000, 2**14)


@pytest.mark.usefixtures("use_bdd_backends")
def test_weighted_projected_formula_compiles_in_child_processes():
    formula = parse_dimacs("p cnf 5 3\nc ind 4 1 2 3 0\nw 1 0.25\n1 2 0\n-2 3 5 0\nx1 4 5 0\n")
    is_solution, weights = enumerate_solutions(formula)
    distribution = compile_formula(formula, 200)
    assert (distribution.contains_rows(enumerate_rows(4)) == is_solution).all()
    assert math.exp(distribution.compute_log_mass((2,))) == pytest.approx(
        weights[enumerate_rows(4)[:, 1]].sum() / weights.sum()
    )


@pytest.mark.usefixtures("use_bdd_backends")
@pytest.mark.parametrize(
    ("name", "solution_count"), [("formulas/toybox.cnf", 144991790900969472), ("table1/s1238a_3_2.cnf", 2466250752)]
)
def test_public_formula_has_its_known_count(name, solution_count, shared_data_directory):
    assert verify_model_count(
        compile_formula(parse_dimacs(read_text(shared_data_directory / name)), 200).circuit, solution_count
    )


@pytest.mark.requires("py_d4")
def test_small_address_space_selects_the_bdd_compiler_and_another_cache_key(monkeypatch):
    formula = parse_dimacs("p cnf 2 1\n1 2 0\n")
    d4_key = compute_cache_key(formula)
    monkeypatch.setattr(backends, "find_address_space_limit", lambda: 1_500_000_000)
    assert backends.select_compiler() == backends.BDD_COMPILER
    assert compute_cache_key(formula) != d4_key
