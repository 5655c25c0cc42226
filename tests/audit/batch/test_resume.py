"""A batch reuses a stored result only if it still describes the current code."""

import json
import shutil
from pathlib import Path

import pytest

import samplercheck
from samplercheck.audit.batch import jobs, verification
from samplercheck.audit.results import load_results
from tests.conftest import REPOSITORY_ROOT

SETTINGS = "formulas: [b.cnf]\nepsilon: 0.4\nseed: 1\n"
SAMPLER = """
import itertools, pathlib, random

def sample(cnf, count, seed):
    mode = pathlib.Path(__file__).with_name("mode.txt").read_text()
    rows = [row for row in itertools.product((1, -1), (2, -2), (3, -3)) if all(set(row) & set(c) for c in cnf.clauses)]
    if mode == "constant" or (mode == "constant when conditioned" and len(cnf.clauses) > 1):
        return rows[:1] * count
    return random.Random(None if mode == "unseeded" else seed).choices(rows, k=count)
"""


@pytest.fixture
def run_batch(executor, tmp_path):
    """Returns the record, and the number of jobs that ran."""

    def run(path):
        completions = []
        record = samplercheck.batch(path, tmp_path / "out", executor=executor, on_step=completions.append)
        return record, len(completions)

    return run


@pytest.fixture
def write_project(write_config):
    def write(mode, method="output", samplers="samplers: ['py:main.py:sample']"):
        (write_config.directory / "main.py").write_text(SAMPLER)
        (write_config.directory / "mode.txt").write_text(mode)
        return write_config(f"{SETTINGS}method: {method}\nmax-samples: 4000\n{samplers}\n")

    return write


@pytest.mark.parametrize(
    ("mode", "method", "samplers"),
    [
        ("constant", "output", "samplers: ['py:main.py:sample']"),
        ("constant", "output", "samplers: [waps]\nref: 'py:main.py:sample'"),
        ("constant when conditioned", "subcond", "samplers: ['py:main.py:sample']"),
    ],
)
def test_changed_dependency_reruns_the_job(write_project, run_batch, tmp_path, mode, method, samplers):
    path = write_project("uniform", method, samplers)
    first, _ = run_batch(path)
    summary = (tmp_path / "out" / "summary.md").read_text()
    assert len(first.results) == 1 and run_batch(path) == (first, 0)
    second, run_count = run_batch(write_project(mode, method, samplers))
    assert run_count == 1 and second != first and load_results([tmp_path / "out"]) == second
    assert (tmp_path / "out" / "summary.md").read_text() != summary
    assert load_results((tmp_path / "out" / "superseded").iterdir()) == first


def test_changed_import_of_a_command_reruns_the_job(write_config, run_batch):
    (write_config.directory / "main.sh").write_text('. "$(dirname "$0")/row.sh"\nyes "$row" | head -n "$1"\n')
    path = write_config(
        f"{SETTINGS}method: output\nmax-samples: 400\nbatch: 20\nsamplers: ['cmd:sh main.sh {{count}}']\n"
    )
    run_counts = []
    for row in ("1 2 3 0", "1 2 3 0", "1 2 -3 0"):
        (write_config.directory / "row.sh").write_text(f"row='{row}'\n")
        record, run_count = run_batch(path)
        assert not record.failures
        run_counts.append(run_count)
    assert run_counts == [1, 0, 1]


def test_sampler_that_ignores_its_seed_is_never_reused(write_project, run_batch):
    path = write_project("unseeded")
    assert [run_batch(path)[1] for _ in range(2)] == [1, 1]


def test_interrupted_verification_reports_no_stored_result(write_project, run_batch, tmp_path, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    path = write_project("uniform")
    first, _ = run_batch(path)
    with monkeypatch.context() as patch, pytest.raises(samplercheck.Interrupted):
        patch.setattr(jobs, "compute_output_digest", raise_interrupt)
        run_batch(path)
    assert load_results([tmp_path / "out"]).unfinished == 1
    assert run_batch(path) == (first, 0)


def test_changed_code_identity_reruns_every_job(write_config, run_batch, monkeypatch):
    path = write_config(f"{SETTINGS}method: output\nsamplers: [cmsgen]\nref: cmsgen\n")
    first, _ = run_batch(path)
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "compute_code_identity", lambda: ("9.9.9",))
        assert run_batch(path)[1] == 1
    assert run_batch(path) == (first, 0)


def test_code_identity_covers_the_whole_package(monkeypatch):
    hashed_files = []
    monkeypatch.setattr(verification, "hash_files", hashed_files.extend)
    verification.compute_code_identity.__wrapped__()
    assert set(hashed_files) == set(Path(samplercheck.__file__).parent.rglob("*.py"))


def test_directory_of_an_earlier_release_keeps_its_job_files(write_config, run_batch, tmp_path):
    shutil.copytree(REPOSITORY_ROOT / "tests" / "data" / "schema1" / "batch", tmp_path / "out")
    stored = {file: file.read_bytes() for file in (tmp_path / "out" / "jobs").iterdir()}
    assert run_batch(write_config(f"{SETTINGS}method: output\nsamplers: [waps]\n"))[1] == 1
    assert all(file.read_bytes() == content for file, content in stored.items())


@pytest.mark.parametrize("name", ["summary.md", "results.csv", "results.json"])
def test_user_file_in_the_directory_is_kept(write_config, run_batch, tmp_path, name):
    path = write_config(f"{SETTINGS}method: output\nsamplers: [waps]\n")
    run_batch(path)
    (tmp_path / "out" / name).write_text("my notes\n")
    with pytest.raises(samplercheck.InputError, match="refusing to overwrite"):
        run_batch(path)
    assert (tmp_path / "out" / name).read_text() == "my notes\n"


def test_outputs_show_recording_paths_as_written(write_config, run_batch, executor, tmp_path):
    rows = samplercheck.sample(write_config.directory / "b.cnf", "waps", 2000, seed=1, executor=executor).rows
    (write_config.directory / "rows.txt").write_text(
        "".join(" ".join(map(str, row)) + "\n" for row in rows.astype(int))
    )
    (write_config.directory / "bad.txt").write_text("not samples\n")
    record, _ = run_batch(
        write_config(f"{SETTINGS}samplers: ['file:rows.txt', 'file:./rows.txt,shuffle=yes', file:bad.txt]")
    )
    assert "./rows.txt" in record.results[1].test.note and "bad.txt" in record.failures[0].error
    for name in ("summary.md", "results.csv", "results.json"):
        assert "project/" not in (tmp_path / "out" / name).read_text()


def test_internal_error_of_a_job_has_its_own_exit_code(write_config, run_batch, tmp_path, monkeypatch):
    monkeypatch.setitem(jobs.COMMANDS, "tv", None)
    run_batch(write_config(f"{SETTINGS}samplers: [waps]\n"))
    [failure] = json.loads((tmp_path / "out" / "results.json").read_text())["failures"]
    assert failure["exit_code"] == 5 and "TypeError" in failure["error"]
