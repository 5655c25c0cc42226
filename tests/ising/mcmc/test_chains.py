import pickle

import numpy as np
import pytest
from scipy import stats

from samplercheck.ising import elimination
from samplercheck.ising.distribution import build_ising_distribution
from samplercheck.ising.mcmc import chains
from samplercheck.ising.model import IsingModel
from tests.ising.known_models import (
    build_chain_model,
    build_torus_model,
    compute_probabilities,
    enumerate_states,
    generate_random_model,
)

MODEL = generate_random_model(0, 6, density=0.7)
SUBCUBES = [(), (1,), (1, -2, 3), (-6, 3), (1, -2, 3, 4, -5, -6)]


def compute_restricted_probabilities(subcube):
    """The probability of each of MODEL's states, set to 0 outside the subcube."""
    probabilities = compute_probabilities(MODEL)
    for literal in subcube:
        probabilities[enumerate_states(MODEL.n)[:, abs(literal) - 1] != (literal > 0)] = 0
    return probabilities


def assert_distribution(rows, probabilities):
    counts = np.bincount(rows @ (1 << np.arange(rows.shape[1])), minlength=len(probabilities))
    assert counts[probabilities == 0].sum() == 0
    if (probabilities > 0).sum() > 1:
        assert (
            stats.chisquare(
                counts[probabilities > 0], len(rows) * probabilities[probabilities > 0] / probabilities.sum()
            ).pvalue
            > 1e-5
        )


@pytest.mark.parametrize("subcube", SUBCUBES)
@pytest.mark.parametrize("draw_rows", [chains.draw_glauber_rows, chains.draw_swendsen_wang_rows])
def test_long_chains_converge_to_the_conditional_distribution(draw_rows, subcube):
    rows = draw_rows(MODEL, subcube, 20_001, 2**64 - 1, 40)
    assert rows.shape == (20_001, 6) and rows.dtype == bool
    assert_distribution(rows, compute_restricted_probabilities(subcube))


def test_distribution_after_zero_and_one_sweeps():
    assert_distribution(chains.draw_glauber_rows(MODEL, (), 20_000, 1, 0), np.ones(64))
    # Spin 0 follows a uniform neighbour, and spin 1 then follows spin 0 and its field.
    model = IsingModel.of(2, [(0, 1)], 0.8, [0, 0.5])
    up_probabilities = 1 / (1 + np.exp(-2 * np.array([-0.3, 1.3])))
    assert_distribution(
        chains.draw_glauber_rows(model, (), 20_000, 1, 1), np.concatenate([1 - up_probabilities, up_probabilities])
    )


def test_coupling_from_the_past_is_exact():
    chain_batch = chains.CftpChains(MODEL, chains.build_kernel_weights(MODEL, MODEL.adjacency), 3)
    rows = []
    for _ in range(1000):
        trace = chain_batch.run_steps(1)
        rows.append(chain_batch.get_rows())
    assert_distribution(np.concatenate(rows), compute_probabilities(MODEL))
    assert trace[0, 1] == pytest.approx(MODEL.compute_log_weights(rows[-1]), abs=1e-5)


@pytest.mark.parametrize("subcube", SUBCUBES)
def test_reference_matches_the_model_distribution(subcube):
    reference = pickle.loads(pickle.dumps(build_ising_distribution(MODEL)))
    assert np.exp(reference.compute_log_probabilities(enumerate_states(6))) == pytest.approx(
        compute_probabilities(MODEL)
    )
    assert np.exp(reference.compute_log_mass(subcube)) == pytest.approx(compute_restricted_probabilities(subcube).sum())
    rows = reference.draw(subcube, 20_001, 2**64 - 1)
    assert_distribution(rows, compute_restricted_probabilities(subcube))
    assert np.array_equal(rows, reference.draw(subcube, 20_001, 2**64 - 1))


def test_prefix_conditioning_reuses_the_tables(monkeypatch):
    reference = build_ising_distribution(build_chain_model(50, 0.5))
    monkeypatch.delattr(elimination, "compute_elimination_tables")
    assert reference.compute_log_mass((1, 2, -3)) == pytest.approx(np.log(0.5 / (1 + np.exp(-1)) / (1 + np.exp(1))))
    assert reference.draw((1, 2, -3), 32, 0)[:, :3].tolist() == [[True, True, False]] * 32


def test_model_with_large_treewidth_has_no_reference():
    assert build_ising_distribution(build_torus_model(32, 0.3)) is None
