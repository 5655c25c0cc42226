"""Cluster flips, which map a sampled state to phases that may be too rare to be sampled."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.ising.mcmc.kernels import Spins
from samplercheck.ising.model import IsingModel


def evaluate_cluster_flips(
    model: IsingModel, delta: IsingModel, state: Spins, generator: np.random.Generator
) -> tuple[Float64Array, Float64Array]:
    """For `state` with each of its Fortuin-Kasteleyn clusters negated in turn: Delta, and the change in log weight.

    The clusters are drawn from the couplings of `model` alone. `delta` has the same edges as `model`.
    """
    alignments = model.couplings * state[model.edges].prod(axis=1)
    bonds = model.edges[generator.exponential(size=len(alignments)) < 2 * alignments].T.astype(np.int32)
    graph = sparse.csr_array((np.ones(bonds.shape[1]), tuple(bonds)), (model.n, model.n))
    _, cluster_indices = csgraph.connected_components(graph, directed=False)
    flipped_delta = delta.compute_log_weights(state[None] > 0) + _compute_flip_changes(delta, state, cluster_indices)
    return flipped_delta, _compute_flip_changes(model, state, cluster_indices)


def _compute_flip_changes(model: IsingModel, state: Spins, cluster_indices: Int64Array) -> Float64Array:
    """The change in the log weight of `state` from negating each cluster. `cluster_indices` is indexed by spin."""
    end_clusters = cluster_indices[model.edges]
    boundary_terms = model.couplings * state[model.edges].prod(axis=1) * (end_clusters[:, 0] != end_clusters[:, 1])
    field_sums = np.bincount(cluster_indices, model.fields * state)
    return -2 * (field_sums + np.bincount(end_clusters.ravel(), boundary_terms.repeat(2), len(field_sums)))
