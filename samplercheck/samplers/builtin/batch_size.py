"""The default batch size of a built-in sampler, which depends only on the problem's size."""

from samplercheck.samplers.adapter import compute_default_batch_size

_MAX_VALUES_PER_CALL = 2**21


def compute_builtin_batch_size(column_count: int) -> int:
    """Return fewer rows above 32,768 columns, because a bound needs about a hundred calls of any size."""
    return min(compute_default_batch_size(column_count), max(1, _MAX_VALUES_PER_CALL // max(1, column_count)))
