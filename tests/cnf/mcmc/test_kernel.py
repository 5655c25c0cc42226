import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from samplercheck.cnf.mcmc.kernel import build_kernel
from samplercheck.cnf.solver_support import SolverSupport
from tests.cnf.brute_force import compute_row_indices, enumerate_rows, enumerate_solutions
from tests.cnf.mcmc.formulas import (
    NAMED_FORMULAS,
    UNDETERMINED,
    build_formula,
    encode_conjunction,
    encode_exactly_one,
    enumerate_distribution,
)

SIGNIFICANCE = 1e-6


def count_transitions(kernel, rows, probabilities, seed, *, reverse):
    sources = np.random.default_rng(seed).choice(len(rows), 20_000, p=probabilities)
    moved = kernel.apply_transition(rows[sources], seed + 1, reverse=reverse)
    counts = np.zeros((len(rows), len(rows)))
    np.add.at(counts, (sources, np.searchsorted(compute_row_indices(rows), compute_row_indices(moved))), 1)
    return counts


def compare_counts(first, second):
    table = np.array([first.ravel(), second.ravel()])
    return stats.chi2_contingency(table[:, table.sum(axis=0) > 10]).pvalue


@pytest.mark.parametrize("name", NAMED_FORMULAS)
def test_chain_from_one_row_converges_to_the_target(name):
    rows, probabilities = enumerate_distribution(NAMED_FORMULAS[name])
    kernel, states = build_kernel(NAMED_FORMULAS[name]), rows[:1].repeat(5000, axis=0)
    for seed in range(12):
        states = kernel.apply_transition(states, seed, reverse=False)
    counts = np.bincount(compute_row_indices(states), minlength=2 ** rows.shape[1])[compute_row_indices(rows)]
    assert stats.chisquare(counts, len(states) * probabilities).pvalue > SIGNIFICANCE


@pytest.mark.parametrize(("name", "step_count"), [("feature_model", 4), ("weighted_xors", 0), ("undetermined", 2)])
def test_reverse_is_the_time_reversal(name, step_count):
    rows, probabilities = enumerate_distribution(NAMED_FORMULAS[name])
    kernel = build_kernel(NAMED_FORMULAS[name])
    # A short schedule does not mix, so that the order of its moves matters.
    schedule = np.unique(kernel.local_moves.schedule)[: step_count or None]
    kernel = replace(kernel, local_moves=kernel.local_moves._replace(schedule=schedule))
    forward = count_transitions(kernel, rows, probabilities, 1, reverse=False)
    backward = count_transitions(kernel, rows, probabilities, 3, reverse=True)
    assert compare_counts(forward, backward.T) > SIGNIFICANCE
    assert compare_counts(forward, backward) < SIGNIFICANCE


@pytest.mark.parametrize("name", NAMED_FORMULAS)
def test_invalid_rows_are_returned_unchanged(name):
    formula = NAMED_FORMULAS[name]
    rows, is_valid = enumerate_rows(formula.dimensions), enumerate_solutions(formula)[0]
    moved = build_kernel(formula).apply_transition(rows, 1, reverse=False)
    assert np.array_equal(rows, enumerate_rows(formula.dimensions))
    assert np.array_equal(moved[~is_valid], rows[~is_valid])
    assert is_valid[compute_row_indices(moved[is_valid])].all()


def test_result_depends_only_on_formula_rows_and_seed():
    rows = enumerate_distribution(UNDETERMINED)[0].repeat(20, axis=0)
    kernel = build_kernel(UNDETERMINED)
    expected = kernel.apply_transition(rows, 2**64 - 1, reverse=False)
    for other in kernel, pickle.loads(pickle.dumps(kernel)), build_kernel(UNDETERMINED):
        assert np.array_equal(other.apply_transition(rows, 2**64 - 1, reverse=False), expected)
    assert not np.array_equal(kernel.apply_transition(rows, 1, reverse=False), expected)


def test_rows_of_one_word_move_independently():
    kernel = build_kernel(build_formula(4, encode_exactly_one([1, 2, 3, 4]), true_weights=[0.2, 0.4, 0.5, 0.7]))
    moved = kernel.apply_transition(np.eye(4, dtype=bool)[[0] * 20_000], 1, reverse=False).argmax(axis=1)
    assert stats.chi2_contingency(np.bincount(4 * moved[::2] + moved[1::2]).reshape(4, 4)).pvalue > SIGNIFICANCE


def test_large_groups_and_gates_move_and_stay_valid():
    clauses = encode_exactly_one(range(1, 41)) + encode_conjunction(-61, [-variable for variable in range(41, 61)])
    formula = build_formula(61, [*clauses, [-1, -61]], list(range(1, 61)))
    kernel, rows = build_kernel(formula), np.eye(60, dtype=bool)[[0] * 1000]
    for seed in range(4):
        rows = kernel.apply_transition(rows, seed, reverse=False)
    assert not len(kernel.global_moves.inputs)
    assert SolverSupport(formula).contains_rows(rows).all()
    assert rows[:, 1:].any(axis=0).all()


def test_dense_xors_do_not_stop_the_chain():
    matrix = np.random.default_rng(1).random((30, 60)) < 0.5
    xors = tuple((-first, *others) for first, *others in ((np.flatnonzero(line) + 1).tolist() for line in matrix))
    moved = build_kernel(build_formula(60, [], xors=xors)).apply_transition(np.zeros((200, 60), bool), 1, reverse=False)
    assert not (moved.astype(int) @ matrix.T % 2).any()
    assert moved.mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("row_count", [0, 3])
@pytest.mark.parametrize("sampling_set", [[], [1, 2]])
def test_formula_with_one_outcome(sampling_set, row_count):
    formula = replace(build_formula(2, [[1], [2]]), sampling_set=np.array(sampling_set, np.int32))
    rows = np.ones((row_count, len(sampling_set)), bool)
    kernel = build_kernel(formula)
    assert kernel.find_valid_rows(rows).all()
    assert np.array_equal(kernel.apply_transition(rows, 1, reverse=True), rows)
