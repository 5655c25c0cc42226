import csv
import json
import shutil
import signal
import subprocess

import pytest

import samplercheck
from samplercheck import InputError, tv
from samplercheck.audit.batch import batch, list_jobs
from samplercheck.audit.ising import ising_divergences
from samplercheck.audit.results import load_results
from tests.conftest import REPOSITORY_ROOT
from tests.support.batch_fixtures import get_seeded_fields, wait_until

FAST_OPTIONS = "method: output\nepsilon: 0.4\n"
TWO_FORMULA_CONFIG = "formulas: ['*.cnf']\nsamplers: [waps]\n" + FAST_OPTIONS
SAMPLER_SOURCE = "def draw(cnf, count, seed):\n    return [[1, 2, 3, 4]] * count\n"


@pytest.fixture
def run_batch(executor, tmp_path):
    """Return a function that runs a batch, and returns its record and the names of the executed jobs."""

    def execute(path, **options):
        completions = []
        record = batch(path, tmp_path / "out", executor=executor, on_step=completions.append, **options)
        return record, [completion.job for completion in completions]

    return execute


def test_public_import_paths_are_the_same_function():
    assert batch is samplercheck.batch


def test_parallel_jobs_match_tv(write_config, run_batch, executor):
    config = "formulas: ['*.cnf']\nsamplers: [cmsgen, sts]\nseed: 0\n"
    record, _ = run_batch(write_config(config + FAST_OPTIONS), parallel=4)
    assert [result.formula.path for result in record.results] == ["a.cnf", "a.cnf", "b.cnf", "b.cnf"]
    for result in record.results:
        path = write_config.directory / result.formula.path
        assert get_seeded_fields(result) == get_seeded_fields(
            tv(path, result.test.spec, seed=0, method="output", epsilon=0.4, delta=0.05 / 16, executor=executor)
        )


def test_unseeded_batch_reruns_only_changed_jobs(write_config, run_batch, tmp_path):
    first, executed_jobs = run_batch(write_config(TWO_FORMULA_CONFIG))
    assert len(executed_jobs) == 2
    assert run_batch(write_config(TWO_FORMULA_CONFIG + "delta: 0.05  # the default\n")) == (first, [])
    (write_config.directory / "b.cnf").write_text("p cnf 3 1\n1 2 0\n")
    assert ["b.cnf" in job for job in run_batch(write_config(TWO_FORMULA_CONFIG))[1]] == [True]
    record, executed_jobs = run_batch(write_config(TWO_FORMULA_CONFIG + "delta: 0.01\n"))
    assert (
        len(executed_jobs) == 2 and [result.delta for result in load_results([tmp_path / "out"]).results] == [0.01] * 2
    )
    assert [
        listing.has_result
        for listing in list_jobs(write_config(TWO_FORMULA_CONFIG + "delta: [0.05, 0.2]"), tmp_path / "out")
    ] == [
        True,
        False,
    ] * 2
    copied_directory = shutil.copytree(write_config.directory, tmp_path / "elsewhere")
    (copied_directory / "c.yaml").write_text(TWO_FORMULA_CONFIG + "delta: 0.01\n")
    assert run_batch(copied_directory / "c.yaml") == (record, [])


def test_changed_sampler_file_reruns_the_job(write_config, run_batch):
    path = write_config("formulas: [a.cnf]\nsamplers: ['py:mine.py:draw']\nmax-samples: 2000\n" + FAST_OPTIONS)
    (write_config.directory / "mine.py").write_text(SAMPLER_SOURCE)
    record, _ = run_batch(path)
    assert record.failures == []
    assert record.results[0].test.spec == "py:mine.py:draw" and not run_batch(path)[1]
    assert str(write_config.directory) not in repr(record)
    (write_config.directory / "mine.py").write_text(SAMPLER_SOURCE.replace("2", "-2"))
    assert len(run_batch(path)[1]) == 1


def test_formula_modified_during_the_batch_fails_its_job(write_config, executor, tmp_path):
    def modify_formula(_):
        (write_config.directory / "b.cnf").write_text("p cnf 2 0\n")

    [failure] = batch(
        write_config(TWO_FORMULA_CONFIG), tmp_path / "out", executor=executor, on_step=modify_formula, parallel=1
    ).failures
    assert "b.cnf changed while the batch ran" in failure.error


def test_corrupt_job_file_reruns_the_job(write_config, run_batch, tmp_path):
    first, _ = run_batch(write_config(TWO_FORMULA_CONFIG))
    next((tmp_path / "out" / "jobs").iterdir()).write_text('{"schema": 1, "ver')
    record, executed_jobs = run_batch(write_config(TWO_FORMULA_CONFIG))
    assert len(executed_jobs) == 1 and list(map(get_seeded_fields, record.results)) == list(
        map(get_seeded_fields, first.results)
    )


def test_concurrent_run_in_the_directory_is_rejected(write_config, executor, tmp_path):
    def start_second_batch(_):
        with pytest.raises(InputError, match="another batch is running"):
            batch(write_config(TWO_FORMULA_CONFIG), tmp_path / "out", executor=executor)

    assert (
        len(
            batch(
                write_config(TWO_FORMULA_CONFIG), tmp_path / "out", executor=executor, on_step=start_second_batch
            ).results
        )
        == 2
    )


def test_unrelated_directory_is_not_overwritten(write_config, run_batch, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "summary.md").write_text("mine")
    with pytest.raises(InputError, match="not a batch directory"):
        run_batch(write_config(TWO_FORMULA_CONFIG))
    assert (tmp_path / "out" / "summary.md").read_text() == "mine"


def test_patterns_exclude_batch_outputs(write_config, executor):
    path = write_config(
        "formulas: ['**/*.cnf', {random-cnf: {variables: 4, clauses: 2}}]\nsamplers: waps\n" + FAST_OPTIONS
    )
    records = [batch(path, write_config.directory / "out", executor=executor) for _ in range(2)]
    assert records[0] == records[1] and len(records[0].results) == 3
    assert (write_config.directory / "out" / records[0].results[2].formula.path).is_file()


def test_batch_runs_ising_audits_and_pairs(run_batch):
    record, _ = run_batch(REPOSITORY_ROOT / "examples" / "batch-ising.yaml")
    one_sweep, fifty_sweeps = (result.output for result in record.results)
    assert one_sweep.lower > fifty_sweeps.upper
    models = REPOSITORY_ROOT / "examples" / "ising"
    expected = ising_divergences(models / "grid4_colder.json", models / "grid4.json", ["tv", "kl"])
    assert record.pairs[0].divergences == expected.divergences
    assert run_batch(REPOSITORY_ROOT / "examples" / "batch-ising.yaml") == (record, [])


def test_failed_jobs_are_recorded_and_do_not_stop_the_batch(write_config, run_cli_in_process, run_batch, tmp_path):
    (write_config.directory / "b.cnf").write_text("p cnf 1 2\n1 0\n-1 0\n")
    (write_config.directory / "mine.py").write_text("import os\ndef draw(cnf, count, seed):\n    os._exit(7)\n")
    path = write_config("formulas: [b.cnf, a.cnf]\nsamplers: ['py:mine.py:draw', waps]\n" + FAST_OPTIONS)
    process_result = run_cli_in_process("batch", path, "--out", "out", "--jobs", 1, code=4)
    assert "exited with code 7" in process_result.stderr and "unsatisfiable" in process_result.stdout
    saved = json.loads((tmp_path / "out" / "results.json").read_text())
    assert (saved["schema"], len(saved["results"])) == (1, 1)
    assert [failure["exit_code"] for failure in saved["failures"]] == [2, 2, 4]
    with (tmp_path / "out" / "results.csv").open() as table:
        assert [bool(row["error"]) for row in csv.DictReader(table)] == [False, True, True, True]
    assert "Failed" in (tmp_path / "out" / "summary.md").read_text()
    assert [listing.has_result for listing in list_jobs(path, tmp_path / "out")] == [False, False, False, True]


@pytest.mark.parametrize(("signal_number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_signal_preserves_finished_jobs(write_config, cli_path, run_batch, tmp_path, signal_number, code):
    path = write_config(
        TWO_FORMULA_CONFIG + "overrides: [{formula: b.cnf, method: subcond, epsilon: 1e-4, max-samples: 1e15}]"
    )
    with subprocess.Popen([cli_path, "batch", path, "--out", tmp_path / "out", "--jobs", "1"]) as process:
        try:
            wait_until(lambda: list((tmp_path / "out").glob("jobs/*.json")))
        finally:
            process.send_signal(signal_number)
        assert process.wait(60) == code
    saved = load_results([tmp_path / "out"])
    assert (len(saved.results), saved.failures, saved.unfinished) == (1, [], 1)
    record, executed_jobs = run_batch(write_config(TWO_FORMULA_CONFIG))
    assert len(executed_jobs) == 1 and record.results[0] == saved.results[0]


def test_dry_run_lists_jobs_and_writes_nothing(write_config, run_cli_in_process, tmp_path):
    process_result = run_cli_in_process("batch", write_config(TWO_FORMULA_CONFIG), "--dry-run", "--out", "out")
    assert "waps against waps on b.cnf" in process_result.stdout and "2 jobs, 2 to run" in process_result.stdout
    assert not (tmp_path / "out").exists()


def test_ranked_batch_splits_delta_and_relabels_without_rerun(write_config, run_batch, tmp_path):
    config = "formulas: [a.cnf]\nsamplers: [waps, {name: cmsgen, label: first}]\ndelta: 0.16\n" + FAST_OPTIONS
    record, _ = run_batch(write_config(config))
    assert record.table_delta == 0.16 and [result.delta for result in record.results] == [0.01] * 2
    assert "hold together with probability at least 84%" in (tmp_path / "out" / "summary.md").read_text()
    record, executed_jobs = run_batch(write_config(config.replace("first", "second")))
    assert not executed_jobs and [result.test.label for result in record.results] == [None, "second"]
    assert load_results([tmp_path / "out"]) == record
    assert len(run_batch(write_config(config.replace("[a.cnf]", "[a.cnf, b.cnf]")))[1]) == 2


def test_explain_batch_stores_checks(write_config, run_batch, tmp_path):
    path = write_config("command: explain\nformulas: [a.cnf]\nsamplers: [waps]\nmax-samples: 8000\nseed: 1\n")
    record, _ = run_batch(path)
    assert record.results[0].checks["modbit"].passed and run_batch(path) == (record, [])
    assert load_results([tmp_path / "out" / "results.json"]) == record
    assert "| waps | pass" in (tmp_path / "out" / "summary.md").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("command: explian", "line 3: command must be one of tv, explain"),
        ("command: explain\nmethod: marginal", "line 4: for explain, method must be"),
        ("command: explain\nref-formula: b.cnf", "line 4: explain has no option ref-formula"),
        ("delta-shares: 0", "line 3: delta-shares must be at least 1"),
        ("delta: 1e-12", "after its division into 16 shares"),
    ],
)
def test_invalid_ranking_option_is_rejected(write_config, line, message):
    with pytest.raises(InputError, match=message):
        list_jobs(write_config(f"formulas: [a.cnf]\nsamplers: [waps, sts]\n{line}\n"))
