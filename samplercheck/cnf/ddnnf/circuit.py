"""A d-DNNF circuit over the sampled columns, as arrays, and its traversals.

Slots 2c and 2c + 1 are column c false and true. Gates follow in topological order; the last is the root.
A column that a branch does not mention is free there. Weights sum to 1 in each column, so no smoothing is needed.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.arrays import Float64Array, Int32Array
from samplercheck.core.bit_planes import ALL_BITS, NO_BITS, BitPlanes
from samplercheck.core.jit import jit_kernel
from samplercheck.core.splitmix64 import generate_uniform, mix_bits
from samplercheck.core.subcube import Rows

TRUE_NODE, FALSE_NODE = -1, -2
_BLOCK_BYTES = 2**20


class Circuit(NamedTuple):
    literal_count: int
    is_or: NDArray[np.bool_]
    starts: Int32Array
    children: Int32Array


def substitute_literals(circuit: Circuit, replacement: Int32Array, literal_count: int) -> Circuit:
    """Return `circuit` with each literal slot replaced, constants propagated and unreachable gates removed.

    `replacement` maps each literal slot to a slot below `literal_count`, to TRUE_NODE or to FALSE_NODE.
    """
    max_gate_count = len(circuit.is_or) + 2
    slot_map = np.empty(max(circuit.literal_count, literal_count) + max_gate_count, np.int32)
    slot_map[: circuit.literal_count] = replacement
    is_or, starts = np.zeros(max_gate_count, np.bool_), np.zeros(max_gate_count + 1, np.int32)
    children = np.empty(len(circuit.children) + 1, np.int32)
    gate_count = _propagate_constants(*circuit, slot_map, literal_count, is_or, starts, children)
    slot_map.fill(0)
    gate_count = _remove_unreachable_gates(literal_count, is_or[:gate_count], starts, children, slot_map)
    return Circuit(
        literal_count, is_or[:gate_count].copy(), starts[: gate_count + 1].copy(), children[: starts[gate_count]].copy()
    )


def count_traversal_steps(_: int, is_or: NDArray[np.bool_], __: Int32Array, children: Int32Array, *___: Any) -> int:
    """Estimate the steps of a kernel whose first arguments are a circuit's fields, and that visits each edge."""
    return 2 * (len(is_or) + len(children))


# The kernels take a circuit's fields and preallocated arrays: numba is slow to check the type of a named tuple in each
# call, and slow to compile allocations and slice assignments.
@jit_kernel(count_traversal_steps, allocates=False)
def _propagate_constants(
    source_literal_count: int,
    source_is_or: NDArray[np.bool_],
    source_starts: Int32Array,
    source_children: Int32Array,
    slot_map: Int32Array,
    literal_count: int,
    is_or: NDArray[np.bool_],
    starts: Int32Array,
    children: Int32Array,
) -> int:
    """Write the source circuit, with its slots replaced by `slot_map`, to the last arguments. Return its gate count."""
    gate_count = len(source_is_or)
    # Gate 0 is an empty AND. It represents true as a child of an OR, where every branch adds to the count.
    new_gate_count, edge_count = 1, 0
    for gate in range(gate_count):
        is_or_gate = source_is_or[gate]
        first_edge = edge_count
        is_false = False
        for edge in range(source_starts[gate], source_starts[gate + 1]):
            child = slot_map[source_children[edge]]
            is_false |= child == FALSE_NODE and not is_or_gate
            if child >= 0 or (is_or_gate and child == TRUE_NODE):
                children[edge_count] = literal_count if child == TRUE_NODE else child
                edge_count += 1
        if is_false or edge_count == first_edge:
            result = FALSE_NODE if is_false or is_or_gate else TRUE_NODE
            edge_count = first_edge
        elif edge_count == first_edge + 1:
            result = TRUE_NODE if children[first_edge] == literal_count else children[first_edge]
            edge_count = first_edge
        else:
            result = literal_count + new_gate_count
            is_or[new_gate_count] = is_or_gate
            new_gate_count += 1
            starts[new_gate_count] = edge_count
        slot_map[source_literal_count + gate] = result
    root = slot_map[source_literal_count + gate_count - 1]
    is_or[new_gate_count] = root == FALSE_NODE
    children[edge_count] = root
    starts[new_gate_count + 1] = edge_count + 1 if root >= 0 else edge_count
    return new_gate_count + 1


@jit_kernel(count_traversal_steps, allocates=False)
def _remove_unreachable_gates(
    literal_count: int, is_or: NDArray[np.bool_], starts: Int32Array, children: Int32Array, slot_map: Int32Array
) -> int:
    """Compact the circuit in place, and return its new gate count. `slot_map` is zeroed scratch space."""
    # In the first pass, `slot_map` marks the reachable slots.
    slot_map[literal_count + len(is_or) - 1] = 1
    for gate in range(len(is_or) - 1, -1, -1):
        if slot_map[literal_count + gate]:
            for edge in range(starts[gate], starts[gate + 1]):
                slot_map[children[edge]] = 1
    gate_count = edge_count = 0
    end_edge = starts[0]
    for gate in range(len(is_or)):
        first_edge, end_edge = end_edge, starts[gate + 1]
        if slot_map[literal_count + gate]:
            for edge in range(first_edge, end_edge):
                child = children[edge]
                children[edge_count] = child if child < literal_count else slot_map[child]
                edge_count += 1
            slot_map[literal_count + gate] = literal_count + gate_count
            is_or[gate_count] = is_or[gate]
            gate_count += 1
            starts[gate_count] = edge_count
    return gate_count


def annotate_circuit(circuit: Circuit, log_weights: Float64Array) -> tuple[float, Float64Array]:
    """Return the log of the total weight, and each OR edge's probability conditional on its gate."""
    values = np.empty(circuit.literal_count + len(circuit.is_or))
    values[: circuit.literal_count] = log_weights
    edge_probabilities = np.zeros(len(circuit.children))
    _compute_log_weights(*circuit, values, edge_probabilities)
    return float(values[-1]), edge_probabilities


@jit_kernel(count_traversal_steps, allocates=False)
def _compute_log_weights(
    literal_count: int,
    is_or: NDArray[np.bool_],
    starts: Int32Array,
    children: Int32Array,
    values: Float64Array,
    edge_probabilities: Float64Array,
) -> None:
    for gate in range(len(is_or)):
        value = -math.inf if is_or[gate] else 0.0
        for edge in range(starts[gate], starts[gate + 1]):
            child = values[children[edge]]
            if not is_or[gate]:
                value += child
            elif child > -math.inf:
                value = (child if child > value else value) + math.log1p(math.exp(-abs(child - value)))
        if is_or[gate] and value > -math.inf:
            for edge in range(starts[gate], starts[gate + 1]):
                edge_probabilities[edge] = math.exp(values[children[edge]] - value)
        values[literal_count + gate] = value


def sample_circuit(
    circuit: Circuit,
    edge_probabilities: Float64Array,
    column_probabilities: Float64Array,
    row_count: int,
    seed: np.uint64,
) -> Rows:
    """Draw `row_count` independent rows.

    Each column is first drawn from `column_probabilities`. A top-down traversal then selects one edge per OR by
    `edge_probabilities`, and overwrites the columns of the literals that it reaches.
    """
    rows = np.empty((row_count, len(column_probabilities)), np.bool_)
    stack = np.empty(len(circuit.is_or) + 1, np.int32)
    _sample_rows(*circuit, edge_probabilities, column_probabilities, seed, stack, rows)
    return rows


@jit_kernel(lambda *arguments: 10 * arguments[-1].size + len(arguments[-1]) * len(arguments[1]) // 4, allocates=False)
def _sample_rows(
    literal_count: int,
    is_or: NDArray[np.bool_],
    starts: Int32Array,
    children: Int32Array,
    edge_probabilities: Float64Array,
    column_probabilities: Float64Array,
    seed: np.uint64,
    stack: Int32Array,
    rows: Rows,
) -> None:
    stream = mix_bits(seed)
    draw_index = 0
    for row_index in range(len(rows)):
        row = rows[row_index]
        for column in range(len(column_probabilities)):
            row[column] = generate_uniform(stream, draw_index + column) < column_probabilities[column]
        draw_index += len(column_probabilities)
        stack[0] = len(is_or) - 1
        depth = 1
        while depth:
            depth -= 1
            gate = stack[depth]
            first_edge, end_edge = starts[gate], starts[gate + 1]
            if is_or[gate]:
                remaining_mass = generate_uniform(stream, draw_index)
                draw_index += 1
                chosen_edge = first_edge
                for edge in range(first_edge, end_edge):
                    if edge_probabilities[edge] > 0 and remaining_mass >= 0:
                        chosen_edge = edge
                    remaining_mass -= edge_probabilities[edge]
                first_edge, end_edge = chosen_edge, chosen_edge + 1
            for edge in range(first_edge, end_edge):
                child = children[edge]
                if child < literal_count:
                    row[child >> 1] = child & 1
                elif depth < len(stack):
                    stack[depth] = child - literal_count
                    depth += 1


def evaluate_circuit(circuit: Circuit, planes: BitPlanes) -> BitPlanes:
    """Return the bit plane of the rows that extend to a model. Columns beyond `planes` are unassigned."""
    word_count = planes.shape[1]
    slot_count = circuit.literal_count + len(circuit.is_or)
    block_width = max(1, min(word_count, 32, max(4, _BLOCK_BYTES // (8 * slot_count))))
    result = np.empty(word_count, np.uint64)
    _evaluate_blocks(*circuit, planes, np.full((slot_count, block_width), ALL_BITS), result)
    return result


def evaluate_literal_values(circuit: Circuit, literal_values: BitPlanes) -> np.uint64:
    """Return the value of the root in 64 assignments. `literal_values` has one word for each literal slot."""
    values = np.append(literal_values, np.empty(len(circuit.is_or), np.uint64)).reshape(-1, 1)
    result = np.empty(1, np.uint64)
    _evaluate_blocks(*circuit, np.empty((0, 1), np.uint64), values, result)
    return result[0]


@jit_kernel(lambda *arguments: count_traversal_steps(*arguments) * len(arguments[-1]), allocates=False)
def _evaluate_blocks(
    literal_count: int,
    is_or: NDArray[np.bool_],
    starts: Int32Array,
    children: Int32Array,
    planes: BitPlanes,
    values: BitPlanes,
    result: BitPlanes,
) -> None:
    word_count, block_width = len(result), values.shape[1]
    for first_word in range(0, word_count, block_width):
        block_word_count = block_width if first_word + block_width <= word_count else word_count - first_word
        for column in range(len(planes)):
            for word_index in range(block_word_count):
                values[2 * column + 1, word_index] = planes[column, first_word + word_index]
                values[2 * column, word_index] = ~planes[column, first_word + word_index]
        for gate in range(len(is_or)):
            slot = literal_count + gate
            # De Morgan: an OR is a negated AND of its negated children.
            negation_mask = ALL_BITS if is_or[gate] else NO_BITS
            for word_index in range(block_word_count):
                value = ALL_BITS
                for edge in range(starts[gate], starts[gate + 1]):
                    value &= values[children[edge], word_index] ^ negation_mask
                values[slot, word_index] = value ^ negation_mask
        for word_index in range(block_word_count):
            result[first_word + word_index] = values[-1, word_index]


def verify_model_count(circuit: Circuit, model_count: int) -> bool:
    """Return whether `circuit` has `model_count` models, modulo two primes: counts can have thousands of digits."""
    return all(
        _compute_model_fraction_modulo(circuit, prime) * pow(2, circuit.literal_count // 2, prime) % prime
        == model_count % prime
        for prime in (2_147_483_629, 2_147_483_587)
    )


@jit_kernel(lambda circuit, _: count_traversal_steps(*circuit))
def _compute_model_fraction_modulo(circuit: Circuit, prime: int) -> int:
    values = np.full(circuit.literal_count + len(circuit.is_or), (prime + 1) // 2, np.int64)
    for gate in range(len(circuit.is_or)):
        value = 0 if circuit.is_or[gate] else 1
        for edge in range(circuit.starts[gate], circuit.starts[gate + 1]):
            child = values[circuit.children[edge]]
            value = (value + child if circuit.is_or[gate] else value * child) % prime
        values[circuit.literal_count + gate] = value
    return int(values[-1])
