import itertools
import math
from decimal import Decimal, localcontext

import pytest

from samplercheck.audit.ising import ising_divergences
from samplercheck.ising import elimination
from samplercheck.ising.divergence.complexity import classify_regime
from samplercheck.ising.divergence.definitions import parse_divergence
from samplercheck.ising.divergence.exact import EliminationSolver
from samplercheck.ising.divergence.model_pair import ModelPair
from samplercheck.ising.model import IsingModel
from tests.ising.known_models import (
    build_chain_model,
    build_torus_model,
    generate_random_model,
    load_reference_cases,
    perturb_model,
)

# A relative error of 1e-9, in log10.
TOLERANCE = 1e-9 / math.log(10)


def compute_expected_divergences(nu, mu):
    """Return log10 of each divergence from its textbook definition, with 80 digits to absorb cancellation."""

    def compute_distribution(model):
        weights = []
        for s in itertools.product((-1, 1), repeat=model.n):
            energy = sum(Decimal(j) * s[u] * s[v] for (u, v), j in zip(model.edges, model.couplings, strict=True))
            weights.append((energy + sum(Decimal(h) * s[v] for v, h in enumerate(model.fields))).exp())
        return [weight / sum(weights) for weight in weights]

    def compute_moment(a):
        return sum(q * (p / q) ** Decimal(a) for p, q in probability_pairs)

    with localcontext(prec=80):
        probability_pairs = list(zip(compute_distribution(nu), compute_distribution(mu), strict=True))
        values = {
            "tv": sum(abs(p - q) for p, q in probability_pairs) / 2,
            "kl": sum(p * (p / q).ln() for p, q in probability_pairs),
            "reverse-kl": sum(q * (q / p).ln() for p, q in probability_pairs),
            "js": sum(p * (2 * p / (p + q)).ln() + q * (2 * q / (p + q)).ln() for p, q in probability_pairs) / 2,
            "hellinger2": 1 - compute_moment(0.5),
            "pearson": compute_moment(2) - 1,
        }
        values |= {f"chi:{a}": sum(q * abs(p / q - 1) ** a for p, q in probability_pairs) / 2 for a in (2, 3, 4, 16)}
        values |= {f"alpha:{a}": (compute_moment(a) - 1) / Decimal(a * (a - 1)) for a in (-2, 0.001, 0.25, 1.001, 16)}
        values |= {f"renyi:{a}": compute_moment(a).ln() / Decimal(a - 1) for a in (0.5, 0.999, 3)}
        return {name: float(value.log10()) for name, value in values.items()}


@pytest.mark.parametrize("perturbation", [1e-12, 1e-9, 1e-4, 0.05, 1, 8, 200])
def test_exact_solvers_match_the_definitions(perturbation):
    mu = generate_random_model(1, 5, density=0.7)
    nu = perturb_model(mu, 2, perturbation)
    expected, pair = compute_expected_divergences(nu, mu), ModelPair.from_models(nu, mu)
    elimination_solver = EliminationSolver(pair, elimination.find_best_elimination_plan(pair.mu), lambda: None)
    for name, result in ising_divergences(nu, mu, expected).divergences.items():
        assert (result.basis, result.route) == ("exact", "enumeration")
        assert result.log10 == pytest.approx(expected[name], abs=TOLERANCE), name
        assert result.at_least == 0 or math.log10(result.at_least) <= expected[name]
        if interval := elimination_solver.compute_divergence(parse_divergence(name)):
            assert interval.log_interval[0] / math.log(10) == pytest.approx(expected[name], abs=TOLERANCE), name
        else:
            assert name in ("tv", "js", "chi:3", "chi:4", "chi:16")


def test_exact_solvers_match_reference_values(shared_data_directory):
    for case, (nu, mu, expected, raw_values) in load_reference_cases(shared_data_directory / "ising").items():
        if case.startswith(("torus32", "torus100")):
            continue
        names = [name for name in expected if nu.n < 25 or name not in ("tv", "js", "chi:1", "chi:3", "chi:4")]
        record = ising_divergences(nu, mu, names)
        for name, result in record.divergences.items():
            assert result.basis == "exact"
            if expected[name] == -math.inf:
                assert result.value == 0
            else:
                assert result.log10 == pytest.approx(expected[name], abs=TOLERANCE), (case, name)
        if "b" in raw_values:
            assert record.parameter_distance == pytest.approx(float(raw_values["d_par"]), rel=1e-9, abs=0)
            assert record.log10_marginal_bound == pytest.approx(float(Decimal(raw_values["b"]).log10()), abs=TOLERANCE)


def test_long_chain_matches_closed_form_beyond_the_float_range():
    # Without fields the 4,999 bonds are independent.
    result = ising_divergences(
        build_chain_model(5000, 0.9), build_chain_model(5000, 0.3), ["kl", "pearson"]
    ).divergences
    kl = 0.6 * math.tanh(0.9) - math.log(math.cosh(0.9) / math.cosh(0.3))
    moment = math.cosh(1.5) * math.cosh(0.3) / math.cosh(0.9) ** 2
    assert (result["kl"].route, result["kl"].value) == ("elimination", pytest.approx(4999 * kl, rel=1e-9))
    assert (result["pearson"].value, result["pearson"].log10) == (None, pytest.approx(4999 * math.log10(moment)))


def test_underflow_is_unreliable_not_zero():
    result = ising_divergences(IsingModel.of(1, [], [], 400), IsingModel.of(1, [], [], 401), "tv").divergences["tv"]
    assert (result.basis, result.value) == ("unreliable", None)


def test_elimination_order_is_independent_of_spin_numbering():
    star = IsingModel.of(1000, [(0, leaf) for leaf in range(1, 1000)], 0.1)
    tree = IsingModel.of(4095, [((v - 1) // 2, v) for v in range(1, 4095)], 0.1)
    assert (
        elimination.find_best_elimination_plan(star).cell_count < 2000
        and elimination.find_best_elimination_plan(tree).cell_count < 8190
    )
    assert elimination.find_best_elimination_plan(build_torus_model(32, 0.1)) is None


@pytest.mark.parametrize(
    ("beta_nu", "beta_mu", "field", "name", "status"),
    [
        (1 / 2, 1, 0, "chi:2", "hard"),
        (1 / 2, 1, 0, "pearson", "hard"),
        (1 / 2, 1, 0, "kl", "tractable"),
        (0.6, 1, 0.3, "chi:2", "tractable"),
        (1 / 2, 1, 0.3, "chi:2", "unknown"),
        (9, 4, 0.3, "chi:3", "tractable"),
        (9, 1 / 2, 0, "chi:3", "tractable"),
        (9, 1 / 2, 0.3, "chi:3", "unknown"),
    ],
)
def test_regimes_on_a_three_regular_graph(beta_nu, beta_mu, field, name, status):
    edges = list(itertools.combinations(range(4), 2))
    nu, mu = (IsingModel.of(4, edges, math.log(beta) / 2, field) for beta in (beta_nu, beta_mu))
    assert classify_regime(ModelPair.from_models(nu, mu), parse_divergence(name)).status == status
