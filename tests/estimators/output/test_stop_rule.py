"""When the output estimator stops, if it can give no upper bound."""

from dataclasses import replace

from benchmarks.calibration import estimate_distance
from benchmarks.synthetic import ProductDistribution, SyntheticSampler, build_comparison
from samplercheck.estimators.base import PrecisionTarget

PRECISION = PrecisionTarget(0.1, 0.05)
TARGET = ProductDistribution.from_weighting(200, "uniform")


def test_loose_lower_bound_of_first_round_does_not_end_run():
    comparison = build_comparison(SyntheticSampler(TARGET, 64))
    sampler = SyntheticSampler(ProductDistribution([*[1 / 16] * 200, 1]), 64)
    comparison = replace(comparison, test=replace(comparison.test, sampler=sampler))
    distance = estimate_distance(comparison, "output", PRECISION, 1)
    assert (distance.stopped, distance.calls) == ("precision", 288)
    assert distance.lower > 0.9


def test_spent_budget_is_out_of_reach_if_no_budget_gives_upper_bound():
    distance = estimate_distance(build_comparison(SyntheticSampler(TARGET, 64)), "output", PRECISION, 1, 4000)
    assert (distance.stopped, distance.upper) == ("out of reach", 1)
