"""A fast subset of benchmarks/calibration.py."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.calibration import CalibrationCase, compute_max_miss_count, create_session, estimate_distance, run_case
from benchmarks.synthetic import (
    SAMPLERS,
    WEIGHTINGS,
    NonSelfReducibleSampler,
    ProductBiasSampler,
    ProductDistribution,
    SyntheticSampler,
    build_comparison,
    compute_product_distance,
)
from samplercheck.checks.reducibility_search import refute_self_reducibility
from samplercheck.core.errors import SamplerError
from samplercheck.engine.estimator_run import EstimatorRun
from samplercheck.estimators.base import Bounds, DistanceEstimator, PrecisionTarget
from samplercheck.estimators.exact import estimate_exact_distance
from tests.cnf.brute_force import compute_row_indices, enumerate_rows

PRECISION = PrecisionTarget(0.15, 0.05)
SLOW_SAMPLER_NAMES = {"whole cells", "biased cells", "forced variable always wrong"}


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in SAMPLERS if name not in ("clock seed", "16-bit seed")])
def test_synthetic_samplers_match_declared_distances(name):
    target = ProductDistribution.from_weighting(3, "skewed")
    sampler, rows = SAMPLERS[name](target, 40), enumerate_rows(4)

    @cache
    def draw_rows(subcube, mass):
        """Calls are in proportion to `mass`, which is the weight of the subcube in the SUBCOND distance."""
        return np.concatenate([sampler.draw(subcube, 40, seed) for seed in range(max(50, round(1500 * mass)))])

    output = np.bincount(compute_row_indices(draw_rows((), 1.0)), minlength=16) / 60_000
    chain = {(): 1.0}
    for level in range(4):
        true_frequencies = {prefix: draw_rows(prefix, mass)[:, level].mean() for prefix, mass in chain.items()}
        chain = {
            (*prefix, sign * (level + 1)): mass
            * (true_frequencies[prefix] if sign > 0 else 1 - true_frequencies[prefix])
            for prefix, mass in chain.items()
            for sign in (-1, 1)
        }
    has_dependent_rows = "cell" in name or name in ("repeated rows", "forced variable often wrong")
    target_masses, tolerance = np.exp(target.compute_log_probabilities(rows)), 0.04 if has_dependent_rows else 0.015
    assert abs(output - target_masses).sum() / 2 == pytest.approx(sampler.output, abs=tolerance)
    assert (rows.T * output) @ rows == pytest.approx(sampler.compute_moments(), abs=2 * tolerance)
    assert abs(list(chain.values()) - target_masses).sum() / 2 == pytest.approx(sampler.subcond, abs=tolerance)


def assert_coverage_and_width(case, run_count):
    # The bounds are conservative, so a short run can use a tighter limit than the 99.9% quantile, and keep its power.
    max_miss_count = 1 if run_count <= 5 else compute_max_miss_count(run_count, PRECISION.delta)
    for miss_count, width, _ in run_case(case, run_count, PRECISION).values():
        assert miss_count <= max_miss_count
        assert width <= 2 * PRECISION.epsilon


@pytest.mark.parametrize("run_count", [5, pytest.param(12, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("index", "name"),
    [
        pytest.param(index, name, marks=[pytest.mark.slow] * (name in SLOW_SAMPLER_NAMES))
        for index, name in enumerate(SAMPLERS)
        if name != "16-bit seed"
    ],
)
@pytest.mark.seed_probe_delays
def test_intervals_cover_and_converge(index, name, run_count):
    assert_coverage_and_width(CalibrationCase(name, 5, WEIGHTINGS[index % 3]), run_count)


@pytest.mark.parametrize("run_count", [4, pytest.param(8, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "case",
    [
        CalibrationCase("product bias", 18, "skewed"),
        CalibrationCase("heavy solution", 16),
        CalibrationCase("invalid rows", 0),
        CalibrationCase("hashed half", 4, black_box_ref=True),
    ],
)
def test_intervals_cover_at_other_sizes_and_with_reference_sampler(case, run_count):
    assert_coverage_and_width(case, run_count)


@pytest.mark.parametrize("name", ["exact", "product bias"])
def test_only_lower_bound_is_reported_without_collisions(name):
    distance = estimate_distance(
        build_comparison(SAMPLERS[name](ProductDistribution.from_weighting(30, "uniform"), 64)),
        "output",
        PRECISION,
        0,
        300_000,
    )
    assert (distance.upper, distance.estimate, distance.basis, distance.stopped) == (1, None, "none", "out of reach")
    assert (distance.lower > 0.05) == (name != "exact")
    assert distance.samples < 100_000


@pytest.mark.parametrize("name", ["output", "subcond"])
@pytest.mark.parametrize("budget", [1, 300, 5_000, 40_000])
def test_sample_count_does_not_exceed_budget(name, budget):
    sampler = ProductBiasSampler(ProductDistribution.from_weighting(12, "uniform"), 64)
    distance = estimate_distance(build_comparison(sampler), name, PrecisionTarget(0.01, 0.001), 0, budget)
    assert distance.samples <= budget and not distance.converged and distance.estimate is None
    assert distance.lower <= sampler.output <= distance.upper


class EmptyIntervalEstimator(DistanceEstimator):
    distance_names = ("output",)

    def estimate_bounds(self, session, target):
        yield {"output": Bounds(0.6, 0.4)}


def test_empty_interval_is_reported_as_inconsistent():
    session = create_session(build_comparison(SyntheticSampler(ProductDistribution([1]), 1)), 0)
    estimator_run = EstimatorRun("output", EmptyIntervalEstimator(), session, PRECISION)
    estimator_run.run_until_stopped()
    distance = estimator_run.build_distances()["output"]
    assert (distance.lower, distance.upper, distance.converged, distance.stopped) == (0, 1, False, "inconsistent")


@pytest.mark.parametrize("name", ["exact", "repeated rows", "whole cells"])
def test_self_reducibility_false_positive_rate(name):
    comparison = build_comparison(SAMPLERS[name](ProductDistribution.from_weighting(5, "skewed"), 20))
    false_alarm_count = sum(
        refute_self_reducibility(create_session(comparison, seed), 0.05) is not None for seed in range(40)
    )
    assert false_alarm_count <= compute_max_miss_count(40, 0.05)


def test_non_self_reducible_sampler_is_refuted():
    comparison = build_comparison(NonSelfReducibleSampler(ProductDistribution.from_weighting(3, "uniform"), 64))
    results = [refute_self_reducibility(create_session(comparison, seed), 0.01) for seed in range(20)]
    assert sum(result is not None for result in results) >= 18
    assert np.mean(
        [result.conditioned_frequency - result.unconditioned_frequency for result in results if result]
    ) == pytest.approx(0.087, abs=0.02)


def test_exact_estimator_covers_distance_of_known_distributions():
    target = ProductDistribution.from_weighting(20, "skewed")
    biased = ProductBiasSampler(target, 1).biased
    comparison = build_comparison(SyntheticSampler(target, 1))
    precision = PrecisionTarget(0.02, 0.1)
    miss_count = 0
    comparison = replace(comparison, test=replace(comparison.test, sampler=biased))
    for seed in range(100):
        bounds = next(estimate_exact_distance(create_session(comparison, seed), precision))
        miss_count += (
            not bounds.lower
            <= compute_product_distance(biased.true_probabilities, target.true_probabilities)
            <= bounds.upper
        )
        assert bounds.width <= 2 * precision.epsilon
    assert miss_count <= compute_max_miss_count(100, precision.delta)


class SharedSeedSampler(SyntheticSampler):
    call_count = 0

    def draw(self, subcube, count, seed):
        self.call_count += 1
        return super().draw(subcube, count, self.call_count % 40 if self.call_count < 80 else self.call_count)


def test_duplicate_calls_raise_sampler_error():
    comparison = build_comparison(SharedSeedSampler(ProductDistribution.from_weighting(20, "uniform"), 64))
    with pytest.raises(SamplerError, match="not independent"):
        estimate_distance(
            replace(comparison, test=replace(comparison.test, is_deterministic=False)), "output", PRECISION, 0
        )
