import math

import numpy as np
import pytest

from benchmarks.calibration import create_session
from benchmarks.synthetic import (
    HashedHalfSampler,
    ProductBiasSampler,
    ProductDistribution,
    StuckStartSampler,
    SyntheticSampler,
    build_comparison,
)
from samplercheck.core.subcube import row_to_subcube
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.estimators.subcond import dist_estimate
from samplercheck.session.client import SamplerClient
from tests.cnf.brute_force import enumerate_rows

TARGET = ProductDistribution.from_weighting(3, "skewed")


def create_oracle(sampler, seed, taming_probability=0.0):
    comparison = build_comparison(sampler)
    return dist_estimate.MarginalOracle(
        SamplerClient(comparison), comparison.test, np.random.default_rng(seed), taming_probability
    )


@pytest.mark.parametrize("theta", [0.01, 0.05, 0.1])
def test_lemma_2_taming_bounds_marginals_and_distance(theta):
    sampler = HashedHalfSampler(TARGET, 40_000)
    oracle, distance = create_oracle(sampler, 0, theta), 0.0
    untamed_oracle = create_oracle(sampler, 1)
    for row in enumerate_rows(4):
        sigma = row_to_subcube(row)
        tamed, untamed = (
            [(source.draw_next_values(sigma[:j]) == row[j]).mean() for j in range(4)]
            for source in (oracle, untamed_oracle)
        )
        assert tamed == pytest.approx((1 - 2 * theta) * np.array(untamed) + theta, abs=0.02)
        assert theta * 0.8 <= min(tamed) and max(tamed) <= 1 - theta * 0.8
        distance += abs(math.prod(tamed) - math.prod(untamed)) / 2
    assert theta <= distance <= theta * 4


@pytest.mark.parametrize(("is_capped", "min_success_rate"), [(True, 3 / 5), (False, 2 / 3)], ids=["lemma 3", "lemma 5"])
def test_sub_to_eval_success_rate(is_capped, min_success_rate):
    epsilon, success_count = 0.3, 0
    for seed, row in enumerate(TARGET.draw((), 200, 0)):
        oracle = create_oracle(SyntheticSampler(TARGET, 500), seed)
        estimate = dist_estimate.run_sub_to_eval(oracle, epsilon, row_to_subcube(row), is_capped=is_capped)
        success_count += abs(math.exp(estimate - TARGET.compute_log_mass(row_to_subcube(row))) - 1) <= epsilon
    assert success_count >= min_success_rate * 200


def test_lemma_3_cap_stops_count_of_zero_probability_value():
    oracle = create_oracle(SyntheticSampler(TARGET, 100), 0)
    assert dist_estimate.run_sub_to_eval(oracle, 0.4, (1, 2, 3, -4)) is None
    assert 0 < oracle.query_count - 15 * math.ceil(8 * 16 / 0.4**2) <= 100


def test_lemma_6_expected_queries():
    """The lemma's 2 queries per hit apply where both values can occur; the forced last variable costs 1."""
    epsilon, query_counts = 0.5, []
    for seed, row in enumerate(TARGET.draw((), 1500, 1)):
        oracle = create_oracle(SyntheticSampler(TARGET, 200), seed)
        dist_estimate.run_sub_to_eval(oracle, epsilon, row_to_subcube(row), is_capped=False)
        query_counts.append(oracle.query_count)
    expected = math.ceil(8 * 16 / epsilon**2) * 7 / 8
    assert np.mean(query_counts) == pytest.approx(expected, abs=4 * np.std(query_counts) / math.sqrt(len(query_counts)))


def test_unsatisfiable_prefix_has_probability_zero():
    oracle = create_oracle(SyntheticSampler(ProductDistribution([1]), 100), 0, taming_probability=0.2)
    assert dist_estimate.run_sub_to_eval(oracle, 0.4, (-1, 2)) == -math.inf


def test_constants_give_expected_query_counts():
    assert dist_estimate.compute_default_round_count(0.05) == 144
    assert dist_estimate.compute_expected_query_count(32, 0.5, 1) == pytest.approx(1.4e10, rel=0.04)
    assert dist_estimate.compute_expected_query_count(32, 0.1, 1) == pytest.approx(1.1e13, rel=0.04)
    assert dist_estimate.compute_confidence(1) == pytest.approx(5 / 6)


@pytest.mark.parametrize("sampler_class", [ProductBiasSampler, HashedHalfSampler, StuckStartSampler])
def test_completed_run_has_error_well_below_epsilon(sampler_class):
    target = ProductDistribution.from_weighting(1, "uniform")
    sampler = sampler_class(target, 20_000)
    *_, bounds = dist_estimate.run_dist_estimate(
        create_session(build_comparison(sampler, ref=SyntheticSampler(target, 20_000)), 0),
        PrecisionTarget(0.9, 0.05),
        3,
    )
    assert bounds.width == pytest.approx(1.8)
    # The median of three means of 13 terms, each in [0, 1].
    assert (bounds.lower + bounds.upper) / 2 == pytest.approx(sampler.subcond, abs=0.3)
    assert "cap" in bounds.note
