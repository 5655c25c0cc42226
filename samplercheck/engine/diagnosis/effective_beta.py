"""The inverse temperature at which a sampler appears to run, relative to the model's."""

import numpy as np

from samplercheck.checks.context import CheckContext
from samplercheck.core.packed_rows import flatten_calls, unpack_rows
from samplercheck.core.seeds import derive_seed
from samplercheck.records.explain import EffectiveBeta

_MAX_TERM_COUNT = 2**22
_MIN_CALL_COUNT = 64


def estimate_effective_beta(context: CheckContext, delta: float) -> EffectiveBeta | None:
    """Apply `estimate_scale` to the unconditioned calls, or to equally many random rows of each if they are too many.

    Returns None if the problem has no inverse temperature, or if the samples determine no finite one.
    """
    problem, calls = context.problem, context.samples.calls
    column_count = problem.dimensions
    if problem.compute_local_log_odds(unpack_rows(calls[0, :1], column_count)) is None:
        return None
    # Imported here, because scipy.optimize is slow to import and a formula does not need it.
    from samplercheck.stats.pseudolikelihood import estimate_scale

    calls = calls[: max(_MIN_CALL_COUNT, _MAX_TERM_COUNT // column_count)]
    row_count = max(1, _MAX_TERM_COUNT // (len(calls) * column_count))
    generator = np.random.default_rng(derive_seed(context.seed, "effective beta"))
    calls = np.array([generator.permutation(call)[:row_count] for call in calls])
    log_odds = problem.compute_local_log_odds(unpack_rows(flatten_calls(calls), column_count))
    assert log_odds is not None
    scale = context.analysis_runner.run_task(estimate_scale, log_odds.reshape(len(calls), -1), delta)
    return None if scale is None else EffectiveBeta(*scale)
