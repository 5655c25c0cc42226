"""Models with known answers, for the tests and the benchmarks."""

import itertools
import json
from decimal import Decimal

import numpy as np

from samplercheck.core.files import read_bytes
from samplercheck.ising.formats.detection import parse_model, validate_beta_usage
from samplercheck.ising.model import IsingModel

_DIVERGENCE_BY_KEY = {"reverse_kl": "reverse-kl", "chi2_pearson": "pearson", "chi_alpha": "chi"}


def read_model(path, **options):
    model_file = parse_model(read_bytes(path), path, **options)
    validate_beta_usage(options.get("beta"), model_file)
    return model_file.model


def build_torus_model(side_length, coupling, field=0.0):
    spins = np.arange(side_length * side_length).reshape(side_length, side_length)
    edges = [np.column_stack([spins.ravel(), np.roll(spins, 1, axis).ravel()]) for axis in (0, 1)]
    return IsingModel.of(side_length * side_length, np.concatenate(edges), coupling, field)


def build_chain_model(n, coupling, field=0.0):
    return IsingModel.of(n, np.column_stack([np.arange(n - 1), np.arange(1, n)]), coupling, field)


def generate_random_model(seed, n, scale=0.4, density=0.5):
    generator = np.random.default_rng(seed)
    edges = [edge for edge in itertools.combinations(range(n), 2) if generator.random() < density]
    return IsingModel.of(n, edges, scale * generator.normal(size=len(edges)), scale * generator.normal(size=n))


def perturb_model(model, seed, scale):
    generator = np.random.default_rng(seed)
    couplings, fields = (part + scale * generator.normal(size=len(part)) for part in (model.couplings, model.fields))
    return IsingModel.of(model.n, model.edges, couplings, fields)


def enumerate_states(n):
    """Return all states; row k has the bits of k, least significant first."""
    return np.arange(2**n)[:, None] >> np.arange(n) & 1 > 0


def compute_probabilities(model):
    """Compute the state probabilities from the definition, independently of the package."""
    spins = np.where(enumerate_states(model.n), 1.0, -1.0)
    weights = np.exp(spins[:, model.edges].prod(axis=2) @ model.couplings + spins @ model.fields)
    return weights / weights.sum()


def load_reference_cases(directory):
    """Return (nu, mu, log10 of each divergence, raw values) by case name, from expected.json and large.json."""
    cases = {}
    for name, case in json.loads((directory / "expected.json").read_text())["pairs"].items():
        cases[name] = (
            read_model(directory / case["nu"]),
            read_model(directory / case["mu"]),
            *_read_expected_values(case),
        )
    for name, case in json.loads((directory / "large.json").read_text())["cases"].items():
        build, size = (build_torus_model, case["L"]) if case["graph"] == "torus" else (build_chain_model, case["n"])
        cases[name] = (
            *(build(size, case[role]["J"], case[role]["h"]) for role in ("nu", "mu")),
            *_read_expected_values(case),
        )
    return cases


def _read_expected_values(case):
    values = {}
    for key, value in case["values"].items():
        name = _DIVERGENCE_BY_KEY.get(key, key)
        if isinstance(value, dict):
            values |= {f"{name}:{order}": order_value for order, order_value in value.items()}
        elif not key.startswith("log_z") and key not in ("d_par", "b"):
            values[name] = value
    return {name: float(Decimal(value).log10()) for name, value in values.items()}, case["values"]
