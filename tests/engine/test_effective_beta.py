import numpy as np
import pytest

from samplercheck.core.packed_rows import pack_rows
from samplercheck.engine.audit_run import start_run
from samplercheck.engine.diagnosis.check_runner import CheckRunner
from samplercheck.engine.diagnosis.effective_beta import estimate_effective_beta
from samplercheck.ising.distribution import build_ising_distribution
from samplercheck.ising.model import IsingModel
from samplercheck.reports.renderers.html import render_html_report
from samplercheck.reports.views.explain import render_explain_text
from samplercheck.stats.sample_split import split_calls
from tests.support.explain_harness import ExplainHarness


@pytest.fixture(scope="module")
def harness():
    generator = np.random.default_rng(0)
    edges = [(spin, (spin + offset) % 12) for spin in range(12) for offset in (1, 3)]
    return ExplainHarness(IsingModel.of(12, edges, generator.choice([-0.4, 0.4], 24), generator.normal(0, 0.2, 12)))


@pytest.fixture(scope="module")
def context(harness):
    return CheckRunner(start_run(harness.create_plan("waps"))).context


def build_scaled_distribution(model, factor):
    return build_ising_distribution(
        IsingModel.of(model.n, model.edges, factor * model.couplings, factor * model.fields)
    )


@pytest.mark.parametrize(("factor", "repeat_count"), [(1.1, 1), (1.1, 8), (0.0, 1), (-0.5, 1)])
def test_interval_covers_the_factor(harness, context, factor, repeat_count):
    """With a `repeat_count` of 8, all rows of a call are equal."""
    distribution, miss_count = build_scaled_distribution(harness.problem.model, factor), 0
    for seed in range(100):
        rows = distribution.draw((), 800 // repeat_count, seed).repeat(repeat_count, axis=0)
        context.sample_split = split_calls([pack_rows(rows).reshape(100, 8, -1)])
        beta = estimate_effective_beta(context, 0.05)
        miss_count += not beta.lower <= factor <= beta.upper
    # With a miss probability of 0.05, more than 11 misses have probability 0.004.
    assert miss_count <= 11 and beta.upper - beta.lower < 0.15 * repeat_count**0.5


def test_ground_states_have_no_finite_beta(harness, context):
    rows = build_scaled_distribution(harness.problem.model, 1000).draw((), 800, 1)
    context.sample_split = split_calls([pack_rows(rows).reshape(100, 8, -1)])
    assert estimate_effective_beta(context, 0.05) is None


def test_reports_show_effective_beta(harness):
    record = harness.run_explain("waps", ref="mcmc", max_samples=6400)
    assert record.effective_beta.estimate == pytest.approx(1, abs=0.05)
    assert record.coverage is None and record.coverage_skip_reason is None
    assert "Effective beta" in render_explain_text(record) and "Effective beta" in render_html_report([record])
