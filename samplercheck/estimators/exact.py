"""The distance between two known distributions, from their exact probabilities."""

import itertools
import math
from typing import cast

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.protocols import ExactDistribution
from samplercheck.estimators.base import (
    Bounds,
    BoundsGenerator,
    DistanceEstimator,
    NamedBoundsGenerator,
    PrecisionTarget,
    name_bounds,
)
from samplercheck.session.client import SamplerClient
from samplercheck.session.comparison import Comparison
from samplercheck.session.session import Session
from samplercheck.stats.alpha_spending import compute_delta_fraction
from samplercheck.stats.betting import compute_mean_interval

_CELLS_PER_TASK = 2**21
_MAX_PAIR_COUNT = 2 * 10**7


class ExactDistanceEstimator(DistanceEstimator):
    distance_names = ("output", "subcond")

    def get_skip_reason(self, comparison: Comparison) -> str | None:
        return None if comparison.test.is_exact else "the probabilities of the sampler under test are not known"

    def estimate_bounds(self, session: Session, target: PrecisionTarget) -> NamedBoundsGenerator:
        return name_bounds(self.distance_names, estimate_exact_distance(session, target))


def estimate_exact_distance(session: Session, target: PrecisionTarget) -> BoundsGenerator:
    """Bound the TV distance as the mean of |P - Q| / (P + Q) under the mixture (P + Q) / 2.

    Guarantee: all yielded bounds hold simultaneously with probability at least 1 - delta, in finite samples. Exact
    distributions are self-reducible, so this is both the output distance and the SUBCOND distance.

    Assumes that the sampler under test and the reference are both an `ExactDistribution`.
    """
    bounds = Bounds()
    task_pair_count = max(1, min(2**15, _CELLS_PER_TASK // max(1, session.comparison.column_count)))
    for round_number in itertools.count(1):
        delta = target.delta * compute_delta_fraction(round_number)
        half_width = target.get_target_half_width(bounds, (bounds.lower + bounds.upper) / 2)
        # A score's variance is at most 1/8, so pair_count reaches half_width in the first round.
        pair_count = math.ceil(round_number * math.log(2 / delta) * (0.3 / half_width**2 + 3 / half_width))
        task_sizes = [
            min(task_pair_count, pair_count - start)
            for start in range(0, min(pair_count, _MAX_PAIR_COUNT), task_pair_count)
        ]
        scores = np.concatenate(
            session.map_tasks(_draw_scores, [(size, session.generate_task_seed()) for size in task_sizes])
        )
        lower, upper = compute_mean_interval(scores, delta)
        bounds = Bounds(max(bounds.lower, lower), min(bounds.upper, upper), "finite-sample")
        yield bounds
        if pair_count >= _MAX_PAIR_COUNT:
            break
    return "budget"


def _draw_scores(client: SamplerClient, pair_count: int, seed: int) -> Float64Array:
    """Return `pair_count` scores, each the mean of |P - Q| / (P + Q) at one draw from P and one from Q."""
    distributions = cast(ExactDistribution, client.comparison.test.sampler), client.comparison.required_distribution
    scores = np.zeros(pair_count)
    for offset, distribution in enumerate(distributions):
        rows = distribution.draw((), pair_count, seed + offset)
        test_log_probabilities, ref_log_probabilities = (
            source.compute_log_probabilities(rows) for source in distributions
        )
        scores += abs(np.tanh((test_log_probabilities - ref_log_probabilities) / 2)) / 2
    return scores
