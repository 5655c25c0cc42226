"""With a sampler as the reference, nothing is compared with the exact distribution."""

import numpy as np
import pytest

from samplercheck.engine.audit_run import start_run
from samplercheck.engine.diagnosis.bias_location import locate_tv_bias
from samplercheck.reports.views.explain import render_explain_text
from samplercheck.stats.proportion import compare_proportions
from tests.support.explain_harness import get_failed_checks, get_planted_spec

TWO_SAMPLE_CHECKS = {"variable_frequency", "hamming_weight", "parity", "modbit", "goodness_of_fit"}
BIASED_SPEC = get_planted_spec("biased_variable")


def test_a_biased_sampler_matches_itself(all_checks_harness):
    record = all_checks_harness.run_explain(BIASED_SPEC, ref=BIASED_SPEC)
    assert not get_failed_checks(record) and record.witness is None
    assert {
        name for name, check in record.checks.items() if check and check.reference == BIASED_SPEC
    } == TWO_SAMPLE_CHECKS
    assert all("exact reference" in record.skipped[name] for name in ("birthday", "projection", "weights"))
    [marginal] = [marginal for marginal in record.variables if marginal.variable == 8]
    assert marginal.expected == pytest.approx(0.6, abs=0.03)


def test_an_exact_sampler_differs_from_a_biased_reference(all_checks_harness):
    record = all_checks_harness.run_explain("waps", ref=BIASED_SPEC, max_samples=52_000)
    assert "variable_frequency" in get_failed_checks(record) and 8 in map(abs, record.witness.literals)
    assert "(against py:" in " ".join(render_explain_text(record).split())


def test_tv_locates_the_bias_against_the_reference(all_checks_harness):
    identical_plan = all_checks_harness.create_plan(BIASED_SPEC, ref=BIASED_SPEC, max_samples=100_000)
    assert "witness" not in locate_tv_bias(start_run(identical_plan))
    different_plan = all_checks_harness.create_plan("waps", ref=BIASED_SPEC, max_samples=100_000)
    assert locate_tv_bias(start_run(different_plan))["witness"].confirmed


@pytest.mark.parametrize("proportion", [0.03, 0.5])
def test_two_sample_false_positive_rate_is_at_most_delta_with_dependent_rows(proportion):
    generator = np.random.default_rng(0)
    false_positive_count = 0
    for _ in range(100):
        repeated_rows = (generator.random((100, 1)) < proportion).repeat(16, axis=1)
        independent_rows = generator.random((100, 4)) < proportion
        false_positive_count += compare_proportions(None, repeated_rows, independent_rows, 0.2, 0.1).is_significant
    assert false_positive_count <= 10
