"""Upper bounds on the output distance from a round's calls, and forecasts of the calls that they need."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.call_store import CallStore
from samplercheck.core.packed_rows import RowKeys
from samplercheck.estimators.output.density import MIN_LOG_MASS
from samplercheck.estimators.output.ratio_model import DensityEstimates
from samplercheck.session.comparison import Comparison
from samplercheck.stats.collision_bound import (
    MIN_EFFECTIVE_PAIR_COUNT,
    UpperLimit,
    compute_collision_bound,
    compute_duplicate_margin,
)

MIN_CALL_COUNT = 300
_FORECAST_Z_SCORE = 2.8
_FORECAST_LOG_ODDS = 5.5
_EXCLUDED_FRACTIONS = (0, 0.002, 0.008, 0.03, 0.08)
"""The candidate fractions of the least probable outcomes to assign to H."""
_WIDTH_FACTORS = (0.3, 1.0, 2.0, 3.0, 4.5, 7.0, 10.0)
"""Candidates for `min_width`, as multiples of `target_width`. A wider parabola has more bias and less variance."""


class RepeatedOutcomes(NamedTuple):
    """A round's calls of each sampler, and the keys and densities of the outcomes that the bound counts."""

    call_stores: list[CallStore]
    keys: RowKeys
    outcomes: DensityEstimates
    is_builtin: bool
    """All the samplers are known to use every bit of their seeds."""


class CallForecast(NamedTuple):
    call_count: float
    """The calls needed to reach the target width."""
    min_call_count: float
    """The calls needed for any bound below 1."""


class EmpiricalUpperBound:
    """The empirical TV distance plus a margin. It is tight when there are many more rows than solutions.

    Guarantee: it holds with probability 1 - delta in finite samples. The empirical distance is biased upward (Jensen),
    and one call changes it by at most 1 / call_count (McDiarmid). Assumes a call count fixed in advance.
    """

    basis = "finite-sample"
    uses_collisions = False

    def compute_call_terms(self, estimates: list[DensityEstimates]) -> Float64Array:
        return np.empty((len(estimates[0].test), 0))

    def compute_limit(self, call_terms: Float64Array, repeated_outcomes: RepeatedOutcomes, delta: float) -> UpperLimit:
        frequencies = [
            store.count_keys(repeated_outcomes.keys) / store.row_count for store in repeated_outcomes.call_stores
        ]
        ref_masses = (
            frequencies[1] if len(frequencies) > 1 else np.exp(repeated_outcomes.outcomes.base_log_probabilities)
        )
        observed = float(np.maximum(frequencies[0] - ref_masses, 0).sum())
        margin = math.sqrt(len(repeated_outcomes.call_stores) * math.log(1 / delta) / (2 * len(call_terms)))
        return UpperLimit(observed, observed + margin, margin)

    def forecast_call_count(
        self, comparison: Comparison, base_estimates: DensityEstimates, target_width: float
    ) -> CallForecast:
        sqrt_solution_count = float(np.exp(-np.maximum(base_estimates.base_log_probabilities, MIN_LOG_MASS) / 2).mean())
        bias = (
            0.4 * sqrt_solution_count * math.sqrt(sum(1 / handle.batch_size for handle in comparison.sampler_handles))
        )
        margin_scale = bias + math.sqrt(len(comparison.sampler_handles) * _FORECAST_LOG_ODDS / 2)
        return CallForecast((margin_scale / target_width) ** 2, (margin_scale / 0.8) ** 2)


@dataclass(frozen=True)
class QuadraticUpperBound:
    """Bounds the distance E_U (q - p)+ by a parabola at each outcome, tangent near the estimated density.

    For any g > 0, (q - p)+ <= (q - p + g)^2 / (4 g). Against an exact reference q = 1 and p >= 0, so for z >= 2 also
    (1 - p)+ <= (1 - p / z)^2, which is tighter for large p. The mean of a parabola is linear in the distributions
    except for one term, which collisions estimate. Outcomes too improbable to collide form the set H, and contribute
    their whole mass under the reference. Rows that violate the formula are in H, and contribute 0.
    """

    min_width: float
    min_log_probability: float
    """The log-probability below which outcomes are in H."""

    basis = "normal approximation"
    uses_collisions = True

    def compute_parabola(self, outcomes: DensityEstimates, has_ref_sampler: bool) -> tuple[Float64Array, Float64Array]:
        """Return each outcome's parabola curvature * (vertex - d)^2. d is p, or p - q if `has_ref_sampler`."""
        width = np.sqrt((outcomes.test - outcomes.ref) ** 2 + outcomes.variance + self.min_width**2)
        curvature = 1 / (4 * width)
        if has_ref_sampler:
            vertex = width
        else:
            root = np.maximum(2, outcomes.test + outcomes.variance / outcomes.test)
            curvature = np.where(width < 1, curvature, root**-2)
            vertex = np.where(width < 1, 1 + width, root)
        return np.where(outcomes.base_log_probabilities >= self.min_log_probability, curvature, 0.0), vertex

    def compute_call_terms(self, estimates: list[DensityEstimates]) -> Float64Array:
        """Return three columns for each call: the linear terms, E_U[curvature^2 / U], and the duplicate weight."""
        has_ref_sampler = len(estimates) > 2
        parabolas = [self.compute_parabola(estimate, has_ref_sampler) for estimate in estimates]
        curvature, vertex = parabolas[-1]
        linear_terms = (curvature * vertex**2).mean(axis=1) + (parabolas[1][0] == 0).mean(axis=1)
        for sign, parabola in zip((-2, 2), parabolas[:-1], strict=False):
            linear_terms += sign * (parabola[0] * parabola[1]).mean(axis=1)
        duplicate_weights = sum(
            self._divide_by_base_probability(parabola[0], estimate).mean(axis=1) / estimate.test.shape[1]
            for estimate, parabola in zip(estimates[:-1], parabolas, strict=False)
        )
        variance_floors = (curvature * self._divide_by_base_probability(curvature, estimates[-1])).mean(axis=1)
        return np.column_stack([linear_terms, variance_floors, duplicate_weights])

    def compute_limit(
        self, call_terms: Float64Array, repeated_outcomes: RepeatedOutcomes, delta: float
    ) -> UpperLimit | None:
        """See `compute_collision_bound` for the guarantee, which is approximate."""
        curvature, _ = self.compute_parabola(repeated_outcomes.outcomes, len(repeated_outcomes.call_stores) > 1)
        weights = np.append(self._divide_by_base_probability(curvature, repeated_outcomes.outcomes), 0.0)
        variance_floor = (
            2
            * sum(1 / store.row_count for store in repeated_outcomes.call_stores) ** 2
            * float(call_terms[:, 1].mean())
        )
        sampler_indices = [store.iterate_key_indices(repeated_outcomes.keys) for store in repeated_outcomes.call_stores]
        duplicate_weight = 0.0 if repeated_outcomes.is_builtin else float(call_terms[:, 2].mean())
        return compute_collision_bound(
            call_terms[:, 0],
            sampler_indices,
            weights,
            variance_floor=variance_floor,
            delta=delta,
            duplicate_weight=duplicate_weight,
        )

    def _divide_by_base_probability(self, values: Float64Array, outcomes: DensityEstimates) -> Float64Array:
        return values * np.exp(-np.maximum(outcomes.base_log_probabilities, self.min_log_probability))

    def forecast_call_count(
        self, comparison: Comparison, base_estimates: DensityEstimates, target_width: float
    ) -> CallForecast:
        curvature, vertex = self.compute_parabola(base_estimates, comparison.ref is not None)
        gap = base_estimates.test - base_estimates.ref
        parabola_mean = curvature * (
            (vertex - (gap if comparison.ref else base_estimates.test)) ** 2 + base_estimates.variance
        )
        approximation_gap = float(
            np.mean(np.where(curvature > 0, parabola_mean, base_estimates.ref) - np.maximum(-gap, 0))
        )
        densities = [base_estimates.test, base_estimates.ref][: len(comparison.sampler_handles)]
        call_density = sum(
            density / handle.batch_size for density, handle in zip(densities, comparison.sampler_handles, strict=True)
        )
        weights = self._divide_by_base_probability(curvature**2, base_estimates)
        noise = math.sqrt(2 * float(np.mean(weights * call_density**2)))
        noise_floor = math.sqrt(2 * float(weights.mean())) * sum(
            1 / handle.batch_size for handle in comparison.sampler_handles
        )
        signal = float(np.mean(curvature * sum(densities) ** 2)) + 1e-12
        min_call_count = max(
            MIN_CALL_COUNT, len(comparison.sampler_handles) * math.sqrt(1.3 * MIN_EFFECTIVE_PAIR_COUNT) * noise / signal
        )
        # The margin stays positive and decreasing in approximation_gap, so that candidates can always be ranked.
        margin = (
            target_width - approximation_gap
            if approximation_gap < 0.75 * target_width
            else target_width**2 / (16 * approximation_gap - 8 * target_width)
        )
        # The margin is margin_scale / call_count, plus a term in max_pair_weight / call_count^2.
        margin_scale = _FORECAST_Z_SCORE * noise + _FORECAST_LOG_ODDS
        max_pair_weight = (
            float(self._divide_by_base_probability(curvature, base_estimates).max()) / comparison.test.batch_size**2
        )
        observed_call_count = (
            margin_scale + math.sqrt(margin_scale**2 + 4 * margin * (_FORECAST_Z_SCORE**2 + 1) * max_pair_weight)
        ) / (2 * margin)
        call_count = max(min_call_count, observed_call_count, _FORECAST_Z_SCORE * noise_floor / margin)
        if not comparison.is_builtin:
            duplicate_weight = float(
                np.mean(self._divide_by_base_probability(curvature, base_estimates) * call_density)
            )
            call_count = _adjust_for_duplicates(call_count, max(noise, noise_floor), duplicate_weight, margin)
        return CallForecast(call_count, min_call_count)


def _adjust_for_duplicates(call_count: float, noise: float, duplicate_weight: float, margin: float) -> float:
    """Raise `call_count` until `margin` also covers unseen pairs of equal calls, by fixed-point iteration."""
    base_count = call_count
    for _ in range(3):
        pair_weight = 2 * duplicate_weight / call_count / call_count
        extra_margin = compute_duplicate_margin(noise / call_count, pair_weight, math.exp(-_FORECAST_LOG_ODDS))
        call_count *= math.sqrt(base_count / call_count + extra_margin / margin)
    return call_count


def select_upper_bound(
    comparison: Comparison, base_estimates: DensityEstimates, target_width: float
) -> tuple[EmpiricalUpperBound | QuadraticUpperBound, CallForecast]:
    """Return the bound forecast to come within `target_width` of the distance first, and its forecast.

    `base_estimates` are the densities at draws from the base distribution. The finite-sample bound is preferred
    unless it needs more than twice as many calls.
    """
    thresholds = np.quantile(base_estimates.base_log_probabilities, _EXCLUDED_FRACTIONS, method="lower") - 1e-4
    candidates = [
        QuadraticUpperBound(factor * target_width, float(threshold))
        for threshold in np.unique(np.maximum(thresholds, MIN_LOG_MASS))
        for factor in _WIDTH_FACTORS
    ]
    best, forecast = min(
        (
            (candidate, candidate.forecast_call_count(comparison, base_estimates, target_width))
            for candidate in candidates
        ),
        key=lambda entry: entry[1],
    )
    if base_estimates.base_log_probabilities.max() < MIN_LOG_MASS:
        forecast = CallForecast(math.inf, math.inf)
    empirical_forecast = EmpiricalUpperBound().forecast_call_count(comparison, base_estimates, target_width)
    if empirical_forecast.call_count <= 2 * forecast.call_count < math.inf:
        return EmpiricalUpperBound(), empirical_forecast
    return best, forecast
