"""Accumulates a sampler's unconditioned calls, and tests them for dependence within and between calls."""

from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.core.errors import SamplerError
from samplercheck.core.packed_rows import PackedRows, RowKeys, compute_row_keys, unpack_rows
from samplercheck.core.splitmix64 import mix_bits
from samplercheck.session.comparison import Comparison
from samplercheck.stats.dependence.between_call_dependence import has_collision_deficit, has_serial_correlation
from samplercheck.stats.dependence.design_effect import DesignEffect, compute_pair_moments, estimate_design_effect
from samplercheck.stats.dependence.repeated_calls import CallHashes, RepeatedCalls, find_repeated_calls

MIN_MONITORED_CALL_COUNT = 2048
"""So many calls are always kept. They contain a duplicate with probability 0.98 if 2^19 distinct calls exist."""

_MAX_MONITORED_ROW_COUNT = 2**21
_MAX_SUMMARIZED_CALL_COUNT = 4096
_FEATURE_BUCKET_COUNT = 256
_CELLS_PER_CHUNK = 2**24
_SEED_ADVICE = "Make it seed every call from the seed that it is given, and keep no state between calls."


class DependentCallsError(SamplerError):
    """The calls that `monitor` has seen are not independent, so no interval is valid."""

    def __init__(self, monitor: "CallMonitor", evidence: str) -> None:
        super().__init__(evidence)
        self.monitor, self.evidence = monitor, evidence

    def __str__(self) -> str:
        return (
            f"the calls of the --{self.monitor.role} sampler depend on each other: {self.evidence}. "
            f"Since they are not independent, any interval would be wrong.\n{_SEED_ADVICE}"
        )


class RepeatedCallsError(DependentCallsError):
    """A sampler that ignores its seed replays its calls, as when each process starts the same generator."""


class ObservedCalls(NamedTuple):
    """Calls of one sampler, in the order of drawing."""

    packed: PackedRows
    hashes: RowKeys
    """The two `CallHashes` of each call, before a surplus was subsampled."""
    process_ids: Int64Array
    seeds: Int64Array


class DesignEffects(NamedTuple):
    variables: DesignEffect
    """For the frequencies of the sampled variables, pooled."""
    outcomes: DesignEffect
    """For the frequencies of whole rows. Only duplicates within a call raise it."""


class CallMonitor:
    """Keeps summaries of one sampler's first calls. Only one thread may add calls, so that results are reproducible."""

    def __init__(self, role: str, batch: int, column_count: int) -> None:
        self.call_count = 0
        self.role, self._batch, self._column_count = role, batch, column_count
        self._keys = np.empty((0, batch), np.uint64)
        self._hashes = np.empty((0, 2), np.uint64)
        self._process_ids = np.empty(0, np.int64)
        self._seeds = np.empty(0, np.int64)
        self._features = np.empty((0, _FEATURE_BUCKET_COUNT + 64), np.float32)
        self._pair_moments: list[Float64Array] = [np.empty((0, 2)), np.empty((0, 2))]
        self._tested_call_count = 0

    def add_calls(self, calls: ObservedCalls) -> None:
        """Add `calls`, but keep none with the seed of an earlier call.

        Seeds are distinct only within a session, and equal calls with equal seeds are no evidence of dependence.
        """
        self.call_count += len(calls.packed)
        capacity = max(MIN_MONITORED_CALL_COUNT, _MAX_MONITORED_ROW_COUNT // self._batch) - len(self._keys)
        if capacity <= 0:
            return
        new_indices = np.flatnonzero(~np.isin(calls.seeds, self._seeds))[:capacity]
        packed, hashes, process_ids, seeds = ObservedCalls._make(array[new_indices] for array in calls)
        keys = compute_row_keys(packed)
        self._keys = np.concatenate([self._keys, keys])
        self._hashes = np.concatenate([self._hashes, hashes])
        self._process_ids = np.append(self._process_ids, process_ids)
        self._seeds = np.append(self._seeds, seeds)
        summarized_count = min(len(packed), _MAX_SUMMARIZED_CALL_COUNT - len(self._features))
        chunk_size = 2 * max(1, _CELLS_PER_CHUNK // (2 * self._batch * (self._column_count + 64)))
        for start in range(0, summarized_count, chunk_size):
            chunk = slice(start, min(summarized_count, start + chunk_size))
            self._summarize_calls(packed[chunk], keys[chunk])

    def find_repeated_calls(self) -> RepeatedCalls | None:
        """Return the duplicates among the calls, if chance does not explain them."""
        return find_repeated_calls(self._keys, CallHashes(*self._hashes.T)) if len(self._keys) else None

    def require_independent_calls(self, *, is_deterministic: bool) -> None:
        """Raise DependentCallsError on evidence that calls depend on each other.

        The calls of a sampler that is a function of its seed are independent even when they are equal.
        """
        if len(self._keys) == self._tested_call_count:
            return
        self._tested_call_count = len(self._keys)
        if has_serial_correlation(self._features):
            raise DependentCallsError(self, "consecutive calls are more alike than distant ones")
        if is_deterministic:
            return
        if repeated_calls := self.find_repeated_calls():
            raise RepeatedCallsError(self, f"it ignores its seed, and {repeated_calls.format_summary()}")
        if has_collision_deficit(self._keys, self._process_ids):
            raise DependentCallsError(self, "a call avoids the rows of earlier calls in the same process")

    def estimate_design_effects(self, delta: float) -> DesignEffects:
        """Return two intervals that hold together with probability 1 - delta, at any stopping time."""
        return DesignEffects(
            *(estimate_design_effect(moments, self._batch, delta / 2) for moments in self._pair_moments)
        )

    def _summarize_calls(self, packed: PackedRows, keys: RowKeys) -> None:
        hash_bytes = mix_bits(keys + np.uint64(1))[..., None].view(np.uint8)
        variables = unpack_rows(packed, self._column_count).mean(axis=1, dtype=np.float32)
        hash_bits = unpack_rows(hash_bytes, 64).mean(axis=1, dtype=np.float32)
        paired_count = len(packed) // 2 * 2
        for index, frequencies in enumerate((variables, hash_bits)):
            moments = compute_pair_moments(frequencies[:paired_count])
            self._pair_moments[index] = np.concatenate([self._pair_moments[index], moments])
        padded = np.pad(variables, [(0, 0), (0, -self._column_count % _FEATURE_BUCKET_COUNT)])
        buckets = padded.reshape(len(packed), -1, _FEATURE_BUCKET_COUNT).sum(axis=1)
        # Scaled so that the 64 hash bits add as much noise as one variable.
        self._features = np.concatenate([self._features, np.hstack([buckets, hash_bits / 8**0.5])])


def create_monitors(comparison: Comparison) -> dict[str, CallMonitor]:
    """Return an empty monitor for each sampler, by role."""
    return {
        handle.role: CallMonitor(handle.role, handle.batch_size, comparison.column_count)
        for handle in comparison.sampler_handles
    }
