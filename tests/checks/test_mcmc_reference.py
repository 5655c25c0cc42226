"""`explain` against the copies that a Markov kernel makes from the samples."""

import pytest

from samplercheck.engine.audit_run import start_run
from samplercheck.engine.diagnosis.bias_location import locate_tv_bias
from samplercheck.engine.diagnosis.explanation import retest_witness
from samplercheck.reports.conclusion import build_conclusion
from samplercheck.reports.renderers.html import render_html_report
from samplercheck.reports.views.explain import COPIES_NOTE, render_explain_text
from tests.support.explain_harness import ExplainHarness, get_failed_checks

# Only 1 of the 65 solutions has `core` false, and CMSGen oversamples it.
NAMED_CNF = "c 1 core\np cnf 7 6\n" + "".join(f"1 -{variable} 0\n" for variable in range(2, 8))


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    path = tmp_path_factory.mktemp("mcmc") / "named.cnf"
    path.write_text(NAMED_CNF)
    return ExplainHarness(path)


def test_biased_sampler_gets_witness_against_copies(harness):
    record = harness.run_explain("cmsgen", ref="mcmc", max_samples=16_000)
    assert record.witness.confirmed and record.witness.labels == ["not core"]
    assert {"variable_frequency", "hamming_weight", "goodness_of_fit"} <= get_failed_checks(record)
    assert "exact reference" in record.skipped["birthday"] and record.coverage.ref is None and not record.ratios
    assert "of their copies" in render_explain_text(record) and "should be" not in render_explain_text(record)
    assert COPIES_NOTE.partition("'s")[2] in render_html_report([record])


def test_exact_sampler_passes_but_is_not_called_good(harness):
    record = harness.run_explain("waps", ref="mcmc", max_samples=8000)
    assert not get_failed_checks(record) and record.witness is None and build_conclusion(record).status == "open"


@pytest.mark.parametrize(("spec", "is_confirmed"), [("cmsgen", True), ("waps", False)])
def test_given_witness_is_tested_against_copies(harness, spec, is_confirmed):
    record = retest_witness(harness.create_plan(spec, ref="mcmc", max_samples=8000), ["-core"])
    assert record.witness.confirmed == is_confirmed and record.witness.expected == pytest.approx(1 / 65, abs=0.01)


def test_tv_locates_bias_against_copies(harness):
    location = locate_tv_bias(start_run(harness.create_plan("cmsgen", ref="mcmc", max_samples=60_000)))
    assert location["witness"].labels == ["not core"] and len(location["variables"]) == 7
