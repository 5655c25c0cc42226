import json
import math

import numpy as np
import pytest
from scipy.stats import chisquare

from samplercheck.cnf.ddnnf.compiler import CompilationError, compile_formula, load_circuit
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.cnf.propagation import UnitPropagator
from samplercheck.cnf.sat_solvers import check_satisfiability
from samplercheck.cnf.solver_support import SolverSupport
from samplercheck.core.errors import InputError
from samplercheck.core.files import read_text
from samplercheck.core.subcube import match_subcube, row_to_subcube
from tests.cnf.brute_force import compute_row_indices, enumerate_rows, enumerate_solutions, generate_random_formula

OR_FORMULA = parse_dimacs("p cnf 3 1\n1 2 0\n")
D4_CIRCUIT = b"o 1 0\nt 2 0\n1 2 1 0\n1 2 -1 2 0\n"
C2D_CIRCUIT = b"nnf 5 4 3\nL 1\nL -1\nL 2\nA 2 1 2\nO 1 2 0 3\n"


@pytest.mark.parametrize("seed", [*range(30), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(30, 60))])
def test_random_weighted_projected_formulas_with_xors_match_brute_force(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr("samplercheck.cnf.ddnnf.compiler._LARGE_CIRCUIT_EDGES_PER_LITERAL", -1)
    generator = np.random.default_rng(seed)
    formula = generate_random_formula(generator)
    rows, (is_solution, weights) = enumerate_rows(formula.dimensions), enumerate_solutions(formula)
    assert check_satisfiability(formula, 60) == is_solution.any()
    assert (SolverSupport(formula).contains_rows(rows) == is_solution).all()
    if not is_solution.any():
        return
    if not weights.any():
        with pytest.raises(InputError, match="weight 0"):
            compile_formula(formula, 60)
        return
    distribution, probabilities = compile_formula(formula, 60), weights / weights.sum()
    assert np.exp(distribution.compute_log_probabilities(rows)) == pytest.approx(probabilities)
    assert distribution.log2_solutions == pytest.approx(math.log2(is_solution.sum()))
    for row in generator.choice(rows, 6):
        subcube = tuple(generator.permutation(row_to_subcube(row))[: generator.integers(len(row) + 1)].tolist())
        is_in_subcube, prefix_length = match_subcube(rows, subcube), generator.integers(1, len(row) + 1)
        assert math.exp(distribution.compute_log_mass(subcube)) == pytest.approx(probabilities[is_in_subcube].sum())
        is_extendable = (is_solution & is_in_subcube).reshape(2**prefix_length, -1).any(axis=1)
        for support in (distribution, SolverSupport(formula)):
            assert support.intersects_subcube(subcube) == is_extendable.any()
            assert (support.contains_rows(enumerate_rows(prefix_length), subcube) == is_extendable).all()
        expected_counts = probabilities * is_in_subcube / max(probabilities[is_in_subcube].sum(), 1e-300) * 40_000
        if expected_counts.any():
            counts = np.bincount(compute_row_indices(distribution.draw(subcube, 40_000, seed)), minlength=len(rows))
            assert not counts[expected_counts == 0].any()
            is_frequent = expected_counts > 20
            scaled_counts = (
                expected_counts[is_frequent] * counts[is_frequent].sum() / expected_counts[is_frequent].sum()
            )
            assert is_frequent.sum() < 2 or chisquare(counts[is_frequent], scaled_counts).pvalue > 1e-6


def test_residual_formula_omits_implied_variables():
    formula = parse_dimacs("p cnf 9 6\nc ind 7 2 4 0\n1 0\n-1 3 0\n-3 -4 0\n-3 2 8 0\n-8 7 0\n1 5 6 0\n")
    residual = UnitPropagator(formula).build_residual_formula()
    assert (residual.variable_count, len(residual.list_clauses())) == (4, 3)
    assert (enumerate_solutions(residual)[0] == enumerate_solutions(formula)[0]).all()


def test_counts_and_probabilities_beyond_float_range():
    variable_count = 1500
    formula = parse_dimacs(
        f"p cnf {variable_count} 0\n" + "".join(f"-1 {variable} 0\n" for variable in range(2, variable_count + 1))
    )
    distribution = compile_formula(formula, 60)
    assert distribution.log2_solutions == pytest.approx(variable_count - 1)
    assert distribution.intersects_subcube((1,))
    assert distribution.compute_log_mass((1,)) == pytest.approx(-(variable_count - 1) * math.log(2))
    assert distribution.draw((1,), 3, 0).all()
    rows = distribution.draw((), 200, 0)
    assert not rows[:, 0].any()
    assert rows[:, 1:].mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    "text", [D4_CIRCUIT, C2D_CIRCUIT, b"c from elsewhere\r\n" + D4_CIRCUIT.replace(b"\n", b"\r\n")]
)
def test_precompiled_circuits_are_loaded(text):
    assert np.exp(
        load_circuit(OR_FORMULA, text, "f.nnf", 60).compute_log_probabilities(enumerate_rows(3))
    ) == pytest.approx([0] * 2 + [1 / 6] * 6)


@pytest.mark.parametrize(
    ("cnf", "text", "solution_count"),
    [
        ("p cnf 3 0", b"nnf 0 0 3\n", 8),
        ("p cnf 2 1\n1 0", "nnf 1 0 2\rL 1\r".encode("utf-8-sig"), 2),
        ("p cnf 2 1\n-1 2 0", b"o 4 0\nf 0 0\nt 1 0\n4 1 -1 0\n4 1 1 2 0\n", 3),
        ("p cnf 2 1\n-1 2 0", b"t 7 0\r\no 0 0\r\n0 7 -1 0\r\n0 7 1 2 0\r\n", 3),
    ],
)
def test_constant_circuits_and_any_node_numbering_are_read(cnf, text, solution_count):
    compiled = load_circuit(parse_dimacs(cnf), text, "f.nnf", 60)
    assert 2**compiled.log2_solutions == pytest.approx(solution_count)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (D4_CIRCUIT.replace(b"-1 2 0", b"-1 0"), "count"),
        (D4_CIRCUIT.replace(b"-1 2 0", b"-1 3 0"), "break the clauses"),
        (D4_CIRCUIT + b"1 1 0\n", "cycle"),
        (D4_CIRCUIT + b"1 7 0\n", "does not exist"),
        (D4_CIRCUIT + b"1 2 9 0\n", "variable"),
        (C2D_CIRCUIT + b"A 1 99\n", "does not exist"),
        (b"", "no nodes"),
        (b"nnf 5 4 3\n", "no nodes"),
        (b"nnf 0 0 3\n", "count"),
        (D4_CIRCUIT + b"o 1 0\n", "same number"),
        (D4_CIRCUIT + b"1 2 1 2\n", "does not end in 0"),
        (b"p cnf 3 1", "whole number"),
    ],
)
def test_invalid_circuits_raise_input_error(text, cause):
    with pytest.raises(InputError, match=cause):
        load_circuit(OR_FORMULA, text, "f.nnf", 60)


def test_compilation_timeout_raises_compilation_error():
    with pytest.raises(CompilationError, match="limit"):
        compile_formula(OR_FORMULA, 1e-6)


@pytest.mark.parametrize("step", [4, pytest.param(1, marks=pytest.mark.slow)])
def test_public_formulas_have_their_known_counts(shared_data_directory, step):
    formulas = json.loads((shared_data_directory / "expected.json").read_text())["formulas"]
    for name, expected in list(formulas.items())[::step]:
        formula = parse_dimacs(read_text(shared_data_directory / name))
        assert formula.dimensions == expected["dimensions"]
        assert compile_formula(formula, 120).log2_solutions == pytest.approx(math.log2(int(expected["solutions"])))
