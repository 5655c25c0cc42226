"""SplitMix64 (Steele, Lea and Flood, 2014), for hashes and random numbers inside kernels.

Passing a numpy generator to a kernel takes longer than drawing all rows of a call.
"""

from typing import Any

import numpy as np

from samplercheck.core.jit import jit_helper


@jit_helper()
def mix_bits(words: Any) -> Any:
    """Apply the SplitMix64 finalizer, a pseudorandom bijection on 64-bit words."""
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)


@jit_helper()
def generate_uniform(stream: np.uint64, index: int) -> float:
    """Return the uniform variate in [0, 1) at `index` of `stream`, which is `mix_bits(seed)`."""
    return np.int64(mix_bits(stream + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(11)) * 2.0**-53
