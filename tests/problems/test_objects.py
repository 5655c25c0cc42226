"""Problems that are passed as Python objects."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from pysat.formula import CNF, WCNF, CNFPlus

import samplercheck
from samplercheck.core.errors import InputError
from samplercheck.ising.model import IsingModel
from samplercheck.problems.formula import Formula
from samplercheck.problems.loaders.registry import is_single_problem, load_problem
from samplercheck.runtime.executor import InProcessExecutor

CLAUSES = [[1, -2], [2, 3]]
DECLARATIONS = "c 1 a\nc ind 3 1 4 0\nc p weight 1 0.9 0\nc p weight -3 1/3 0\n"


def load_source(source, **options):
    return load_problem(source, None, compile_timeout=1, **options)


def render_problem(source):
    problem = load_source(source)
    return problem.build_sampler_input().render_file(()), problem.names


@pytest.mark.parametrize(
    "clauses",
    [CLAUSES, np.array(CLAUSES, np.int8), [np.array([1, -2]), (np.int64(2), 3)], CNF(from_clauses=CLAUSES)],
)
def test_clause_containers_are_equivalent(clauses):
    assert render_problem(clauses) == (b"p cnf 3 2\nc ind 1 2 3 0\n1 -2 0\n2 3 0\n", {})
    assert is_single_problem(clauses)
    assert not is_single_problem([clauses, clauses])


def test_formula_and_file_give_identical_figures(tmp_path):
    path = tmp_path / "f.cnf"
    path.write_text(f"p cnf 5 3\n{DECLARATIONS}1 -2 0\n2 3 0\nx1 -4 5 0\n")
    weights = {1: np.float64(0.9), -3: Fraction(1, 3)}
    formula = Formula(CLAUSES, sampling_set=[3, "a", 4], weights=weights, xors=[[1, -4, 5]], names=["a"])
    assert render_problem(formula) == render_problem(path)
    options = {"method": "output", "seed": 1, "executor": InProcessExecutor()}
    distances = [samplercheck.tv(source, "waps", **options).output for source in (formula, path)]
    assert len({(distance.lower, distance.estimate, distance.upper) for distance in distances}) == 1


def test_pysat_comments_and_variable_count_are_honoured():
    cnf = CNF(from_string=f"p cnf 3 2\n{DECLARATIONS}1 -2 0\n2 3 0\n")
    cnf.nv = 5
    expected = Formula(CLAUSES, 5, [3, 1, 4], {1: 0.9, -3: Fraction(1, 3)}, names={1: "a"})
    assert render_problem(cnf) == render_problem(expected)
    assert load_source(cnf, sampling_set="5,a").variables == [5, 1]


def test_pysat_constraints_without_clauses_are_rejected():
    cnf = CNFPlus()
    cnf.append([[1, 2, 3], 1], is_atmost=True)
    with pytest.raises(InputError, match="cardinality constraints"):
        load_source(cnf)
    with pytest.raises(InputError, match="MaxSAT"):
        load_source(WCNF())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"clauses": [1, 2]}, r"clauses\[0\] must be a list, got int"),
        ({"clauses": "1 2 0"}, "clauses must be a list, got str"),
        ({"clauses": [[1], [2, 0]]}, r"clauses\[1\]: expected a nonzero"),
        ({"clauses": [[1.0]]}, "found 1.0"),
        ({"clauses": [[True]]}, "found True"),
        ({"clauses": [[1], []]}, r"clauses\[1\]: .* unsatisfiable"),
        ({"variables": 2}, "variable 3 is above the 2"),
        ({"variables": 10**9}, "variables: the limits are"),
        ({"sampling_set": [-1]}, "sampling_set: .* -1 is negative"),
        ({"weights": {1: -0.5}}, r"weights\[1\]: the weight -0.5 is negative"),
        ({"weights": {1: 2}}, "needs weights for both 1 and -1"),
        ({"weights": {1: float("nan")}}, "expected a weight"),
        ({"weights": [0.5]}, "weights must map literals"),
        ({"xors": [[]]}, r"xors\[0\]: this XOR is empty"),
        ({"names": {1: "a\n-1 0"}}, "printable strings"),
    ],
)
def test_invalid_argument_raises_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        Formula(**{"clauses": CLAUSES} | arguments)


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
@pytest.mark.parametrize("labels", [["c", "a", "b"], [7, 2, 5], [(1, 0), "a", 3]])
def test_dimod_model_equals_its_file(tmp_path, vartype, labels):
    dimod = pytest.importorskip("dimod")
    a, b, c = labels
    bqm = dimod.BQM({a: 0.3, b: -0.7, c: 0.1}, {(a, b): 1.1, (c, b): -0.4}, 2.0, vartype)
    path = tmp_path / "model.json"
    path.write_text(json.dumps(bqm.to_serializable()))
    problem, expected = load_source(bqm, beta=0.5), load_source(path, beta=0.5)
    assert (problem.model, problem.names) == (expected.model, expected.names)
    states = dimod.ExactSolver().sample(bqm)
    rows = states.record.sample[:, [states.variables.index(label) for label in problem.labels]] > 0
    assert np.ptp(problem.model.compute_log_weights(rows) + 0.5 * states.record.energy) < 1e-12
    with pytest.raises(InputError, match="no temperature"):
        load_source(bqm)


def test_single_problems_are_distinguished_from_lists():
    model = IsingModel.of(2, [[0, 1]], 0.5)
    assert all(map(is_single_problem, ["f.cnf", Path("f.cnf"), model, Formula(CLAUSES), [[]], 1.5]))
    assert not any(map(is_single_problem, [[], ["f.cnf"], (model,), iter(["f.cnf"]), [Formula(CLAUSES), CLAUSES]]))
