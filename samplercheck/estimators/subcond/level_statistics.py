"""Estimates the bias and the noise of each level of the chain from earlier paths."""

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.arrays import Float64Array
from samplercheck.estimators.subcond.path_scores import DeviationModel, SampledPath
from samplercheck.session.comparison import Comparison

_PRIOR_VISIT_COUNT = 2
_OUTLIER_STANDARD_ERRORS = 4
_MIN_HEAD_BIAS_FRACTION = 0.25
"""A level improves the lower bound if its squared bias exceeds this fraction of one set's variance."""


class LevelStatistics:
    """Sums over paths, for each level. They affect the sample count, but not the coverage of the bounds.

    Deviations are in units of sqrt(q (1 - q)). A visit has the weight 4 q (1 - q), so a forced variable has none.
    """

    def __init__(self, comparison: Comparison) -> None:
        self.independent_noise = sum(1 / handle.batch_size for handle in comparison.sampler_handles)
        """The variance of a call's deviation if its rows are independent."""
        self.has_forced_error = False
        self.path_count = 0
        self._visit_counts, self._open_counts, self._weights = np.zeros((3, comparison.column_count))
        self._deviation_sums, self._squared_bias_sums, self._noise_sums = np.zeros((3, comparison.column_count))

    def add_path(self, path: SampledPath, call_counts: NDArray[np.int64]) -> None:
        self.has_forced_error |= path.has_forced_error
        self.path_count += 1
        levels = np.flatnonzero(path.has_two_sets)
        first, second = 2 * (path.test - path.ref)[levels].T
        midpoint = (path.test + path.ref)[levels].sum(axis=1) / 4
        weights = 4 * midpoint * (1 - midpoint)
        self._visit_counts[levels] += 1
        self._open_counts[levels] += weights > 1e-9
        self._weights[levels] += weights
        self._deviation_sums[levels] += np.where(path.values[levels], 0.5, -0.5) * (first + second) * np.sqrt(weights)
        self._squared_bias_sums[levels] += first * second
        self._noise_sums[levels] += (first - second) ** 2 / 2 * call_counts[levels]

    def estimate_open_rates(self) -> Float64Array:
        """Return for each level the fraction of paths on which its variable is not forced."""
        return (self._open_counts + 0.01) / (self._visit_counts + 0.01)

    def estimate_noise_variances(self, level_count: int | None = None) -> Float64Array:
        """Return the variance of one call's deviation. Levels share an estimate, unless they are clearly noisier."""
        noise_sums, weights = self._noise_sums[:level_count], self._weights[:level_count]
        prior_sum = _PRIOR_VISIT_COUNT * self.independent_noise
        variances = (noise_sums + prior_sum) / (weights + _PRIOR_VISIT_COUNT)
        if not weights.any():
            return variances
        relative_errors = np.sqrt(2 / (weights + _PRIOR_VISIT_COUNT))
        is_outlier = variances > np.median(variances[weights > 0]) * (1 + _OUTLIER_STANDARD_ERRORS * relative_errors)
        shared_variance = (noise_sums[~is_outlier].sum() + prior_sum) / (
            weights[~is_outlier].sum() + _PRIOR_VISIT_COUNT
        )
        return np.where(is_outlier, variances, shared_variance)

    def fit_deviation_model(self, call_counts: NDArray[np.int64]) -> DeviationModel:
        """Return the model of the first `len(call_counts)` levels, with James-Stein shrinkage of each mean."""
        levels = slice(len(call_counts))
        set_variances = self.estimate_noise_variances(len(call_counts)) / call_counts
        weights = self._weights[levels] + 1e-9
        means, squared_bias = self._deviation_sums[levels] / weights, self._squared_bias_sums[levels] / weights
        squared_errors = (np.maximum(squared_bias - means**2, 0) + set_variances / 2) / weights
        means *= np.maximum(0, 1 - squared_errors / (means**2 + 1e-100))
        residual_variances = np.maximum(squared_bias - means**2, 0) + set_variances / (1 + 2 * weights)
        return DeviationModel(means, residual_variances / (residual_variances + set_variances), set_variances)

    def select_head_level_count(self, call_counts: NDArray[np.int64]) -> int:
        """Return the number of levels after which the remaining ones add more variance than bias to the low score."""
        squared_bias = self._squared_bias_sums / (self._weights + 1e-9)
        set_variances = self.estimate_noise_variances() / call_counts
        gains = self.estimate_open_rates() * (squared_bias - _MIN_HEAD_BIAS_FRACTION * set_variances)
        # A level without visits stays in the head, where the next path will measure it.
        return 1 + int(np.argmax(np.cumsum(np.where(self._visit_counts > 0, gains, 1e-9))))
