import numpy as np
import pytest

from samplercheck.cnf.ddnnf.distribution import CircuitDistribution
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.engine.fuzz.candidate import Candidate, list_reductions
from samplercheck.engine.fuzz.confirmation import render_dimacs
from samplercheck.engine.fuzz.families import FAMILIES, generate_candidate, mutate_candidate
from samplercheck.engine.fuzz.score import estimate_distance
from samplercheck.engine.fuzz.small_problem import compile_small_formula
from samplercheck.problems.cnf_input import Cnf
from tests.engine.fuzz.samplers import enumerate_solutions


@pytest.mark.parametrize("family_name", FAMILIES)
def test_circuit_of_written_formula_matches_enumeration(family_name):
    generator, satisfiable_count = np.random.default_rng(1), 0
    for _ in range(15):
        candidate = mutate_candidate(generator, generate_candidate(generator, family_name, 9), 9)
        if not candidate.is_well_formed:
            continue
        assert candidate.variable_count <= 9
        expected = enumerate_solutions(
            Cnf(candidate.variable_count, candidate.clauses, candidate.sampling_set, candidate.xors, {})
        )
        formula = parse_dimacs(render_dimacs(candidate))
        assert np.array_equal(formula.weights, candidate.build_formula().weights)
        circuit = compile_small_formula(formula)
        assert (circuit is None) == (len(expected) == 0)
        if circuit:
            satisfiable_count += 1
            distribution = CircuitDistribution(circuit, None)
            assert 2**distribution.log2_solutions == pytest.approx(len(expected))
            assert np.array_equal(distribution.enumerate_outcomes(1024), expected)
    assert satisfiable_count >= 5


@pytest.mark.parametrize("family_name", FAMILIES)
def test_family_uses_only_its_declared_feature(family_name):
    generator = np.random.default_rng(2)
    for _ in range(20):
        candidate = mutate_candidate(generator, generate_candidate(generator, family_name, 24), 24)
        usage = {"weights": candidate.weights, "xors": candidate.xors, "projection": candidate.unsampled_variables}
        assert {feature for feature, value in usage.items() if value} <= {FAMILIES[family_name].required_feature}
        assert candidate.variable_count <= 24


def test_reductions_delete_variables_clauses_and_literals():
    reductions = list_reductions(Candidate(3, ((1, 2), (-2, 3)), weights=((3, 0.25),)))
    assert Candidate(2, ((-1, 2),), weights=((2, 0.25),)) in reductions
    assert Candidate(3, ((1, 2),), weights=((3, 0.25),)) in reductions
    assert Candidate(3, ((1,), (-2, 3)), weights=((3, 0.25),)) in reductions
    assert Candidate(3, ((1, 2), (-2, 3))) in reductions
    assert list_reductions(Candidate(1, ((1,),))) == []


@pytest.mark.parametrize("distance", [0.0, 0.3])
def test_score_is_accurate_with_fewer_rows_than_solutions(distance):
    solutions = enumerate_solutions(Cnf(12, [], list(range(1, 13)), [], {}))
    masses = np.full(len(solutions), 1 / len(solutions))
    probabilities = masses * np.where(solutions[:, 5], 1 + 2 * distance, 1 - 2 * distance)
    indices = np.random.default_rng(3).choice(len(solutions), (32, 64), p=probabilities)
    score = estimate_distance(solutions, masses, indices)
    assert score.estimate == pytest.approx(distance, abs=4 * score.standard_error)
    assert score.standard_error < 0.02
