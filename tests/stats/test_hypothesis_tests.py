import math

import numpy as np
import pytest
from scipy.stats import binom

from samplercheck.checks.expectations import compute_exact_expectations
from samplercheck.core.packed_rows import pack_rows
from samplercheck.ising.distribution import build_ising_distribution
from samplercheck.ising.model import IsingModel
from samplercheck.stats.dependence.independence_tests import compute_sign_flip_p_value, find_strongest_dependence
from samplercheck.stats.goodness_of_fit import run_birthday_test
from samplercheck.stats.proportion import run_proportion_test
from tests.cnf.brute_force import enumerate_rows
from tests.support.explain_harness import ExplainHarness, build_unconstrained_cnf


@pytest.mark.parametrize("seed", range(4))
def test_circuit_marginals_and_hamming_distribution_match_enumeration(write_cnf, seed):
    generator = np.random.default_rng(seed)
    clauses = [generator.choice(9, 3, replace=False) + 1 for _ in range(10)] * generator.choice([-1, 1], (10, 3))
    weights = ["w 1 0.9", "w 2 0.5", "w 10 0.2", "w 4 1"][: 2 * seed]
    lines = [
        "p cnf 10 10",
        "c ind 10 1 2 3 4 5 6 0",
        *weights,
        *(" ".join(map(str, [*clause, 0])) for clause in clauses),
    ]
    exact, rows = ExplainHarness(write_cnf("\n".join(lines))).problem.compile_distribution(), enumerate_rows(7)
    masses = np.exp(exact.compute_log_probabilities(rows))
    assert exact.compute_marginals() == pytest.approx(masses @ rows, abs=1e-12)
    assert exact.compute_hamming_distribution() == pytest.approx(np.bincount(rows.sum(axis=1), masses), abs=1e-12)
    assert compute_exact_expectations(exact, 7, 1000).masses.sum() == pytest.approx(1)


def test_hamming_distribution_is_accurate_on_1500_variables(write_cnf):
    path = write_cnf(build_unconstrained_cnf(1500).replace(" 0", " 2") + "1 2 0\n-1 -2 0\n")
    distribution = ExplainHarness(path).problem.compile_distribution().compute_hamming_distribution()
    assert distribution == pytest.approx(binom.pmf(np.arange(1501) - 1, 1498, 0.5), abs=1e-11)


def test_marginals_of_ising_chain_too_large_to_enumerate():
    model = IsingModel.of(24, [(spin, spin + 1) for spin in range(23)], [0.7] * 23, [0.5] + [0] * 23)
    expected = (1 + math.tanh(0.5) * math.tanh(0.7) ** np.arange(24)) / 2
    assert compute_exact_expectations(build_ising_distribution(model), 24, 1000).marginals == pytest.approx(expected)


@pytest.mark.parametrize(("probability", "copy_count"), [(0.3, 1), (0.3, 32), (0.002, 1), (0.002, 32), (0.999, 4)])
def test_proportion_interval_covers_with_dependent_rows(probability, copy_count):
    generator = np.random.default_rng(0)
    results = [
        run_proportion_test(
            None, (generator.random((150, 32 // copy_count)) < probability).repeat(copy_count, axis=1), probability, 0.1
        )
        for _ in range(300)
    ]
    assert np.mean([result.is_significant for result in results]) <= 0.1
    assert np.mean([not result.lower <= probability <= result.upper for result in results]) <= 0.1


@pytest.mark.parametrize(("outcome_count", "copy_count"), [(5, 1), (3000, 1), (3000, 16), (10**6, 1), (10**4, 16)])
def test_birthday_false_positive_rate_and_expectation(outcome_count, copy_count):
    generator, log_probabilities = np.random.default_rng(0), np.full((60, 16), -math.log(outcome_count))
    results = [
        run_birthday_test(
            generator.integers(outcome_count, size=(60, 16 // copy_count)).repeat(copy_count, axis=1),
            log_probabilities,
            0.1,
        )
        for _ in range(300)
    ]
    assert np.mean([result.p_value < 0.1 for result in results]) <= 0.1
    assert results[0].expected == pytest.approx(math.comb(60, 2) * 16**2 / outcome_count)


@pytest.mark.parametrize(
    ("sampled_masses", "is_biased"), [([0.7, 0.2, 0.1], False), ([0.4, 0.3, 0.3], True), ([0.9, 0.05, 0.05], True)]
)
def test_birthday_test_is_two_sided_under_weights(sampled_masses, is_biased):
    runs = np.random.default_rng(0).choice(3, (100, 100, 16), p=sampled_masses)
    rejection_rate = np.mean(
        [run_birthday_test(keys, np.log([0.7, 0.2, 0.1])[keys], 0.05).p_value < 0.05 for keys in runs]
    )
    assert rejection_rate >= 0.95 if is_biased else rejection_rate <= 0.05


def test_sign_flip_bound_is_at_least_exact_p_value():
    signs = enumerate_rows(12) * 2 - 1
    for differences in np.random.default_rng(0).normal(1, 1, (50, 12)):
        assert (
            compute_sign_flip_p_value(differences)
            >= np.mean(abs(signs @ differences) >= abs(differences.sum()) - 1e-9) - 1e-12
        )
    assert compute_sign_flip_p_value(np.ones(12)) == pytest.approx(2 / 2**12)


def test_bias_is_not_reported_as_dependence():
    generator, false_alarm_count = np.random.default_rng(0), 0
    for _ in range(200):
        calls, adjacent_seed_calls = pack_rows(generator.random((2, 64, 9, 5)) < [0.9, 0.9, 0.02, 0.5, 0.7])
        false_alarm_count += find_strongest_dependence(calls, adjacent_seed_calls, generator).p_value < 0.1
    assert false_alarm_count <= 20
