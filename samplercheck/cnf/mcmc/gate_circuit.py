"""Gates and constraints as flat arrays, and the compiled code that evaluates them and applies moves.

A state has one bit plane for each variable, with 64 rows to a word; plane 0 is constantly true. The compiled functions
take it as a flat array with unsigned offsets, because only then are the loops over words vectorized. They share one
file because numba's cache does not detect a change to a function that is inlined from another file.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import uint64

from samplercheck.cnf.mcmc.definitions import Definitions
from samplercheck.cnf.mcmc.equivalences import get_literal_indices
from samplercheck.core.arrays import Float64Array, Int32Array
from samplercheck.core.bit_planes import ALL_BITS, NO_BITS, BitPlanes
from samplercheck.core.jit import jit_kernel
from samplercheck.core.splitmix64 import generate_uniform


class GateCircuit(NamedTuple):
    """A term is a conjunction of literals. A gate is a disjunction of terms; a constraint is a term that is false."""

    inputs: Int32Array
    outputs: Int32Array
    """The literal index that each gate defines."""
    gate_starts: Int32Array
    """Gate g has the terms gate_starts[g]:gate_starts[g + 1]. All later terms are constraints."""
    term_starts: Int32Array
    """Term t has the triples term_starts[t]:term_starts[t + 1]."""
    triples: Int32Array
    """Literal indices in rows of three, padded with the constant true."""
    log_odds: Float64Array
    """Indexed by variable."""


class MoveTable(NamedTuple):
    """Move i is described by the four sections entries[starts[4 i + j]:starts[4 i + j + 1]], for j from 0 to 3.

    They hold the inputs that it flips, the gates that those reach in topological order, the constraints that either
    reach, and the weighted variables among these inputs and gates.
    """

    starts: Int32Array
    entries: Int32Array


def build_circuit(definitions: Definitions, log_odds: Float64Array) -> GateCircuit:
    terms = [term for gate in definitions.gates for term in gate.terms]
    terms += [[-literal for literal in clause] for clause in definitions.constraints]
    triple_counts = [max(1, (len(term) + 2) // 3) for term in terms]
    padded = (term + [0] * (3 * count - len(term)) for term, count in zip(terms, triple_counts, strict=True))
    literals = np.array([literal for term in padded for literal in term], np.int32)
    return GateCircuit(
        inputs=np.array(definitions.inputs, np.int32),
        outputs=get_literal_indices(np.array([gate.literal for gate in definitions.gates], np.int32)),
        gate_starts=np.cumsum([0, *(len(gate.terms) for gate in definitions.gates)], dtype=np.int32),
        term_starts=np.cumsum([0, *triple_counts], dtype=np.int32),
        triples=(get_literal_indices(literals) | (literals == 0)).reshape(-1, 3),
        log_odds=log_odds,
    )


@jit_kernel()
def evaluate_circuit(circuit: GateCircuit, planes: BitPlanes) -> BitPlanes:
    """Compute the gates in `planes` from its inputs, in place. Return the rows that violate a constraint."""
    state, width = planes.reshape(-1), uint64(planes.shape[1])
    _, outputs, gate_starts, term_starts, triples, _ = circuit
    union, partial = np.zeros(width, np.uint64), np.empty(width, np.uint64)
    for gate in range(len(outputs)):
        for term in range(gate_starts[gate], gate_starts[gate + 1]):
            _add_term(triples, term_starts[term], term_starts[term + 1], state, width, partial, union)
        offset, negation = _decode_literal(outputs[gate], width)
        for word in range(width):
            state[offset + word] = union[word] ^ negation
            union[word] = NO_BITS
    for term in range(gate_starts[-1], len(term_starts) - 1):
        _add_term(triples, term_starts[term], term_starts[term + 1], state, width, partial, union)
    return union


@jit_kernel()
def apply_moves(
    circuit: GateCircuit,
    moves: MoveTable,
    schedule: Int32Array,
    planes: BitPlanes,
    proposals: BitPlanes,
    stream: uint64,
) -> None:
    """Apply the Metropolis moves in `schedule` to `planes`, in place.

    Step s proposes its move to the rows in `proposals[s]`. `stream` names the random numbers that weights need.
    """
    state, width = planes.reshape(-1), uint64(planes.shape[1])
    _, outputs, gate_starts, term_starts, triples, log_odds = circuit
    starts, entries = moves
    # Equal to `state` between moves.
    previous = state.copy()
    union, partial = np.zeros(width, np.uint64), np.empty(width, np.uint64)
    log_ratios = np.zeros(64)
    for step in range(len(schedule)):
        section = 4 * schedule[step]
        inputs_start, gates_start, constraints_start = starts[section], starts[section + 1], starts[section + 2]
        weighted_start, end = starts[section + 3], starts[section + 4]
        for entry in range(inputs_start, gates_start):
            offset = uint64(entries[entry]) * width
            for word in range(width):
                state[offset + word] ^= proposals[step, word]
        for entry in range(gates_start, constraints_start):
            gate = entries[entry]
            for term in range(gate_starts[gate], gate_starts[gate + 1]):
                _add_term(triples, term_starts[term], term_starts[term + 1], state, width, partial, union)
            offset, negation = _decode_literal(outputs[gate], width)
            for word in range(width):
                state[offset + word] = union[word] ^ negation
                union[word] = NO_BITS
        # From here on, `union` holds the rows that reject the move.
        for entry in range(constraints_start, weighted_start):
            term = entries[entry]
            _add_term(triples, term_starts[term], term_starts[term + 1], state, width, partial, union)
        if weighted_start < end:
            for word in range(width):
                log_ratios[:] = 0.0
                for entry in range(weighted_start, end):
                    offset = uint64(entries[entry]) * width + word
                    changed = (state[offset] ^ previous[offset]) & ~union[word]
                    if changed:
                        _add_log_odds(log_ratios, log_odds[entries[entry]], changed, state[offset])
                union[word] |= _draw_rejections(log_ratios, stream, 64 * (step * planes.shape[1] + np.int64(word)))
        for entry in range(inputs_start, constraints_start):
            offset = uint64(entries[entry] if entry < gates_start else outputs[entries[entry]] >> 1) * width
            for word in range(width):
                value = state[offset + word] & ~union[word] | previous[offset + word] & union[word]
                state[offset + word] = previous[offset + word] = value
        for word in range(width):
            union[word] = NO_BITS


@jit_kernel(forceinline=True)
def _decode_literal(index: int, width: uint64) -> tuple[uint64, uint64]:
    """The offset of the literal's variable in a state, and the mask whose XOR with it gives the literal."""
    return uint64(index >> 1) * width, NO_BITS if index & 1 else ALL_BITS


@jit_kernel(forceinline=True)
def _add_term(
    triples: Int32Array, start: int, end: int, state: BitPlanes, width: uint64, partial: BitPlanes, union: BitPlanes
) -> None:
    """Add the rows in which all of triples[start:end] are true to `union`. `partial` is scratch space."""
    for triple in range(uint64(start), uint64(end)):
        a, not_a = _decode_literal(triples[triple, 0], width)
        b, not_b = _decode_literal(triples[triple, 1], width)
        c, not_c = _decode_literal(triples[triple, 2], width)
        if end - start == 1:
            for word in range(width):
                union[word] |= (state[a + word] ^ not_a) & (state[b + word] ^ not_b) & (state[c + word] ^ not_c)
        else:
            initial = ALL_BITS if triple == uint64(start) else NO_BITS
            for word in range(width):
                conjunction = (state[a + word] ^ not_a) & (state[b + word] ^ not_b) & (state[c + word] ^ not_c)
                partial[word] = (partial[word] | initial) & conjunction
    if end - start > 1:
        for word in range(width):
            union[word] |= partial[word]


@jit_kernel()
def _add_log_odds(log_ratios: Float64Array, log_odds: float, changed: uint64, values: uint64) -> None:
    for bit in range(64):
        direction = 2 * np.int64(values >> uint64(bit) & uint64(1)) - 1
        log_ratios[bit] += log_odds * (direction * np.int64(changed >> uint64(bit) & uint64(1)))


@jit_kernel()
def _draw_rejections(log_ratios: Float64Array, stream: uint64, first_index: int) -> uint64:
    """A word whose bit i is 0 with probability min(1, exp(log_ratios[i]))."""
    rejected = NO_BITS
    for bit in range(64):
        if log_ratios[bit] < 0:
            rejected |= uint64(generate_uniform(stream, first_index + bit) >= math.exp(log_ratios[bit])) << uint64(bit)
    return rejected
