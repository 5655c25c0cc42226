"""Samples one sweep: a chi-square cost at each level, whose means sum to an upper bound on the SUBCOND distance."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.arrays import Float64Array
from samplercheck.core.subcube import Subcube, row_to_subcube
from samplercheck.estimators.subcond.path_scores import draw_call_frequencies, list_feasible_values
from samplercheck.session.client import SamplerClient

MAX_QUADRATIC_COST = 0.4
"""Deviations are clipped where the quadratic part of the cost reaches this value."""
_MAX_WEALTH_FRACTION = 0.9
_OUTCOMES_PER_DRAW = 64


class SweepPlan(NamedTuple):
    """The parameters of a sweep. They must depend only on earlier paths and sweeps."""

    smoothing: float
    """The constant c: the hinge of max(0, 1 - r) is replaced by a parabola from 1 - c to 1 + c."""
    call_counts: NDArray[np.int64]
    """For each level, the call count of one set."""
    set_count: int
    """The number of independent sets at a node, at least 2."""


def sample_sweep(client: SamplerClient, plan: SweepPlan, seed: int) -> Float64Array:
    """Return one cost for each level: an unbiased estimate of its mean over the reference's prefixes of that length.

    Guarantee: the SUBCOND distance is at most `plan.smoothing` / 4 plus the sum of the means. The costs are
    independent, because each level has its own prefix, and none exceeds `compute_max_cost` at a forced variable.
    Assumes an exact reference and independent calls. docs/method.md has the derivation.
    """
    exact = client.comparison.required_distribution
    generator = np.random.default_rng(seed)
    costs = np.zeros(len(plan.call_counts))
    for first_level in range(0, len(costs), _OUTCOMES_PER_DRAW):
        outcomes = exact.draw((), min(_OUTCOMES_PER_DRAW, len(costs) - first_level), int(generator.integers(2**63)))
        for level, outcome in enumerate(outcomes, first_level):
            costs[level] = _sample_node_cost(client, plan, row_to_subcube(outcome[:level]), generator)
    return costs


def _sample_node_cost(client: SamplerClient, plan: SweepPlan, prefix: Subcube, generator: np.random.Generator) -> float:
    """Call the sampler with a probability proportional to the node's maximum cost, and divide the cost by it."""
    handle, exact = client.comparison.test, client.comparison.required_distribution
    # The parent is queried first, so that its conditioned circuit is cached for both children.
    parent_log_mass = exact.compute_log_mass(prefix)
    if not handle.support.intersects_subcube(prefix):
        # The level at which the prefix left the sampler's support has accounted for its whole mass.
        return 0.0
    probability = min(1.0, math.exp(exact.compute_log_mass((*prefix, len(prefix) + 1)) - parent_log_mass))
    values = list_feasible_values(handle, prefix)
    is_forced = len(values) == 1
    if is_forced and handle.is_builtin:
        return abs(values[0] - probability)
    max_cost = 1.0 if is_forced else compute_max_cost(probability, plan.smoothing)
    visit_probability = max_cost / compute_max_cost(0.0, plan.smoothing)
    if generator.random() >= visit_probability:
        return 0.0
    if is_forced:
        [frequency] = draw_call_frequencies(client, handle, prefix, 1, generator)
        return max(abs(values[0] - probability), abs(values[0] - frequency)) / visit_probability
    call_count = plan.set_count * int(plan.call_counts[len(prefix)])
    frequencies = draw_call_frequencies(client, handle, prefix, call_count, generator).reshape(plan.set_count, -1)
    return compute_node_cost(frequencies.mean(axis=1), probability, plan.smoothing) / visit_probability


def compute_node_cost(frequencies: Float64Array, probability: float, smoothing: float) -> float:
    """Return a cost whose mean is at least the increase of the smoothed distance at one node.

    With c = `smoothing`, q = `probability` and d = p - q, that increase is at most
    (1 + c) |d - e| + curvature * e^2 / (q (1 - q)) for any e. Let e be the mean clipped deviation of a set. The
    product of two different sets is unbiased for e^2, so noise does not bias the cost, and the part that is clipped
    off bounds |d - e|.

    Args:
        frequencies: The frequency of the value true in each of at least two independent sets of equal size.
        probability: Its probability under the reference.
        smoothing: As in `SweepPlan`.
    """
    radius = _compute_clip_radius(probability, smoothing)
    deviations = frequencies - probability
    clipped = np.clip(deviations, -radius, radius)
    scaled = clipped / max(radius, 1e-300)
    mean_product = (scaled.sum() ** 2 - scaled @ scaled) / (len(scaled) * (len(scaled) - 1))
    return float(MAX_QUADRATIC_COST * mean_product + (1 + smoothing) * abs(deviations - clipped).mean())


def compute_max_cost(probability: float, smoothing: float) -> float:
    """Return an upper bound on `compute_node_cost`. It is largest for a `probability` of 0 or 1."""
    max_excess = max(0.0, max(probability, 1 - probability) - _compute_clip_radius(probability, smoothing))
    return MAX_QUADRATIC_COST + (1 + smoothing) * max_excess


def compute_sweep_bet(smoothing: float) -> float:
    return _MAX_WEALTH_FRACTION / compute_max_cost(0.0, smoothing)


def compute_sweep_log_returns(costs: Float64Array, smoothing: float, candidates: Float64Array) -> Float64Array:
    """Return for each candidate the log of a return whose mean is at most 1 if the distance is at least that value.

    The costs are independent, so the mean of prod(1 - bet * cost) is at most exp(-bet * sum of their means), and that
    sum is at least the candidate minus `smoothing` / 4.
    """
    bet = compute_sweep_bet(smoothing)
    return bet * (candidates - smoothing / 4) + np.log1p(-bet * costs).sum()


def compute_curvature(smoothing: float) -> float:
    """Return the cost of a unit of (p - q)^2 / (q (1 - q))."""
    return (1 + smoothing) ** 2 / (4 * smoothing)


def _compute_clip_radius(probability: float, smoothing: float) -> float:
    return math.sqrt(MAX_QUADRATIC_COST * probability * (1 - probability) / compute_curvature(smoothing))
