import numpy as np
import pytest
from scipy import special, stats

from samplercheck.ising.mcmc.glauber_kernel import GlauberKernel, build_kernel, update_spins
from samplercheck.ising.model import IsingModel
from tests.cnf.brute_force import compute_row_indices, enumerate_rows
from tests.support.random_streams import find_stream

MODEL = IsingModel.of(4, [[0, 1], [1, 2], [0, 2], [2, 3]], [0.9, -0.7, 0.4, 0.6], [0.2, -0.5, 0.0, 0.3])
ROWS = enumerate_rows(4)
PROBABILITIES = special.softmax(MODEL.compute_log_weights(ROWS))


def extract_update_matrix(spin):
    """Bisect on the injected uniform number for the probability that the spin becomes +1."""
    adjacency, matrix = MODEL.adjacency, np.zeros((len(ROWS), len(ROWS)))
    arguments = (adjacency.start, adjacency.neighbour, MODEL.couplings[adjacency.edge], MODEL.fields, np.array([spin]))
    for row in range(len(ROWS)):
        bounds, targets = [0.0, 1.0], {}
        for _ in range(48):
            spins, middle = ROWS.T.copy(), sum(bounds) / 2
            update_spins(*arguments, spins, find_stream(row, middle))
            bounds[0 if spins[spin, row] else 1] = middle
            targets[bool(spins[spin, row])] = compute_row_indices(spins.T)[row]
        matrix[row, [targets[True], targets[False]]] = bounds[0], 1 - bounds[0]
    return matrix


@pytest.fixture(scope="module")
def sweep_matrices():
    updates = [extract_update_matrix(spin) for spin in range(MODEL.n)]
    return {False: np.linalg.multi_dot(updates), True: np.linalg.multi_dot(updates[::-1])}


def test_sweep_is_invariant_and_opposite_order_is_its_time_reversal(sweep_matrices):
    forward, backward = (PROBABILITIES[:, None] * sweep_matrices[reverse] for reverse in (False, True))
    assert np.abs(forward.sum(axis=0) - PROBABILITIES).max() < 1e-12
    assert np.abs(forward - backward.T).max() < 1e-12
    assert np.abs(forward - backward).max() > 1e-3


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("sweep_count", [1, 2])
def test_transition_follows_the_exact_matrix(sweep_matrices, sweep_count, reverse):
    moved = GlauberKernel(MODEL, sweep_count).apply_transition(ROWS[[5] * 20_000], 1, reverse=reverse)
    expected = len(moved) * np.linalg.matrix_power(sweep_matrices[reverse], sweep_count)[5]
    assert stats.chisquare(np.bincount(compute_row_indices(moved), minlength=len(ROWS)), expected).pvalue > 1e-6


def test_extreme_parameters_do_not_overflow():
    kernel = build_kernel(IsingModel.of(2, np.empty((0, 2), int), 0.0, [1e6, -1e6]))
    assert kernel.apply_transition(enumerate_rows(2), 1, reverse=False).tolist() == [[True, False]] * 4
    assert kernel.compute_log_weights(enumerate_rows(2)).tolist() == [0, -2e6, 2e6, 0]
