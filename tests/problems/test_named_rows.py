"""Variable names, the completion of missing columns, and the description of invalid rows."""

import itertools

import numpy as np
import pytest

from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.cnf.solver_support import SolverSupport
from samplercheck.core.errors import InputError
from samplercheck.ising.model import IsingModel
from samplercheck.problems.cnf import CnfProblem
from samplercheck.problems.ising import IsingProblem


def create_problem(text):
    return CnfProblem("f.cnf", "", parse_dimacs(text), None, 10)


def test_names_cover_unsampled_variables_and_kconfig_declarations():
    problem = create_problem(
        'c 1 NET bool\nc 2 HOST nonbool "a b"\nc 3 Dark Mode\nc 4 twin\nc 5 twin\nc ind 1 6 0\np cnf 6 0\n'
    )
    assert problem.get_variable_names() == {
        "NET": 1, "NET bool": 1, "HOST": 2, 'HOST nonbool "a b"': 2, "Dark Mode": 3, "x6": 6,
    }  # fmt: skip
    assert problem.describe_literal(-1) == "not NET"


def test_spins_are_named_by_label_and_never_determined():
    problem = IsingProblem("m", "", IsingModel.of(2, [(0, 1)], [1.0], [0, 0]), labels=[0, "b"])
    assert problem.get_variable_names() == {"0": 1, "s0": 1, "b": 2}
    with pytest.raises(InputError, match=r"determine: b$"):
        problem.complete_rows(np.zeros((1, 2), bool), np.array([True, False]))


def test_completion_and_violations_match_enumeration():
    rng = np.random.default_rng(0)
    all_rows = np.array(list(itertools.product([False, True], repeat=5)))
    completed_count = 0
    for _ in range(60):
        clauses = [rng.choice(7, 3, replace=False) + 1 for _ in range(18)] * rng.choice([-1, 1], (18, 3))
        lines = [f"{a} {b} {c} 0" for a, b, c in clauses]
        problem = create_problem("\n".join(["p cnf 7 18", "c ind 5 2 3 1 7 0", "x1 -4 6 0", *lines]))
        is_valid = SolverSupport(problem.formula).contains_rows(all_rows)
        solutions = all_rows[is_valid]
        if not is_valid.any():
            continue
        assert [problem.find_violation(row) is None for row in all_rows] == is_valid.tolist()
        is_given = rng.random(5) < 0.7
        if len(np.unique(solutions[:, is_given], axis=0)) < len(solutions):
            with pytest.raises(InputError, match="do not determine"):
                problem.complete_rows(solutions & is_given, is_given)
        else:
            assert (problem.complete_rows(solutions ^ ~is_given, is_given) == solutions).all()
            completed_count += not is_given.all()
    assert completed_count >= 5


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("3 0\n-3 1 0\n1 -2 0", ([1, -2], "a or not b")),
        ("x1 -2 0", (None, "not a xor b")),
        ("-2 3 0\n-3 1 0", ([-3, 1], "not x3 or a")),
        ("w 2 0", (None, "b has weight 0")),
        ("1 3 4 0\n1 3 -4 0\n1 -3 4 0\n1 -3 -4 0", (None, "no solution has not a")),
    ],
)
def test_violation_names_the_constraint(body, expected):
    problem = create_problem(f"c 1 a\nc 2 b\np cnf 4 0\nc ind 1 2 0\n{body}\n")
    assert problem.find_violation(np.array([False, True])) == expected
