import json
import shutil
import subprocess
from pathlib import Path

import pytest

from samplercheck.cli.stale_reports import BACKUP_SUFFIX
from samplercheck.records.format_detection import detect_format, is_error_report
from tests.conftest import REPOSITORY_ROOT
from tests.support.batch_fixtures import wait_until

STORED_REPORTS = REPOSITORY_ROOT / "tests" / "data" / "schema1"
GATE = "gate f.cnf --test waps --max-tv 0.5 --seed 1"
GATE_OUTPUTS = "--json g.json --csv=g.csv --junit g.xml --markdown g.md"
GATE_FILES = [Path(name) for name in ("g.json", "g.csv", "g.xml", "g.md")]
MODEL = REPOSITORY_ROOT / "examples" / "ising" / "grid4.json"


def raise_internal_error(*_, **__):
    raise ZeroDivisionError("injected")


@pytest.mark.parametrize(
    ("command_line", "exit_code", "cause"),
    [
        ("gate missing.cnf --test waps --max-tv 0.5", 2, "missing.cnf"),
        ("gate --suite f.cnf", 2, "f.cnf"),
        (f"{GATE} --no-such-option", 2, "no-such-option"),
        (f"{GATE} --test cmsgen", 2, "given 2 times"),
        (f"{GATE} --delta", 2, "delta"),
        ("gate f.cnf --test 'cmd:false {count} {cnf}' --max-tv 0.5", 4, "exited"),
        (GATE, 5, "ZeroDivisionError"),
    ],
)
def test_error_replaces_passing_reports_and_keeps_backups(invoke_cli, monkeypatch, command_line, exit_code, cause):
    invoke_cli(f"{GATE} {GATE_OUTPUTS}")
    passing_reports = [path.read_bytes() for path in GATE_FILES]
    with monkeypatch.context() as patch:
        if exit_code == 5:
            patch.setattr("samplercheck.audit.gate.gate", raise_internal_error)
        for _ in range(2):
            invoke_cli(f"{command_line} {GATE_OUTPUTS}", exit_code)
    assert all(is_error_report(path) and cause in path.read_text() for path in GATE_FILES)
    assert json.loads(Path("g.json").read_text())["exit_code"] == exit_code
    assert [Path(f"{path}{BACKUP_SUFFIX}").read_bytes() for path in GATE_FILES] == passing_reports
    assert "its run did not finish" in invoke_cli("report g.json", 2).stderr
    invoke_cli(f"{GATE} {GATE_OUTPUTS}")
    assert not any(map(is_error_report, GATE_FILES)) and not list(Path().glob(f"*{BACKUP_SUFFIX}"))


@pytest.mark.parametrize(
    ("command", "outputs"),
    [
        ("tv f.cnf --test waps --method output --epsilon 0.4", "--json a --csv b --html c"),
        ("explain f.cnf --test waps --witness 1 --max-samples 5000", "--json a --csv b --html c"),
        (f"ising {MODEL} {MODEL}", "--json a --csv b"),
        (f"report {STORED_REPORTS}/batch", "--out a"),
    ],
)
def test_other_commands_invalidate_their_reports(invoke_cli, command, outputs):
    paths = [Path(name) for name in outputs.split()[1::2]]
    invoke_cli(f"{command} {outputs}")
    invoke_cli(f"{command} {outputs} --no-such-option", 2)
    assert all(map(is_error_report, paths))
    invoke_cli(f"{command} {outputs}")
    assert not any(map(is_error_report, paths))


def test_killed_gate_leaves_no_passing_report(invoke_cli, cli_path):
    invoke_cli(f"{GATE} {GATE_OUTPUTS}")
    arguments = ["gate", "f.cnf", "--test", "cmd:sh -c 'sleep 60' {count} {cnf}", "--max-tv", "0.5", "--jobs", "1"]
    with subprocess.Popen([cli_path, *arguments, *GATE_OUTPUTS.split()]) as process:
        try:
            wait_until(lambda: Path(f"g.md{BACKUP_SUFFIX}").exists() and Path("g.md").exists())
        finally:
            process.kill()
    assert all(map(is_error_report, GATE_FILES))


def test_help_and_shell_completion_change_no_report(invoke_cli, cli_path):
    invoke_cli(f"{GATE} --json g.json")
    invoke_cli(f"{GATE} --json g.json --help")
    command_line = "samplercheck gate --json g.json --ju"
    environment = {"_SAMPLERCHECK_COMPLETE": "bash_complete", "COMP_WORDS": command_line, "COMP_CWORD": "4"}
    command = ["env", *(f"{name}={value}" for name, value in environment.items()), cli_path]
    assert b"--junit" in subprocess.run(command, capture_output=True, check=True).stdout
    assert json.loads(Path("g.json").read_text())["verdict"] == "pass"


@pytest.mark.parametrize(
    ("command", "content"),
    [
        (f"{GATE} --junit", "p cnf 1 0\n"),
        (f"{GATE} --junit", '<?xml version="1.0"?>\n<testsuites name="pytest tests"/>'),
        (f"{GATE} --csv", "x1,x2,x3\n1,0,1\n"),
        (f"{GATE} --json", '{"schema": 1, "version": "2"}'),
        (f"{GATE} --json", (STORED_REPORTS / "batch" / "results.json").read_text()),
        (f"{GATE} --markdown", "### Gate passed: waps\n\nSeed 1.\n\nMy release notes.\n"),
        ("tv f.cnf --test waps --html", "<!doctype html>\n<title>Home</title>"),
        (f"ising {MODEL} {MODEL} --json", MODEL.read_text()),
        ("sample f.cnf --out", "import random\n"),
        ("sample f.cnf --out", "1 2 0\n-1 3 0\n"),
        ("samplers --json", (STORED_REPORTS / "tv.json").read_text()),
        (f"report {STORED_REPORTS}/tv.json --out", "\\documentclass{article}\n"),
        (f"report {STORED_REPORTS}/tv.json --plot", "<svg/>"),
    ],
    ids=range(13),
)
def test_file_that_is_not_an_earlier_output_is_kept(invoke_cli, command, content):
    Path("user.svg").write_text(content)
    assert "refusing to overwrite user.svg" in invoke_cli(f"{command} user.svg", 2).stderr
    assert Path("user.svg").read_text() == content
    assert sorted(path.name for path in Path().iterdir()) == ["f.cnf", "user.svg"]


@pytest.mark.parametrize("report_format", ["table", "markdown", "latex", "csv", "html"])
def test_report_overwrites_earlier_output(invoke_cli, report_format):
    Path("out").touch()
    for source in ("batch", "gate.json", "tv.json"):
        invoke_cli(f"report {STORED_REPORTS / source} --format {report_format} --out out")
        assert detect_format("out", [report_format])


@pytest.mark.parametrize("extension", ["png", "svg", "pdf"])
def test_plot_signature_matches_only_samplercheck_plots(invoke_cli, extension):
    from matplotlib.figure import Figure

    for source in ("gate.json", "tv.json"):
        invoke_cli(f"report {STORED_REPORTS / source} --plot report.{extension}")
        assert detect_format(f"report.{extension}", ["plot"])
    Figure().savefig(f"unrelated.{extension}")
    assert detect_format(f"unrelated.{extension}", ["plot"]) is None


def test_samples_and_stored_reports_are_recognized(invoke_cli):
    for _ in range(2):
        invoke_cli("sample f.cnf --count 20 --out samples.txt")
    assert len(Path("samples.txt").read_text().splitlines()) == 20
    formats = {"tv.json": "json", "gate.json": "json", "explain.json": "json", "batch/results.csv": "csv"}
    formats |= {"batch/summary.md": "markdown", "batch/results.json": "batch results"}
    assert {name: detect_format(STORED_REPORTS / name, [formats[name]]) for name in formats} == formats


def test_github_step_summary_is_appended_to(invoke_cli, monkeypatch):
    Path("summary").write_text("## Release\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(Path("summary").absolute()))
    invoke_cli(f"{GATE} --markdown {Path('summary').absolute()}")
    assert Path("summary").read_text().startswith("## Release\n### Gate passed")


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_redirected_standard_stream_is_appended_to(cli_path, tmp_path, stream):
    log = tmp_path / "log"
    log.write_text("earlier line\n")
    with log.open("a") as file:
        command = [cli_path, "report", STORED_REPORTS / "tv.json", "--format", "csv", "--out", f"/dev/{stream}"]
        subprocess.run(command, check=True, **{stream: file})
    assert log.read_text().startswith("earlier line\nbenchmark,dimensions")


def test_plot_accepts_latin1_file_name(invoke_cli):
    shutil.copy("f.cnf", "caf\udce9.cnf")
    invoke_cli(["tv", "caf\udce9.cnf", "--test", "waps", "--method", "output", "--epsilon", "0.4", "--json", "tv.json"])
    invoke_cli(["report", "tv.json", "--plot", "caf\udce9.svg"])
    assert "caf?" in Path("caf\udce9.svg").read_text()
