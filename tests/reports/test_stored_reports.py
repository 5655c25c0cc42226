"""Reports and batch directories of earlier releases open without losing a value. Never regenerate them."""

import json
import shutil

import pytest

from samplercheck.audit.results import load_results
from samplercheck.records.format_detection import detect_format
from samplercheck.records.gate import GateRecord
from samplercheck.records.serialization import deserialize_outcome, deserialize_record, serialize_record
from tests.conftest import REPOSITORY_ROOT

RELEASE_0_1_0 = REPOSITORY_ROOT / "tests" / "data" / "schema1"
RELEASE_0_2_0 = REPOSITORY_ROOT / "tests" / "data" / "release-0.2.0"
for_each_release = pytest.mark.parametrize("directory", [RELEASE_0_1_0, RELEASE_0_2_0], ids=["0.1.0", "0.2.0"])


def flatten_json(value, path=()):
    """Yield the path and the value of every scalar."""
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten_json(child, (*path, key))
    else:
        yield path, value


def find_lost_values(stored_path, record):
    return set(flatten_json(json.loads(stored_path.read_text()))) - set(
        flatten_json(json.loads(serialize_record(record)))
    )


@for_each_release
def test_reports_keep_every_value(directory):
    paths = list(directory.glob("*.json"))
    assert len(paths) >= 3
    for path in paths:
        document = json.loads(path.read_text())
        if path.stem == "gate":
            record = deserialize_record(GateRecord, document, path)
        else:
            record = deserialize_outcome(document, path)
        assert not find_lost_values(path, record), path.name


@for_each_release
@pytest.mark.parametrize("source", ["batch", "batch/results.json"])
def test_batch_keeps_every_value(directory, source):
    record = load_results([directory / source])
    assert record.results and record.pairs and record.failures
    assert not find_lost_values(directory / "batch" / "results.json", record)


@pytest.mark.parametrize("report_format", ["table", "markdown", "latex", "csv", "html"])
def test_report_command_renders_all_results_of_0_2_0(run_cli_in_process, report_format):
    sources = [*RELEASE_0_2_0.glob("*.json"), RELEASE_0_2_0 / "batch"]
    text = run_cli_in_process("report", *sources, "--format", report_format).stdout
    assert all(name in text for name in ("features", "cmsgen", "sts", "waps"))
    # The page has no table of Ising pairs.
    assert "grid4" in text or report_format == "html"


def test_outputs_of_0_2_0_can_be_overwritten():
    formats = {"tv.json": "json", "tv.csv": "csv", "gate.xml": "junit", "gate.md": "markdown", "ising.json": "json"}
    assert {name: detect_format(RELEASE_0_2_0 / name, [formats[name]]) for name in formats} == formats


def test_batch_resumes_in_a_directory_of_0_2_0_and_keeps_its_job_files(write_config, run_cli_in_process, tmp_path):
    shutil.copytree(RELEASE_0_2_0 / "batch", tmp_path / "out")
    stored = {path: path.read_bytes() for path in (tmp_path / "out" / "jobs").iterdir()}
    config_path = write_config("formulas: [b.cnf]\nsamplers: [waps]\nmethod: output\nepsilon: 0.4\n")
    run_cli_in_process("batch", config_path, "--out", "out")
    assert [result.formula.path for result in load_results([tmp_path / "out"]).results] == ["b.cnf"]
    assert all(path.read_bytes() == content for path, content in stored.items())
