"""Tests for state that a sampler keeps between calls. Under the null hypothesis the calls are exchangeable."""

import math

import numpy as np

from samplercheck.core.arrays import Int64Array
from samplercheck.core.packed_rows import RowKeys, flatten_calls

_SIGNIFICANCE_LEVEL = 1e-5
_LAGS_BY_BLOCK_SIZE = {1: range(1, 33), 4: range(1, 5), 16: range(1, 3)}
_PERMUTATION_COUNT = 32
_MAX_DEFICIT_Z_SCORE = 5.0
_MAX_PERMUTED_ROW_COUNT = 2**17


def has_serial_correlation(call_features: np.ndarray) -> bool:
    """Test whether calls that are close in time are more similar than distant ones, as in a Markov chain.

    `call_features` has one row for each call, in the order of drawing.

    Guarantee: independent calls give True with probability at most 1e-5. For two close pairs (x, y) and (u, v), the
    product (x - u) . (y - v) is then symmetric about 0, and Hoeffding's inequality bounds the sum of random signs.
    """
    test_count = sum(map(len, _LAGS_BY_BLOCK_SIZE.values()))
    critical_value = math.sqrt(2 * math.log(test_count / _SIGNIFICANCE_LEVEL))
    for block_size, lags in _LAGS_BY_BLOCK_SIZE.items():
        half_count = len(call_features) // (2 * block_size)
        blocks = call_features[: 2 * half_count * block_size].reshape(2, half_count, block_size, call_features.shape[1])
        differences = blocks[0].sum(axis=1) - blocks[1].sum(axis=1)
        for lag in lags:
            starts = np.flatnonzero(np.arange(half_count - lag) % (2 * lag) < lag)
            products = (differences[starts] * differences[starts + lag]).sum(axis=1, dtype=float)
            if products.sum() > critical_value * np.linalg.norm(products):
                return True
    return False


def has_collision_deficit(keys: RowKeys, process_ids: Int64Array) -> bool:
    """Test whether the calls of one process avoid each other's rows, as a sampler without replacement does.

    `keys` has shape (calls, batch). Collisions within each process, and within each half of its calls, are compared
    with those under random permutations of the calls, by a normal approximation.
    """
    _, outcome_indices, outcome_counts = np.unique(keys, return_inverse=True, return_counts=True)
    # A subset of the outcomes keeps all the collisions of each, and bounds the work.
    stride = 1 + outcome_counts[outcome_counts > 1].sum() // _MAX_PERMUTED_ROW_COUNT
    is_selected = np.zeros(len(outcome_counts), np.bool_)
    is_selected[np.flatnonzero(outcome_counts > 1)[::stride]] = True
    outcome_indices = flatten_calls(outcome_indices.reshape(keys.shape))
    row_indices = np.flatnonzero(is_selected[outcome_indices])
    outcomes, call_indices = outcome_indices[row_indices], row_indices // keys.shape[1]

    def count_collisions(groups: Int64Array) -> float:
        counts = np.unique(outcomes * (groups.max() + 1) + groups[call_indices], return_counts=True)[1]
        return float(counts @ (counts - 1.0)) / 2

    generator = np.random.default_rng(0)
    process_indices = np.unique(process_ids, return_inverse=True)[1]
    for groups in (process_indices, 2 * process_indices + (2 * np.arange(len(keys)) >= len(keys))):
        permuted_counts = [count_collisions(generator.permutation(groups)) for _ in range(_PERMUTATION_COUNT)]
        deviation = float(np.std(permuted_counts, ddof=1)) + 1
        if count_collisions(groups) < np.mean(permuted_counts) - _MAX_DEFICIT_Z_SCORE * deviation:
            return True
    return False
