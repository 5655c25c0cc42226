"""Elementary functions that avoid cancellation near zero and overflow for large arguments."""

import math
from typing import TypeVar

import numpy as np

from samplercheck.core.arrays import Float64Array

LN2 = math.log(2)
SERIES_THRESHOLD = 0.02

Real = TypeVar("Real", float, Float64Array)


def compute_exp_remainder_series(x: Real) -> Real:
    """(e^x - 1 - x) / x^2, to rounding for |x| < SERIES_THRESHOLD."""
    return 1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040 + x / 40320)))))


def compute_exp_remainder(x: Float64Array) -> Float64Array:
    """e^x - 1 - x."""
    return np.where(np.abs(x) < SERIES_THRESHOLD, x * x * compute_exp_remainder_series(x), np.expm1(x) - x)


def compute_log_exp_remainder(x: Float64Array) -> Float64Array:
    """ln(e^x - 1 - x)."""
    with np.errstate(divide="ignore"):
        return np.where(x > 50, x, np.log(compute_exp_remainder(np.minimum(x, 50))))


def compute_log_abs_expm1(x: Float64Array | float) -> Float64Array:
    """ln|e^x - 1|."""
    with np.errstate(divide="ignore"):
        return np.maximum(x, 0) + np.log(-np.expm1(-np.abs(x)))


def compute_softplus(x: Float64Array) -> Float64Array:
    """ln(1 + e^x). Several times faster than numpy's logaddexp."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def compute_log_sum_exp(log_values: Float64Array, axis: int | None = None) -> Float64Array:
    """ln(sum(e^log_values)), without the per-call overhead of scipy's logsumexp."""
    max_log = np.maximum(log_values.max(axis=axis), -np.finfo(float).max)
    with np.errstate(divide="ignore"):
        return max_log + np.log(
            np.exp(log_values - (max_log if axis is None else np.expand_dims(max_log, axis))).sum(axis=axis)
        )
