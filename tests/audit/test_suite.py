import json
import os
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from samplercheck import InputError
from samplercheck.audit.suite import read_suite
from samplercheck.records.gate import GateRecord
from samplercheck.records.serialization import deserialize_record, read_json_object
from samplercheck.reports.views.gate import render_gate_junit, render_gate_markdown
from tests.conftest import REPOSITORY_ROOT

SUITE = "formulas: [a.cnf, {random-cnf: {variables: 4, clauses: 3}}]\ntest: waps\nmax-tv: 3e-1\nseed: 1\ndelta: 0.01\n"


@pytest.fixture
def stored_record():
    path = REPOSITORY_ROOT / "tests" / "data" / "schema1" / "gate.json"
    return deserialize_record(GateRecord, read_json_object(path), path)


def test_passing_suite_writes_every_report(write_config, run_cli_in_process, tmp_path):
    output_options = "--junit", "g.xml", "--markdown", "g.md", "--json", "g.json", "--csv", "g.csv"
    assert (
        "Gate passed: waps"
        in run_cli_in_process("gate", "--suite", write_config(SUITE), "--seed", 0, "--jobs", 1, *output_options).stdout
    )
    record = json.loads((tmp_path / "g.json").read_text())
    assert (record["verdict"], record["seed"], record["delta"], record["max_tv"]) == ("pass", 0, 0.01, 0.3)
    [suite] = ElementTree.parse(tmp_path / "g.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["2", "0", "0"]
    assert [case.get("name") for case in suite] == ["a.cnf", "generated/random3_n4_m3_s0.cnf"]
    assert "| pass | a.cnf |" in (tmp_path / "g.md").read_text()
    assert (tmp_path / "g.csv").read_text().count("\npass,") == 2


@pytest.mark.parametrize(("options", "code", "tag"), [([], 1, "failure"), (["--max-samples", 10], 3, "error")])
def test_exit_codes_agree_with_junit(run_cli_in_process, options, code, tag):
    formula = REPOSITORY_ROOT / "examples" / "features.cnf"
    gate_options = "--test", "cmsgen", "--max-tv", 0.05, "--seed", 1, "--jobs", 1
    process_result = run_cli_in_process("gate", formula, *gate_options, "--junit", "-", *options, code=code)
    assert ElementTree.fromstring(process_result.stdout).find(f".//testcase/{tag}").get("message")


def test_sampler_crash_writes_error_reports(run_cli, tmp_path):
    for name in ("g.xml", "g.md"):
        (tmp_path / name).touch()
    gate_options = "--test", "cmd:sh -c 'echo \"<b>\" >&2; exit 7'", "--max-tv", 0.1, "--jobs", 1
    process_options = {"env": os.environ | {"TMPDIR": str(tmp_path)}}
    run_cli(
        "gate",
        REPOSITORY_ROOT / "examples" / "features.cnf",
        *gate_options,
        "--junit",
        "g.xml",
        "--markdown",
        "g.md",
        code=4,
        **process_options,
    )
    root = ElementTree.parse(tmp_path / "g.xml").getroot()
    assert root.get("errors") == "1" and "code 7" in root.find(".//error").get("message")
    assert (tmp_path / "g.md").read_text().startswith("### Gate did not finish")
    assert "<b>" not in (tmp_path / "g.md").read_text()


def test_caller_threshold_overrides_the_suite(write_config, executor):
    record = read_suite(write_config(SUITE), {"against": "sts", "max_increase": 0.5}).run_gate(executor)
    assert (record.verdict, record.max_tv, record.max_increase) == ("pass", None, 0.5)
    assert record.results[0].against.formula.path == "a.cnf" and "old distance" in render_gate_markdown(record)


BOTH_LIMITS = SUITE + "against: sts\nmax-increase: 0.1\n"


@pytest.mark.parametrize(
    ("text", "overrides", "expected"),
    [
        (BOTH_LIMITS, {"against": "cmsgen"}, (0.3, 0.1, "cmsgen")),
        (BOTH_LIMITS, {"baseline": "old.json"}, (0.3, 0.1, None)),
        (BOTH_LIMITS, {"max_increase": 0.2}, (0.3, 0.2, "sts")),
        (BOTH_LIMITS, {"max_tv": 0.5}, (0.5, 0.1, "sts")),
        (BOTH_LIMITS.replace("max-tv: 3e-1", ""), {"max_tv": 0.5}, (0.5, None, None)),
        (BOTH_LIMITS.replace("max-tv: 3e-1", ""), {"max_tv": 0.5, "max_increase": 0.2}, (0.5, 0.2, "sts")),
    ],
)
def test_override_of_one_limit_keeps_the_other(write_config, text, overrides, expected):
    suite = read_suite(write_config(text), overrides)
    assert (suite.arguments.get("max_tv"), suite.arguments.get("max_increase"), suite.specs.get("against")) == expected


def test_override_of_the_old_release_keeps_the_limit_of_a_formula(write_config):
    text = "formulas: [{path: a.cnf, max-tv: 0.2}]\ntest: waps\nmax-increase: 0.1\n"
    assert read_suite(write_config(text), {"against": "sts"}).formula_options == [{"max_tv": 0.2}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SUITE + "max-tvv: 1", "line 6: unknown key.*'max-tv'"),
        (SUITE.replace("3e-1", "5"), "line 3: max-tv must be"),
        ("formulas: a.cnf", "names no sampler"),
    ],
)
def test_invalid_suite_is_rejected(write_config, text, message):
    with pytest.raises(InputError, match=message):
        read_suite(write_config(text))


def test_report_cannot_overwrite_the_suite(write_config, run_cli_in_process):
    assert (
        "refusing to overwrite"
        in run_cli_in_process("gate", "--suite", write_config(SUITE), "--json", write_config(SUITE), code=2).stderr
    )


def test_unfinished_suite_is_a_junit_error(stored_record):
    passed = [replace(result, verdict="pass") for result in stored_record.results]
    root = ElementTree.fromstring(render_gate_junit(replace(stored_record, verdict="inconclusive", results=passed)))
    assert root.get("errors") == "1" and len(root.findall(".//error")) == 1


def test_names_are_escaped_in_reports(stored_record):
    [first, *_] = stored_record.results
    record_with_markup = replace(
        stored_record, results=[replace(first, formula=replace(first.formula, path='<a>&"|\x01\udcff'))]
    )
    assert (
        ElementTree.fromstring(render_gate_junit(record_with_markup).encode()).find(".//testcase").get("name")
        == '<a>&"|\\x01?'
    )
    assert r'\<a\>\&"\|' in render_gate_markdown(record_with_markup)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_example_workflow_passes_actionlint():
    assert (
        subprocess.run(["actionlint", REPOSITORY_ROOT / "examples" / "github-actions" / "sampler-gate.yml"]).returncode
        == 0
    )
