"""Initial states for Markov chains, chosen so that each phase of a model is likely to hold some of them.

Chains from random states all reach the phase with the largest basin of attraction, which need not be the most probable
one, and then pass every diagnostic. So most chains start from low-energy states of the couplings alone. Those do not
depend on the gauge, and without the fields both orientations of each cluster of spins are equally likely.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from samplercheck.ising.mcmc.chains import GlauberChains, build_kernel_weights
from samplercheck.ising.mcmc.diagnostics import INITIAL_STATE_PERIOD
from samplercheck.ising.mcmc.kernels import LANE_COUNT, Spins
from samplercheck.ising.model import Adjacency, IsingModel

_ANNEALING_SWEEP_COUNT = 16
_FINAL_COUPLING_SCALE = 2.0


def find_initial_states(model: IsingModel, graph: Adjacency, seed: int, check_deadline: Callable[[], None]) -> Spins:
    """States as [spin, lane]. Lanes that are equal modulo INITIAL_STATE_PERIOD have the same kind of initial state.

    `graph` is the adjacency of `model`. `check_deadline` runs between kernel calls, and raises to abort.
    """
    generator = np.random.default_rng(seed)
    group_size = LANE_COUNT // INITIAL_STATE_PERIOD
    couplings_only = replace(model, fields=np.zeros(model.n))
    # Strong couplings to a frozen spin act as fields. With equal magnitudes they no longer decide the orientation.
    signs_only = replace(couplings_only, couplings=np.sign(model.couplings))
    annealed = _anneal_states(couplings_only, graph, int(generator.integers(2**63)), check_deadline)[:, :group_size]
    annealed_signs = _anneal_states(signs_only, graph, int(generator.integers(2**63)), check_deadline)[
        :, : group_size // 2
    ]
    tree_state = _satisfy_spanning_forest(model)[:, None]
    groups: tuple[int | Spins, ...] = (
        1,
        -1,
        tree_state,
        -tree_state,
        annealed,
        -annealed,
        np.hstack([annealed_signs, -annealed_signs]),
        2 * generator.integers(0, 2, (model.n, group_size), np.int8) - 1,
    )
    states = np.empty((model.n, LANE_COUNT), np.int8)
    for offset, group in zip(range(INITIAL_STATE_PERIOD), groups, strict=True):
        states[:, offset::INITIAL_STATE_PERIOD] = group
    return states


def _anneal_states(model: IsingModel, graph: Adjacency, seed: int, check_deadline: Callable[[], None]) -> Spins:
    """Glauber chains from random states, cooled from the paramagnetic phase to below the model's temperature."""
    weights = build_kernel_weights(model, graph)
    chain_batch = GlauberChains(model, weights, seed, check_deadline)
    mean_strength = 2 * np.abs(model.couplings).sum() / model.n
    for scale in np.geomspace(1 / max(mean_strength, 1), _FINAL_COUPLING_SCALE, _ANNEALING_SWEEP_COUNT):
        chain_batch.weights = weights._replace(couplings=weights.couplings * np.float32(scale))
        chain_batch.run_step()
    return chain_batch.spins


def _satisfy_spanning_forest(model: IsingModel) -> Spins:
    """A state that satisfies a maximum spanning forest of |J|: a ground state of unfrustrated couplings."""
    n = model.n
    is_coupled = model.couplings != 0
    endpoints = model.edges[is_coupled].T.astype(np.int32)
    couplings = model.couplings[is_coupled]
    forest = csgraph.minimum_spanning_tree(sparse.csr_array((-np.abs(couplings), tuple(endpoints)), (n, n))).tocoo()
    low, high = np.sort(np.array([forest.row, forest.col], np.int64), axis=0)
    is_antiferromagnetic = model.couplings[np.searchsorted(model.edges @ (n, 1), low * n + high)] < 0
    # Vertex v stands for spin v at +1, and vertex v + n for spin v at -1. Each tree gives two components.
    rows, columns = (
        np.append(low, low + n),
        np.append(high + n * is_antiferromagnetic, high + n * ~is_antiferromagnetic),
    )
    double_cover = sparse.csr_array(
        (np.ones(len(rows)), (rows.astype(np.int32), columns.astype(np.int32))), (2 * n,) * 2
    )
    _, component = csgraph.connected_components(double_cover, directed=False)
    return np.where(component[:n] < component[n:], 1, -1).astype(np.int8)
