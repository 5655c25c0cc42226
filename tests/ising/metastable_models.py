"""Mean-field models with metastable phases, solved exactly by a sum over the magnetization of each block."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import special

from samplercheck.ising.model import IsingModel


class BlockPair(NamedTuple):
    """Spins of a block share their field, and each two blocks share a coupling. nu and mu differ in the fields."""

    sizes: list
    couplings: list
    nu_fields: list
    mu_fields: list

    def build_models(self, gauge_seed):
        """(nu, mu) with a random subset of the spins negated, which changes no divergence."""
        block = np.repeat(np.arange(len(self.sizes)), self.sizes)
        gauge = np.random.default_rng(gauge_seed).choice([-1, 1], len(block))
        edges = np.array(list(itertools.combinations(range(len(block)), 2)))
        couplings = np.array(self.couplings)[tuple(block[edges].T)] * gauge[edges].prod(axis=1)
        return [
            IsingModel.of(len(block), edges[couplings != 0], couplings[couplings != 0], np.array(fields)[block] * gauge)
            for fields in (self.nu_fields, self.mu_fields)
        ]

    def compute_divergences(self):
        up_counts = np.indices(np.add(self.sizes, 1)).reshape(len(self.sizes), -1).T
        magnetizations = 2 * up_counts - self.sizes
        common_log_weights = np.log(special.comb(self.sizes, up_counts)).sum(axis=1)
        common_log_weights += (magnetizations @ np.array(self.couplings) * magnetizations).sum(axis=1) / 2
        log_nu, log_mu = (
            special.log_softmax(common_log_weights + magnetizations @ h) for h in (self.nu_fields, self.mu_fields)
        )
        return {"tv": np.abs(np.exp(log_nu) - np.exp(log_mu)).sum() / 2, "kl": np.exp(log_nu) @ (log_nu - log_mu)}


def _couple_clusters(within, between):
    """Two clusters of two blocks each."""
    return np.kron([[within, between], [between, within]], np.ones((2, 2))).tolist()


# In each, many weak fields attract randomly initialized chains to one phase, and a few strong fields favour the other.
METASTABLE_PAIRS = {
    "small_basin": BlockPair([120, 40], [[0.025] * 2] * 2, [0.9, -3.05], [0.9, -3]),
    "two_clusters": BlockPair([120, 40, 12, 4], _couple_clusters(0.025, 0), [0.9, -3.05, 1, 1], [0.9, -3, 1, 1]),
    "coupled_clusters": BlockPair(
        [120, 40, 12, 4], _couple_clusters(0.025, 0.002), [0.87, -3.1, 2, 2], [0.87, -3.05, 2, 2]
    ),
    "frozen_spin_as_field": BlockPair(
        [1, 120, 40], [[0, 0.9, -3.05], [0.9, 0.025, 0.025], [-3.05, 0.025, 0.025]], [400, 0, 0], [400, 0, 0.05]
    ),
}
MIXING_PAIRS = {
    "paramagnet": BlockPair([60, 20], [[0.008] * 2] * 2, [0.1, -0.3], [0.1, -0.25]),
    "strong_field": BlockPair([60, 20], [[0.02] * 2] * 2, [0.9, 0.3], [0.9, 0.25]),
    "two_phases_that_cluster_updates_mix": BlockPair([60, 20], [[0.025] * 2] * 2, [0.01, 0], [0, 0]),
    "cold_clusters_in_a_weak_field": BlockPair(
        [24, 8, 24, 8], _couple_clusters(0.06, 0), [0.05, 0, 0.03, 0], [0.04, 0, 0.02, 0]
    ),
}
