"""Forecasts, before any sampler call, whether whole paths can bound the SUBCOND distance within the budget."""

import math
from typing import NamedTuple

from samplercheck.estimators.base import Bounds, PrecisionTarget
from samplercheck.session.client import SamplerClient
from samplercheck.session.session import Session

MAX_SMALL_COLUMN_COUNT = 40
"""Up to this many columns, paths are never truncated."""

# Measured for 32 bits of entropy at a half-width of 0.1: paths for a biased sampler, and sweeps for an accurate one.
_BASE_SAMPLE_COUNT = 3e5
_BASE_SWEEP_SAMPLE_COUNT = 1.2e5
_BASE_ENTROPY_BITS = 32
_BASE_HALF_WIDTH = 0.1
_ENTROPY_EXPONENT = 1.6
_SWEEP_ENTROPY_EXPONENT = 1.25
_MIN_PATH_COUNT = 32
_ENTROPY_ROW_COUNT = 16
_MAX_BUDGET_RATIO = 2
"""Whole paths run up to this ratio of forecast to budget, because they still give a useful interval."""
_MAX_THRESHOLD_BUDGET_RATIO = 10
"""The same for a gate, which a wide interval can decide."""


class BudgetShortfall(NamedTuple):
    sample_count: float
    """The samples that whole paths are forecast to need."""
    allows_sweeps: bool
    """The budget is forecast to cover an upper bound for an accurate sampler."""


def forecast_budget_shortfall(session: Session, target: PrecisionTarget) -> BudgetShortfall | None:
    """Return the forecast for whole paths, or None if the session's budget justifies them."""
    comparison = session.comparison
    if comparison.column_count <= MAX_SMALL_COLUMN_COUNT:
        return None
    [entropy_bits] = session.map_tasks(_estimate_entropy_bits, [()])
    half_width = target.get_target_half_width(Bounds(), 0.0)
    relative_entropy, precision_factor = entropy_bits / _BASE_ENTROPY_BITS, (_BASE_HALF_WIDTH / half_width) ** 2
    noise_limited_count = _BASE_SAMPLE_COUNT * relative_entropy**_ENTROPY_EXPONENT * precision_factor
    sweep_sample_count = _BASE_SWEEP_SAMPLE_COUNT * relative_entropy**_SWEEP_ENTROPY_EXPONENT * precision_factor
    # A built-in sampler gets no call for a forced variable, but a path starts only if its worst case fits the budget.
    path_call_count = 2 * entropy_bits + (0 if comparison.is_builtin else comparison.column_count)
    min_call_count = max(_MIN_PATH_COUNT * path_call_count, 8 * comparison.column_count)
    sample_count = max(noise_limited_count, min_call_count * comparison.rows_per_call)
    max_ratio = _MAX_BUDGET_RATIO if target.threshold is None else _MAX_THRESHOLD_BUDGET_RATIO
    remaining_call_count = session.count_remaining_calls()
    remaining_sample_count = remaining_call_count * comparison.rows_per_call
    if sample_count <= max_ratio * remaining_sample_count and min_call_count <= 2 * remaining_call_count:
        return None
    allows_sweeps = sweep_sample_count <= remaining_sample_count and min_call_count <= remaining_call_count
    return BudgetShortfall(sample_count, allows_sweeps and comparison.ref is None)


def _estimate_entropy_bits(client: SamplerClient) -> float:
    """Estimate the entropy of the reference, which approximates the number of unforced variables on a path."""
    exact = client.comparison.exact_distribution
    if exact is None:
        return client.comparison.column_count
    log_probabilities = exact.compute_log_probabilities(exact.draw((), _ENTROPY_ROW_COUNT, 1))
    return max(0.0, -float(log_probabilities.mean()) / math.log(2))
