import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from samplercheck.audit.ising import ising_divergences
from samplercheck.ising.mcmc.diagnostics import compute_mixing_diagnostics
from samplercheck.ising.mcmc.initial_states import find_initial_states
from samplercheck.ising.model import IsingModel
from tests.ising.known_models import (
    build_chain_model,
    build_torus_model,
    generate_random_model,
    load_reference_cases,
    perturb_model,
)
from tests.ising.metastable_models import METASTABLE_PAIRS, MIXING_PAIRS

DIVERGENCE_NAMES = [
    "tv",
    "kl",
    "reverse-kl",
    "js",
    "hellinger2",
    "pearson",
    "chi:3",
    "alpha:-1",
    "renyi:0.5",
    "renyi:2",
]
MU = generate_random_model(4, 8, scale=0.25)


def contains_value(result, log10):
    return result.log10_lower <= log10 <= result.log10_upper


@pytest.mark.parametrize(
    ("perturbation", "oracle", "route", "basis"),
    [
        (1e-9, "glauber", "small-distance", "mcmc"),
        (0.008, "cftp", "small-distance", "iid"),
        pytest.param(0.1, "swendsen-wang", "large-distance", "mcmc", marks=pytest.mark.slow),
        (0.1, "elimination", "large-distance", "iid"),
    ],
)
def test_intervals_cover_at_the_stated_rate(perturbation, oracle, route, basis):
    nu = perturb_model(MU, 5, perturbation)
    seed_count = 30
    delta = 0.2
    expected = ising_divergences(nu, MU, DIVERGENCE_NAMES).divergences
    miss_counts = dict.fromkeys(DIVERGENCE_NAMES, 0)
    for seed in range(seed_count):
        record = ising_divergences(nu, MU, DIVERGENCE_NAMES, epsilon=0.1, delta=delta, seed=seed, oracle=oracle, jobs=1)
        for name, result in record.divergences.items():
            assert (result.route, result.basis, result.converged) == (route, basis, True)
            assert result.upper / 1.1 <= result.value <= result.lower * 1.1
            miss_counts[name] += not contains_value(result, expected[name].log10)
    assert max(miss_counts.values()) <= stats.binom.isf(1e-4, seed_count, delta)
    assert sum(miss_counts.values()) > 0, "the intervals are too conservative"


def test_distant_pair_uses_intermediate_models():
    nu, mu, names = build_chain_model(300, 0.7), build_chain_model(300, 0.2), ["kl", "tv", "renyi:0.5", "renyi:2"]
    record = ising_divergences(nu, mu, names, epsilon=0.02, delta=1e-4, seed=1, oracle="glauber")
    assert record.knots > 6
    for name, expected in ising_divergences(nu, mu, ["kl", "renyi:0.5", "renyi:2"]).divergences.items():
        assert contains_value(record.divergences[name], expected.log10) and record.divergences[name].converged
    assert 0.98 < record.divergences["tv"].lower < record.divergences["tv"].upper <= 1


def test_result_is_independent_of_thread_count():
    single_threaded, multithreaded = (
        ising_divergences(build_torus_model(16, 0.25), build_torus_model(16, 0.2), ["kl", "tv"], seed=0, jobs=jobs)
        for jobs in (1, 3)
    )
    assert single_threaded.divergences["kl"].basis == "mcmc"
    assert replace(single_threaded, seconds=0) == replace(multithreaded, seconds=0)


@pytest.mark.parametrize("other_difference", [0, 1e-6])
@pytest.mark.parametrize("oracle", ["mcmc", "cftp"])
def test_unsampled_rare_state_is_detected(oracle, other_difference):
    nu, mu = build_chain_model(4, 0.1 + other_difference, [10, 0, 0, 0]), build_chain_model(4, 0.1, [25, 0, 0, 0])
    result = ising_divergences(
        nu, mu, ["kl", "tv", "pearson"], epsilon=0.1, delta=1e-4, seed=0, oracle=oracle
    ).divergences
    assert result["kl"].basis == result["tv"].basis == "unreliable"
    assert result["kl"].lower is None and "too rare" in result["kl"].reason
    assert contains_value(result["pearson"], ising_divergences(nu, mu, "pearson").divergences["pearson"].log10)


def build_frozen_chains(total_fields, free_field):
    """A strongly coupled chain of 40 spins for each of `total_fields`, and one free spin."""
    spin_count = 40 * len(total_fields)
    edges = [(v, v + 1) for v in range(spin_count) if v % 40 < 39]
    return IsingModel.of(spin_count + 1, edges, 12, [*np.repeat(total_fields, 40) / 40, free_field])


@pytest.mark.parametrize("other_fields", [[], [12]], ids=["mirror image", "one cluster of two"])
@pytest.mark.parametrize("oracle", ["swendsen-wang", "elimination"])
def test_unsampled_opposite_phase_is_detected(oracle, other_fields):
    # The first chain is negated with probability 8e-7, so no run draws that phase. It adds 5e-11 / 2 to the KL
    # divergence, and the free spin adds free_field^2 / 2.
    def estimate_kl(free_field):
        nu, mu = build_frozen_chains([7.004, *other_fields], free_field), build_frozen_chains([7, *other_fields], 0)
        record = ising_divergences(
            nu, mu, "kl", epsilon=0.02, delta=1e-3, seed=0, oracle=oracle, max_samples=150_000, jobs=1
        )
        return record.divergences["kl"], ising_divergences(nu, mu, "kl").divergences["kl"].log10

    dominated, _ = estimate_kl(7e-6)
    assert dominated.basis == "unreliable" and "too rare" in dominated.reason
    widened, expected = estimate_kl(2e-5)
    assert widened.basis != "unreliable" and contains_value(widened, expected)


@pytest.mark.parametrize("name", METASTABLE_PAIRS)
def test_metastable_phase_fails_the_mixing_diagnostics(name):
    for seed in range(2):
        nu, mu = METASTABLE_PAIRS[name].build_models(seed)
        result = ising_divergences(
            nu, mu, "tv", epsilon=0.1, seed=seed, oracle="glauber", max_samples=200_000, jobs=1
        ).divergences
        assert result["tv"].basis == "unreliable" and "chains at t = 0" in result["tv"].reason


@pytest.mark.parametrize("name", MIXING_PAIRS)
def test_initial_states_do_not_fail_a_model_that_mixes(name):
    pair = MIXING_PAIRS[name]
    result = ising_divergences(
        *pair.build_models(0), "tv", epsilon=0.1, delta=1e-4, seed=0, oracle="mcmc", jobs=1
    ).divergences["tv"]
    assert result.basis == "mcmc" and result.lower <= pair.compute_divergences()["tv"] <= result.upper


def test_initial_states_include_both_ground_states_in_any_gauge():
    lattice, gauge = build_torus_model(20, 1), np.random.default_rng(0).choice([-1, 1], 400)
    model = IsingModel.of(400, lattice.edges, gauge[lattice.edges].prod(axis=1))
    overlaps = gauge @ find_initial_states(model, model.adjacency, 0, lambda: None)
    assert (overlaps.min(), overlaps.max()) == (-400, 400)


def test_low_temperature_ferromagnet_falls_back_to_swendsen_wang():
    nu, mu = build_torus_model(4, 0.9, 0.03), build_torus_model(4, 0.9, 0.02)
    settings = {"epsilon": 0.05, "delta": 1e-4, "seed": 0, "max_samples": 400_000}
    glauber_result = ising_divergences(nu, mu, "kl", oracle="glauber", **settings).divergences["kl"]
    assert glauber_result.basis == "unreliable" and "t = 0" in glauber_result.reason
    result = ising_divergences(nu, mu, "kl", oracle="mcmc", **settings).divergences["kl"]
    assert result.oracles == ("swendsen-wang",) and contains_value(
        result, ising_divergences(nu, mu, "kl").divergences["kl"].log10
    )
    assert (
        "coupling from the past"
        in ising_divergences(nu, build_torus_model(4, 2), "kl", oracle="cftp").divergences["kl"].reason
    )


def test_mixing_failure_affects_only_dependent_divergences():
    result = ising_divergences(
        build_torus_model(4, 0.3, 0.02),
        build_torus_model(4, 0, 0),
        ["kl", "chi:5"],
        epsilon=0.1,
        seed=0,
        oracle="glauber",
    )
    assert [divergence.basis for divergence in result.divergences.values()] == ["mcmc", "unreliable"]


def test_low_temperature_torus_is_covered_or_unreliable(shared_data_directory):
    nu, mu, expected, _ = load_reference_cases(shared_data_directory / "ising")["torus32_cold"]
    for oracle in "auto", "glauber":
        result = ising_divergences(
            nu, mu, "kl", epsilon=0.1, delta=1e-3, seed=0, oracle=oracle, max_samples=400_000
        ).divergences
        assert (oracle == "glauber" and result["kl"].basis == "unreliable") or contains_value(
            result["kl"], expected["kl"]
        )


@pytest.mark.parametrize("budget", [1, 20_000, 60_000, 300_000])
def test_sample_budget_is_not_exceeded(budget):
    record = ising_divergences(
        perturb_model(MU, 5, 0.1), MU, "kl", epsilon=0.002, seed=0, oracle="glauber", max_samples=budget
    )
    result = record.divergences["kl"]
    assert record.samples <= budget and not result.converged and "--max-samples" in result.reason
    assert budget < 300_000 or result.lower < result.upper


def test_timeout_stops_sampling():
    record = ising_divergences(
        build_torus_model(60, 0.3), build_torus_model(60, 0.301), "kl", epsilon=1e-4, max_samples=10**9, timeout=0.3
    )
    assert not record.divergences["kl"].converged and "--timeout" in record.divergences["kl"].reason


def test_diagnostics_detect_each_failure_mode():
    noise = np.random.default_rng(0).normal(size=(2, 400, 64))
    assert (
        compute_mixing_diagnostics(*noise).r_hat < 1.01
        and not compute_mixing_diagnostics(*noise).depends_on_initial_state
    )
    is_first_half = np.arange(64) < 32
    assert compute_mixing_diagnostics(noise[0] * np.where(is_first_half, 1, 2), noise[1]).r_hat > 1.01
    assert compute_mixing_diagnostics(noise[0], noise[1] + is_first_half).r_hat > 1.01
    assert compute_mixing_diagnostics(noise[0] + np.linspace(0, 1, 400)[:, None], noise[1]).r_hat > 1.01
    assert compute_mixing_diagnostics(noise[0] + 0.2 * (np.arange(64) % 4 == 0), noise[1]).depends_on_initial_state
    assert compute_mixing_diagnostics(0 * noise[0] + is_first_half, noise[1]).r_hat == math.inf
