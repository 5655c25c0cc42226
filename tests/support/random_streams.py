"""Inject a chosen uniform number into compiled code, by inverting SplitMix64."""

import numpy as np

MODULUS = 2**64


def find_stream(index, value):
    """A stream for which `generate_uniform(stream, index)` is `value`, rounded down to 53 bits."""
    word = min(int(value * 2**53), 2**53 - 1) << 11
    for shift, factor in (31, 0x94D049BB133111EB), (27, 0xBF58476D1CE4E5B9), (30, 1):
        word = (word ^ word >> shift ^ word >> 2 * shift) * pow(factor, -1, MODULUS) % MODULUS
    return np.uint64((word - (index + 1) * 0x9E3779B97F4A7C15) % MODULUS)
