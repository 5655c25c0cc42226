"""A small budget, a short recording or a short timeout still gives a report."""

import pytest

from samplercheck.audit.explain import explain
from samplercheck.engine.diagnosis.explanation import run_diagnosis
from samplercheck.reports.renderers.html import render_html_report
from samplercheck.reports.views.explain import render_explain_text
from tests.conftest import FEATURES_CNF
from tests.support.explain_harness import ALL_CHECKS_CNF, get_failed_checks, get_planted_spec, limit_call_count


def write_recording(harness, path, row_count):
    """Write solutions in which variable 8 is true, and one invalid row."""
    rows = harness.problem.compile_distribution().draw((8,), row_count, 1).copy()
    rows[2, :2] = False
    lines = (" ".join(str(number if value else -number) for number, value in enumerate(row, 1)) for row in rows)
    path.write_text("".join(f"{line} 0\n" for line in lines))
    return f"file:{path}"


@pytest.mark.parametrize(("batch", "call_count"), [(1, 64), (1, 100), (2, 64), (3, 300)])
def test_the_smallest_budgets_give_a_report(all_checks_harness, batch, call_count):
    record = all_checks_harness.run_explain("waps", batch=batch, max_samples=batch * call_count)
    assert record.checks["units"].passed and record.checks["variable_frequency"].passed
    assert record.samples <= batch * call_count


@pytest.mark.parametrize("row_count", [5, 100, 300, 1000])
def test_each_recorded_row_is_counted_once(all_checks_harness, tmp_path, row_count):
    record = all_checks_harness.run_explain(
        write_recording(all_checks_harness, tmp_path / "rows.txt", row_count), batch=None
    )
    assert record.samples == row_count
    assert ("variable_frequency" in get_failed_checks(record)) == (row_count >= 100)
    assert record.invalid_samples == 1 and record.checks["valid"].detail.startswith("1 sample breaks the formula;")


def test_reports_do_not_describe_recorded_rows_as_fresh(all_checks_harness, write_cnf, tmp_path):
    spec = write_recording(all_checks_harness, tmp_path / "rows.txt", 300)
    record = all_checks_harness.run_explain(spec, batch=None)
    for report in (render_explain_text(record), render_html_report([record])):
        assert "fresh samples" not in report and "file:NEW_SAMPLES" in report
    retest = explain(write_cnf(ALL_CHECKS_CNF), spec, witness=[8], executor=all_checks_harness.runner.executor, seed=1)
    assert retest.witness.source == "recording" and "fresh samples" not in render_explain_text(retest)


@pytest.mark.parametrize("call_limit", [75, 150, 400])
def test_the_calls_before_a_timeout_are_analysed(all_checks_harness, call_limit):
    plan = all_checks_harness.create_plan(get_planted_spec("ignores_weights"))
    record = run_diagnosis(limit_call_count(plan, call_limit))
    assert record.stopped == "timeout" and record.witness.confirmed
    assert {"variable_frequency", "weights"} <= get_failed_checks(record)


def test_a_timeout_before_the_first_call_gives_an_empty_report(executor):
    record = explain(FEATURES_CNF, "waps", executor=executor, timeout=1e-6)
    assert record.stopped == record.output.stopped == "timeout" and not any(record.checks.values())
    assert "cut short" in render_explain_text(record)
