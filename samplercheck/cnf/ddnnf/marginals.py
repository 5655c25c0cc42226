"""The exact marginals and Hamming weight distribution of a weighted d-DNNF."""

import numpy as np
from numpy.typing import NDArray

from samplercheck.cnf.ddnnf.circuit import Circuit, count_traversal_steps
from samplercheck.core.arrays import Float64Array
from samplercheck.core.jit import jit_kernel

_MAX_EDGE_VISIT_COUNT = 10**8


def compute_marginals(circuit: Circuit, weights: Float64Array, edge_probabilities: Float64Array) -> Float64Array:
    """Return the probability that each column is true.

    Args:
        weights: For each column, the weights of false and true, which sum to 1.
        edge_probabilities: From `annotate_circuit` with those weights.
    """
    reach_probabilities = np.zeros(circuit.literal_count + len(circuit.is_or))
    _compute_reach_probabilities(circuit, edge_probabilities, reach_probabilities)
    false_mass, true_mass = reach_probabilities[: circuit.literal_count].reshape(-1, 2).T
    return (true_mass + (1 - false_mass - true_mass) * weights[:, 1]).clip(0, 1)


def compute_hamming_distribution(
    circuit: Circuit, weights: Float64Array, log_total_weight: float
) -> Float64Array | None:
    """Return the probability of each Hamming weight, to about 1e-12, or None if `circuit` is too large.

    Each of n / 2 passes computes E[z^weight] at a root of unity z, and an inverse Fourier transform gives the
    probabilities. The circuit requires each column's two weights to be normalised to sum to 1. An odd number of roots
    avoids z = -1, where that sum can be 0.
    """
    root_count = (len(weights) + 1) | 1
    if (len(circuit.children) + circuit.literal_count) * (root_count // 2) > _MAX_EDGE_VISIT_COUNT:
        return None
    transform_values = []
    values = np.empty(circuit.literal_count + len(circuit.is_or), np.complex128)
    for root in np.exp(-2j * np.pi * np.arange(root_count // 2 + 1) / root_count):
        rotated_weights = weights * [1, root]
        weight_sums = rotated_weights.sum(axis=1)
        with np.errstate(divide="ignore"):
            values[: circuit.literal_count] = np.log(rotated_weights / weight_sums[:, None]).ravel()
            log_normalised_total = _compute_complex_log_total(circuit, values)
        transform_values.append(np.exp(log_normalised_total + np.log(weight_sums).sum() - log_total_weight))
    return np.fft.irfft(transform_values, root_count)[: len(weights) + 1].clip(0, 1)


@jit_kernel(lambda circuit, *_: count_traversal_steps(*circuit), allocates=False)
def _compute_reach_probabilities(
    circuit: Circuit, edge_probabilities: Float64Array, reach_probabilities: Float64Array
) -> None:
    """Write the probability that top-down sampling reaches each slot to the zeroed `reach_probabilities`."""
    reach_probabilities[-1] = 1.0
    for gate in range(len(circuit.is_or) - 1, -1, -1):
        for edge in range(circuit.starts[gate], circuit.starts[gate + 1]):
            reach_probabilities[circuit.children[edge]] += reach_probabilities[circuit.literal_count + gate] * (
                edge_probabilities[edge] if circuit.is_or[gate] else 1.0
            )


@jit_kernel(allocates=False)
def _compute_complex_log_total(circuit: Circuit, values: NDArray[np.complex128]) -> complex:
    """Return the log of the weighted model count. `values` holds the literals' log weights, then scratch space."""
    for gate in range(len(circuit.is_or)):
        edges = range(circuit.starts[gate], circuit.starts[gate + 1])
        total = 0j
        if circuit.is_or[gate]:
            max_real_part = -np.inf
            for edge in edges:
                max_real_part = max(max_real_part, values[circuit.children[edge]].real)
            for edge in edges:
                if values[circuit.children[edge]].real > -np.inf:
                    total += np.exp(values[circuit.children[edge]] - max_real_part)
            total = np.log(total) + max_real_part if total != 0 else complex(-np.inf, 0)
        else:
            for edge in edges:
                total += values[circuit.children[edge]]
        values[circuit.literal_count + gate] = total
    return values[-1]
