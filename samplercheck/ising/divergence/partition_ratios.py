"""Ratios of partition functions along the line of models: psi(t) = ln(Z_t / Z_0), with their errors."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.ising.numerics import compute_exp_remainder

# Derivatives and initial values need little precision, so they use about this many samples.
_THINNED_SAMPLE_COUNT = 2**14
_BLOCK_SIZE = 2**15
_BISECTION_COUNT = 20


@dataclass(frozen=True)
class LinearizedEstimate:
    """An estimate whose first-order error is the sum, over model positions t, of the mean of the chains' errors[t]."""

    value: float
    errors: dict[float, Float64Array] = field(default_factory=dict)

    def __add__(self, other: "LinearizedEstimate") -> "LinearizedEstimate":
        common_errors = {t: error + other.errors[t] for t, error in self.errors.items() if t in other.errors}
        return LinearizedEstimate(self.value + other.value, self.errors | other.errors | common_errors)

    def __mul__(self, factor: float) -> "LinearizedEstimate":
        return LinearizedEstimate(self.value * factor, {t: error * factor for t, error in self.errors.items()})

    def compute_variances(self) -> dict[float, float]:
        """Return each model's term of the variance. It is taken across chains, so it includes autocorrelation."""
        return {t: float(error.var(ddof=1)) / len(error) for t, error in self.errors.items()}


def iterate_blocks(samples: Float64Array) -> Iterator[Float64Array]:
    """Yield blocks of consecutive steps of `samples` that fit the CPU cache."""
    step_count = max(1, _BLOCK_SIZE // samples.shape[1])
    return (samples[start : start + step_count] for start in range(0, len(samples), step_count))


def thin_samples(samples: Float64Array) -> Float64Array:
    """Return evenly spaced steps of `samples`, with about _THINNED_SAMPLE_COUNT values or more."""
    return samples[:: max(1, samples.size // _THINNED_SAMPLE_COUNT)]


def estimate_importance_ratio(delta: Float64Array) -> LinearizedEstimate:
    """Estimate psi(1) = ln E_mu exp(Delta) from samples of mu. Assumes that exp(Delta) has a small variance."""
    mean_delta = float(delta.mean())
    chain_means = sum(
        (block - mean_delta + compute_exp_remainder(block - mean_delta)).sum(axis=0) for block in iterate_blocks(delta)
    ) / len(delta)
    return LinearizedEstimate(
        mean_delta + float(np.log1p(np.mean(chain_means))), {0: chain_means / (1 + np.mean(chain_means))}
    )


def estimate_bennett_ratio(
    t: float, current_samples: Float64Array, next_t: float, next_samples: Float64Array
) -> tuple[LinearizedEstimate, float]:
    """Estimate psi(next_t) - psi(t) by Bennett's acceptance ratio, from samples of Delta at `t` and `next_t`.

    With e = next_t - t, the estimate is the root x of E_t tanh((e Delta - x) / 2) + E_next tanh((e Delta - x) / 2) =
    0. The terms are bounded, so unsampled rare states change it by about 1 / sample count.

    Returns:
        The estimate, and the overlap of the two models, from 0 to 1.
    """
    step = next_t - t
    thinned = [step * thin_samples(samples) for samples in (current_samples, next_samples)]
    low, high = min(part.min() for part in thinned), max(part.max() for part in thinned)
    # scipy.optimize is not used because its import takes longer than this function does in most runs.
    for _ in range(_BISECTION_COUNT):
        root = (low + high) / 2
        if sum(np.tanh((part - root) / 2).mean() for part in thinned) > 0:
            low = root
        else:
            high = root
    # One Newton step on all the samples leaves an error of the order of the square of the thinned root's.
    derivatives = np.zeros(2)
    chain_means = []
    for model_index, samples in enumerate((current_samples, next_samples)):
        chain_sums = np.zeros(samples.shape[1])
        for block in iterate_blocks(samples):
            terms = np.tanh((step * block - root) / 2)
            chain_sums += terms.sum(axis=0)
            derivatives[model_index] += (1 - terms * terms).sum() / samples.size
        chain_means.append(chain_sums / len(samples))
    overlap = max(float(derivatives.mean()), 1e-12)
    value = root + (chain_means[0].mean() + chain_means[1].mean()) / overlap
    return LinearizedEstimate(float(value), {t: chain_means[0] / overlap, next_t: chain_means[1] / overlap}), overlap
