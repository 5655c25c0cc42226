"""Divides an error probability among an unbounded sequence of steps."""


def compute_delta_fraction(step: int, offset: float = 1) -> float:
    """Return the fraction of delta for `step`, numbered from 1.

    The fractions sum to 1 over all steps. A larger `offset` assigns more to later steps.
    """
    return offset / ((step + offset - 1) * (step + offset))
