"""Two samplers of ordered_pair.smt2."""

from random import Random


def sample_sequentially(count, seed):
    """Draw a, and then b above it. This over-samples large values of a, which leave few choices for b."""
    random = Random(seed)
    firsts = [random.randrange(2**32 - 1) for _ in range(count)]
    return [{"a": a, "b": random.randrange(a + 1, 2**32)} for a in firsts]


def sample_uniformly(count, seed):
    random = Random(seed)
    pairs = [sorted(random.sample(range(2**32), 2)) for _ in range(count)]
    return [{"a": a, "b": b} for a, b in pairs]
