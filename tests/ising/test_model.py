import numpy as np
import pytest

from samplercheck.audit.ising import ising_divergences
from samplercheck.core.errors import InputError
from samplercheck.ising.distribution import build_ising_distribution
from samplercheck.ising.model import IsingModel


def test_numpy_spin_count_does_not_overflow_the_state_count():
    distribution = build_ising_distribution(IsingModel.of(np.int64(70), [(0, 1)], 0.5))
    assert distribution.enumerate_outcomes(1000) is None
    assert distribution.compute_marginals().tolist() == [0.5] * 70


@pytest.mark.parametrize(
    "edges", [[(0, 1, 3), (2, 3, 1)], [(0, 1, 2), (1, 2, 3)], [0, 1, 2, 3]], ids=["weighted", "transposed", "flat"]
)
def test_edges_that_are_not_pairs_are_rejected(edges):
    with pytest.raises(InputError, match="two spins and one coupling per edge"):
        IsingModel.of(4, edges, 0.5)


@pytest.mark.parametrize("spin_count", ["4", 4.5, None])
def test_spin_count_must_be_an_integer(spin_count):
    with pytest.raises(InputError, match="whole number"):
        IsingModel.of(spin_count, [], [])


def test_divergence_of_another_object_is_rejected():
    with pytest.raises(InputError, match="an IsingModel or a dimod model, not a dict"):
        ising_divergences({"n": 1}, IsingModel.of(1, [], []))
