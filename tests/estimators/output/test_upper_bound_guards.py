"""Tests each guard of the collision bound on a sampler for which the bound fails without that guard."""

import math

import numpy as np
import pytest

from benchmarks.calibration import compute_max_miss_count, estimate_distance
from benchmarks.synthetic import HeavySolutionSampler, ProductDistribution, SyntheticSampler, build_comparison
from samplercheck.core.splitmix64 import mix_bits
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.estimators.output import density, upper_bounds
from samplercheck.stats import collision_bound

DELTA = 0.025
RUN_COUNT = 80


def compute_limit(rows, mass, curvature, vertex, duplicate_weight=0.0):
    """Bounds the sum of steepness * Q * (vertex - P / Q)^2. `mass` gives Q of outcomes, which are integers."""
    outcomes, outcome_indices = np.unique(rows, return_inverse=True)
    linear_terms = np.full(len(rows), curvature * (vertex**2 - 2 * vertex))
    variance_floor = 2 * curvature**2 * mass.solution_count / rows.size**2
    weights = curvature / mass(outcomes)
    return collision_bound.compute_collision_bound(
        linear_terms,
        [[outcome_indices.reshape(rows.shape)]],
        weights,
        variance_floor=variance_floor,
        delta=DELTA,
        duplicate_weight=duplicate_weight,
    )


class TwoLevelMassFunction:
    """The first `heavy_count` outcomes have total mass `heavy_mass`. The mass is uniform within both groups."""

    def __init__(self, solution_count, heavy_count=0, heavy_mass=0.0):
        self.solution_count = solution_count
        self.heavy_count = heavy_count
        self.heavy_mass = heavy_mass

    def __call__(self, outcomes):
        light_mass = (1 - self.heavy_mass) / (self.solution_count - self.heavy_count)
        return np.where(outcomes < self.heavy_count, self.heavy_mass / max(1, self.heavy_count), light_mass)


def simulate_repeated_rows(generator):
    rows = generator.integers(2**19, size=(300, 2)).repeat(10, axis=1)
    return compute_limit(rows, TwoLevelMassFunction(2**20), 1, 1), 1.0


def simulate_low_probability_outcomes(generator):
    rows = np.where(generator.random((300, 8)) < 0.7, *generator.integers([[[64]], [[2**30]]], size=(2, 300, 8)))
    return compute_limit(rows, TwoLevelMassFunction(2**30, 64, 0.7), 1, 1), 0.0


def simulate_per_call_bias(generator):
    rows = 8 * (generator.random((300, 1)) < 0.53) + generator.integers(8, size=(300, 40))
    return compute_limit(rows, TwoLevelMassFunction(16), 20, 1), 20 * 0.06**2


def simulate_rare_outlier_calls(generator):
    rows = np.tile(np.arange(16), (100, 80))
    rows[generator.random(100) < 0.015] = 0
    width = 0.022
    return compute_limit(rows, TwoLevelMassFunction(16), 1 / (4 * width), 1 + width), 0.015 * 15 / 16


def simulate_truncated_seed(generator):
    """2^16 calls of 128 rows over 2^22 outcomes, so the chi-square divergence is 1/2."""
    seeds = generator.integers(2**16, size=(300, 1), dtype=np.uint64)
    rows = (mix_bits(seeds * np.uint64(128) + np.arange(128, dtype=np.uint64)) % np.uint64(2**22)).astype(int)
    return compute_limit(rows, TwoLevelMassFunction(2**22), 1, 1, duplicate_weight=2**22 / 128), 0.5


@pytest.mark.parametrize(
    ("case", "guard", "disabled_value"),
    [
        (simulate_repeated_rows, "MIN_EFFECTIVE_PAIR_COUNT", 0),
        (simulate_low_probability_outcomes, "_compute_min_standard_error", lambda _: 0.0),
        (simulate_per_call_bias, "_compute_top_eigenvalue", lambda *_: 0.0),
        (simulate_truncated_seed, "compute_duplicate_margin", lambda *_: 0.0),
        (simulate_rare_outlier_calls, "_compute_unseen_call_margin", lambda *_: 0.0),
    ],
)
def test_bound_covers_only_with_guard(monkeypatch, case, guard, disabled_value):
    def count_misses():
        results = (case(np.random.default_rng(seed)) for seed in range(RUN_COUNT))
        return sum(limit is not None and limit.upper < true_value for limit, true_value in results)

    assert count_misses() <= compute_max_miss_count(RUN_COUNT, DELTA)
    monkeypatch.setattr(collision_bound, guard, disabled_value)
    assert count_misses() > compute_max_miss_count(RUN_COUNT, DELTA)


def compute_median_upper_bound(sampler):
    return np.median(
        [
            estimate_distance(build_comparison(sampler), "output", PrecisionTarget(0.1, 0.05), seed, 150_000).upper
            for seed in range(3)
        ]
    )


@pytest.mark.slow
def test_outlier_count_keeps_bound_tight_with_heavy_solution(monkeypatch):
    sampler = HeavySolutionSampler(ProductDistribution.from_weighting(21, "uniform"), 64)
    assert compute_median_upper_bound(sampler) <= 0.2
    monkeypatch.setattr(density, "_OUTLIER_DEVIANCE_THRESHOLD", math.inf)
    assert compute_median_upper_bound(sampler) > 0.5


@pytest.mark.slow
def test_excluding_low_probability_outcomes_keeps_bound_tight(monkeypatch):
    sampler = SyntheticSampler(ProductDistribution([1 / 32] * 64 + [1]), 64)
    assert compute_median_upper_bound(sampler) <= 0.25
    monkeypatch.setattr(upper_bounds, "_EXCLUDED_FRACTIONS", (0,))
    assert compute_median_upper_bound(sampler) > 0.5
