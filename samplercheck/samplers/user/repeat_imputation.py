"""Imputes the repeats that were removed from samples of a non-uniform target, so that a lower bound stays valid.

Removing repeats under-represents the probable outcomes, so the distinct rows of an exact sampler are far from the
target. Let outcome x arrive as a Poisson process of rate p(x), its target probability. Given the set S of distinct rows
at the time T when a further outcome arrives, the counts are independent zero-truncated Poisson(T p(x)) variables, and
T has a density proportional to exp(-(1 - p(S)) T) times the product of 1 - exp(-T p(x)) over S. Drawing T and the
counts thus turns the distinct rows of an exact sampler, in any order, back into independent samples.

For a sampler q that ran until T0, outcome x gets the expected mass p(x) (1 - exp(-T0 q(x))) / (1 - exp(-T p(x))). By
concavity this is at least min(p(x), q(x)) if T <= T0, and at most max(p(x), q(x)) otherwise. So to first order the
result is no further from the target than q is. It can be much closer, so it supports no upper bound.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

_MIN_UNSEEN_MASS = 1e-3
_GRID_SIZE = 201
_GRID_RADIUS = 8
"""In standard deviations of log T."""
_MAX_GRID_RADIUS = 10.0


class ExhaustedSupportError(Exception):
    """The rows cover nearly all of the target's mass, so they say nothing about frequencies."""


def count_expected_repeats(probabilities: NDArray[np.float64]) -> float:
    """Return about how many repeats an exact sampler draws along with distinct rows of these `probabilities`."""
    if 1 - probabilities.sum() < _MIN_UNSEEN_MASS:
        return float(len(probabilities) * np.log(1 / _MIN_UNSEEN_MASS)) if len(probabilities) > 1 else 0.0
    return float((_compute_mean_counts(_find_modal_time(probabilities) * probabilities) - 1).sum())


def impute_counts(probabilities: NDArray[np.float64], generator: np.random.Generator) -> NDArray[np.int64]:
    """Draw how often each distinct row occurred. A row of probability 0 occurs once.

    Raises:
        ExhaustedSupportError: `probabilities` sum to nearly 1.
    """
    unseen_mass = 1 - probabilities.sum()
    if unseen_mass < _MIN_UNSEEN_MASS:
        raise ExhaustedSupportError
    modal_time = _find_modal_time(probabilities)
    # The curvature of the log density of log T at its mode.
    mean_counts = _compute_mean_counts(modal_time * probabilities)
    curvature = 1 + (mean_counts**2 * np.exp(-modal_time * probabilities)).sum()
    radius = min(_MAX_GRID_RADIUS, _GRID_RADIUS / np.sqrt(curvature))
    times = modal_time * np.exp(np.linspace(-radius, radius, _GRID_SIZE))
    log_densities = [
        (len(probabilities) + 1) * np.log(time)
        - np.log(_compute_mean_counts(time * probabilities)).sum()
        - unseen_mass * time
        for time in times
    ]
    rates = times[np.argmax(log_densities + generator.gumbel(size=_GRID_SIZE))] * probabilities
    # The first arrival is a truncated exponential variable, and the later ones are a Poisson process.
    first_arrivals = -np.log1p(generator.random(len(rates)) * np.expm1(-rates))
    return 1 + generator.poisson(np.maximum(rates - first_arrivals, 0))


def _compute_mean_counts(rates: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the mean of the zero-truncated Poisson distribution for each of `rates`; 1 for the rate 0."""
    return np.divide(rates, -np.expm1(-rates), out=np.ones_like(rates), where=rates > 0)


def _find_modal_time(probabilities: NDArray[np.float64]) -> float:
    """Return the mode of log T: the time that equals one more than the expected row count."""
    max_time = 2 * (len(probabilities) + 1) / (1 - probabilities.sum())
    return float(brentq(lambda time: 1 + _compute_mean_counts(time * probabilities).sum() - time, 1, max_time))
