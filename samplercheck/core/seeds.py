"""Seed derivation. Each seed depends only on the run's seed and the task's position, never on scheduling."""

import hashlib
import secrets

# Every seeded sampler program accepts 1 .. 2^31 - 2.
MAX_SAMPLER_SEED = 2**31 - 2


def resolve_run_seed(seed: int | None) -> int:
    """Return `seed`, or a random seed if it is None."""
    return secrets.randbelow(MAX_SAMPLER_SEED) if seed is None else int(seed)


def derive_seed(seed: int, *position: int | str) -> int:
    """Return a 64-bit seed for the task that `position` identifies."""
    return int.from_bytes(hashlib.blake2b(repr((seed, position)).encode(), digest_size=8).digest())


def reduce_to_sampler_seed(seed: int) -> int:
    """Map `seed` into the range from 1 to `MAX_SAMPLER_SEED`."""
    return 1 + seed % MAX_SAMPLER_SEED
