"""STS's rounds on a circuit, with each member of the pool in one bit of a word.

Assigning a column updates only the gates that change, so a round costs about as much as a few evaluations of the
circuit, instead of one for each column.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplercheck.cnf.ddnnf.circuit import Circuit
from samplercheck.core.arrays import Int32Array, Int64Array
from samplercheck.core.bit_planes import ALL_BITS, NO_BITS, BitPlanes, count_trailing_zeros
from samplercheck.core.jit import jit_helper, jit_kernel
from samplercheck.core.splitmix64 import generate_uniform, mix_bits

MAX_POOL_SIZE = 64
_ONE = np.uint64(1)

Words = NDArray[np.uint64]


class ParentIndex(NamedTuple):
    """The gates above slot s are `gates[starts[s]:starts[s + 1]]`."""

    starts: Int32Array
    gates: Int32Array


def build_parent_index(circuit: Circuit) -> ParentIndex:
    gate_count = len(circuit.is_or)
    children = circuit.children[: circuit.starts[-1]]
    parent_counts = np.bincount(children, minlength=circuit.literal_count + gate_count)
    edge_gates = np.repeat(np.arange(gate_count, dtype=np.int32), np.diff(circuit.starts))
    return ParentIndex(
        np.append(0, parent_counts.cumsum()).astype(np.int32), edge_gates[np.argsort(children, kind="stable")]
    )


@jit_kernel()
def run_pool_rounds(
    circuit: Circuit, parents: ParentIndex, fixed_slots: Int64Array, pool_size: int, round_count: int, seed: np.uint64
) -> tuple[BitPlanes, int]:
    """Return the final pools as planes of (columns, rounds), and their size, which is the same in every round.

    `fixed_slots` are literal slots that every row satisfies. Some solution must satisfy them all.
    """
    column_count, gate_count = circuit.literal_count // 2, len(circuit.is_or)
    slot_count = circuit.literal_count + gate_count
    # A bit is set if the slot is satisfiable under that member's prefix. Every gate of a circuit starts satisfiable.
    initial_values = np.full(slot_count, ALL_BITS)
    conjunctions, dirty_gates = np.full(gate_count, ALL_BITS), np.zeros(gate_count // 64 + 1, np.uint64)
    trail_slots, trail_values = np.empty(slot_count, np.int64), np.empty(slot_count, np.uint64)
    scratch = conjunctions, dirty_gates, trail_slots, trail_values
    is_fixed = np.zeros(column_count, np.bool_)
    for slot in fixed_slots:
        is_fixed[slot >> 1] = True
        true_members = ALL_BITS if slot & 1 else NO_BITS
        _assign_column(circuit, parents, initial_values, slot >> 1, true_members, scratch)
    planes = np.empty((column_count, round_count), np.uint64)
    children, copies = np.empty(2 * MAX_POOL_SIZE, np.int64), np.empty((MAX_POOL_SIZE, 2), np.uint64)
    # Only these slots differ between members, so only they need copying when a member is duplicated.
    mixed_slots, mixed_values = np.empty(slot_count, np.int64), np.empty(slot_count, np.uint64)
    stream, draw_index, member_count = mix_bits(seed), 0, 1
    for round_index in range(round_count):
        values, is_mixed = initial_values.copy(), np.zeros(slot_count, np.bool_)
        member_count, mixed_count = 1, 0
        for column in range(column_count):
            if is_fixed[column]:
                continue
            child_count = 0
            for value in range(2):
                trail_length = _assign_column(circuit, parents, values, column, ALL_BITS if value else NO_BITS, scratch)
                feasible_members = values[-1]
                for index in range(trail_length):
                    values[trail_slots[index]] = trail_values[index]
                for member in range(member_count):
                    children[child_count] = 2 * member + value
                    child_count += 1 if feasible_members >> np.uint64(member) & _ONE else 0
            # Remove uniformly random children until the rest fit the pool.
            while child_count > pool_size:
                index = int(generate_uniform(stream, draw_index) * child_count)
                draw_index, child_count = draw_index + 1, child_count - 1
                children[index] = children[child_count]
            true_members, copy_count = _assign_child_bits(children[:child_count], copies)
            member_count = child_count
            if copy_count:
                mixed_count = _copy_members(
                    values, mixed_slots[:mixed_count], mixed_values, is_mixed, copies[:copy_count], member_count
                )
            for index in range(_assign_column(circuit, parents, values, column, true_members, scratch)):
                slot = trail_slots[index]
                if not is_mixed[slot]:
                    is_mixed[slot], mixed_slots[mixed_count] = True, slot
                    mixed_count += 1
        for column in range(column_count):
            planes[column, round_index] = values[2 * column + 1]
    return planes, member_count


@jit_helper()
def _assign_column(
    circuit: Circuit,
    parents: ParentIndex,
    values: Words,
    column: int,
    true_members: np.uint64,
    scratch: tuple[Words, Words, Int64Array, Words],
) -> int:
    """Update `values` in topological order. Return the length of the trail of changed slots and their old values."""
    literal_count, is_or, starts, children = circuit
    parent_starts, parent_gates = parents
    conjunctions, dirty_gates, trail_slots, trail_values = scratch
    trail_length, word_index = 0, 0
    slot, new_value = 2 * column, ~true_members
    while True:
        if new_value != values[slot]:
            trail_slots[trail_length], trail_values[trail_length] = slot, values[slot]
            trail_length += 1
            values[slot] = new_value
            for edge in range(parent_starts[slot], parent_starts[slot + 1]):
                parent = parent_gates[edge]
                conjunctions[parent] &= new_value
                dirty_gates[parent >> 6] |= _ONE << np.uint64(parent & 63)
        if slot == 2 * column:
            slot, new_value = slot + 1, true_members
            continue
        while not dirty_gates[word_index]:
            word_index += 1
            if word_index == len(dirty_gates):
                return trail_length
        gate = 64 * word_index + count_trailing_zeros(dirty_gates[word_index])
        dirty_gates[word_index] &= dirty_gates[word_index] - _ONE
        slot = literal_count + gate
        # Bits are only ever cleared, so an AND needs only its changed children.
        new_value = NO_BITS if is_or[gate] else values[slot] & conjunctions[gate]
        conjunctions[gate] = ALL_BITS
        if is_or[gate]:
            for edge in range(starts[gate], starts[gate + 1]):
                new_value |= values[children[edge]]


@jit_helper()
def _assign_child_bits(children: Int64Array, copies: Words) -> tuple[np.uint64, int]:
    """Leave each child in its parent's bit, and give the second child of a parent a free bit below `len(children)`.

    Returns the bits whose column is true, and the number of (source, destination) pairs written to `copies`.
    """
    false_members = true_members = NO_BITS
    for child in children:
        bit = _ONE << np.uint64(child >> 1)
        false_members |= NO_BITS if child & 1 else bit
        true_members |= bit if child & 1 else NO_BITS
    duplicated_members, free_members = false_members & true_members, ~(false_members | true_members)
    true_members &= ~duplicated_members
    copy_count = 0
    while duplicated_members:
        copies[copy_count, 0] = count_trailing_zeros(duplicated_members)
        copies[copy_count, 1] = count_trailing_zeros(free_members)
        true_members |= _ONE << copies[copy_count, 1]
        duplicated_members &= duplicated_members - _ONE
        free_members &= free_members - _ONE
        copy_count += 1
    return true_members, copy_count


@jit_helper()
def _copy_members(
    values: Words, slots: Int64Array, buffer: Words, is_mixed: NDArray[np.bool_], copies: Words, member_count: int
) -> int:
    """Apply `copies` to `slots`. Move those that still differ between members to the front, and return their count."""
    for index in range(len(slots)):
        buffer[index] = values[slots[index]]
    for copy_index in range(len(copies)):
        source, destination = copies[copy_index, 0], copies[copy_index, 1]
        for index in range(len(slots)):
            word = buffer[index]
            buffer[index] = word ^ ((word >> source ^ word >> destination) & _ONE) << destination
    members, mixed_count = ALL_BITS >> np.uint64(MAX_POOL_SIZE - member_count), 0
    for index in range(len(slots)):
        slot, word = slots[index], buffer[index] & members
        is_mixed[slot] = word != NO_BITS and word != members
        # A uniform slot is extended to the unused bits, which later copies fill without reading it.
        values[slot] = ALL_BITS if word == members else word
        slots[mixed_count] = slot
        mixed_count += is_mixed[slot]
    return mixed_count
