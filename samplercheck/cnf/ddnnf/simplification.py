"""Simplifies a circuit, often by a factor of ten: removing unsampled variables leaves many equal subcircuits.

Equal gates are merged, a decision between equal branches is removed, and children common to both branches are
factored out. Each step preserves the total weight for all weights that sum to 1 in each column. The distribution is
therefore unchanged, and a circuit that counts an outcome twice still fails verification.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplercheck.cnf.ddnnf.circuit import Circuit, count_traversal_steps, substitute_literals
from samplercheck.core.arrays import Int32Array
from samplercheck.core.jit import jit_helper, jit_kernel
from samplercheck.core.splitmix64 import mix_bits

_Integer = int | np.int64

_MAX_FLATTENED_CHILD_COUNT = 32
"""Nested ANDs are flattened up to this child count. Without a limit, a chain would grow quadratically."""


class _GateTable(NamedTuple):
    """The preallocated output circuit, and an open-addressing hash table of its gates."""

    circuit: Circuit
    gate_count: NDArray[np.int64]
    """A one-element array, so that kernels can increment it."""
    buckets: Int32Array
    """A gate's index plus 1, or 0 for an empty bucket."""
    marks: Int32Array
    """One counter per slot, for multiset intersection. All are 0 between uses."""


def simplify_circuit(circuit: Circuit) -> Circuit:
    """Return an equivalent circuit with fewer edges, or `circuit` itself if simplification gives none."""
    literal_count = circuit.literal_count
    max_gate_count = 4 * len(circuit.is_or) + 1
    children = np.empty(len(circuit.children) + (2 * _MAX_FLATTENED_CHILD_COUNT + 3) * len(circuit.is_or), np.int32)
    storage = Circuit(
        literal_count, np.zeros(max_gate_count, np.bool_), np.zeros(max_gate_count + 1, np.int32), children
    )
    gates = _GateTable(
        storage,
        np.zeros(1, np.int64),
        np.zeros(2 * max_gate_count, np.int32),
        np.zeros(literal_count + max_gate_count, np.int32),
    )
    child_slots = np.empty(max(2 * _MAX_FLATTENED_CHILD_COUNT + 1, int(np.diff(circuit.starts).max())), np.int32)
    root = _rebuild_gates(circuit, gates, child_slots)
    gate_count = gates.gate_count[0]
    children[storage.starts[gate_count]] = root
    storage.starts[gate_count + 1] = storage.starts[gate_count] + 1
    rebuilt = Circuit(
        literal_count,
        storage.is_or[: gate_count + 1],
        storage.starts[: gate_count + 2],
        children[: storage.starts[gate_count + 1]],
    )
    pruned = substitute_literals(rebuilt, np.arange(literal_count, dtype=np.int32), literal_count)
    return pruned if len(pruned.children) < len(circuit.children) else circuit


# The casts below prevent numba from compiling a specialization for each literal value and integer type.
@jit_kernel(lambda source, *_: 4 * count_traversal_steps(*source))
def _rebuild_gates(source: Circuit, gates: _GateTable, child_slots: Int32Array) -> int:
    slot_map = np.arange(source.literal_count + len(source.is_or))
    for gate in range(len(source.is_or)):
        is_or_gate = source.is_or[gate]
        child_count = np.int64(0)
        end_edge = source.starts[gate + 1]
        for edge in range(source.starts[gate], end_edge):
            capacity = 0 if is_or_gate else _MAX_FLATTENED_CHILD_COUNT - child_count - (end_edge - edge - 1)
            child_count += _flatten_and_gate(
                gates.circuit, slot_map[source.children[edge]], capacity, child_slots[child_count:]
            )
        is_decision = is_or_gate and child_count == 2
        slot_map[source.literal_count + gate] = (
            _build_decision(gates, child_slots)
            if is_decision
            else _intern_gate(gates, is_or_gate, child_slots[:child_count])
        )
    return slot_map[-1]


@jit_helper()
def _flatten_and_gate(circuit: Circuit, slot: _Integer, capacity: _Integer, child_slots: Int32Array) -> int:
    """Write to `child_slots` the children of `slot` if it is an AND with fewer than `capacity`, or else `slot`.

    Returns the number of slots written.
    """
    gate = slot - circuit.literal_count
    if gate < 0 or circuit.is_or[gate] or circuit.starts[gate + 1] - circuit.starts[gate] >= capacity:
        child_slots[0] = slot
        return 1
    child_count = circuit.starts[gate + 1] - circuit.starts[gate]
    for index in range(child_count):
        child_slots[index] = circuit.children[circuit.starts[gate] + index]
    return child_count


@jit_helper()
def _build_decision(gates: _GateTable, child_slots: Int32Array) -> np.int64:
    """Return the slot of the OR of the first two `child_slots`, with common children factored out."""
    left_slot, right_slot = np.int64(child_slots[0]), np.int64(child_slots[1])
    marks = gates.marks
    left, right = child_slots[:_MAX_FLATTENED_CHILD_COUNT], child_slots[_MAX_FLATTENED_CHILD_COUNT:]
    left = left[: _flatten_and_gate(gates.circuit, left_slot, np.int64(_MAX_FLATTENED_CHILD_COUNT), left)]
    right = right[: _flatten_and_gate(gates.circuit, right_slot, np.int64(_MAX_FLATTENED_CHILD_COUNT), right)]
    common_count = _partition_common_slots(left, right, marks)
    _partition_common_slots(right, left, marks)
    child_count = common_count
    if (
        len(left) != common_count + 1
        or len(right) != common_count + 1
        or not _are_complementary(gates.circuit, left[-1], right[-1])
    ):
        if common_count:
            left_slot, right_slot = (
                _intern_gate(gates, np.bool_(False), left[common_count:]),
                _intern_gate(gates, np.bool_(False), right[common_count:]),
            )
        child_slots[common_count], child_slots[common_count + 1] = left_slot, right_slot
        child_slots[common_count] = _intern_gate(gates, np.bool_(True), child_slots[common_count : common_count + 2])
        child_count += 1
    return _intern_gate(gates, np.bool_(False), child_slots[:child_count])


@jit_helper(inline="always")
def _are_complementary(circuit: Circuit, first: int, second: int) -> bool:
    return first < circuit.literal_count and first ^ 1 == second


@jit_helper()
def _partition_common_slots(slots: Int32Array, other_slots: Int32Array, marks: Int32Array) -> int:
    """Move the multiset intersection with `other_slots` to the front of `slots`, and return its size."""
    common_count = 0
    for slot in other_slots:
        marks[slot] += 1
    for index in range(len(slots)):
        if marks[slots[index]]:
            marks[slots[index]] -= 1
            slots[common_count], slots[index] = slots[index], slots[common_count]
            common_count += 1
    for slot in other_slots:
        marks[slot] = 0
    return common_count


@jit_helper()
def _intern_gate(gates: _GateTable, is_or_gate: bool | np.bool_, child_slots: Int32Array) -> np.int64:
    """Return the slot of the gate with `child_slots`, in any order. The gate is created if it does not exist."""
    if len(child_slots) == 1:
        return np.int64(child_slots[0])
    (literal_count, is_or, starts, children), gate_count, buckets, marks = gates
    hash_value = np.uint64(0)
    for slot in child_slots:
        hash_value += mix_bits(np.uint64(slot + 1))
    bucket = np.int64(hash_value % np.uint64(len(buckets)))
    while buckets[bucket]:
        gate = buckets[bucket] - 1
        existing_children = children[starts[gate] : starts[gate + 1]]
        if is_or[gate] == is_or_gate and len(existing_children) == len(child_slots) == _partition_common_slots(
            child_slots, existing_children, marks
        ):
            return literal_count + gate
        bucket = (bucket + 1) % len(buckets)
    gate = gate_count[0]
    for index in range(len(child_slots)):
        children[starts[gate] + index] = child_slots[index]
    is_or[gate] = is_or_gate
    starts[gate + 1] = starts[gate] + len(child_slots)
    gate_count[0] = buckets[bucket] = gate + 1
    return literal_count + gate
