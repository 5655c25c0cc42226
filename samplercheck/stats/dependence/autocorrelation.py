"""The similarity of a recording's rows as a function of their lag, tested against independent rows.

Two similarities are used: whether two rows are equal, and the inner product of their centred features. The thresholds
follow Bernstein's and Laurent and Massart's inequalities with estimated variances, so the tests are approximate.

`radius` is always the lag up to which dependence is already accounted for. Pairs of rows within it are not tested, and
their dependence widens the thresholds for the other pairs.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.arrays import Float64Array
from samplercheck.core.subcube import Rows
from samplercheck.stats.dependence.serial_dependence import RowLabels, hash_labels

_LOG_SIGNIFICANCE = 9.0
"""Each test raises a false alarm with probability about exp(-9)."""
_NEGLIGIBLE_DEFICIT = 0.002
"""A smaller fraction of all collisions does not move an upper bound by more than the bound's margin."""
_MAX_ENUMERATED_MULTIPLICITY = 32
_MAX_PERIOD = 32
_MAX_FEATURE_COLUMNS = 64
_MAX_TRANSFORMED_CELLS = 2**23
_ROWS_PER_CHUNK = 4096


class Spike(NamedTuple):
    lag: int
    is_isolated: bool
    """The adjacent lags have less than half its similarity, so it is not part of a trend."""


def count_pairs(row_count: int, max_lag: int) -> float:
    """Return the number of pairs of rows at lags 1 to `max_lag`."""
    return max_lag * row_count - max_lag * (max_lag + 1) / 2


def is_significant_deficit(observed: float, expected: float, variance: float, collision_count: float) -> bool:
    """Whether `observed` is in the lower tail of a scaled Poisson count, by a relevant part of `collision_count`."""
    if variance <= 0 or expected - observed <= _NEGLIGIBLE_DEFICIT * collision_count or expected <= 0:
        return False
    from scipy.special import gammaincc

    scale = variance / expected
    return bool(gammaincc(observed / scale + 1, expected / scale) < math.exp(-_LOG_SIGNIFICANCE))


class Collisions:
    """Pairs of equal rows, by lag."""

    def __init__(self, labels: RowLabels) -> None:
        self._row_count = row_count = len(labels)
        self._multiplicities = np.bincount(labels)
        # The stride keeps the keys of different labels separated by more than any lag.
        self._keys = np.sort(labels.astype(np.int64) * (2 * row_count) + np.arange(row_count))
        counts = self._multiplicities.astype(float)
        self._collision_count = float((counts * (counts - 1)).sum() / 2)
        self._cumulative = {0: 0.0}
        # The two components of the variance of a Mantel statistic under permutation.
        pair_count = max(1.0, count_pairs(row_count, row_count - 1))
        self._degree_squares = float((counts * (counts - 1 - 2 * self._collision_count / row_count) ** 2).sum())
        squares = self._collision_count * (1 - self._collision_count / pair_count) - self._degree_squares / max(
            1, row_count - 2
        )
        self._pair_variance = max(0.0, squares) / pair_count
        top_frequency = counts.max() / row_count
        self._top_eigenvalue = min(top_frequency, 2 * (1 - top_frequency))

    def count_within(self, max_lag: int) -> float:
        """Return the number of pairs of equal rows at lags 1 to `max_lag`."""
        if max_lag not in self._cumulative:
            ends = np.searchsorted(self._keys, self._keys + max_lag, side="right")
            self._cumulative[max_lag] = float((ends - np.arange(1, self._row_count + 1)).sum())
        return self._cumulative[max_lag]

    def score_excess(self, radius: int, max_lag: int) -> float:
        """The excess at lags in (`radius`, `max_lag`] over greater lags, as a multiple of its threshold."""
        observed, expected, variance = self._compare_band(radius, max_lag)
        cluster_size = self._estimate_cluster_size(radius)
        range_term = cluster_size**2 / 3 + 2 * max_lag * self._top_eigenvalue * cluster_size
        return (observed - expected) / (
            math.sqrt(2 * _LOG_SIGNIFICANCE * variance) + 2 + _LOG_SIGNIFICANCE * range_term
        )

    def score_deficit(self, radius: int, max_lag: int) -> float:
        """The deficit at lags in (`radius`, `max_lag`] in standard deviations, or 0 if it is not significant."""
        observed, expected, variance = self._compare_band(radius, max_lag)
        # With few frequent outcomes the statistic has few degrees of freedom, and heavier tails.
        tail_correction = max_lag * self._top_eigenvalue * self._estimate_cluster_size(radius)
        if not is_significant_deficit(observed + tail_correction, expected, variance, self._collision_count):
            return 0.0
        return (expected - observed) / math.sqrt(variance)

    def is_below_birthday_minimum(self, radius: int, valid_count: int, solution_count: float) -> bool:
        """No distribution on `solution_count` outcomes has a collision probability below 1 / `solution_count`."""
        expected = (math.comb(valid_count, 2) - count_pairs(self._row_count, radius)) / solution_count
        variance = expected * self._estimate_cluster_size(radius) ** 2
        return is_significant_deficit(self._collision_count - self.count_within(radius), expected, variance, expected)

    def measure_triple_deficit(self) -> float:
        """The missing fraction of triples of equal rows, or 0 if it is not significant.

        Independent rows have sum(p^3) >= sum(p^2)^2. This holds in any order, so it applies to a sorted file.
        """
        if self._row_count < 3 or not self._collision_count:
            return 0.0
        counts = self._multiplicities.astype(float)
        observed = float((counts * (counts - 1) * (counts - 2)).sum() / 6)
        expected = math.comb(self._row_count, 3) * (self._collision_count / math.comb(self._row_count, 2)) ** 2
        variance = expected + expected**2 / self._collision_count
        return 1 - observed / expected if is_significant_deficit(observed, expected, variance, expected) else 0.0

    def has_periodic_deficit(self) -> bool:
        """Whether repeats avoid the multiples of some lag, as in interleaved runs without replacement."""
        counts, pair_counts = self._rare_counts, np.arange(self._row_count, 0, -1)
        total = float(counts.sum())
        for period in range(2, min(_MAX_PERIOD, self._row_count // 2) + 1):
            expected = total * pair_counts[period::period].sum() / pair_counts[1:].sum()
            if is_significant_deficit(float(counts[period::period].sum()), expected, expected, total):
                return True
        return False

    def find_spike(self, radius: int) -> Spike | None:
        """The lag beyond `radius` at which rare outcomes repeat most often, if that is significant."""
        row_count, counts = self._row_count, self._rare_counts
        distant_pair_count = count_pairs(row_count, row_count - 1) - count_pairs(row_count, radius)
        expected = counts[radius + 1 :].sum() / max(1.0, distant_pair_count) * np.arange(row_count, 0, -1)
        cluster_size = self._estimate_cluster_size(radius)
        return _find_spike(counts - expected, expected * cluster_size, cluster_size, radius)

    @cached_property
    def _rare_counts(self) -> Float64Array:
        """The collisions at each lag, among the outcomes that are rare enough to enumerate their pairs."""
        row_count = self._row_count
        multiplicities = self._multiplicities[self._keys // (2 * row_count)]
        keys = self._keys[(multiplicities > 1) & (multiplicities <= _MAX_ENUMERATED_MULTIPLICITY)]
        counts = np.zeros(row_count)
        for offset in range(1, _MAX_ENUMERATED_MULTIPLICITY):
            lags = keys[offset:] - keys[:-offset]
            lags = lags[lags < row_count]
            if not len(lags):
                break
            counts += np.bincount(lags, minlength=row_count)
        return counts

    def _compare_band(self, radius: int, max_lag: int) -> tuple[float, float, float]:
        """The observed count at lags in (`radius`, `max_lag`], its expected value and its variance."""
        row_count, near_count = self._row_count, self.count_within(radius)
        band_pair_count, fraction = _measure_band(row_count, radius, max_lag)
        degree_variance = self._degree_squares * (2 * max_lag**3 / 3 - max_lag**4 / row_count) / row_count**3
        variance = self._pair_variance * band_pair_count * (1 - fraction) + degree_variance
        variance *= self._estimate_cluster_size(radius) ** 2
        return self.count_within(max_lag) - near_count, (self._collision_count - near_count) * fraction, variance

    def _estimate_cluster_size(self, radius: int) -> float:
        """The mean number of copies of a row within `radius`, itself included, beyond chance."""
        row_count, near_count = self._row_count, self.count_within(radius)
        near_pair_count = count_pairs(row_count, radius)
        rate = (self._collision_count - near_count) / max(1.0, count_pairs(row_count, row_count - 1) - near_pair_count)
        return max(1.0, 1 + 2 * (near_count - rate * near_pair_count) / (row_count * max(1 - rate, 1 / row_count)))


class FeatureAutocovariance:
    """Inner products of the rows' centred features and hash bits, summed at each lag by FFT."""

    def __init__(self, rows: Rows, labels: RowLabels, get_features: Callable[[Rows], Rows]) -> None:
        from scipy import fft

        self._row_count = row_count = len(rows)
        self._columns = _select_columns(rows, labels, get_features).astype(np.float32)
        self._columns -= self._columns.mean(axis=1, keepdims=True, dtype=float)
        fft_length = fft.next_fast_len(2 * row_count, real=True)
        power = np.zeros(fft_length // 2 + 1)
        for column in self._columns:
            power += np.abs(fft.rfft(column, fft_length)) ** 2
        self._lag_sums: Float64Array = fft.irfft(power, fft_length)[:row_count]
        self._cumulative = np.cumsum(self._lag_sums)
        self._max_product = float(np.einsum("ij,ij->j", self._columns, self._columns).max())
        self._eigenvalues: dict[int, Float64Array] = {}

    def score_excess(self, radius: int, max_lag: int) -> float:
        """The excess at lags in (`radius`, `max_lag`] over greater lags, as a multiple of its threshold."""
        band_pair_count, fraction = _measure_band(self._row_count, radius, max_lag)
        near_sum, band_sum, total_sum = self._cumulative[[radius, max_lag, -1]]
        eigenvalues = self._get_eigenvalues(radius)
        variance = float((eigenvalues**2).sum()) * band_pair_count
        range_term = (
            self._max_product * self._estimate_correlation_time(radius) ** 2 / 3 + 2 * max_lag * eigenvalues.max()
        )
        threshold = math.sqrt(2 * _LOG_SIGNIFICANCE * variance) + _LOG_SIGNIFICANCE * range_term + 1
        return float((band_sum - near_sum - (total_sum - near_sum) * fraction) / threshold)

    def find_spike(self, radius: int) -> Spike | None:
        """The lag beyond `radius` at which the features correlate most, if that is significant."""
        pair_variance = float(np.linalg.norm(self._get_eigenvalues(0)) * np.linalg.norm(self._get_eigenvalues(radius)))
        range_term = self._max_product * self._estimate_correlation_time(radius)
        pair_counts = np.arange(self._row_count, 0, -1, dtype=np.float64)
        return _find_spike(self._lag_sums, pair_variance * pair_counts, range_term, radius)

    def _get_eigenvalues(self, radius: int) -> Float64Array:
        """Return the eigenvalues of the features' long-run covariance, estimated by batch means."""
        if radius not in self._eigenvalues:
            block_length = max(1, 2 * radius)
            end = self._row_count - self._row_count % block_length
            sums = self._columns[:, :end].reshape(len(self._columns), -1, block_length).sum(axis=2)
            eigenvalues = np.linalg.eigvalsh((sums @ sums.T).astype(float) / end)
            # Negative dependence shrinks the variance of batch means, but not that of a sum at a single lag.
            self._eigenvalues[radius] = np.maximum(eigenvalues, self._get_eigenvalues(0)) if radius else eigenvalues
        return self._eigenvalues[radius]

    def _estimate_correlation_time(self, radius: int) -> float:
        return max(1.0, float(self._get_eigenvalues(radius).sum() / (self._get_eigenvalues(0).sum() + 1e-12)))


def _measure_band(row_count: int, radius: int, max_lag: int) -> tuple[float, float]:
    """The number of pairs at lags in (`radius`, `max_lag`], and their fraction of all pairs beyond `radius`."""
    near_pair_count = count_pairs(row_count, radius)
    band_pair_count = count_pairs(row_count, max_lag) - near_pair_count
    return band_pair_count, band_pair_count / (count_pairs(row_count, row_count - 1) - near_pair_count)


def _find_spike(excess: Float64Array, variance: Float64Array, max_term: float, radius: int) -> Spike | None:
    """Bernstein's inequality at every lag beyond `radius`, with a union bound over the lags."""
    log_significance = _LOG_SIGNIFICANCE + math.log(len(excess))
    range_term = max_term * log_significance / 3
    is_significant = excess > range_term + np.sqrt(range_term**2 + 2 * variance * log_significance) + 1e-6
    is_significant[: max(radius, 1) + 1] = False
    if not is_significant.any():
        return None
    lag = int(np.where(is_significant, excess, -np.inf).argmax())
    return Spike(lag, bool(excess[lag - 1] + excess[lag + 1 : lag + 2].sum() < excess[lag]))


def _select_columns(rows: Rows, labels: RowLabels, get_features: Callable[[Rows], Rows]) -> NDArray[np.uint8]:
    """Evenly spaced features that vary, and a quarter as many hash bits, as an array of (columns, rows)."""
    column_count = min(_MAX_FEATURE_COLUMNS, max(2, _MAX_TRANSFORMED_CELLS // len(rows)))
    sampled_features = get_features(
        rows[np.random.default_rng(0).integers(len(rows), size=min(len(rows), _ROWS_PER_CHUNK))]
    )
    varying_columns = np.flatnonzero(sampled_features.any(axis=0) & ~sampled_features.all(axis=0))
    selected_columns = varying_columns[:: max(1, math.ceil(len(varying_columns) / column_count))]
    chunks = [rows[start : start + _ROWS_PER_CHUNK] for start in range(0, len(rows), _ROWS_PER_CHUNK)]
    features = np.vstack([get_features(chunk)[:, selected_columns] for chunk in chunks])
    hash_bits = np.unpackbits(hash_labels(labels)[labels], axis=1, count=max(1, column_count // 4))
    return np.ascontiguousarray(np.hstack([features, hash_bits]).T)
