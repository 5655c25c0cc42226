"""The sample limits of the default method on a large formula, and the batch size of a slow sampler."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import samplercheck
from samplercheck.audit.workers import open_task_runner
from samplercheck.cnf.random_cnf import RandomCnf
from samplercheck.engine import batch_size
from samplercheck.engine.builder import build_plan, read_problem
from samplercheck.engine.size_limits import compute_sample_limits
from samplercheck.records.settings import Settings
from samplercheck.reports.reproduction_command import format_run_command
from samplercheck.runtime.executor import InProcessExecutor
from samplercheck.samplers.builtin.cmsgen import CMSGen
from samplercheck.samplers.registry import resolve_sampler


@pytest.fixture
def compute_limits(write_cnf):
    def compute_formula_limits(variable_count, test="cmsgen", **options):
        settings = Settings(**options)
        with open_task_runner(InProcessExecutor(), None, 300) as runner:
            problem = read_problem(write_cnf(f"p cnf {variable_count} 1\n1 2 0\n"), settings, runner)
            specs = resolve_sampler(test), resolve_sampler("waps")
            return compute_sample_limits(build_plan(problem, *specs, settings, runner))

    return compute_formula_limits


def test_limits_fall_with_formula_size_and_rise_with_precision(compute_limits):
    limits = compute_limits(1000)
    assert set(limits) == {"output", "subcond", "self-reducibility"}
    assert all(limit < 200_000 for limit in limits.values())
    assert compute_limits(4000)["subcond"] < limits["subcond"] / 3
    assert compute_limits(1000, epsilon=0.05)["subcond"] > 7 * limits["subcond"]


def test_sts_gets_more_samples_if_its_pool_fits_a_word(compute_limits):
    assert compute_limits(1000, "sts")["output"] > 10 * compute_limits(1000, "sts:k=65")["output"]


def test_small_formula_explicit_method_and_raised_budget_have_no_limits(compute_limits):
    assert compute_limits(36) == {}
    assert compute_limits(1000, method="subcond") == {}
    assert compute_limits(1000, max_samples=Settings().max_samples + 1) == {}


def test_a_formula_that_is_hard_for_a_solver_has_more_conflicts(write_cnf):
    def measure_conflicts(clause_count):
        path = write_cnf(RandomCnf(100, clause_count, seed=1).generate_dimacs(60).decode())
        with open_task_runner(InProcessExecutor(), None, 300) as runner:
            return read_problem(path, Settings(), runner).measure_solver_conflicts()

    assert measure_conflicts(400) == measure_conflicts(400) > 5 * measure_conflicts(260)


@pytest.fixture
def run_with_call_cost(monkeypatch, write_cnf):
    """A function that audits CMSGen under a simulated clock, which each call advances."""

    def run_audit(start_seconds, row_seconds, **options):
        call_seconds = []
        draw_rows = CMSGen.draw

        def draw_timed_rows(sampler, subcube, count, seed):
            call_seconds.append(start_seconds + row_seconds * count)
            return draw_rows(sampler, subcube, count, seed)

        with monkeypatch.context() as patch:
            patch.setattr(CMSGen, "draw", draw_timed_rows)
            patch.setattr(batch_size, "time", SimpleNamespace(monotonic=lambda: float(np.sum(call_seconds))))
            path = write_cnf("p cnf 32 1\n1 2 0\n")
            options |= {"method": "subcond", "max_samples": 2000, "seed": 1, "executor": InProcessExecutor()}
            return samplercheck.tv(path, "cmsgen", **options)

    return run_audit


@pytest.mark.parametrize(
    ("start_seconds", "row_seconds", "expected_batch_size"), [(0, 0.1, 64), (0, 1, 8), (0, 50, 1), (20, 0.01, 64)]
)
def test_default_batch_size_shrinks_only_if_rows_are_slow(
    run_with_call_cost, start_seconds, row_seconds, expected_batch_size
):
    record = run_with_call_cost(start_seconds, row_seconds)
    assert record.test.batch == expected_batch_size
    assert ("batch size was reduced" in record.test.note) == (expected_batch_size < 64)


def test_reduced_batch_size_is_reproducible(run_with_call_cost):
    record = run_with_call_cost(0, 1)
    assert "--batch 8" in format_run_command(record)
    assert run_with_call_cost(0, 0, batch=8).subcond.history == record.subcond.history


def test_explicit_batch_size_is_kept(run_with_call_cost):
    assert run_with_call_cost(0, 50, batch=64).test.batch == 64


def test_distance_ended_by_the_cost_limit_says_so(monkeypatch, write_cnf):
    monkeypatch.setattr("samplercheck.engine.audit_run.compute_sample_limits", lambda plan: {"subcond": 10})
    path = write_cnf("p cnf 6 1\n1 2 0\n")
    record = samplercheck.tv(path, "waps", seed=1, epsilon=0.3, max_samples=50_000, executor=InProcessExecutor())
    assert (record.subcond.samples, record.subcond.stopped, record.subcond.upper) == (0, "budget", 1)
    assert record.subcond.cost_limited and not record.output.cost_limited
    text = str(record)
    assert "was not run: the default method's cost limit" in text and "tv --method subcond has no such limit" in text
    assert "0 to 1" not in text and "--max-samples" not in text

    def format_with_forecast(needed_samples):
        subcond = replace(record.subcond, samples=900, budget=1000, needed_samples=needed_samples)
        return str(replace(record, subcond=subcond))

    assert "It needs roughly 2.0e4 samples: try tv --method subcond." in format_with_forecast(2e4)
    assert "try tv --method subcond --max-samples 2.0e6." in format_with_forecast(1e6)
