"""The contract of `Problem`, for each implementation."""

import pickle

import numpy as np
import pytest

from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.core.errors import InputError
from samplercheck.ising.model import IsingModel
from samplercheck.problems.cnf import CnfProblem
from samplercheck.problems.ising import IsingProblem
from samplercheck.problems.loaders.registry import load_problem
from samplercheck.runtime.executor import InProcessExecutor
from samplercheck.runtime.task_runner import Deadline, TaskRunner

RUNNER = TaskRunner(InProcessExecutor(), Deadline())
ALL_ROWS = (np.arange(8)[:, None] >> np.arange(3)) & 1 == 1


def build_cnf_problem():
    formula = parse_dimacs("p cnf 4 1\nc ind 4 1 2 0\nw 4 0.75\n1 2 0\n", "<formula>")
    return CnfProblem("<formula>", "", formula, RUNNER, 60)


def build_ising_problem():
    return IsingProblem("<model>", "", IsingModel.of(3, [[0, 1], [1, 2]], [0.5, -0.25], [0.1, 0, 0.3]))


@pytest.fixture(scope="module", params=[build_cnf_problem, build_ising_problem])
def problem(request):
    return request.param()


def test_distribution_summaries_match_the_row_probabilities(problem):
    distribution = problem.compile_distribution()
    probabilities = np.exp(distribution.compute_log_probabilities(ALL_ROWS))
    solutions = ALL_ROWS[probabilities > 0]
    assert distribution.compute_marginals() == pytest.approx(probabilities @ ALL_ROWS)
    assert distribution.compute_hamming_distribution() == pytest.approx(
        np.bincount(ALL_ROWS.sum(axis=1), probabilities), abs=1e-12
    )
    assert sorted(distribution.enumerate_outcomes(8).tolist()) == sorted(solutions.tolist())
    assert distribution.enumerate_outcomes(len(solutions) - 1) is None


def test_problem_without_a_file_saves_a_loadable_input(problem, tmp_path):
    [path] = problem.save_failed_input(tmp_path, ())
    reloaded = load_problem(path, RUNNER, compile_timeout=60)
    expected = problem.compile_distribution().compute_log_probabilities(ALL_ROWS)
    assert reloaded.compile_distribution().compute_log_probabilities(ALL_ROWS) == pytest.approx(expected)


def test_sampler_input_is_picklable(problem):
    sampler_input = problem.build_sampler_input()
    assert pickle.loads(pickle.dumps(sampler_input)).render_file((-2,)) == sampler_input.render_file((-2,))


def test_cnf_input_appends_the_subcube_as_unit_clauses():
    problem = build_cnf_problem()
    cnf = problem.build_sampler_input().build_object(problem.parse_subcube([-4]))
    assert (cnf.clauses, cnf.sampling_set, cnf.weights) == ([[1, 2], [-4]], [4, 1, 2], {4: 0.75})


def test_ising_input_removes_and_restores_the_fixed_spins():
    sampler_input = build_ising_problem().build_sampler_input()
    assert sampler_input.build_object((2,)).fields == pytest.approx([0.6, 0.05])
    assert sampler_input.get_column_map((2,)).column_count == 2
    assert sampler_input.draw_full_rows((2,), 1, lambda: np.array([[True, False]])).tolist() == [[True, True, False]]


def test_require_kind_names_both_kinds():
    with pytest.raises(InputError, match="sts samples CNF formulas, and <model> is an Ising model"):
        build_ising_problem().require_kind(CnfProblem, "sts")
    with pytest.raises(InputError, match="glauber samples Ising models, and <formula> is a CNF formula"):
        build_cnf_problem().require_kind(IsingProblem, "glauber")
