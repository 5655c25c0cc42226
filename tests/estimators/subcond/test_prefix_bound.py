"""The SUBCOND lower bound from truncated paths, and the forecast that selects it."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.calibration import compute_max_miss_count, create_session, estimate_distance
from benchmarks.synthetic import SAMPLERS, ProductDistribution, SyntheticSampler, build_comparison
from benchmarks.truncation_calibration import compute_lower_bounds
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.estimators.subcond.forecast import forecast_budget_shortfall
from samplercheck.estimators.subcond.path_scores import DeviationModel, PathPlan, compute_bracket_scores, sample_path
from samplercheck.session.client import SamplerClient

PRECISION = PrecisionTarget(0.1, 0.05)
LARGE_TARGET = ProductDistribution.from_weighting(1000, "uniform")


def build_product_comparison(target, true_probabilities):
    sampler = SyntheticSampler(ProductDistribution(true_probabilities), 64)
    comparison = build_comparison(SyntheticSampler(target, 64))
    return replace(comparison, test=replace(comparison.test, sampler=sampler, is_builtin=True))


@pytest.mark.parametrize("name", ["exact", "whole cells", "biased cells", "not self-reducible", "invalid rows"])
def test_truncated_lower_bound_covers_known_distance(name):
    sampler = SAMPLERS[name](ProductDistribution.from_weighting(4, "skewed"), 32)
    lower_bounds = compute_lower_bounds(sampler, 200, 0.05, 12)
    assert (lower_bounds > sampler.subcond).sum() <= compute_max_miss_count(12, 0.05)


def test_truncated_path_skips_forced_variables_and_scores_prefix_distance():
    class ForcedPrefixDistribution(ProductDistribution):
        def intersects_subcube(self, subcube):
            return self.compute_log_mass(subcube) > -np.inf

    target = ForcedPrefixDistribution([1, 1, 0.5, 0.5, 1])
    client = SamplerClient(build_product_comparison(target, [1, 1, 0.875, 0, 1]))
    plan = PathPlan(np.ones(5, np.int64), 5, True, max_called_level_count=1)
    paths = [sample_path(client, plan, seed) for seed in range(300)]
    assert {len(path.test) for path in paths} == {3}
    assert client.counters.call_count == 2 * len(paths)
    model = DeviationModel(np.zeros(5), np.ones(5), np.ones(5))
    assert np.mean([compute_bracket_scores(path, 5, model)[0] for path in paths]) == pytest.approx(0.375, abs=0.04)


def test_infeasible_run_stops_early_with_lower_bound_and_advice():
    probabilities = LARGE_TARGET.true_probabilities.copy()
    probabilities[1] = 0
    distance = estimate_distance(build_product_comparison(LARGE_TARGET, probabilities), "subcond", PRECISION, 1, 40_000)
    assert (distance.stopped, distance.upper) == ("not converging", 1)
    assert 0.25 < distance.lower <= 0.5
    assert distance.needed_samples > 1e7
    assert "--method subcond --max-samples 3e8" in distance.note


def test_far_sampler_converges_from_prefix():
    comparison = build_product_comparison(LARGE_TARGET, [*[1 / 16] * 1000, 1])
    distance = estimate_distance(comparison, "subcond", PRECISION, 1, 20_000_000)
    assert (distance.stopped, distance.upper, distance.note) == ("precision", 1, "")
    assert distance.lower >= 0.8
    assert distance.calls < 5000


def test_accurate_sampler_converges_within_budget_too_small_for_paths():
    comparison = build_comparison(SyntheticSampler(ProductDistribution.from_weighting(100, "uniform"), 64))
    assert forecast_budget_shortfall(create_session(comparison, 1, 900_000), PRECISION).allows_sweeps
    distance = estimate_distance(comparison, "subcond", PRECISION, 1, 900_000)
    assert (distance.stopped, distance.lower, distance.note) == ("precision", 0, "")


def test_advised_budget_selects_whole_paths():
    comparison = build_comparison(SyntheticSampler(LARGE_TARGET, 64))
    sample_count = forecast_budget_shortfall(create_session(comparison, 1, 20_000_000), PRECISION).sample_count
    assert sample_count > 40_000_000
    assert forecast_budget_shortfall(create_session(comparison, 1, sample_count), PRECISION) is None


def test_small_problem_is_never_truncated():
    comparison = build_comparison(SyntheticSampler(ProductDistribution.from_weighting(36, "uniform"), 64))
    assert forecast_budget_shortfall(create_session(comparison, 1, 1000), PRECISION) is None
