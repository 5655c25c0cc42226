"""Gates by the marginal distance, against an old release or its report, and on suites with per-formula options."""

import csv
import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import samplercheck
from samplercheck.audit.suite import read_suite
from samplercheck.engine.gate import suite_runner
from samplercheck.records.serialization import serialize_record
from samplercheck.reports.views.gate import render_gate_junit, render_gate_markdown, render_gate_text
from samplercheck.runtime.task_runner import RunStopped

SAMPLERS = Path(__file__).with_name("defective_samplers.py")


def get_biased_spec(probability):
    """The output and marginal distances of this sampler are both |probability - 1/2|."""
    return f"py:{SAMPLERS}:sample_with_bias,probability={probability}"


@pytest.fixture
def large_formula(write_cnf):
    return write_cnf("c 1 tls\np cnf 60 0\n", "large.cnf")


@pytest.fixture
def run_gate(executor, large_formula):
    def run(test, formula=large_formula, **options):
        return samplercheck.gate(formula, test, **{"seed": 0, "executor": executor, **options})

    return run


def test_advice_for_a_sampler_in_memory_is_no_shell_command(executor):
    def sample_uniform(count, seed):
        return np.random.default_rng(seed).integers(2, size=(count, 100))

    formula = samplercheck.Formula([], variables=100)
    record = samplercheck.gate(formula, sample_uniform, max_tv=0.1, max_samples=20_000, seed=0, executor=executor)
    assert record.results[0].reason.endswith('pass method="marginal"')


def test_marginal_gate_decides_beyond_the_reach_of_the_output_distance(run_gate):
    notices = []
    [undecided] = run_gate("waps", max_tv=0.1, notify=notices.append).results
    assert undecided.verdict == "inconclusive" and "--method marginal --test waps --max-tv 0.1" in undecided.reason
    assert (
        len(notices) == 1 and "can fail this gate but not pass it" in notices[0] and "--method marginal" in notices[0]
    )
    assert run_gate("waps", max_tv=0.1, method="marginal")
    record = run_gate(get_biased_spec(0.8), max_tv=0.1, method="marginal")
    [result] = record.results
    assert not record and result.verdict == "fail" and 0.1 < result.marginal.lower <= 0.3 <= result.marginal.upper
    assert result.witness.confirmed and result.witness.labels[0] in ("tls", "not tls")


@pytest.mark.parametrize("method", [None, "marginal"])
def test_rise_in_the_marginal_distance_fails_in_every_format(run_gate, method):
    record = run_gate(get_biased_spec(0.9), against=get_biased_spec(0.65), max_increase=0.05, method=method)
    [result] = record.results
    assert result.verdict == "fail" and result.increase.distance == "marginal"
    assert 0.05 < result.increase.lower <= 0.25 <= result.increase.upper
    assert result.against.marginal.lower <= 0.15 <= result.against.marginal.upper
    assert abs(result.witness.observed - result.witness.expected) > 0.1
    failure_text = ElementTree.fromstring(render_gate_junit(record)).find(".//failure").text
    for text in (failure_text, render_gate_text(record), render_gate_markdown(record)):
        text = " ".join(text.replace("\\", "").split())
        assert "tls" in text and "in the old release" in text and "--seed 0" in text and "+0." in text


def test_both_limits_must_hold(run_gate):
    options = {"against": get_biased_spec(0.8), "max_increase": 0.2, "method": "marginal"}
    assert run_gate(get_biased_spec(0.8), max_tv=0.4, **options).verdict == "pass"
    [result] = run_gate(get_biased_spec(0.8), max_tv=0.2, **options).results
    assert result.verdict == "fail" and result.reason == "the marginal distance is above 0.2"


def test_old_release_as_the_reference_needs_no_circuit(run_gate):
    options = {"ref": get_biased_spec(0.8), "max_tv": 0.15, "method": "marginal"}
    [result] = run_gate(get_biased_spec(0.8), **options).results
    assert result.verdict == "pass" and result.ref.kind == "sampler" and result.formula.log2_solutions is None
    assert run_gate(get_biased_spec(0.5), **options).verdict == "fail"


def test_tv_report_with_a_sampling_set_file_is_a_baseline(run_gate, large_formula, executor, write_cnf):
    options = {"method": "marginal", "sampling_set": f"@{write_cnf('1 2 3', 'variables.txt')}"}
    record = samplercheck.tv(large_formula, "waps", seed=1, executor=executor, **options)
    assert run_gate("waps", baseline=write_cnf(serialize_record(record), "old.json"), max_increase=0.3, **options)


def test_baseline_replaces_the_old_release(run_gate, write_cnf, tmp_path):
    path = tmp_path / "old.json"
    path.write_text(serialize_record(run_gate(get_biased_spec(0.7), max_tv=0.9, method="marginal")))
    options = {"baseline": path, "max_increase": 0.08, "method": "marginal", "seed": 1}
    [result] = run_gate(get_biased_spec(0.7), **options).results
    assert result.verdict == "pass" and result.increase.lower <= 0 <= result.increase.upper
    assert run_gate(get_biased_spec(0.9), **options).verdict == "fail"
    for overrides, message in [
        ({"formula": write_cnf("p cnf 60 1\n1 2 0\n")}, "has no result for"),
        ({"batch": 7}, "its --batch is the default"),
        ({"method": "output"}, "has no output distance"),
        ({"ref": "cmsgen"}, "its reference is waps"),
        ({"against": "cmsgen"}, "not both"),
    ]:
        with pytest.raises(samplercheck.InputError, match=message):
            run_gate("cmsgen", **options | overrides)


def test_allow_inconclusive_fails_only_on_evidence_and_the_command_repeats_the_run(
    run_cli_in_process, large_formula, tmp_path
):
    options = "--max-tv", 0.1, "--allow-inconclusive", "--max-samples", 5000, "--junit", "g.xml", "--csv", "g.csv"
    report = json.loads(run_cli_in_process("gate", large_formula, "--test", "waps", *options, "--json", "-").stdout)
    assert report["verdict"] == "inconclusive"
    root = ElementTree.parse(tmp_path / "g.xml").getroot()
    assert root.find(".//skipped") is not None and (root.get("errors"), root.get("failures")) == ("0", "0")
    assert next(csv.DictReader((tmp_path / "g.csv").read_text().splitlines()))["increase_lower"] == ""
    repeated = json.loads(run_cli_in_process(*shlex.split(report["command"])[1:], "--json", "-").stdout)
    assert repeated["results"][0]["output"]["history"] == report["results"][0]["output"]["history"]


def test_invalid_row_is_shown_with_its_clause(run_gate, write_cnf):
    formula, rows = write_cnf("c 1 tls\nc 2 ssh\np cnf 2 1\n1 2 0\n"), write_cnf("1 2 0\n-1 -2 0\n1 -2 0\n", "rows.txt")
    record = run_gate(f"file:{rows}", formula, max_tv=0.5)
    example = record.results[0].invalid_example
    assert record.verdict == "fail" and (example.line, example.literals, example.clause) == (2, [-1, -2], [1, 2])
    assert "ssh" in ElementTree.fromstring(render_gate_junit(record)).find(".//failure").text


def test_slow_formula_neither_starves_the_rest_nor_loses_the_time_that_they_leave(run_gate, write_cnf, monkeypatch):
    timeouts = []

    class SlowFirstEvaluation(suite_runner.GateEvaluation):
        def __init__(self, plan, max_samples, runner):
            timeouts.append(runner.deadline.remaining_seconds)
            if len(timeouts) == 1:
                raise RunStopped("timeout")
            super().__init__(plan, max_samples, runner)

    monkeypatch.setattr(suite_runner, "GateEvaluation", SlowFirstEvaluation)
    assert run_gate("waps", [write_cnf("p cnf 2 0\n")] * 3, max_tv=0.5, timeout=30_000).verdict == "pass"
    assert timeouts == pytest.approx([10_000, 15_000, 30_000, 30_000], rel=0.05)


def test_suite_formulas_take_their_own_options(executor, large_formula, write_cnf):
    write_cnf("p cnf 2 1\n1 2 0\n", "small.cnf")
    text = "test: waps\nmax-tv: 0.2\nseed: 1\nformulas: [small.cnf, {path: large.cnf, method: marginal, max-tv: 0.1}]"
    record = read_suite(write_cnf(text, "suite.yaml")).run_gate(executor)
    assert [result.reason for result in record.results] == [
        "the output distance is at most 0.2",
        "the marginal distance is at most 0.1",
    ]
    assert record.command.endswith("suite.yaml --seed 1")


def test_a_short_recording_fails_by_its_marginal_distance_only_above_the_limit(run_gate):
    def run(probability, seed):
        rows = np.random.default_rng(seed).random((400, 12)) < [probability, *[0.5] * 11]
        return run_gate(rows, samplercheck.Formula([], variables=12), max_tv=0.1, seed=seed).results[0]

    result = run(0.85, seed=2)
    assert (result.verdict, result.reason) == ("fail", "the marginal distance is above 0.1")
    assert result.marginal.lower <= 0.35 and result.samples == 400
    assert all(run(0.6, seed).verdict == "inconclusive" for seed in range(2))
