"""Estimates a sampler's density relative to a known distribution, from a classifier and observed counts."""

import math
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float32Array, Float64Array
from samplercheck.core.call_store import CallStore
from samplercheck.core.packed_rows import RowKeys, find_key_indices
from samplercheck.estimators.output.scoring import score_packed_rows
from samplercheck.session.session import Session
from samplercheck.stats.classifier import Classifier
from samplercheck.stats.dependence.design_effect import estimate_collision_design_effect

MIN_LOG_MASS = -300.0
"""Log-probabilities are clipped here, so that squares of their reciprocals do not overflow."""
_LARGE_SAMPLE_ROW_COUNT = 2**21
_MAX_LOGIT = 30.0
_OUTLIER_DEVIANCE_THRESHOLD = 8.0
"""The Poisson deviance beyond which an outcome's observed count replaces the classifier's prior."""


class DensityModel(NamedTuple):
    offset: float
    """The log normalizing constant: added to the logits, it makes the mean density 1."""
    relative_error: float
    """The relative error of the classifier's density at one outcome."""
    keys: RowKeys
    counts: Float64Array
    """The observed count of each key, divided by the design effect."""
    effective_row_count: float

    def estimate_density(
        self, keys: RowKeys, logits: Float32Array, base_log_probabilities: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        """Return the posterior mean and variance of the density, for a gamma prior and a Poisson count.

        The prior comes from the classifier. An outlier, whose count far exceeds the prior, gets its observed density.
        Otherwise one solution with frequency 1% would dominate the collision bound, though it adds only 0.01 to the
        distance.
        """
        prior = compute_density(logits, self.offset)
        counts = np.append(self.counts, 0.0)[find_key_indices(self.keys, keys)]
        exposure = self.effective_row_count * np.exp(np.maximum(base_log_probabilities, MIN_LOG_MASS))
        gamma_shape = np.full(keys.shape, self.relative_error**-2)
        is_observed = counts > 0
        gamma_shape[is_observed] *= ~_find_outliers(counts[is_observed], exposure[is_observed] * prior[is_observed])
        mean = (gamma_shape + counts) / (gamma_shape / prior + exposure)
        return mean, mean**2 / (gamma_shape + counts)


def fit_density(session: Session, calls: CallStore, classifier: Classifier, base_logits: Float32Array) -> DensityModel:
    """Fit a sampler's density from its `calls`, the `classifier` trained on them, and its logits at exact draws."""
    offset = -math.log(compute_density(base_logits, 0.0).mean())
    row_count = calls.row_count
    keys = calls.find_keys(repeated_only=True)
    counts, within_call_pair_counts = calls.count_keys(keys), calls.count_within_call_pairs(keys)
    pair_counts = counts * (counts - 1) - within_call_pair_counts
    design_effect = estimate_collision_design_effect(
        row_count, calls.call_count, within_call_pair_counts.sum(), pair_counts.sum()
    )
    has_collision = pair_counts > 0
    repeated_outcomes = score_packed_rows(session, [classifier], calls.find_rows_by_key(keys[has_collision]))
    density = compute_density(repeated_outcomes.logits[:, 0], offset)
    mass = np.exp(np.maximum(repeated_outcomes.base_log_probabilities, MIN_LOG_MASS))
    pair_counts = pair_counts[has_collision]
    effective_counts = counts[has_collision] / design_effect
    is_outlier = (
        (effective_counts > 3)
        & _find_outliers(effective_counts, row_count * mass * density / design_effect)
        & (row_count * mass < 1)
    )
    terms = np.where(is_outlier, 0.0, pair_counts / (row_count**2 * mass * (1 + density) ** 2))
    base_density = compute_density(base_logits, offset)
    noise_margin = 1.5 * math.sqrt((2 * terms**2 / pair_counts).sum())
    excess_variance = (terms.sum() - noise_margin) / np.mean((base_density / (1 + base_density)) ** 2) - 1
    relative_error = max(
        0.02 + 0.2 * min(1.0, float(base_logits.std())), math.sqrt(max(0.0, min(excess_variance, 25.0)))
    )
    # If few outcomes repeat, singleton counts carry too little information to justify the memory for all keys.
    if len(pair_counts) >= row_count * (0.002 if row_count < _LARGE_SAMPLE_ROW_COUNT else 0.05):
        keys = calls.find_keys(repeated_only=False)
        counts = calls.count_keys(keys)
    return DensityModel(offset, relative_error, keys, counts / design_effect, row_count / design_effect)


def compute_density(logits: Float32Array, offset: float) -> Float64Array:
    return np.exp(np.clip(logits.astype(float) + offset, -_MAX_LOGIT, _MAX_LOGIT))


def _find_outliers(counts: Float64Array, expected: Float64Array) -> np.ndarray:
    upper_counts = np.maximum(counts, expected)
    return upper_counts * np.log(upper_counts / expected) - (upper_counts - expected) > _OUTLIER_DEVIANCE_THRESHOLD
