"""The compiled spin updates.

Each kernel advances LANE_COUNT independent chains. Spins are stored as [spin, lane] and each lane has a generator,
so the loops over lanes become vector instructions. Arrays are flat and offsets unsigned, because the compiler
vectorises only where it can rule out overlap and negative indices. The kernels share one file because numba's cache
does not notice a change to a function inlined from another.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, int8, int32, uint32, uint64
from numpy.typing import NDArray

from samplercheck.core.arrays import Float32Array, Float64Array, Int64Array
from samplercheck.core.jit import jit_helper, jit_kernel

LANE_COUNT = 64
Spins = NDArray[np.int8]
RandomStreams = NDArray[np.uint32]

# Sums in single precision move to double precision after this many spins.
_FLUSH_INTERVAL = 16


class KernelWeights(NamedTuple):
    """A model, and a second function of the same form to measure, laid out along the model's adjacency."""

    start: Int64Array
    split: Int64Array
    neighbour: Int64Array
    couplings: Float32Array
    fields: Float32Array
    probe_couplings: Float32Array
    probe_fields: Float32Array


@jit_helper(inline="always")
def _get_offset(index: int) -> uint64:
    return uint64(index) * uint64(LANE_COUNT)


@jit_helper(inline="always")
def _rotate_left(word: uint32, shift: int) -> uint32:
    return uint32(uint32(word << uint32(shift)) | uint32(word >> uint32(32 - shift)))


@jit_kernel(forceinline=True)
def _generate_bits(streams: RandomStreams, lane: int) -> uint32:
    """The lane's next 32 random bits, by Blackman and Vigna's xoshiro128++."""
    a, b, c, d = (
        streams[lane],
        streams[_get_offset(1) + lane],
        streams[_get_offset(2) + lane],
        streams[_get_offset(3) + lane],
    )
    ac, bd = uint32(a ^ c), uint32(b ^ d)
    streams[lane] = a ^ bd
    streams[_get_offset(1) + lane] = b ^ ac
    streams[_get_offset(2) + lane] = ac ^ uint32(b << uint32(9))
    streams[_get_offset(3) + lane] = _rotate_left(bd, 11)
    return uint32(_rotate_left(uint32(a + d), 7) + a)


@jit_kernel(forceinline=True, fastmath=True)
def sample_heat_bath_spin(field: float32, bits: uint32) -> float32:
    """+1 with probability 1 / (1 + exp(-2 field)), else -1. For fixed bits it is nondecreasing in `field`.

    The less likely value gets its probability to within a relative 1e-5 and an absolute 2^-31.
    """
    power = min(abs(field) * float32(2 / np.log(2)), float32(40))
    exponent = int32(power + float32(0.5))
    x = (power - float32(exponent)) * float32(np.log(2))
    series = float32(1 / 24) + x * (float32(1 / 120) + x * float32(1 / 720))
    series = float32(1) + x * (float32(1) + x * (float32(1 / 2) + x * (float32(1 / 6) + x * series)))
    odds = series * int32((exponent + int32(127)) << int32(23)).view(float32)
    # The lowest bit gives a uniform sign. The other bits select between it and the sign of the field.
    follows_field = (float32(int32(bits >> uint32(1))) + float32(0.5)) * (float32(1) + odds) > float32(2**32)
    random_sign = float32(1) if bits & uint32(1) else float32(-1)
    sign = float32(1) if field > float32(0) else float32(-1)
    return sign if follows_field else random_sign


@jit_kernel(fastmath=True)
def run_glauber_sweeps(
    weights: KernelWeights, spins: Spins, streams: RandomStreams, trace: Float64Array, should_update: bool
) -> None:
    """One heat-bath sweep in spin order for each row of `trace`, which gets [probe, log weight] of every lane.

    An edge is measured at its higher end, when both its spins are final. Without `should_update` it only measures.
    """
    start, split, neighbour, couplings, fields, probe_couplings, probe_fields = weights
    scratch = np.zeros(5 * LANE_COUNT, float32)
    lower_field, probe, upper_field, probe_sum, weight_sum = (
        _get_offset(0),
        _get_offset(1),
        _get_offset(2),
        _get_offset(3),
        _get_offset(4),
    )
    n = len(fields)
    for sums in trace:
        sums[:] = 0
        for v in range(n):
            row_offset, field, probe_field = _get_offset(v), fields[v], probe_fields[v]
            for lane in range(uint64(LANE_COUNT)):
                scratch[lower_field + lane], scratch[probe + lane], scratch[upper_field + lane] = field, probe_field, 0
            for k in range(uint64(start[v]), uint64(split[v])):
                neighbour_offset, coupling, probe_coupling = _get_offset(neighbour[k]), couplings[k], probe_couplings[k]
                for lane in range(uint64(LANE_COUNT)):
                    spin = float32(spins[neighbour_offset + lane])
                    scratch[lower_field + lane] += coupling * spin
                    scratch[probe + lane] += probe_coupling * spin
            if should_update:
                for k in range(uint64(split[v]), uint64(start[v + 1])):
                    neighbour_offset, coupling = _get_offset(neighbour[k]), couplings[k]
                    for lane in range(uint64(LANE_COUNT)):
                        scratch[upper_field + lane] += coupling * float32(spins[neighbour_offset + lane])
                for lane in range(uint64(LANE_COUNT)):
                    spin = sample_heat_bath_spin(
                        scratch[lower_field + lane] + scratch[upper_field + lane], _generate_bits(streams, lane)
                    )
                    spins[row_offset + lane] = int8(spin)
            for lane in range(uint64(LANE_COUNT)):
                spin = float32(spins[row_offset + lane])
                scratch[probe_sum + lane] += spin * scratch[probe + lane]
                scratch[weight_sum + lane] += spin * scratch[lower_field + lane]
            if v % _FLUSH_INTERVAL == 0 or v == n - 1:
                for lane in range(uint64(2 * LANE_COUNT)):
                    sums[lane] += scratch[probe_sum + lane]
                    scratch[probe_sum + lane] = 0


@jit_kernel(fastmath=True)
def run_bounding_sweeps(weights: KernelWeights, spins: Spins, streams: RandomStreams, sweep_count: int) -> None:
    """Heat-bath sweeps in which 0 is an unknown spin: a spin becomes known if all completions agree on it."""
    start, _, neighbour, couplings, fields, _, _ = weights
    scratch = np.zeros(2 * LANE_COUNT, float32)
    known_field, unknown_field = _get_offset(0), _get_offset(1)
    for _ in range(sweep_count):
        for v in range(len(fields)):
            row_offset, field = _get_offset(v), fields[v]
            for lane in range(uint64(LANE_COUNT)):
                scratch[known_field + lane], scratch[unknown_field + lane] = field, 0
            for k in range(uint64(start[v]), uint64(start[v + 1])):
                neighbour_offset, coupling = _get_offset(neighbour[k]), couplings[k]
                for lane in range(uint64(LANE_COUNT)):
                    spin = float32(spins[neighbour_offset + lane])
                    scratch[known_field + lane] += coupling * spin
                    scratch[unknown_field + lane] += abs(coupling) * (float32(1) - abs(spin))
            for lane in range(uint64(LANE_COUNT)):
                bits = _generate_bits(streams, lane)
                center, radius = scratch[known_field + lane], scratch[unknown_field + lane]
                lower_spin = sample_heat_bath_spin(center - radius, bits)
                upper_spin = sample_heat_bath_spin(center + radius, bits)
                spins[row_offset + lane] = int8((lower_spin + upper_spin) * float32(0.5))


@jit_kernel(forceinline=True)
def _find_root(parent: NDArray[np.uint32], v: uint32) -> uint32:
    while parent[v] != v:
        parent[v] = parent[parent[v]]
        v = parent[v]
    return v


@jit_kernel()
def run_swendsen_wang_sweep(
    endpoints: Int64Array, signs: Spins, bond_thresholds: RandomStreams, spins: Spins, streams: RandomStreams
) -> None:
    """Run one sweep. A satisfied bond is open with probability `bond_thresholds` / 2^32.

    The last spin of `spins` is the ghost spin, which represents the fields and remains +1.
    """
    n = len(spins) // LANE_COUNT
    is_open = np.empty(len(signs) * LANE_COUNT, np.uint8)
    for bond in range(len(signs)):
        row_offset = _get_offset(bond)
        first, second = _get_offset(endpoints[bond, 0]), _get_offset(endpoints[bond, 1])
        sign = signs[bond]
        threshold = bond_thresholds[bond]
        for lane in range(uint64(LANE_COUNT)):
            satisfied = int8(spins[first + lane] * spins[second + lane]) == sign
            is_open[row_offset + lane] = satisfied & (_generate_bits(streams, lane) < threshold)
    flips = np.empty(n * LANE_COUNT, int8)
    for v in range(n):
        for lane in range(uint64(LANE_COUNT)):
            flips[_get_offset(v) + lane] = 1 if _generate_bits(streams, lane) >> uint32(31) else -1
    flips[-LANE_COUNT:] = 1
    parent, bonds = np.empty(n, uint32), np.empty(len(signs) + 1, uint32)
    for lane in range(uint64(LANE_COUNT)):
        # Listing the open bonds without a branch saves a misprediction on every other bond.
        open_count = uint64(0)
        for bond in range(uint64(len(signs))):
            bonds[open_count] = bond
            open_count += is_open[_get_offset(bond) + lane]
        for v in range(uint64(n)):
            parent[v] = v
        for k in range(open_count):
            first_root, second_root = (
                _find_root(parent, uint32(endpoints[bonds[k], 0])),
                _find_root(parent, uint32(endpoints[bonds[k], 1])),
            )
            parent[min(first_root, second_root)] = max(first_root, second_root)
        # Parents have higher indices, so each one's flip is final before its children read it.
        for v in range(n - 1, -1, -1):
            flips[_get_offset(v) + lane] = flips[_get_offset(parent[uint64(v)]) + lane]
    for index in range(uint64(len(spins))):
        spins[index] *= flips[index]


@jit_kernel(fastmath=True)
def sample_elimination_tables(
    order: Int64Array,
    start: Int64Array,
    scope: Int64Array,
    offset: Int64Array,
    log_odds: Float64Array,
    fixed_spins: Spins,
    spins: Spins,
    streams: RandomStreams,
) -> None:
    """Sample each spin from its table, in reverse elimination order. Nonzero `fixed_spins` are copied."""
    cell, field = np.empty(LANE_COUNT, uint32), np.empty(LANE_COUNT, float32)
    for step in range(len(order) - 1, -1, -1):
        row_offset = _get_offset(order[step])
        fixed_spin = fixed_spins[order[step]]
        table = uint64(offset[step])
        if fixed_spin:
            for lane in range(uint64(LANE_COUNT)):
                spins[row_offset + lane] = fixed_spin
            continue
        cell[:] = 0
        for k in range(start[step], start[step + 1]):
            neighbour_offset, bit = _get_offset(order[scope[k]]), uint32(1 << (k - start[step]))
            for lane in range(uint64(LANE_COUNT)):
                cell[lane] |= bit if spins[neighbour_offset + lane] > 0 else uint32(0)
        for lane in range(uint64(LANE_COUNT)):
            field[lane] = 0.5 * log_odds[table + cell[lane]]
        for lane in range(uint64(LANE_COUNT)):
            spins[row_offset + lane] = int8(sample_heat_bath_spin(field[lane], _generate_bits(streams, lane)))
