"""The Monte Carlo estimator for every divergence, which covers both of the paper's algorithms."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from samplercheck.core.arrays import Float64Array
from samplercheck.ising.divergence.definitions import Divergence
from samplercheck.ising.divergence.partition_ratios import LinearizedEstimate, iterate_blocks, thin_samples
from samplercheck.ising.numerics import compute_log_sum_exp


@dataclass(frozen=True)
class ModelSamples:
    """Samples of Delta from one model, as [step, chain].

    The `mirror_` and `cluster_flip_` arrays give Delta and the log odds of sampled states with all spins or one
    cluster negated. They bound the contribution of states that were not sampled.
    """

    delta: Float64Array
    log_moment: LinearizedEstimate
    """K(t) = ln E_mu r^t."""
    mirror_delta: Float64Array
    mirror_log_odds: Float64Array
    cluster_flip_delta: Float64Array
    cluster_flip_log_odds: Float64Array


@dataclass(frozen=True)
class DivergenceEstimate:
    """An estimate of ln E f, or for some Renyi divergences of the log result, and the terms of its error bound."""

    log_estimate: LinearizedEstimate
    unseen_state_margins: dict[float, float]
    """For each model, the possible contribution of unsampled states, relative to the estimate."""
    max_sample_fraction: float
    quantile: float
    convert_to_log_result: Callable[[float], float]
    """An increasing map from `log_estimate` to the logarithm of the result."""

    def compute_log_interval(self) -> tuple[float, float, float]:
        """The logarithms of the result and its lower and upper bounds."""
        radius = self.quantile * math.sqrt(sum(self.log_estimate.compute_variances().values())) + sum(
            self.unseen_state_margins.values()
        )
        value = self.log_estimate.value
        return (
            self.convert_to_log_result(value),
            self.convert_to_log_result(value - radius),
            self.convert_to_log_result(value + radius),
        )

    def forecast_sample_counts(self, sample_counts: Mapping[float, int], epsilon: float) -> dict[float, float]:
        """Forecast the sample count of each model for relative error `epsilon`, from the current `sample_counts`.

        Samples are allocated in proportion to the models' standard deviations.
        """
        # The conversion is almost linear over the interval, but its slope is far from 1 for Renyi divergences.
        slope = (
            self.convert_to_log_result(self.log_estimate.value)
            - self.convert_to_log_result(self.log_estimate.value - 1e-3)
        ) / 1e-3
        max_radius = math.log1p(epsilon) / (min(max(slope, 1e-6), 1e6) if math.isfinite(slope) else 1e6)
        deviations = {
            t: math.sqrt(variance * sample_counts[t]) for t, variance in self.log_estimate.compute_variances().items()
        }
        deviation_sum = sum(deviations.values())
        margin_sample_counts = {
            t: margin * sample_counts[t] * len(self.unseen_state_margins) / (0.1 * max_radius)
            for t, margin in self.unseen_state_margins.items()
        }
        variance_sample_counts = {
            t: deviation * deviation_sum * (self.quantile / (0.95 * max_radius)) ** 2
            for t, deviation in deviations.items()
        }
        return {
            t: max(variance_sample_counts.get(t, 0), margin_sample_counts.get(t, 0))
            for t in variance_sample_counts | margin_sample_counts
        }


def estimate_divergence(
    divergence: Divergence,
    samples_by_position: Mapping[float, ModelSamples],
    log_z_ratio: LinearizedEstimate,
    max_flip_change: float,
    delta: float,
) -> DivergenceEstimate | None:
    """Estimate E_mu f(r) = sum over k of M_k E_k[f(r) / sum_j r^j], where M_k = E_mu r^k.

    k and j range over the keys of `samples_by_position`. With mu alone this is the paper's small-distance algorithm.
    With `divergence.anchors` it is the large-distance algorithm, regrouped so that each term is nonnegative and
    bounded (for KL, linear in ln r).

    Guarantee: the interval covers with probability about 1 - `delta`, by the central limit theorem across
    independent chains, with the errors of the partition functions propagated to first order. It assumes stationary
    chains. N samples can miss states of total probability ln(2 / delta) / N, so the interval is widened by the
    contribution of such states at distance `max_flip_change` from the mean of Delta, at the mirror images of sampled
    states, or at a sampled state with one cluster negated. Other rare states are not covered.

    Args:
        divergence: Defines f.
        samples_by_position: The samples of the model mu + k (nu - mu), by k.
        log_z_ratio: An estimate of ln(Z_nu / Z_mu).
        max_flip_change: The maximum change of Delta when one spin is negated.
        delta: The failure probability.

    Returns:
        The estimate, or None if f was 0 on every sample.
    """
    anchors = np.array(list(samples_by_position), float)

    def compute_log_terms(values: Float64Array, shift: float = 0.0) -> Float64Array:
        log_r = values - log_z_ratio.value - shift
        if len(anchors) == 1:
            return divergence.log_f(log_r)
        return divergence.log_f(log_r) - compute_log_sum_exp(np.multiply.outer(anchors, log_r), 0)

    chain_means = {}
    max_log_terms = {}
    for t, samples in samples_by_position.items():
        terms = (compute_log_terms(block) for block in iterate_blocks(samples.delta))
        block_sums, block_maxima = zip(*((compute_log_sum_exp(block, 0), block.max()) for block in terms), strict=True)
        chain_means[t] = (
            samples.log_moment.value + compute_log_sum_exp(np.array(block_sums), 0) - math.log(len(samples.delta))
        )
        max_log_terms[t] = samples.log_moment.value + max(block_maxima) - math.log(samples.delta.size)
    value = float(
        compute_log_sum_exp(
            np.array([compute_log_sum_exp(means) - math.log(len(means)) for means in chain_means.values()])
        )
    )
    if not math.isfinite(value):
        return None

    error = LinearizedEstimate(0.0)
    unseen_state_margins = {}
    for t, samples in samples_by_position.items():
        chain_contributions = np.exp(chain_means[t] - value)
        error += LinearizedEstimate(0.0, {t: chain_contributions}) + samples.log_moment * float(
            chain_contributions.mean()
        )
        log_scale = samples.log_moment.value - value
        thinned = thin_samples(samples.delta)
        if log_z_ratio.errors:
            step_size = 1e-3 * min(1.0, max(float(thinned.std()), max_flip_change))
            upper_mean, lower_mean = (
                _compute_mean_exp(log_scale + compute_log_terms(thinned, shift)) for shift in (step_size, -step_size)
            )
            error += log_z_ratio * ((upper_mean - lower_mean) / (2 * step_size))
        log_unseen_probability = math.log(math.log(2 / delta) / samples.delta.size)
        single_flip_term = compute_log_terms(thinned.mean() + np.array([-max_flip_change, max_flip_change])).max()
        mirror_terms = np.minimum(samples.mirror_log_odds, log_unseen_probability) + compute_log_terms(
            samples.mirror_delta
        )
        cluster_flip_term = (
            np.minimum(samples.cluster_flip_log_odds, log_unseen_probability)
            + compute_log_terms(samples.cluster_flip_delta)
        ).max()
        margins = (
            _compute_mean_exp(log_scale + log_values)
            for log_values in (log_unseen_probability + single_flip_term, mirror_terms, cluster_flip_term)
        )
        unseen_state_margins[t] = max(*margins, math.exp(log_unseen_probability))
    max_sample_fraction = math.exp(max(max_log_terms.values()) - value)
    return DivergenceEstimate(
        LinearizedEstimate(value, error.errors),
        unseen_state_margins,
        max_sample_fraction,
        _compute_t_quantile(error, delta),
        divergence.convert_log_mean,
    )


def estimate_renyi(
    divergence: Divergence, log_moment: LinearizedEstimate, sample_counts: Mapping[float, int], delta: float
) -> DivergenceEstimate:
    """Estimate a Renyi divergence directly from `log_moment` = K(order), for distant pairs and 0 < order < 1.

    The guarantee is that of `estimate_divergence`.
    """
    errors = (log_moment * (1 / log_moment.value)).errors
    unseen_state_margins = {t: math.log(2 / delta) / sample_counts[t] / abs(log_moment.value) for t in errors}
    log_estimate = LinearizedEstimate(divergence.convert_log_moment(log_moment.value), errors)
    return DivergenceEstimate(
        log_estimate, unseen_state_margins, 0.0, _compute_t_quantile(log_estimate, delta), lambda value: value
    )


def _compute_mean_exp(log_values: Float64Array) -> float:
    return float(np.exp(np.minimum(log_values, 100)).mean())


def _compute_t_quantile(error: LinearizedEstimate, delta: float) -> float:
    """Student's t quantile, with the degrees of freedom of the model that has the fewest chains."""
    return float(-special.stdtrit(min(map(len, error.errors.values())) - 1, delta / 2))
