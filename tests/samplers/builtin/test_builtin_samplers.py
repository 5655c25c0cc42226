"""The samplers that come with samplercheck, against known answers."""

import numpy as np
import pytest

from samplercheck import InputError
from samplercheck.samplers.builtin import sts
from samplercheck.samplers.builtin.random_phases import SOLVER_NAMES
from samplercheck.session.errors import SamplerCallError
from tests.samplers.known_formulas import SOLUTIONS, compute_distance_to_uniform, compute_frequencies


@pytest.mark.parametrize(("pool_size", "distance"), [(1, 0.106), (2, 0.025), (3, 0.007), (7, 0)])
@pytest.mark.parametrize("max_kernel_pool_size", [sts.MAX_POOL_SIZE, 0], ids=["circuit kernel", "any support"])
def test_sts_distance_to_uniform_matches_the_program(
    make_adapter, monkeypatch, pool_size, distance, max_kernel_pool_size
):
    """The distances are those of the STS program's pooled rounds, in the variant that projects."""
    monkeypatch.setattr(sts, "MAX_POOL_SIZE", max_kernel_pool_size)
    rows = make_adapter(f"sts:k={pool_size}", "projected").draw((), 200_000, pool_size)
    assert compute_distance_to_uniform(rows, SOLUTIONS["projected"]) == pytest.approx(distance, abs=0.006)


def test_sts_with_pool_size_one_selects_branches_uniformly(make_adapter):
    assert compute_frequencies(make_adapter("sts:k=1", "pair").draw((), 40_000, 1), SOLUTIONS["pair"]) == pytest.approx(
        [1 / 2, 1 / 4, 1 / 4], abs=0.01
    )


def test_cmsgen_distribution_on_one_clause(make_adapter):
    sampler = make_adapter("cmsgen", "pair")
    rows = np.concatenate([sampler.draw((), 500, seed) for seed in range(1, 81)])
    assert compute_frequencies(rows, SOLUTIONS["pair"]) == pytest.approx([3 / 8, 3 / 8, 1 / 4], abs=0.01)


def test_pycmsgen_accepts_a_small_weight(make_adapter):
    # Decided first, variable 1 is true with probability 0.05. Decided second, it is forced true if 2 is false.
    expected = 0.5 * 0.05 + 0.5 * (0.5 + 0.5 * 0.05)
    assert make_adapter("cmsgen", "small_weight").draw((), 20_000, 1)[:, 0].mean() == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("name", ["cmsgen", "pysat", "sts", "unigen", "waps"])
def test_minimum_and_maximum_seeds_are_deterministic_and_distinct(make_adapter, name):
    pytest.importorskip("pyunigen" if name == "unigen" else "numpy")
    sampler = make_adapter(name, "free")
    first_rows, repeated_rows, last_rows = (sampler.draw((-1,), 40, seed) for seed in (1, 1, 2**31 - 2))
    assert np.array_equal(first_rows, repeated_rows) and not np.array_equal(first_rows, last_rows)
    assert compute_frequencies(first_rows, SOLUTIONS["free"][:4]).all()


def test_unigen_enumeration_prefix_is_skipped(make_adapter):
    pytest.importorskip("pyunigen")
    sampler = make_adapter("unigen", "projected")
    calls = [sampler.draw((), 7, seed) for seed in range(1, 61)]
    assert sum(len(np.unique(rows, axis=0)) == 7 for rows in calls) < 4
    assert compute_distance_to_uniform(np.concatenate(calls), SOLUTIONS["projected"]) < 0.12


def test_unigen_is_never_given_an_unsatisfiable_formula(make_adapter):
    pytest.importorskip("pyunigen")
    with pytest.raises(SamplerCallError, match="unsatisfiable"):
        make_adapter("unigen").draw((1, 2), 5, 1)
    with pytest.raises(InputError, match="has weights"):
        make_adapter("unigen", "weighted")


@pytest.mark.parametrize("solver_name", SOLVER_NAMES)
def test_pysat_returns_solutions_with_xors_and_unconstrained_variables(make_adapter, solver_name):
    sampler = make_adapter(f"pysat:solver={solver_name}", "p cnf 5 1\nx1 2 3 0\n")
    rows = sampler.draw((-1,), 200, 7)
    assert not rows[:, 0].any() and (rows[:, 1] != rows[:, 2]).all()
    assert len(np.unique(rows, axis=0)) == 8
    assert np.array_equal(rows, sampler.draw((-1,), 200, 7))


def test_pysat_uses_weights_as_phase_probabilities(make_adapter):
    formula = "p cnf 3 1\n2 3 0\nw 1 0.9\nw -1 0.1\nw 2 0\nw -2 1\n"
    assert make_adapter("pysat", formula).draw((), 4000, 1).mean(axis=0) == pytest.approx([0.9, 0, 1], abs=0.02)


@pytest.mark.parametrize(("name", "message"), [("cadical195", "not supported"), ("glucos4", "Did you mean 'glucose4'")])
def test_pysat_rejects_an_unusable_solver(make_adapter, name, message):
    with pytest.raises(InputError, match=message):
        make_adapter(f"pysat:solver={name}")
