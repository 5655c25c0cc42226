"""The factor on a model's log weights that fits a sample best, by maximum pseudolikelihood (Besag, 1975)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, stdtrit

from samplercheck.core.arrays import Float64Array

_MIN_INFORMATIVE_CALL_COUNT = 30
_RELATIVE_TOLERANCE = 1e-9


class ScaleEstimate(NamedTuple):
    estimate: float
    lower: float
    upper: float


def estimate_scale(log_odds: Float64Array, delta: float) -> ScaleEstimate | None:
    """Return the factor b that maximizes the product of sigmoid(b * log_odds), with a 1 - `delta` interval.

    The interval is asymptotic: it uses the sandwich variance of the calls' scores, and Student's t. It assumes
    independent calls, and nothing about the rows of a call. If no factor gives the sampler's distribution, it is an
    interval for the factor that fits best.

    Args:
        log_odds: Indexed by [call, term]: the model's log odds of a column's observed value, given the other columns.

    Returns:
        None unless `_MIN_INFORMATIVE_CALL_COUNT` calls have a positive term, and as many a negative one. With none, the
        maximum is at infinity, and with few, the normal approximation fails.
    """
    # Local fields that cancel leave rounding errors of either sign.
    tolerance = _RELATIVE_TOLERANCE * np.abs(log_odds).max()
    call_counts = [(sign * log_odds > tolerance).any(axis=1).sum() for sign in (1, -1)]
    if min(call_counts) < _MIN_INFORMATIVE_CALL_COUNT:
        return None

    def compute_scores(factor: float) -> Float64Array:
        return (log_odds * expit(-factor * log_odds)).sum(axis=1)

    # The total score decreases with the factor, and has both signs.
    limit = 2.0
    while compute_scores(limit).sum() > 0 or compute_scores(-limit).sum() < 0:
        limit *= 4
    estimate = float(brentq(lambda factor: compute_scores(factor).sum(), -limit, limit, rtol=1e-7))
    probabilities = expit(estimate * log_odds)
    information = float((log_odds**2 * probabilities * (1 - probabilities)).sum())
    standard_error = math.sqrt(len(log_odds)) * float(compute_scores(estimate).std(ddof=1)) / information
    half_width = float(stdtrit(len(log_odds) - 1, 1 - delta / 2)) * standard_error
    return ScaleEstimate(estimate, estimate - half_width, estimate + half_width)
