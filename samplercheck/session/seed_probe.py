"""Determines how a sampler uses its seed. One that reads the clock repeats its output for a second."""

import hashlib
import time
from dataclasses import replace
from typing import NamedTuple

from samplercheck.session.client import SamplerClient, wait_for_next_second
from samplercheck.session.session import Session

_CALLS_PER_BURST = 6
_BURST_COUNT = 3
_PAUSE_SECONDS = 1.5


class SeedBehavior(NamedTuple):
    is_deterministic: bool
    """The same seed gave the same output."""
    varies_with_seed: bool
    """Different seeds gave different outputs."""
    is_clock_seeded: bool
    fingerprints: dict[int, bytes]
    """The hash of the output of each probed seed."""


def probe_seed_behavior(session: Session, role: str) -> SeedBehavior:
    """Run six seeds in a burst. If two outputs are equal, repeat the burst twice, after a pause.

    Under a clock seed, outputs are equal within each burst and never between bursts. A sampler that follows its seed,
    or always starts from the same state, does not show that pattern.
    """
    handle = session.comparison.get_handle(role)
    seeds = session.generate_call_seeds(handle, _CALLS_PER_BURST)
    tasks = [(role, seed) for seed in seeds]
    first_burst = session.map_tasks(_compute_fingerprint, tasks)
    fingerprints = dict(zip(seeds, first_burst, strict=True))
    if len(set(first_burst)) == _CALLS_PER_BURST:
        if not handle.is_rate_limited:
            wait_for_next_second()
        is_deterministic = session.map_tasks(_compute_fingerprint, tasks[:2]) == first_burst[:2]
        return SeedBehavior(is_deterministic, varies_with_seed=True, is_clock_seeded=False, fingerprints=fingerprints)
    earlier_fingerprints = set(first_burst)
    for _ in range(_BURST_COUNT - 1):
        time.sleep(_PAUSE_SECONDS)
        # In one process, since generators that start alike in several processes also agree within a burst.
        [burst] = session.map_tasks(_compute_fingerprints, [(role, seeds)])
        if len(set(burst)) == _CALLS_PER_BURST or earlier_fingerprints.intersection(burst):
            varies_with_seed = len(set(first_burst)) > 1
            return SeedBehavior(
                burst == first_burst, varies_with_seed, is_clock_seeded=False, fingerprints=fingerprints
            )
        earlier_fingerprints.update(burst)
    return SeedBehavior(is_deterministic=False, varies_with_seed=False, is_clock_seeded=True, fingerprints=fingerprints)


def reproduces_probe(session: Session, role: str, behavior: SeedBehavior) -> bool:
    """Run the probed seeds again. State that drifts slowly between calls shows only after many other calls."""
    tasks = [(role, seed) for seed in behavior.fingerprints]
    return session.map_tasks(_compute_fingerprint, tasks) == list(behavior.fingerprints.values())


def _compute_fingerprints(client: SamplerClient, role: str, seeds: list[int]) -> list[bytes]:
    return [_compute_fingerprint(client, role, seed) for seed in seeds]


def _compute_fingerprint(client: SamplerClient, role: str, seed: int) -> bytes:
    # These calls are never scored, so a retry biases nothing.
    handle = replace(client.comparison.get_handle(role), is_deterministic=True)
    return hashlib.blake2b(client.draw_raw_call(handle, (), seed).tobytes()).digest()
