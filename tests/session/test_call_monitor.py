import numpy as np
import pytest

from samplercheck.core.packed_rows import compute_row_keys
from samplercheck.session.call_monitor import CallMonitor, ObservedCalls
from samplercheck.stats.dependence.repeated_calls import RepeatedCalls, hash_calls


def observe_calls(seeds, seed_modulus):
    packed = np.array([np.random.default_rng(seed % seed_modulus).integers(256, size=(10, 4)) for seed in seeds], "u1")
    hashes = np.column_stack(hash_calls(compute_row_keys(packed)))
    return ObservedCalls(packed, hashes, np.zeros(len(seeds), np.int64), np.array(seeds))


@pytest.mark.parametrize(
    ("later_seeds", "expected"), [([7], None), ([7, 100], None), ([7, 1007], RepeatedCalls(101, duplicate_count=1))]
)
def test_equal_calls_are_repeats_only_if_their_seeds_differ(later_seeds, expected):
    monitor = CallMonitor("test", 10, 32)
    for seeds in range(100), later_seeds:
        monitor.add_calls(observe_calls(seeds, seed_modulus=1000))
    assert monitor.find_repeated_calls() == expected
